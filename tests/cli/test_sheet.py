"""`data check --sheet` replaces nothing but an unchanged contact sheet."""

import os

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from typer.testing import CliRunner

from tests.folders import write_manifest
from writerid_bench.cli.app import app
from writerid_bench.errors import InputError
from writerid_bench.reports.contact_sheet import refuse_to_replace, write_contact_sheet

SWEEP = """
dataset: {format: manifest, path: scans/labels.csv}
protocol: {folds: 2}
methods: [{method: texture}]
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    write_manifest(tmp_path / "scans")
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    monkeypatch.chdir(tmp_path)
    words = ["data", "check", "sweep.yaml"]
    return lambda *more: CliRunner().invoke(app, [*words, *more], catch_exceptions=False)


def save_again(file, *, marked, noted):
    with Image.open(file) as image:
        image.load()
    fields = PngInfo()
    for key, value in image.info.items() if marked else ():
        fields.add_text(key, value)
    if noted:
        image.putpixel((50, 50), (255, 0, 0))
    image.save(file, pnginfo=fields)


@pytest.mark.parametrize("name", ["scans/0/0/0.png", "scans/labels.csv", "sweep.yaml", "link.png"])
def test_a_user_s_file_is_never_replaced(name, check, tmp_path):
    (tmp_path / "link.png").symlink_to("scans/1/0/0.png")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="--sheet"):
        check("--sheet", name)
    assert (tmp_path / name).read_bytes() == before


def test_a_folder_a_pipe_and_an_empty_file_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "empty"):
        with pytest.raises(InputError, match="not a contact sheet"):
            refuse_to_replace(path)


def test_an_earlier_sheet_is_replaced_and_stays_private(check, dataset, tmp_path):
    write_contact_sheet(dataset, sheet := tmp_path / "out/sheet.png")
    sheet.chmod(0o600)
    before = sheet.read_bytes()
    check("--sheet", str(sheet))
    assert sheet.read_bytes() != before
    assert (sheet.stat().st_mode & 0o777, list(sheet.parent.iterdir())) == (0o600, [sheet])


@pytest.mark.parametrize("marked", [True, False])
def test_a_sheet_with_someone_s_notes_is_kept(marked, dataset, tmp_path):
    write_contact_sheet(dataset, sheet := tmp_path / "sheet.png")
    save_again(sheet, marked=marked, noted=True)
    before = sheet.read_bytes()
    with pytest.raises(InputError, match="edited since"):
        write_contact_sheet(dataset, sheet)
    assert sheet.read_bytes() == before


@pytest.mark.parametrize("default", [True, False])
def test_the_first_release_s_sheet_is_replaced(default, dataset, tmp_path):
    """In the workspace, that holds even if another release of the font drew it."""
    sheet = tmp_path / f"{dataset.fingerprint[:8] if default else 'sheet'}.png"
    write_contact_sheet(dataset, sheet)
    fresh = sheet.read_bytes()
    save_again(sheet, marked=False, noted=default)
    write_contact_sheet(dataset, sheet)
    assert sheet.read_bytes() == fresh
