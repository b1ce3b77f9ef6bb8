import csv
import io
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pandas as pd
import pytest

from tests.documents import scans_as_pdf, scans_as_tiff
from tests.end_to_end.program import Study
from tests.inference.exporting import FORMAT_1, new_page
from writerid_bench import load_model
from writerid_bench.cli.identify import identify
from writerid_bench.errors import InputError
from writerid_bench.inference import identify as model_module
from writerid_bench.tracking.pyfunc import _load_pyfunc

EMPTY = "an empty file; copy it again, or download it if it is kept in the cloud"
NAMES = ["=1+1", "<script>\x1b[2J", "غزال"]


@pytest.fixture
def study(tmp_path):
    """With `model`, whose writers have awkward names, and a folder `new` of their images."""
    card = shutil.copytree(FORMAT_1, tmp_path / "model") / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"writers": NAMES}))
    (tmp_path / "new" / "deeper").mkdir(parents=True)
    for name, image in zip(["a.png", "b.TIF", "deeper/c.bmp"], new_page(3, 1)[0], strict=True):
        cv2.imwrite(str(tmp_path / "new" / name), image)
    (tmp_path / "new" / "notes.txt").touch()
    return Study(tmp_path)


def test_unusable_images_are_named_and_the_rest_are_answered(study):
    cv2.imwrite(str(study.folder / "blank.png"), np.full((60, 200), 240, np.uint8))
    words = ["identify", "model", "blank.png", "new", "new/notes.txt", "none.png", "--top", "2"]
    out, err = study.call(*words, "--format", "json", status=2)
    answers = {each["image"]: each for each in json.loads(out)}
    assert [[c["writer"] for c in each["candidates"][:1]] for each in answers.values()] == [
        *([], *([name] for name in NAMES), [], [])
    ]
    assert [set(each) for each in answers["new/deeper/c.bmp"]["candidates"]] == [
        {"writer", "score"}
    ] * 2
    assert err.splitlines() == [
        load_model(FORMAT_1).caveat(),
        "Error: No answer for 3 of 6 images:",
        *("  blank.png: blank image", f"  new/notes.txt: {EMPTY}"),
        "  none.png: no such file",
    ]


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(study, capsys):
    def shown(format):
        identify(study.folder / "model", [str(study.folder / "new")], format, 1, 2, None)
        return capsys.readouterr().out

    rows = list(csv.DictReader(io.StringIO(shown("csv"))))
    assert [row["writer"] for row in rows[::2]] == ["'=1+1", *NAMES[1:]]
    assert all(row["nearest_sample"].startswith("synthetic/") for row in rows)
    assert "\x1b" not in (table := shown("table"))
    assert "غزال" in table


def test_answers_do_not_depend_on_how_images_are_given_or_batched(study, monkeypatch):
    model, files = load_model(FORMAT_1), sorted((study.folder / "new").rglob("[abc].*"))
    together = [each.candidates[0].score for each in model.identify(files)]
    monkeypatch.setattr(model_module, "PIXELS_AT_ONCE", 1)
    *apart, wrong = model.identify([files[0], files[1].read_bytes(), new_page(3, 1)[0][2], 7])
    assert [each.candidates[0].score for each in apart] == pytest.approx(together, abs=1e-4)
    assert (wrong.image, wrong.candidates) == ("image 3", [])
    with pytest.raises(InputError, match="no images in"):
        model.identify(FORMAT_1)


@pytest.mark.parametrize(("name", "encode"), [("a.pdf", scans_as_pdf), ("a.tif", scans_as_tiff)])
def test_each_page_of_a_file_gets_the_answer_of_its_image(tmp_path, name, encode):
    model, images = load_model(FORMAT_1), list(new_page(3, 1)[0])
    (file := tmp_path / name).write_bytes(encode(images))
    expected = [each.candidates for each in model.identify(images)]
    for given, stem in (file, file), (tmp_path, file), (file.read_bytes(), "image 0"):
        answers = model.identify(given)
        assert [each.image for each in answers] == [f"{stem}#{number}" for number in (1, 2, 3)]
        assert [each.candidates for each in answers] == expected
    second, absent = model.identify([f"{file}#2", f"{file}#4"])
    assert second.candidates[0].writer == expected[1][0].writer
    assert "no such page" in absent.problem


def test_a_classical_model_imports_no_heavy_library(study):
    code = (
        "import sys; from writerid_bench.cli.app import app\n"
        "app(['identify', 'model', 'new'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=study.folder)
    assert not {"torch", "ray", "mlflow", "sklearn", "pandas", "matplotlib"} & set(loaded.split())
    assert not {"pypdfium2", "pillow_heif"} & set(loaded.split())


def test_its_help_says_which_models_know_no_strangers(study):
    words = " ".join(study.call("identify", "--help")[0].split())
    assert "version 0.1.0 chooses among known writers only" in words


def test_a_model_of_the_first_format_says_what_it_cannot_do():
    model, (image,) = load_model(FORMAT_1), new_page(1, 1)[0]
    (answer,) = model.identify(image)
    assert (answer.writer, answer.stranger) == (answer.candidates[0].writer, None)
    assert "cannot turn a stranger down" in answer.caveat
    with pytest.raises(InputError, match="cannot turn a stranger down"):
        model.identify(image, stranger_rate=0.01)
    with pytest.raises(InputError, match="Export it again"):
        model.verify(image, image)
    assert np.linalg.norm(model.embed(image)[0].embedding) == pytest.approx(1)


@pytest.mark.parametrize("format", ["table", "json", "csv"])
def test_answers_are_printed_as_they_come_with_progress(format, study, monkeypatch, capsys):
    printed, read = [], model_module.Model._read

    def noted(model, page):
        printed.append(capsys.readouterr())
        return read(model, page)

    monkeypatch.setattr(model_module, "IMAGES_AT_ONCE", 1)
    monkeypatch.setattr(model_module.Model, "_read", noted)
    identify(study.folder / "model", [str(study.folder / "new")], format)
    assert "a.png" in printed[1].out
    assert "[1/3]" in printed[1].err


def test_mlflow_s_answer_for_an_unusable_image_is_valid_json():
    images = pd.DataFrame({"image": [b"", cv2.imencode(".png", new_page(1, 1)[0][0])[1].tobytes()]})
    rows = _load_pyfunc(FORMAT_1, {"method": ""}).predict(images).to_dict("records")
    unusable, usable = json.loads(json.dumps(rows, allow_nan=False))
    assert (unusable["writer"], unusable["problem"]) == (None, EMPTY)
    assert (usable["writer"], usable["problem"]) == ("synthetic-0-0000", None)


def test_mlflow_gives_one_row_for_a_file_of_several_pages():
    pages = list(new_page(3, 1)[0])
    images = pd.DataFrame({"image": [scans_as_pdf(pages), scans_as_pdf(pages[1:2])]})
    rows = _load_pyfunc(FORMAT_1, {"method": ""}).predict(images).to_dict("records")
    several, one = json.loads(json.dumps(rows, allow_nan=False))
    assert (several["writer"], len(several["pages"]), one["pages"]) == (None, 3, None)
    assert several["pages"][1]["writer"] == one["writer"] == "synthetic-0-0001"
