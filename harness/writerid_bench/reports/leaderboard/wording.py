"""The sentences about a table that the page, Markdown, LaTeX and the terminal have in common."""

from collections.abc import Iterable

from writerid_bench.evaluation.metrics import CLLR_NOTE
from writerid_bench.evaluation.open_set import OPEN_SET_NOTE, missing_thresholds
from writerid_bench.imaging.captures import STANDARD_CAPTURES
from writerid_bench.reports.formatting import percent
from writerid_bench.reports.leaderboard.table import LeaderboardRow, LeaderboardTable
from writerid_bench.workspace.attempts import Attempt, Outcome

CONTROL = "Pen and paper (control)"
TIED = "\N{DAGGER}"
SCORES_NOTE = (
    "Scores are in percent, for the configuration that won each fold's validation, with 95% "
    "intervals that resample writers. "
    f"{TIED} marks the rows that a paired test cannot tell from the leader, at the 5% level and "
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


def rank_text(row: LeaderboardRow) -> str:
    """Return a row's rank as it is shown, with a dagger if the row is tied with the leader."""
    return f"{row.rank or ''}{TIED * row.tied}"


def summary(table: LeaderboardTable) -> str:
    """Return sentences on a table's benchmark: its task, size and split, and what was left out."""
    benchmark = table.benchmark
    task = "Retrieval among writers not trained on" if benchmark.retrieval else "Identification"
    folds = f"{benchmark.folds} fold" + "s" * (benchmark.folds > 1)
    size = f"{benchmark.samples:,} samples by {benchmark.writers:,} writers"
    facts = f"{task}: {size}, {benchmark.split} split, {folds}."
    if benchmark.strangers:
        facts += f" Test samples by strangers: {benchmark.strangers:,}."
    left_out = {"Images": len(benchmark.skipped), "Writers": len(benchmark.left_out)}
    return facts + "".join(f" {what} left out: {n:,}." for what, n in left_out.items() if n)


def scores_note(table: LeaderboardTable) -> str:
    """Return the sentences that explain a table's scores."""
    return " ".join([SCORES_NOTE, *further_notes(table)])


def further_notes(table: LeaderboardTable) -> list[str]:
    """Return the explanation of the scores that only open-set or retrieval benchmarks have."""
    return [OPEN_SET_NOTE] * bool(table.benchmark.strangers) + [
        CLLR_NOTE
    ] * table.benchmark.retrieval


def caveats(table: LeaderboardTable) -> list[str]:
    """Return the warnings that a reader needs in order to interpret a table's scores."""
    benchmark, control, warped = table.benchmark, table.control, table.warp.alpha
    missing = benchmark.shortfall
    possible = {
        f"Partial copy ({missing}): these are not scores on the full benchmark.": missing,
        "Pages shared: test pages occur in training, so scores also reflect ink and paper.": (
            benchmark.pages == "pages shared"
        ),
        "Pages unknown: test pages may occur in training.": benchmark.pages == "pages unknown",
        f"Ranked under the test warp {table.warp}, as no entry has finished without one.": warped,
        "The control has not finished.": not control,
        "The control's score is from earlier code.": control and not control.current_code,
    }
    shown = [caveat for caveat, applies in possible.items() if applies]
    if control and control.scores and warped:
        shown.append(f"The control's top-1 is {percent(control.scores.top1.mean)}, without a warp.")
    return shown + missing_thresholds([r for row in table.rows for r in row.fold_results.results])
