import numpy as np
import pytest

from tests.inference.exporting import export, new_page
from writerid_bench import load_model
from writerid_bench.imaging.captures import Capture


@pytest.mark.parametrize(("normalise", "problem"), [(True, "no handwriting found"), (False, None)])
def test_an_image_that_normalises_to_nothing_gets_no_writer(
    workspace, tmp_path, normalise, problem
):
    methods = [{"method": "texture", "normalise": normalise}]
    model = load_model(export(workspace, tmp_path / "model", methods=methods))
    sheet = np.full((700, 500), 240, np.uint8)
    specks = sheet.copy()
    for top, left in np.random.default_rng(0).integers(490, size=(20, 2)):
        specks[top : top + 4, left : left + 4] = 40
    empty = [
        Capture(ruled=True).apply(sheet),
        Capture(border=40, noise=3).apply(sheet),
        specks,
        255 - 255 * np.eye(3, dtype=np.uint8),
    ]
    words, _ = new_page(words=1)
    problems = [answer.problem for answer in model.identify([*empty, *words])]
    assert problems == [problem] * len(empty) + [None] * len(words)
