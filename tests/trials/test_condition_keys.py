"""Which keys follow the code of a test condition."""

import pytest

from tests.trials.test_code_key import SVM, copy, fit_key, stage_keys  # noqa: F401
from writerid_bench.imaging.conditions import NAMED_CONDITIONS
from writerid_bench.methods.registry import METHODS
from writerid_bench.trials.keys import Configuration, Trial
from writerid_bench.trials.stages import image_jobs

PHOTO = NAMED_CONDITIONS["photo"]


@pytest.mark.parametrize("file", ["imaging/captures.py", "imaging/conditions.py"])
def test_an_edit_to_a_capture_describes_and_scores_again_but_fits_nothing(copy, file):  # noqa: F811
    def captured():
        trial = Trial("key", Configuration(method := METHODS[SVM](), SVM, "", {}, None), 0, 0)
        return {trial.result_id(PHOTO), *image_jobs(method, {}, "images", PHOTO)}

    as_scanned, before = (fit_key(SVM), stage_keys(SVM)), captured()
    copy.edit_functions(file)
    assert before.isdisjoint(captured())
    assert (fit_key(SVM), stage_keys(SVM)) == as_scanned
