import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from tests.inference.exporting import TINY, export, new_page
from tests.pages import write_line, write_page
from writerid_bench import load_model
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.imaging.captures import NAMED_CAPTURES, Capture
from writerid_bench.inference.screening import screened_amount


@pytest.mark.parametrize("normalise", [True, False])
def test_an_image_that_is_not_handwriting_gets_no_writer(workspace, tmp_path, normalise):
    methods = [{"method": "texture", "normalise": normalise}]
    model = load_model(export(workspace, tmp_path / "model", dataset=TINY, methods=methods))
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
    assert problems == ["no handwriting found"] * len(empty) + [None] * len(words)
    for answer in model.identify(not_handwriting()):
        assert (answer.writer, answer.candidates) == (None, [])
        assert answer.problem.startswith("not handwriting")


def not_handwriting():
    noise = np.random.default_rng(0).random((300, 400))
    photos = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in load_sample_images().images]
    circles = [
        cv2.circle(np.full((300, 400), 255, np.uint8), (200, 150), r, 0, 3) for r in (30, 99)
    ]
    return [*circles, np.uint8(255 * noise), np.uint8(255 * (noise > 0.05)), *photos]


@pytest.mark.parametrize("name", NAMED_CAPTURES)
def test_handwriting_passes_under_any_capture_and_its_amount_is_measured(name):
    images = new_page(writers=1)[0][-1], write_line(), write_page(lines=4)
    word, line, page = (screened_amount(Scan(NAMED_CAPTURES[name].apply(i))) for i in images)
    assert 2 * word < line < page / 2
