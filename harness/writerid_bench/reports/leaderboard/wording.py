"""The sentences about a table that the page, Markdown, LaTeX and the terminal have in common."""

from collections.abc import Iterable

from writerid_bench.evaluation.metrics import CLLR_NOTE
from writerid_bench.evaluation.open_set import OPEN_SET_NOTE, missing_thresholds
from writerid_bench.imaging.captures import STANDARD_CAPTURES
from writerid_bench.reports.formatting import percent
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable
from writerid_bench.reports.leaderboard.titles import usual_name
from writerid_bench.workspace.attempts import Attempt, Outcome
from writerid_bench.workspace.records import BenchmarkRecord

CONTROL = "Pen and paper (control)"
BELOW_CONTROL = "below the control"
TIED = "\N{DAGGER}"
SCORES_NOTE = (
    "Scores are in percent, for the configuration that won each fold's validation, with 95% "
    "intervals that cover writers and seeds. "
    f"{TIED} marks a tie: a paired test cannot tell that row from the leader, at the 5% level and "
    "corrected for all pairs. "
    "The control sees only grey levels, so its score comes from pen and paper, not the hand. "
    "Trials and compute count the whole search. With refit, the winner also trained on validation."
)
CONDITIONS_TITLE = "Under other captures"
CONDITIONS_NOTE = (
    "Top-1 of the same models, on test images that were changed to simulate other scanners, "
    "cameras and pens. Rows are ranked by the standard mean, which needs all of "
    f"{', '.join(STANDARD_CAPTURES)}."
)
PUBLISHED_NOTE = (
    "Others measured these under their own protocols, so they are not ranked with ours."
)
FAILURES: dict[Outcome, str] = {
    "unfinished": "It did not finish: it was killed, or is still running on another machine.",
    "interrupted": "It was interrupted.",
    "refused": "It could not start, because of a mistake in a sweep file, its data or an option.",
    "crashed": "An error stopped it.",
    "trials failed": "Some of its trials failed.",
    "tracking failed": "Its results could not be written to MLflow.",
    "file missing": "Its file has left the folder of sweeps, and it has not been retired.",
}
"""What each kind of failed run is reported as. The errors themselves are never published, since
they name paths, writers and samples."""


def last_confirmation(attempts: Iterable[Attempt]) -> str:
    """Return a sentence on when a run last confirmed any score, or an empty string if none has."""
    times = [time for attempt in attempts for time in (attempt.confirmed or {}).values()]
    return f"A run last confirmed a score on {max(times):%Y-%m-%d at %H:%M} UTC." if times else ""


def heading(table: LeaderboardTable) -> str:
    """Return a table's title, which says so if its data is a partial copy."""
    return table.title + " (partial copy)" * bool(table.benchmark.shortfall)


def is_tie(table: LeaderboardTable, row: LeaderboardRow) -> bool:
    """Return whether a row is marked as tied with the leader. A sole leader is not."""
    sole_leader = row is table.rows[0] and [each.rank for each in table.rows[1:2]] != [1]
    return row.tied and not sole_leader


def rank_text(table: LeaderboardTable, row: LeaderboardRow) -> str:
    """Return a row's rank as it is shown, with a dagger if it is marked as a tie."""
    return f"{row.rank or ''}{TIED * is_tie(table, row)}"


def row_notes(table: LeaderboardTable, row: LeaderboardRow) -> str:
    """Return the warnings that stand beside a row's name."""
    return "; ".join([BELOW_CONTROL] * bool(row.below_control and table.control) + row.notes)


def warp_text(name: str) -> str:
    """Return the name of a test warp or condition, with "warp" before one such as 30/5.

    Alone, that says little to a reader, and a spreadsheet takes it for a date.
    """
    return f"warp {name}" if "/" in name else name


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 fold" and "1,200 samples"."""
    return f"{number:,} {noun}" + "s" * (number != 1)


def tested(table: LeaderboardTable) -> str:
    """Return the size of a table's test, as in "200 test samples by 20 writers, in 2 folds"."""
    folds, strangers = counted(table.benchmark.folds, "fold"), table.benchmark.strangers
    if not table.tested:
        return f"{folds}, not yet finished"
    samples, writers = table.tested
    more = f" and {strangers:,} by strangers" if strangers else ""
    return f"{counted(samples, 'test sample')} by {counted(writers, 'writer')}{more}, in {folds}"


def summary(table: LeaderboardTable) -> str:
    """Return sentences on a table's benchmark: its task, size and split, and what was left out."""
    benchmark = table.benchmark
    task = "Retrieval among writers not trained on" if benchmark.retrieval else "Identification"
    facts = f"{task}: {tested(table)}."
    if len(benchmark.datasets) > 1:
        trained, other = map(usual_name, benchmark.datasets)
        facts += f" Every entry trains and validates on {trained}, and is tested on {other}."
    elif table.tested != (benchmark.samples, benchmark.writers):
        facts += f" The data has {benchmark.samples:,} samples by {benchmark.writers:,} writers."
    left_out = {"Images": len(benchmark.skipped), "Writers": len(benchmark.left_out)}
    return facts + "".join(f" {what} left out: {n:,}." for what, n in left_out.items() if n)


def full_name(table: LeaderboardTable) -> str:
    """Return a sentence with the name that a table's benchmark has in `results` and MLflow."""
    return f"In results and MLflow, this benchmark is {table.benchmark.name}."


def scores_note(table: LeaderboardTable) -> str:
    """Return the sentences that explain a table's scores."""
    return " ".join([SCORES_NOTE, *further_notes(table)])


def further_notes(table: LeaderboardTable) -> list[str]:
    """Return the explanation of the scores that only open-set or retrieval benchmarks have."""
    return [OPEN_SET_NOTE] * bool(table.benchmark.strangers) + [
        CLLR_NOTE
    ] * table.benchmark.retrieval


def data_caveats(benchmark: BenchmarkRecord) -> list[str]:
    """Return the warnings on a benchmark's data and split."""
    missing = benchmark.shortfall
    possible = {
        f"Partial copy ({missing}): these are not scores on the full benchmark.": missing,
        "Pages shared: test pages occur in training, so scores also reflect ink and paper.": (
            benchmark.pages == "pages shared"
        ),
        "Pages unknown: test pages may occur in training.": benchmark.pages == "pages unknown",
    }
    return [caveat for caveat, applies in possible.items() if applies]


def caveats(table: LeaderboardTable) -> list[str]:
    """Return the warnings that a reader needs in order to interpret a table's scores."""
    control, warped = table.control, table.warp.alpha
    possible = {
        f"Ranked under the test warp {table.warp}, as no entry has finished without one.": warped,
        "The control has not finished.": not control,
        "The control's score is from earlier code.": control and not control.current_code,
    }
    shown = data_caveats(table.benchmark) + [it for it, applies in possible.items() if applies]
    if control and control.scores and warped:
        shown.append(f"The control's top-1 is {percent(control.scores.top1.mean)}, without a warp.")
    return shown + missing_thresholds([r for row in table.rows for r in row.fold_results.results])
