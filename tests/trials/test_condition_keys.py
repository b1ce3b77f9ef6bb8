"""Which keys follow the code of a test condition."""

from tests.trials.test_code_key import SVM, copy, fit_key, stage_keys  # noqa: F401
from writerid_bench.imaging.conditions import NAMED_CONDITIONS
from writerid_bench.methods.registry import METHODS
from writerid_bench.trials.keys import Configuration, Trial
from writerid_bench.trials.stages import image_jobs

PHOTO = NAMED_CONDITIONS["photo"]


def keys_under_photo():
    trial = Trial("key", Configuration(method := METHODS[SVM](), SVM, "", {}, None), 0, 0)
    return {trial.result_id(PHOTO), *image_jobs(method, {}, "images", PHOTO)}


def test_an_edit_to_a_capture_changes_the_stages_and_results_under_it(copy):  # noqa: F811
    before = keys_under_photo()
    copy.edit_functions("imaging/captures.py")
    assert before.isdisjoint(keys_under_photo())


def test_an_edit_to_conditions_describes_and_scores_again_but_fits_nothing(copy):  # noqa: F811
    as_scanned, before = (fit_key(SVM), stage_keys(SVM)), keys_under_photo()
    copy.edit_functions("imaging/conditions.py")
    assert before.isdisjoint(keys_under_photo())
    assert (fit_key(SVM), stage_keys(SVM)) == as_scanned
