"""Adaptive search, driven by hand with made-up scores."""

import math

import numpy as np
import pytest

from tests.fitting import plan_of
from writerid_bench.evaluation.result_rows import result_rows
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.planning.optuna_search import AshaPruner
from writerid_bench.planning.pending_work import pending_work_of
from writerid_bench.planning.plan import record_of
from writerid_bench.trials.fit import Epoch, Fit, Notes
from writerid_bench.trials.ranking import Ranking, Scored
from writerid_bench.workspace.records import Failure, Pruned
from writerid_bench.workspace.writer import ResultWriter

WIDE = {"method": "style_svm", "C": {"loguniform": [1e-3, 1e3]}}
NINE = {"method": "style_svm", "C": {"grid": [10.0**power for power in range(-4, 5)]}}
EPOCHS = 9


def quality(trial):
    """The best C is 0.1 in fold 0, 1 in fold 1 and 10 in fold 2."""
    distance = abs(math.log10(trial.configuration.method.C) - (trial.fold - 1))
    return max(0, 0.8 + 0.1 * trial.fold - distance / 6)


def ranking(share):
    return Ranking(1 + (np.arange(48) >= round(48 * share)), np.zeros(48, int))


def run(workspace, entry, stop_after=None, test=quality, failed=(), **keys):
    """Runs a search as the scheduler does. Returns the board, and the trials as they started."""
    plan, started = plan_of(workspace, methods=[entry], **keys), []
    writer = ResultWriter(plan.benchmark, workspace)
    while (jobs := pending_work_of(plan, workspace, failed).counted) and len(started) != stop_after:
        for trial in (job.trial for job in jobs):
            (search,) = plan.searches_with(trial)
            if len(started) == stop_after or not search.wants(trial):
                continue
            started.append(trial)
            for number in range(1, EPOCHS + 1):
                curves = {"val_top1": dict.fromkeys(range(1, number + 1), quality(trial))}
                notes = Notes(seconds=number, curves=curves)
                if pruned := search.prune_if_behind(trial, Epoch(0, number, EPOCHS, notes, {})):
                    pruned.write(workspace.pruned_path(search.pruning_key(trial.configuration.key)))
                    break
            else:
                fit, tested = Fit({}, ranking(quality(trial)), notes), ranking(test(trial))
                writer.write(trial, NO_WARP, fit, Scored(tested, tested.ranks), "test")
                search.charge_budget(trial)
        plan.advance()
    record = record_of(plan)
    record.write(workspace.record_path(record.name))
    return Scoreboard(record, workspace), started


def keys_of(trials):
    return sorted(trial.key for trial in trials)


def test_optuna_finds_each_fold_s_own_best_and_recommends_the_best_winner(workspace):
    board, started = run(workspace, WIDE, search={"algorithm": "optuna", "samples": 24})
    (entry,) = board.record.entries
    found = [math.log10(each.params["C"]) for each in board.winners(entry).values()]
    assert found == pytest.approx([-1, 0, 1], abs=0.2)
    assert board.recommended(entry) is board.winners(entry)[2]
    assert len(started) == 3 * 24
    assert board.of_entry(entry, 0).complete


def test_optuna_resumes_to_the_same_trials_and_is_blind_to_test_scores(workspace, tmp_path):
    search = {"algorithm": "optuna", "samples": 12}
    _, undisturbed = run(type(workspace)(tmp_path / "other"), WIDE, search=search)
    blind = {"search": search, "test": lambda trial: 1 - quality(trial)}
    board, before = run(workspace, WIDE, stop_after=17, **blind)
    assert not board.winners(board.record.entries[0])
    assert keys_of(before + run(workspace, WIDE, **blind)[1]) == keys_of(undisturbed)
    assert run(workspace, WIDE, search=search)[1] == []
    assert len(run(workspace, WIDE, search=search | {"samples": 16})[1]) == 3 * 4


def test_a_failure_keeps_the_later_draws_until_its_retry_succeeds(workspace, tmp_path):
    search = {"algorithm": "optuna", "samples": 16}
    first = plan_of(workspace, [0], methods=[WIDE], search=search).requested()[0]
    Failure(traceback="lost").write(workspace.failure_path(first.key))
    run(workspace, WIDE, search=search, folds=[0], failed=[first.key])
    assert len(plan_of(workspace, [0], methods=[WIDE], search=search).requested()) == 16

    board, _ = run(workspace, WIDE, search=search, folds=[0])
    undisturbed, _ = run(type(workspace)(tmp_path / "other"), WIDE, search=search, folds=[0])
    assert board.record.entries == undisturbed.record.entries


def test_halving_takes_curves_with_gaps():
    halving = AshaPruner(grace_epochs=1, reduction=2)
    assert [halving.behind(str(v), {0: 0, 2: v}) for v in (0.9, 0.1)] == [False, True]


def test_optuna_tries_each_draw_at_every_grid_point_and_repeats_no_choice(workspace):
    entry = NINE | {"C": {"choice": NINE["C"]["grid"]}, "topics": {"grid": [3, 4]}}
    search = {"algorithm": "optuna", "samples": 9, "batch": 2}
    assert len(run(workspace, entry, search=search, folds=[0])[1]) == 18


def test_a_pruned_trial_is_never_ranked_nor_run_again(workspace):
    board, started = run(workspace, NINE, search={"pruning": "asha"}, seeds=[0, 1])
    (entry,) = board.record.entries
    assert [each.params["C"] for each in board.winners(entry).values()] == [0.1, 1, 10]
    assert len(entry.pruned) > 9
    assert len(result_rows(workspace)) == 2 * (27 - len(entry.pruned))
    assert len(started) == 54 - len(entry.pruned), "a pruned configuration gets no second seed"

    run(workspace, NINE, name="in full", seeds=[0, 1])
    again, started = run(workspace, NINE, search={"pruning": "asha"}, seeds=[0, 1])
    assert (again.record, started) == (board.record, [])


@pytest.mark.parametrize(("algorithm", "entry"), [("grid", NINE), ("optuna", WIDE)])
def test_each_fold_has_a_budget_that_outlasts_an_interruption(workspace, algorithm, entry):
    search = {"algorithm": algorithm, "samples": 50, "budget_seconds": 4.5 * EPOCHS}
    _, before = run(workspace, entry, stop_after=4, search=search)
    board, after = run(workspace, entry, search=search)
    assert sorted(trial.fold for trial in before + after) == [0] * 5 + [1] * 5 + [2] * 5
    assert board.of_entry(board.record.entries[0], 0).complete
    assert run(workspace, entry, search=search)[1] == []


def test_what_one_fold_prunes_does_not_break_another_s_tie(workspace, monkeypatch):
    monkeypatch.setitem(run.__globals__, "quality", lambda trial: 0.5)
    entry = {"method": "style_svm", "C": {"grid": [1, 2]}}
    run(workspace, entry)
    plan = plan_of(workspace, methods=[entry], search={"pruning": "asha"})
    search = plan.searches["style_svm"][0]
    first = next(search.trials()).configuration.key
    search.pruned[first] = Pruned(label="C=1", fold=0, curve={}, seconds=0)
    board = Scoreboard(record_of(plan), workspace)
    winners = board.winners(*board.record.entries)
    assert [each.params["C"] for each in winners.values()] == [2, 1, 1]
