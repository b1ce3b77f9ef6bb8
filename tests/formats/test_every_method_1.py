"""A workspace and a model of every method, as version 0.1.0 wrote them, with their answers."""

import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from tests.end_to_end.program import Study
from tests.formats.test_format_1 import assert_as_printed
from writerid_bench import load_model
from writerid_bench.workspace.workspace import Workspace
from writerid_bench.workspace.writer import stored_fit

ENTRIES = [
    *("style_svm", "least_squares", "texture", "vlad", "probe", "fusion"),
    *("fragnet", "gr_rnn", "diffusion_encoder", "grey_levels"),
]
MADE_IN_BFLOAT16 = {"probe", "fusion", "diffusion_encoder"}
"""Their answers move a little on a CPU that rounds otherwise."""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    shutil.unpack_archive(Path(__file__).parent / "1/methods.tar.xz", folder, filter="data")
    # The archive lacks only this copy of timm's published weights.
    weights = hf_hub_download("timm/test_resnet.r160_in1k", "model.safetensors")
    shutil.copyfile(weights, folder / "models/fusion/pretrained-0.safetensors")
    return Study(folder)


@pytest.mark.parametrize("entry", ENTRIES)
def test_a_model_gives_the_answers_that_it_gave(study, entry):
    then = json.loads((study.folder / f"answers/{entry}.json").read_text())
    now = load_model(study.folder / "models" / entry).identify(study.folder / "queries")
    tolerance = 0.03 if entry in MADE_IN_BFLOAT16 else 1e-3
    for answer, expected in zip(now, then, strict=True):
        assert Path(answer.image).name == Path(expected["image"]).name
        assert {each.writer: each.score for each in answer.candidates} == pytest.approx(
            {each["writer"]: each["score"] for each in expected["candidates"]}, abs=tolerance
        )
        assert [each.similarity for each in answer.nearest] == pytest.approx(
            [each["similarity"] for each in expected["nearest"]], abs=2 * tolerance
        )


def test_every_result_and_sample_reads_as_it_did(study):
    assert_as_printed(Workspace(study.workspace), study)


def test_every_trial_s_model_opens(study):
    (record,) = (workspace := Workspace(study.workspace)).records()
    assert [entry.name for entry in record.entries] == ENTRIES
    assert all(stored_fit(workspace, trial.key).model for trial in record.trials())


def test_its_leaderboard_carries_on(study):
    out, _ = study.call("leaderboard", "--fail-on-regression")
    assert "regression" not in out
    site = json.loads((study.workspace / "leaderboard/leaderboard.json").read_text())
    assert all(f'"{entry}"' in json.dumps(site) for entry in ENTRIES)
