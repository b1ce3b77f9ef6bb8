"""The report: every figure, as files and as one page."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from writerid_bench.errors import InputError
from writerid_bench.evaluation.metrics import accuracy, validation_top1
from writerid_bench.evaluation.selection import SweepEntry, entries_of
from writerid_bench.progress import Progress
from writerid_bench.reports.figures import confusions, handcrafted, maps, styles, warps
from writerid_bench.reports.figures.drawing import CaptionedFigure, house_style
from writerid_bench.reports.figures.report_data import ReportData
from writerid_bench.reports.page import render
from writerid_bench.workspace.workspace import Workspace

PAGE = "index.html"
SECTIONS: dict[str, Callable[[ReportData], Iterator[CaptionedFigure]]] = {
    "Match curve": confusions.match_curve,
    "Most confused writers": confusions.confused_writers,
    "Style embeddings": maps.groups_of_writers,
    "One word across writers": maps.one_word,
    "Several words per writer": maps.several_words,
    "Clean and warped samples": warps.warped_samples,
    "Handcrafted features": handcrafted.handcrafted_features,
    "LDA styles": styles.lda_styles,
}


@dataclass(frozen=True)
class Report:
    data: ReportData
    sections: dict[str, list[CaptionedFigure]]

    subject = property(lambda self: self.data)

    @classmethod
    def of(cls, data: ReportData, progress: Progress) -> "Report":
        progress.begin("figures", len(SECTIONS))
        sections = {}
        with house_style():
            for title, draw in SECTIONS.items():
                sections[title] = list(draw(data))
                progress.advance(title)
        return cls(data, sections)

    def without_handwriting(self) -> "Report":
        def kept(plate: CaptionedFigure) -> CaptionedFigure:
            withheld = CaptionedFigure(
                plate.name, "A figure is left out here, since it shows handwriting."
            )
            return withheld if plate.handwriting else plate

        return replace(self, sections={t: list(map(kept, p)) for t, p in self.sections.items()})

    def write(self, folder: Path) -> None:
        for name, content in self.files().items():
            (folder / name).write_bytes(content)

    def files(self) -> dict[str, bytes]:
        """The content of the page and of each figure, by file name."""
        plates = [plate for section in self.sections.values() for plate in section]
        data = self.data
        standing = data.standing(data.warp)
        page = render(
            "figures/report.html",
            data=data,
            record=data.sweep_entry.record,
            standing=standing,
            test=accuracy(standing.results),
            validation=float(validation_top1(standing.results)),
            confusions=confusions.confusions(data),
            handwriting=any(plate.handwriting for plate in plates),
            sections=self.sections,
            encoded=lambda png: b64encode(png).decode(),
        )
        return {f"{p.name}.png": p.png for p in plates if p.png} | {PAGE: page.encode()}


def best_entry(workspace: Workspace) -> SweepEntry:
    """By validation, with complete entries first.

    Scores on different benchmarks cannot be compared, so it is on the one that was run last.
    """
    workspace.require()
    ranked = []
    for found in entries_of(workspace):
        if results := (standing := found.board.of_entry(found.entry, 0)).results:
            ranked.append((found, (standing.complete, validation_top1(results))))
    if not ranked:
        raise InputError(f"No entry in {workspace.root} has a finished fold. Run a sweep first.")
    records = (found.record for found, _ in ranked)
    last = max(records, key=lambda record: workspace.record_path(record.name).stat().st_mtime_ns)
    rivals = [each for each in ranked if each[0].record.benchmark.key == last.benchmark.key]
    return max(rivals, key=lambda each: each[1])[0]


def default_folder(found: SweepEntry) -> Path:
    """In the workspace, which keeps handwriting out of repositories."""
    return found.workspace.root / "reports" / found.workspace.record_path(found.name).stem
