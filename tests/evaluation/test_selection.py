import numpy as np

from tests.fitting import plan_of
from writerid_bench.evaluation.metrics import accuracy
from writerid_bench.evaluation.selection import Scoreboard
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.planning.plan import record_of
from writerid_bench.trials.fit import Fit, Notes
from writerid_bench.trials.ranking import Ranking, Scored
from writerid_bench.workspace.records import Failure
from writerid_bench.workspace.writer import ResultWriter


def board_with(workspace, hits, seeds=(0,)):
    """`hits[C, fold, seed]`: how many of 48 validation and of 48 test samples are right."""
    methods = [{"method": "style_svm", "C": {"grid": [1, 2]}}]
    plan = plan_of(workspace, methods=methods, seeds=list(seeds))
    for trial in plan.requested():
        if counts := hits.get((trial.configuration.method.C, trial.fold, trial.seed)):
            validation, test = (
                Ranking(1 + (np.arange(48) >= n), np.zeros(48, int)) for n in counts
            )
            fit = Fit({}, validation, Notes())
            ResultWriter(plan.benchmark, workspace).write(
                trial, NO_WARP, fit, Scored(test, test.ranks), "test"
            )
    board = Scoreboard(record_of(plan), workspace)
    return board, board.record.entries[0]


def winners(board, entry):
    return {fold: winner.params["C"] for fold, winner in board.winners(entry).items()}


def test_each_fold_s_winner_is_chosen_on_validation_and_ties_go_to_the_first(workspace):
    hits = {(1, 0, 0): (30, 10), (1, 1, 0): (10, 48), (1, 2, 0): (20, 2)}
    hits |= {(2, 0, 0): (29, 48), (2, 1, 0): (20, 6), (2, 2, 0): (20, 48)}
    board, entry = board_with(workspace, hits)
    assert winners(board, entry) == {0: 1, 1: 2, 2: 1}
    assert board.of_entry(entry, 0).complete
    assert accuracy(board.of_entry(entry, 0).results).top1 == (10 + 6 + 2) / 144
    assert board.recommended(entry).params["C"] == 2


def test_seeds_share_one_winner_and_are_averaged(workspace):
    hits = {(1, 0, 0): (40, 1), (1, 0, 1): (10, 1), (2, 0, 0): (30, 12), (2, 0, 1): (30, 36)}
    board, entry = board_with(workspace, hits, seeds=[0, 1])
    assert winners(board, entry) == {0: 2}
    assert accuracy(board.of_entry(entry, 0).results).top1 == 0.5


def test_a_fold_has_no_score_until_every_rival_has_run(workspace):
    board, entry = board_with(workspace, {(1, 0, 0): (9, 9), (2, 0, 0): (9, 9), (1, 1, 0): (9, 9)})
    standing = board.of_entry(entry, 0)
    assert (list(standing.folds), standing.complete) == ([0], False)
    assert winners(board, entry) == {0: 1}


def test_a_rival_that_failed_has_run_and_lost(workspace):
    hits = {(2, fold, 0): (9, 9) for fold in range(3)} | {(1, 0, 0): (48, 9)}
    _, entry = board_with(workspace, hits)
    for trial in entry.configurations[0].trials[1:]:
        Failure(traceback="diverged").write(workspace.failure_path(trial.key))
    board, entry = board_with(workspace, hits)
    assert winners(board, entry) == {0: 1, 1: 2, 2: 2}
    assert board.of_entry(entry, 0).complete
    assert board.recommended(entry).params["C"] == 2
