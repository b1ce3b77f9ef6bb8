import json
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, unquote

import pytest

from tests.reports.made_up import HOSTILE, WEAK, MadeUp
from tests.tracking.mirrors import client_of, runs, update, view_at
from writerid_bench.errors import InputError
from writerid_bench.imaging.conditions import STANDARD_CONDITIONS
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.tracking import tags
from writerid_bench.tracking.links import Links
from writerid_bench.tracking.ui import annotated_sweeps, landing_link
from writerid_bench.workspace.workspace import Workspace

# The best by validation is the worst by test.
POOR, GOOD = {"test": 0.9, "validation": 0.3}, {"test": 0.4, "validation": 0.95}
POOR_NAME, GOOD_NAME = "a test=0.9 validation=0.3", "a test=0.4 validation=0.95"


def links_of(workspace):
    return Links("http://site", annotated_sweeps(workspace))


def names_at(workspace, link):
    return [run.info.run_name for run in view_at(workspace, link)[1]]


def marked(workspace, tag):
    return {name: it.data.tags[tag] for name, it in runs(workspace).items() if tag in it.data.tags}


def test_a_view_has_the_unwarped_configurations_in_order_of_validation(workspace):
    warps, made_up = [WEAK, NO_WARP, STANDARD_CONDITIONS[0]], MadeUp(workspace)
    update(made_up.sweep("other", {"c": 0.5}), workspace)
    update(made_up.sweep("it's", {"a": [POOR, GOOD], "b": 0.6}, warps), workspace)
    links = links_of(workspace)
    assert landing_link(workspace, links) == links.sweep("it's")
    assert names_at(workspace, links.sweep("it's")) == [GOOD_NAME, "b test=0.6", POOR_NAME]
    assert names_at(workspace, landing_link(workspace, links, "a")) == [GOOD_NAME, POOR_NAME]
    assert names_at(workspace, links.winners("it's", "a")) == [GOOD_NAME]
    columns = view_at(workspace, links.sweep("it's"))[0]["selectedColumns"]
    assert [each for each in columns if "params" in each] == [
        "params.`test`",
        "params.`validation`",
    ]
    with pytest.raises(InputError, match="The control has no runs"):
        landing_link(workspace, links, "other/pen_and_paper")
    with pytest.raises(InputError, match="has no runs of 'other'"):
        landing_link(workspace, Links("http://site", {}), "other")


def test_retrieval_on_another_dataset_names_both(workspace):
    facts = {"dataset": "iam to cvl", "settings": {"protocol": {"test_dataset": {"path": "b"}}}}
    update(MadeUp(workspace, retrieval=True, facts=facts).sweep("s", {"a": 0.5}), workspace)
    table, (run,) = view_at(workspace, links_of(workspace).sweep("s"))
    assert (run.data.params["train_dataset"], run.data.params["test_dataset"]) == ("iam", "cvl")
    assert "metrics.`test/map`" in table["selectedColumns"]
    assert "test/map" in run.data.metrics


def test_an_unfinished_sweep_is_sorted_by_the_fold_that_it_has(workspace):
    record = MadeUp(workspace).sweep("s", {"a": [POOR, GOOD]})
    for trial in (each for each in record.trials() if each.fold == 0):
        workspace.result_path(trial.results[0]).unlink()
    update(record, workspace, "KILLED")
    table, found = view_at(workspace, links_of(workspace).sweep("s"))
    assert table["orderByKey"] == "metrics.`val/top1/fold_1`"
    assert "metrics.`test/top5/fold_1`" in table["selectedColumns"]
    assert [run.info.run_name for run in found] == [GOOD_NAME, POOR_NAME]


def test_the_marks_move_to_a_better_configuration(workspace):
    update(MadeUp(workspace).sweep("s", {"a": [POOR]}), workspace)
    assert marked(workspace, tags.RECOMMENDED) == {POOR_NAME: "for a"}
    update(MadeUp(workspace).sweep("s", {"a": [POOR, GOOD]}), workspace)
    assert marked(workspace, tags.RECOMMENDED) == {GOOD_NAME: "for a"}
    assert marked(workspace, tags.WON) == {GOOD_NAME: "folds 0, 1"}
    update(MadeUp(workspace).sweep("s", {"a": [POOR, GOOD], "b": [POOR]}), workspace)
    assert marked(workspace, tags.RECOMMENDED) == {GOOD_NAME: "for a", POOR_NAME: "for b"}
    assert marked(workspace, tags.WON)[POOR_NAME] == "folds 0, 1 of b"


def test_a_run_of_earlier_code_is_superseded_until_the_code_returns(workspace):
    record = MadeUp(workspace).sweep("s", {"a": [GOOD], "b": 0.5})
    update(record, workspace)
    before, entry = (
        {name: run.info.run_id for name, run in runs(workspace).items()},
        record.entries[0],
    )
    edited = entry.configurations[0].model_copy(update={"key": "other code"})
    entries = [entry.model_copy(update={"configurations": [edited]})]
    update(record.model_copy(update={"entries": entries}), workspace)
    assert runs(workspace)[f"superseded: {GOOD_NAME}"].info.run_id == before[GOOD_NAME]
    assert set(marked(workspace, tags.RECOMMENDED)) == {GOOD_NAME}
    links = links_of(workspace)
    assert names_at(workspace, links.sweep("s")) == [GOOD_NAME]
    with pytest.raises(KeyError):
        view_at(workspace, links.entry("s", "b"))

    update(record, workspace)
    assert runs(workspace)[GOOD_NAME].info.run_id == before[GOOD_NAME]
    assert list(marked(workspace, tags.SUPERSEDED)) == [f"superseded: {GOOD_NAME}"]


def test_runs_on_a_benchmark_that_the_sweep_has_left_are_superseded(workspace):
    for benchmark in ("first", "second", "first"):
        update(MadeUp(workspace, benchmark).sweep("s", {"a": 0.5}), workspace)
    found = runs(workspace)
    for name in ("s", "a", "a test=0.5"):
        assert found[name].data.tags["writerid.benchmark"] == "first"
        assert found[f"superseded: {name}"].data.tags["writerid.benchmark"] == "second"
    assert names_at(workspace, links_of(workspace).sweep("s")) == ["a test=0.5"]


@pytest.mark.parametrize("shared", [False, True])
def test_an_entry_links_to_its_winner_and_to_pictures_that_exist(shared, workspace, tmp_path):
    record = MadeUp(workspace).sweep("s", {"a": [POOR, GOOD]})
    for trial in record.trials():
        workspace.pictures(trial.key).mkdir(parents=True)
        (workspace.pictures(trial.key) / "a (b).png").touch()
    update(record, workspace, uri=client_of(workspace).tracking_uri if shared else None)
    found = runs(workspace)
    winner, text = found[GOOD_NAME].info.run_id, found["a"].data.tags[tags.DESCRIPTION]
    assert set(re.findall("/runs/([0-9a-f]+)", text)) == {winner}
    pictures = re.findall(r"\[pictures]\([^()]*/artifacts/([^()]*)\?", text)
    listed = client_of(workspace).list_artifacts(winner, "pictures/fold_0/seed_0")
    assert list(map(unquote, pictures)) == [each.path for each in listed]
    assert len(pictures) == (not shared)


def test_a_user_s_description_stays_and_a_user_s_names_are_only_text(workspace):
    names = [*HOSTILE, "`![a](http://b)\n\n<b>"]
    update(MadeUp(workspace).sweep("s", {"a": [POOR]}), workspace)
    sweep = runs(workspace)["s"].info.run_id
    update(MadeUp(workspace).sweep("s", dict.fromkeys(names, 0.5)), workspace)
    text = runs(workspace)["s"].data.tags[tags.DESCRIPTION]
    assert len(re.findall(r"(?m)^- `[^`\n]+`: \[configurations", text)) == len(names)
    client_of(workspace).set_tag(sweep, tags.DESCRIPTION, "mine")
    update(MadeUp(workspace).sweep("s", {"a": [POOR]}), workspace)
    assert runs(workspace)["s"].data.tags[tags.DESCRIPTION] == "mine"


def test_a_learning_curve_is_one_table_over_its_points(workspace):
    for shots in (2, 10, 1):
        made_up = MadeUp(workspace, str(shots), facts={"settings": {"protocol": {"shots": shots}}})
        record = made_up.sweep(f"s@{shots}", {"a": 0.5}).model_copy(update={"curve": "s"})
        record.write(workspace.record_path(record.name))
        update(record, workspace)
    link = landing_link(workspace, links_of(workspace))
    assert len(json.loads(parse_qs(link.partition("?")[2])["experiments"][0])) == 3
    found = view_at(workspace, link)[1]
    assert [run.data.params["shots"] for run in found] == ["10", "2", "1"]
    assert {run.data.tags[tags.CURVE] for run in found} == {"s"}


def test_a_store_of_version_0_1_0_gets_its_views_when_it_is_served(tmp_path):
    shutil.unpack_archive(
        Path(__file__).parents[1] / "formats/1/study.tar.xz", tmp_path, filter="data"
    )
    workspace = Workspace(tmp_path / "writerid-runs")
    links = links_of(workspace)
    assert links.experiments.keys() == workspace.readable_records().keys()
    for record in workspace.records():
        for entry in record.entries:
            found = view_at(workspace, links.entry(record.name, entry.name))[1]
            assert len(found) == len(entry.configurations)
            assert not [run for run in found if tags.SUPERSEDED in run.data.tags]
    search = f"tags.`{tags.RECOMMENDED}` IS NOT NULL"
    assert client_of(workspace).search_runs(list(links.experiments.values()), search)
