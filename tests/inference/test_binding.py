"""A model's files belong together, and to the code that its sweep ran."""

import json
import shutil
import sys
import tempfile
from importlib.metadata import EntryPoint

import pytest
from safetensors.numpy import load_file, save_file

from tests.fitting import SMALL, fill, plan_of
from tests.folders import write_manifest
from tests.inference.exporting import export, new_page
from tests.inference.test_export import SVM, scaled
from writerid_bench import InputError, load_model
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.inference.export import train_model
from writerid_bench.inference.storage import write_model
from writerid_bench.methods import plugins
from writerid_bench.methods.base import Source, Stage
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.nn import weights
from writerid_bench.nn.weights import HubFile
from writerid_bench.planning.init_from import find_source
from writerid_bench.progress import Progress
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.workspace.workspace import Workspace

FILES = ["model.json", "model.safetensors", "samples.json"]
COPY = """
from writerid_bench.methods.pen_and_paper import PenAndPaper

class Copy(PenAndPaper):
    name = "{name}"

    def score(self, model, batch):
        return super().score(model, batch) * {factor}

class Other(Copy):
    name = "{name}"
"""


def as_first_release(folder):
    card = json.loads((folder / "model.json").read_text())
    del card["checksums"], card["own_code"]
    (folder / "model.json").write_text(json.dumps(card))
    arrays = load_file(folder / "model.safetensors")
    del arrays["card"]
    save_file(arrays, folder / "model.safetensors")
    return folder


def exported(folder, rows=slice(None), **dataset):
    """A model of a manifest without some rows, whose folders are its writers."""
    manifest = write_manifest(folder / "data")
    header, *lines = manifest.read_text().splitlines()
    if rows != slice(None):
        del lines[rows]
    manifest.write_text("\n".join([header, *lines]))
    dataset = {"format": "manifest", "path": manifest, **dataset}
    sweep = {"dataset": dataset, "protocol": {"folds": 2}, "methods": SVM}
    return export(Workspace(folder / "workspace"), folder / "model", **sweep)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two models with the same writers, parameters and number of samples."""
    rows = (slice(0, 3), slice(-3, None))
    return [exported(tmp_path_factory.mktemp("twin"), each) for each in rows]


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("released", [[], [0], [1], [0, 1]])
def test_a_file_of_another_export_is_refused(file, released, twins, tmp_path):
    ours, theirs = folders = [shutil.copytree(f, tmp_path / str(n)) for n, f in enumerate(twins)]
    for number in released:
        as_first_release(folders[number])
    assert load_model(ours).writers == load_model(theirs).writers
    shutil.copy(theirs / file, ours)
    if released == [0, 1] and file == "model.json":
        # The two cards say the same of the arrays, so the model can only be opened.
        assert load_model(ours).writers == ["0", "1", "2"]
        return
    with pytest.raises(InputError, match=r"not exported together|from different models"):
        load_model(ours)


@pytest.mark.parametrize(
    ("other", "cause"), [({"binarise": True}, "binarises"), ({"rows": slice(1)}, "of samples")]
)
def test_a_released_card_is_checked_against_the_arrays(other, cause, tmp_path):
    ours = as_first_release(exported(tmp_path / "ours"))
    theirs = as_first_release(exported(tmp_path / "theirs", **other))
    assert load_model(theirs).writers == load_model(ours).writers
    shutil.copy(theirs / "model.json", ours)
    with pytest.raises(InputError, match=cause):
        load_model(ours)


def test_an_edited_card_is_refused_and_other_line_ends_are_not(twins, tmp_path):
    folder = shutil.copytree(twins[0], tmp_path / "model")
    for file in folder.glob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    card = json.loads((folder / "model.json").read_text())
    assert load_model(folder).writers == card["writers"]
    (folder / "model.json").write_text(json.dumps(card | {"writers": card["writers"][::-1]}))
    with pytest.raises(InputError, match=r"model\.json has been edited"):
        load_model(folder)


def test_other_pretrained_weights_are_refused(workspace, tmp_path, monkeypatch):
    (hub := tmp_path / "hub.json").write_text("2")
    monkeypatch.setattr(weights, "fetch", lambda file: hub)
    monkeypatch.setattr(PenAndPaper, "pretrained_files", lambda s: {"scale": HubFile("a/b", "c")})
    monkeypatch.setattr(PenAndPaper, "image_stages", lambda self: [Stage(scaled, {}, ["scale"])])
    folder = export(workspace, tmp_path / "model", methods=[{"method": "pen_and_paper"}])
    (folder / "pretrained-0.json").write_text("2.001")
    with pytest.raises(InputError, match=r"together with this pretrained-0\.json"):
        load_model(folder)


def test_identifying_writes_no_pixels_to_disk(twins, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert load_model(twins[0]).identify(new_page(1, 1)[0])[0].candidates


def own(file, factor=1.01, name="pen_and_paper"):
    file.write_text(COPY.format(name=name, factor=factor))
    return f"{file}:Copy"


def trained(workspace, method=None, entry="small/pen_and_paper"):
    return train_model(find_entry(workspace, entry), Progress(), method)


def test_a_copy_that_kept_a_built_in_name_is_not_taken_for_the_built_in(workspace, tmp_path):
    fill(workspace, {0}, methods=[{"method": (copy := own(tmp_path / "copy.py"))}])
    with pytest.raises(InputError, match=r"your own class.*--method"):
        trained(workspace)
    found = find_entry(workspace, "small/pen_and_paper")
    assert "--method" in ReportData(found).model_error
    assert type(ReportData(found, copy).winner.method).__name__ == "Copy"
    (folder := tmp_path / "model").mkdir()
    write_model(trained(workspace, own(tmp_path / "moved.py")), folder)
    with pytest.raises(InputError, match=r"your own class.*--method"):
        load_model(folder)
    assert load_model(folder, method=copy).writers


def test_only_the_class_that_the_sweep_ran_is_exported_or_reported(workspace, tmp_path):
    fill(workspace, {0}, methods=[{"method": (copy := own(tmp_path / "copy.py"))}])
    for wrong in (own(tmp_path / "edited.py", 1.02), copy.replace(":Copy", ":Other")):
        with pytest.raises(InputError, match="is not the code that small/pen_and_paper ran"):
            trained(workspace, wrong)
        with pytest.raises(InputError, match="is not the code that"):
            ReportData(find_entry(workspace, "small/pen_and_paper"), wrong)
    fill(workspace, {0}, methods=[{"method": "pen_and_paper"}])
    with pytest.raises(InputError, match="Leave out --method"):
        trained(workspace, copy)


def test_a_model_opens_with_edited_code_only_if_its_scores_stay(workspace, tmp_path):
    copy = own(tmp_path / "copy.py")
    folder = export(workspace, tmp_path / "model", copy, methods=[{"method": copy}])
    assert load_model(folder, method=own(tmp_path / "tidied.py", "1.01 * 1")).writers
    with pytest.raises(InputError, match="is not the same"):
        load_model(folder, method=own(tmp_path / "edited.py", 1.02))


def test_an_installed_method_is_exported_only_if_it_ran(workspace, tmp_path, monkeypatch):
    class Installed(list):
        names = ("slant",)

    own(tmp_path / "installed_slant.py", name="slant")
    point = EntryPoint("slant", "installed_slant:Copy", plugins.ENTRY_POINTS)
    monkeypatch.setattr(plugins, "entry_points", lambda **_: Installed([point]))
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert load_model(export(workspace, tmp_path / "m", methods=[{"method": "slant"}])).writers
    fill(workspace, {0}, methods=[{"method": own(tmp_path / "copy.py", 2, "slant")}])
    with pytest.raises(InputError, match="The installed method 'slant' is not the code"):
        trained(workspace, entry="slant")


def test_a_method_starts_only_from_a_model_of_its_own_code(workspace, tmp_path):
    copy, benchmark = own(tmp_path / "copy.py"), plan_of(workspace).benchmark
    methods = [{"method": copy, "name": "copy"}, {"method": "pen_and_paper", "name": "built-in"}]
    record = fill(workspace, {0}, name="first", dataset=SMALL | {"seed": 1}, methods=methods)
    kinds = [plugins.find_method(copy)(), PenAndPaper()]
    for entry, same, other in zip(record.entries, kinds, kinds[::-1], strict=True):
        source = Source(f"first/{entry.name}", [])
        assert find_source(source, same, benchmark, workspace) == next(entry.trials()).key
        with pytest.raises(InputError, match="only shares the name"):
            find_source(source, other, benchmark, workspace)
