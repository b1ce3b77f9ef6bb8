import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.fitting import SMALL, TINY_ENCODER, fill, plan_of
from tests.folders import write_manifest
from tests.inference.exporting import FORMAT_1, TINY, export, new_page
from tests.manual import OWN_METHODS, blocks
from tests.methods.test_contract import QUICK
from tests.pages import write_line
from writerid_bench import InputError, load_model
from writerid_bench.cli.app import app
from writerid_bench.data.image_store import ImagesInMemory
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.features import histograms
from writerid_bench.imaging.ink import binarised
from writerid_bench.inference import export as training
from writerid_bench.inference import known_samples
from writerid_bench.inference.export import train_model
from writerid_bench.inference.storage import write_model
from writerid_bench.methods.base import Batch, Stage
from writerid_bench.methods.pen_and_paper import PenAndPaper, grey_levels
from writerid_bench.methods.registry import METHODS
from writerid_bench.methods.style_svm.method import StyleSvm
from writerid_bench.nn import weights
from writerid_bench.nn.weights import HubFile
from writerid_bench.output_folders import written_folder
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.progress import Progress

SVM = [{"method": "style_svm", "styles": "none"}]


def trained(workspace, name="style_svm"):
    return train_model(find_entry(workspace, name), Progress())


@pytest.mark.parametrize("name", METHODS)
def test_every_method_identifies_with_nothing_but_its_folder(
    name, workspace, tmp_path, monkeypatch
):
    brief = {key: 0 for key in ("generated", "diffusion_weight") if key in QUICK[name]}
    brief |= {"epochs": 1} if "epochs" in METHODS[name].model_fields else {}
    brief |= {"copies": 1} if "copies" in METHODS[name].model_fields else {}
    methods = [{"method": name, "refit": False, **QUICK[name], **brief}]
    fill(workspace, {0}, dataset=TINY | {"words": 8}, methods=methods)
    images, fresh = new_page(words=2)[0], trained(workspace, name)
    expected = fresh.identify(images, top=9)
    (tmp_path / "model").mkdir()
    write_model(fresh, tmp_path / "model")
    shutil.rmtree(workspace.root)
    monkeypatch.delattr(weights, "cached")
    model = load_model((tmp_path / "model").rename(tmp_path / "moved"))
    assert model.identify(images, top=9) == expected
    assert all(file.parent.name == "moved" for file in model.files.values())
    scores = [candidate.score for candidate in expected[0].candidates]
    assert sorted(scores, reverse=True) == scores
    assert sum(scores) + expected[0].stranger == pytest.approx(1)
    assert model.verify(*images[:2]) == fresh.verify(*images[:2])
    (again,) = model.identify(new_page(writers=3, page=1)[0][-1])
    assert again.nearest[0].similarity > 0.99
    assert again.nearest[0].sample == "synthetic/0002/01/07"
    assert {file.suffix for file in (tmp_path / "moved").iterdir()} == {".json", ".safetensors"}


@pytest.mark.parametrize("protocol", [{}, {"shots": 2}, {"split": "writer"}, {"split": "random"}])
def test_it_calibrates_on_unseen_samples_and_then_fits_all(protocol, workspace, monkeypatch):
    fill(workspace, {0}, protocol=protocol, dataset=SMALL | {"writers": 8}, methods=SVM)
    fits, fit, score = [], StyleSvm.fit, StyleSvm.score

    def samples_in(batch):
        # Variants and reference images are in memory.
        return set() if isinstance(batch.store, ImagesInMemory) else set(batch.store.boxes[:, 0])

    def fitted(method, fitting):
        fits.append((samples_in(fitting.train.batch), set()))
        return fit(method, fitting)

    def scored(method, model, batch):
        fits[-1][1].update(samples_in(batch))
        return score(method, model, batch)

    monkeypatch.setattr(StyleSvm, "fit", fitted)
    monkeypatch.setattr(StyleSvm, "score", scored)
    model = trained(workspace)
    *calibrating, (final, _) = fits
    pages = [set(page) for page in np.reshape(sorted(final), (-1, SMALL["words"]))]
    for seen, held in calibrating:
        assert (seen & held, seen | held) == (set(), final)
        assert all(page <= seen or page <= held for page in pages)
    assert (len(final), len(model.writers), model.card.validation.samples) == (192, 8, 64)
    rates = model.card.error_rates
    assert (rates.fits, rates.identify["as scanned"].strangers_accepted.writers) == (5, 8)
    assert len(calibrating) == 5


def test_it_is_the_configuration_with_the_best_validation(workspace):
    fill(workspace, methods=[SVM[0] | {"gamma": {"grid": [1e4, 0.01, 1e3]}}])
    assert trained(workspace).card.params["gamma"] == 0.01


def test_writers_whom_the_split_never_tests_are_known(workspace, tmp_path):
    manifest = write_manifest(tmp_path / "data")
    manifest.write_text("\n".join(manifest.read_text().splitlines()[:-7]))
    record = fill(workspace, dataset={"format": "manifest", "path": manifest}, methods=SVM)
    assert "never tested: 1: 2" in record.description()
    assert trained(workspace).writers == ["0", "1", "2"]


def test_a_test_dataset_s_writers_are_not_learnt(workspace):
    protocol = {"test_dataset": TINY | {"seed": 1, "writers": 8}, "folds": 2}
    fill(workspace, {0}, dataset=TINY, protocol=protocol, methods=SVM)
    assert trained(workspace).writers == new_page(writers=4, words=1)[1]


def test_it_starts_from_the_entry_s_source(workspace, monkeypatch):
    encoder = {"method": "diffusion_encoder", **TINY_ENCODER, "epochs": 1, "diffusion_weight": 0}
    encoder |= {"copies": 1}
    fill(workspace, {0}, name="first", dataset=TINY | {"seed": 1}, methods=[encoder])
    sources, kind = [], METHODS["diffusion_encoder"]
    fit = kind.fit
    monkeypatch.setattr(kind, "fit", lambda s, f: sources.append(bool(f.source)) or fit(s, f))
    monkeypatch.setattr(kind, "pretrained_files", lambda self: {})
    fill(workspace, {0}, dataset=TINY, methods=[encoder | {"init_from": "first/diffusion_encoder"}])
    trained(workspace, "small/diffusion_encoder")
    assert sources[-2:] == [True, True]


def test_stages_that_the_workspace_holds_are_not_computed_again(workspace, monkeypatch):
    plan = plan_of(workspace, methods=SVM)
    for key, job in pending_work_of(plan, workspace).image_stages.items():
        workspace.stages.put(key, job.stage.run({}, Batch(plan.corpus.images)))
    fill(workspace, {0}, methods=SVM)
    stores, run = [], Stage.run
    monkeypatch.setattr(Stage, "run", lambda s, f, b: stores.append(b.store) or run(s, f, b))
    trained(workspace)
    variants, reference = stores
    assert (type(variants), len(reference)) == (ImagesInMemory, training.REFERENCE_IMAGES)


def test_a_large_dataset_keeps_some_samples_of_every_writer(workspace, monkeypatch):
    fill(workspace, {0}, methods=SVM)
    monkeypatch.setattr(known_samples, "MAX_EMBEDDING_VALUES", 36 * 20)
    assert np.bincount(trained(workspace).known.writers).tolist() == [3] * 6


def test_it_binarises_new_images_as_its_dataset_did(workspace, tmp_path):
    sweep = {"dataset": SMALL | {"binarise": True}, "methods": [{"method": "pen_and_paper"}]}
    model, (image, *_) = load_model(export(workspace, tmp_path / "m", **sweep)), new_page(1)[0]
    assert model.identify(image) == model.identify(binarised(image))


def test_uneven_light_is_removed_before_a_new_image_is_binarised(workspace, tmp_path):
    methods, dataset = [{"method": "texture", "copies": 1}], TINY | {"binarise": True}
    model = load_model(export(workspace, tmp_path / "m", dataset=dataset, methods=methods))
    line = write_line()
    even, uneven = model.embed([line, np.uint8(line * np.linspace(0.3, 1, line.shape[1]))])
    assert even.embedding @ uneven.embedding > 0.9


def test_data_that_has_changed_or_moved_is_refused(workspace, tmp_path):
    manifest = write_manifest(tmp_path / "data")
    fill(workspace, dataset={"format": "manifest", "path": manifest}, methods=SVM)
    (manifest.parent / "0/0/0.png").unlink()
    with pytest.raises(InputError, match=r"labels\.csv has changed since small/style_svm ran"):
        trained(workspace)
    manifest.parent.rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"no longer at .*labels\.csv.*run the sweep small again"):
        trained(workspace)


@pytest.mark.parametrize("command", ["export", "report"])
def test_nothing_is_written_among_the_writers_folders(command, workspace, tmp_path, monkeypatch):
    data = write_manifest(tmp_path / "data").parent
    fill(workspace, {0}, dataset={"format": "folder", "path": data}, methods=SVM)
    monkeypatch.chdir(tmp_path)
    words = [command, "style_svm", "--out", "data/new", "--workspace", str(workspace.root)]
    with pytest.raises(InputError, match="inside the dataset's folder"):
        CliRunner().invoke(app, words, catch_exceptions=False)
    assert not (data / "new").exists()


def test_a_method_in_a_user_s_file_runs_only_when_they_name_it(workspace, tmp_path):
    (tmp_path / "slant.py").write_text(*blocks("python", OWN_METHODS))
    own = f"{tmp_path}/slant.py:Slant"
    folder = export(workspace, tmp_path / "model", own, methods=[{"method": own}])
    assert load_model(folder, method=own).identify(new_page(1)[0])[0].candidates
    card = json.loads((folder / "model.json").read_text())
    for stored in ("slant", own):
        (folder / "model.json").write_text(json.dumps(card | {"method": stored}))
        with pytest.raises(InputError, match=r"not installed.*--method"):
            load_model(folder)


def scaled(images, scale):
    return {"grey": grey_levels(images)["grey"] * float(scale.read_text())}


def test_it_carries_the_pretrained_files_that_its_stages_read(workspace, tmp_path, monkeypatch):
    (hub := tmp_path / "hub.json").write_text("2")
    files = dict.fromkeys(["only to fit", "scale"], HubFile("some/model", "hub.json"))
    monkeypatch.setattr(weights, "fetch", lambda file: hub)
    monkeypatch.setattr(PenAndPaper, "pretrained_files", lambda self: files)
    monkeypatch.setattr(PenAndPaper, "image_stages", lambda self: [Stage(scaled, {}, ["scale"])])
    folder = export(workspace, tmp_path / "model", methods=[{"method": "pen_and_paper"}])
    hub.unlink()
    assert load_model(folder).card.pretrained == {"scale": "pretrained-0.json"}


def test_a_model_of_the_first_format_still_gives_its_answers():
    """If this fails, users' models have stopped working. Mend the code, not the folder."""
    model = load_model(FORMAT_1)
    best = [
        answer.candidates[0] for answer in model.identify(list(model.reference_outputs["images"]))
    ]
    assert [each.writer[-1] for each in best] == ["0", "1", "0"]
    assert [each.score for each in best] == pytest.approx([0.892, 0.909, 0.844], abs=0.002)


def test_a_model_whose_method_now_computes_otherwise_is_refused(monkeypatch):
    angles = histograms.FEATURES["angles"]
    monkeypatch.setitem(histograms.FEATURES, "angles", lambda tracing: angles(tracing)[::-1])
    with pytest.raises(InputError, match="no longer gives the scores"):
        load_model(FORMAT_1)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.json", '{"model_format": 3}', "Upgrade writerid-bench"),
        ("model.json", "[]", "is damaged"),
        ("samples.json", "[]", "is damaged"),
        ("model.safetensors", "cut short", "is damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(file, content, message, tmp_path):
    (shutil.copytree(FORMAT_1, tmp_path / "model") / file).write_text(content)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model")


def test_only_an_earlier_model_is_replaced_and_only_by_a_whole_one(tmp_path):
    def write(name, kind="model"):
        with written_folder(tmp_path / "out", kind) as scratch:
            (scratch / name).touch()

    write("first")
    write("second")
    with pytest.raises(FileNotFoundError):
        write("cut/short")
    with pytest.raises(InputError, match="no part of an earlier report"):
        write("page", "report")
    (tmp_path / "out" / "notes").touch()
    with pytest.raises(InputError, match="holds notes"):
        write("third")
    left = {path.name for path in tmp_path.rglob("*")}
    assert left == {"out", "second", "notes", ".writerid-bench.json"}


def test_a_private_folder_stays_private_and_a_stray_file_costs_no_model(tmp_path):
    (out := tmp_path / "out").mkdir(0o700)
    with written_folder(out, "model") as scratch:
        (scratch / "first").touch()
    assert out.stat().st_mode & 0o777 == 0o700

    def interrupted_by_a_stray_file():
        with written_folder(out, "model") as scratch:
            (scratch / "second").touch()
            (out / "notes").touch()

    with pytest.raises(InputError, match="is kept in"):
        interrupted_by_a_stray_file()
    assert (out / "first").exists()
    assert list(tmp_path.glob("out-*/second"))
