"""`data check` draws what is found on pages, and says when captures are mixed."""

import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from tests.pages import write_line, write_page
from writerid_bench.cli.app import app
from writerid_bench.imaging.captures import Capture
from writerid_bench.reports import capture_survey, contact_sheet

SWEEP = """
dataset: {format: folder, path: scans, pattern: '(?P<writer>\\d)-(?P<page>\\d)'}
methods: [{method: texture}]
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Check three writers of three pages, of which the last is captured in another way."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    (tmp_path / "scans").mkdir()

    def run(*words, change=np.asarray, write=write_line, **saving):
        for writer, page in np.ndindex(3, 3):
            image, options = write(writer, page), saving if page == 2 else {}
            image = Image.fromarray(change(image) if page == 2 else image)
            image.save(f"scans/{writer}-{page}.png", **options)
        words = ["data", "check", "sweep.yaml", *words]
        return CliRunner().invoke(app, words, catch_exceptions=False).stdout

    return run


def kinds(output):
    return {each["kind"]: each for each in json.loads(output)["captures"]["mixed"]}


def test_one_kind_of_capture_raises_no_alarm(check):
    assert "Scales and captures: alike, by a sample of 9 images" in check()


@pytest.mark.parametrize(
    ("kind", "capture"),
    [
        ("bilevel", Capture(bilevel=True)),
        ("negative", Capture(negative=True)),
        ("uneven_light", Capture(lighting=0.55)),
        ("dark_border", Capture(border=40)),
        ("writing_size", Capture(resolution=2)),
    ],
)
def test_a_mixture_is_named_with_examples(kind, capture, check):
    found = kinds(check("--format", "json", change=capture.apply))
    assert list(found) == [kind]
    assert found[kind]["examples"][-1].endswith("-2.png")
    assert found[kind]["description"] in check(change=capture.apply)


def test_differing_resolution_tags_are_counted(check):
    found = kinds(check("--format", "json", dpi=(204, 98)))
    assert "6 with no tag, 3 with 204 x 98 dpi" in found["resolution_tag"]["description"]


def test_the_sample_is_bounded(check, monkeypatch):
    monkeypatch.setattr(capture_survey, "MAX_PIXELS", 1)
    assert "by a sample of 3 images" in check()


def test_the_sheet_outlines_the_pieces_and_marks_what_is_left_out(check):
    def stamped(page):
        page = np.pad(page, ((0, 300), (0, 0)), constant_values=255)
        page[-240:-40, 100:300] = np.random.default_rng(0).integers(0, 256, (200, 200))
        return page

    red = []
    for change in (np.asarray, stamped):
        check("--sheet", "sheet.png", change=change, write=write_page)
        pixels = np.asarray(Image.open("sheet.png"), int)
        assert np.count_nonzero(pixels[..., 2] - pixels[..., 0] > 100) > 5000
        red.append(np.count_nonzero(pixels[..., 0] - pixels[..., 2] > 50))
    assert red[1] > red[0] + 1000


def test_the_first_release_s_sheet_of_lines_is_replaced(check, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(contact_sheet, "WIDEST_WORD", 10_000)
        check("--sheet", "sheet.png")
    Image.fromarray(plain := np.asarray(Image.open("sheet.png"))).save("sheet.png")
    check("--sheet", "sheet.png")
    assert not np.array_equal(Image.open("sheet.png"), plain)
