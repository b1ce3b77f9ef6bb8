"""Drawing all of a report's figures, and writing them as PNG files and as one page."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.evaluation.metrics import reported_validation, validation_top1
from writerid_bench.evaluation.selection import SweepEntry, entries_of
from writerid_bench.progress import Progress
from writerid_bench.reports.figures import conditions, confusions, handcrafted, styles, tsne, warps
from writerid_bench.reports.figures.drawing import CaptionedFigure, figure_style
from writerid_bench.reports.figures.headline import Headline
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.reports.leaderboard.titles import titles_of
from writerid_bench.reports.page import render
from writerid_bench.workspace.workspace import Workspace

PAGE = "index.html"
SECTIONS: dict[str, Callable[[ReportData], Iterator[CaptionedFigure]]] = {
    "Match curve": confusions.match_curve,
    "Test conditions": conditions.under_conditions,
    "Most confused writers": confusions.confused_writers,
    "Style embeddings": tsne.groups_of_writers,
    "One word across writers": tsne.one_word,
    "Several words per writer": tsne.several_words,
    "Clean and warped samples": warps.warped_samples,
    "Handcrafted features": handcrafted.handcrafted_features,
    "LDA styles": styles.lda_styles,
}


@dataclass(frozen=True)
class Report:
    """The figures that were drawn for one entry, by the title of their section."""

    data: ReportData
    sections: dict[str, list[CaptionedFigure]]

    @classmethod
    def of(cls, data: ReportData, progress: Progress) -> "Report":
        """Draw every figure for an entry, and return the report."""
        progress.begin("figures", len(SECTIONS))
        sections = {}
        with figure_style():
            for title, draw in SECTIONS.items():
                if figures := list(draw(data)):
                    sections[title] = figures
                progress.advance(title)
        return cls(data, sections)

    def without_handwriting(self) -> "Report":
        """Return a copy in which a note replaces each figure that shows handwriting."""

        def redacted(figure: CaptionedFigure) -> CaptionedFigure:
            note = "A figure is left out here, since it shows handwriting."
            return CaptionedFigure(figure.name, note) if figure.handwriting else figure

        sections = {title: list(map(redacted, each)) for title, each in self.sections.items()}
        return replace(self, sections=sections)

    def write(self, folder: Path) -> None:
        """Write the page and the figures into an existing folder."""
        for name, content in self.files().items():
            (folder / name).write_bytes(content)

    def files(self) -> dict[str, bytes]:
        """Return the content of the page and of each figure, by file name."""
        figures = [figure for section in self.sections.values() for figure in section]
        data, record = self.data, self.data.sweep_entry.record
        page = render(
            "figures/report.html",
            data=data,
            record=record,
            benchmark_title=titles_of([record.benchmark], [record.name])[0],
            headline=Headline.of(data),
            most_rows=confusions.MOST_ROWS,
            handwriting=any(figure.handwriting for figure in figures),
            sections=self.sections,
            encoded=lambda png: b64encode(png).decode(),
        )
        return {f"{it.name}.png": it.png for it in figures if it.png} | {PAGE: page.encode()}


def best_entry(workspace: Workspace) -> SweepEntry:
    """Return the entry with the best validation top-1, preferring those with every fold done.

    Scores on different benchmarks cannot be compared, so only the benchmark that ran last counts.
    """
    workspace.require()
    ranked = []
    for found in entries_of(workspace):
        if (winners := found.board.of_entry(found.entry, 0)).results:
            ranked.append((found, (winners.complete, validation_top1(winners.results))))
    if not ranked:
        raise InputError(f"No entry in {workspace.root} has a finished fold. Run a sweep first.")
    records = (found.record for found, _ in ranked)
    last = max(records, key=lambda record: workspace.record_path(record.name).stat().st_mtime_ns)
    candidates = [each for each in ranked if each[0].record.benchmark.key == last.benchmark.key]
    return max(candidates, key=lambda each: each[1])[0]


def reason_for_default(found: SweepEntry) -> str:
    """Return a sentence that says why `best_entry` chose this entry."""
    benchmark = found.record.benchmark.name
    if reported_validation(found.board.of_entry(found.entry, 0).results) is None:
        return f"{found.name} is the first entry on {benchmark}, which has no validation part."
    return f"{found.name} has the best validation on {benchmark}."


def default_folder(found: SweepEntry) -> Path:
    """Return an entry's report folder in the workspace, which keeps handwriting out of git."""
    return found.workspace.root / "reports" / found.workspace.record_path(found.name).stem
