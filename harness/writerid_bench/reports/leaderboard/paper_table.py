"""A table for a paper: chosen entries on several benchmarks, with differences from a baseline."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from writerid_bench.errors import InputError, suggestion
from writerid_bench.evaluation.metrics import CLLR_NOTE
from writerid_bench.evaluation.open_set import OPEN_SET_NOTE, OPEN_SET_SCORES
from writerid_bench.evaluation.statistics import ALPHA, Difference, estimate, paired_difference
from writerid_bench.imaging.conditions import STANDARD
from writerid_bench.imaging.warp import NO_WARP
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.reports.formatting import bits, listed, percent, points
from writerid_bench.reports.leaderboard import wording
from writerid_bench.reports.leaderboard.columns import COSTS
from writerid_bench.reports.leaderboard.documents import interval_fields
from writerid_bench.reports.leaderboard.paper_scores import SCORES, ChosenBenchmark, ScoreColumn
from writerid_bench.reports.leaderboard.text_table import Cell, Heading, TextTable
from writerid_bench.reports.leaderboard.titles import split_title, titles_of

LABEL = re.compile(r"[\w:./+-]*", re.ASCII)
MISSING, SIGNIFICANT, SPREAD = "\N{EN DASH}", "*", "\N{PLUS-MINUS SIGN}"


@dataclass(frozen=True)
class PaperTable:
    """The chosen scores, and how to show them."""

    entries: Sequence[str]
    benchmarks: Sequence[ChosenBenchmark]
    baseline: str | None = None
    """The entry whose scores are subtracted from the others'."""
    renamed: Sequence[str] = ()
    """Each is `OLD=NEW`, for an entry or a benchmark's heading."""
    caption: str = ""
    label: str = ""
    intervals: bool = True

    def __post_init__(self) -> None:
        if not LABEL.fullmatch(self.label):
            raise InputError("--label may hold only letters, digits and :./+-_, as in tab:main.")
        if self.baseline is not None and self.baseline not in self.entries:
            hint = suggestion(self.baseline, self.entries)
            raise InputError(f"--baseline must be one of the table's entries. {hint}")
        columns = (column for each in self.benchmarks for column in each.columns)
        if self.baseline is not None and not any(map(self._has_baseline, columns)):
            raise InputError(
                f"--baseline {self.baseline} shares no benchmark with another row, so there is no "
                "difference to show. `compare` also tests across shots and training datasets."
            )

    def text(self) -> TextTable:
        """Return the table in percent, with its caption and its note."""
        headings = [Heading("Method", words=True)]
        lines = [[Cell(self._shown(entry))] for entry in self.entries]
        for title, column in self._columns():
            heading = ", ".join(filter(None, [SCORES[column.name], _condition(column)]))
            headings.append(Heading(heading, title))
            for line, entry in zip(lines, self.entries, strict=True):
                line.append(self._score_cell(column, entry))
            if self._has_baseline(column):
                headings.append(Heading("Difference", title))
                for line, entry in zip(lines, self.entries, strict=True):
                    line.append(self._difference_cell(column, entry))
        if not self.intervals:
            lines = [[replace(cell, interval=None) for cell in line] for line in lines]
        table = TextTable(headings, [lines], self.caption, label=self.label)
        return replace(table, note=" ".join(self._notes(table)))

    def csv_lines(self) -> list[dict[str, Any]]:
        """Return a line for each entry, with unrounded fractions and a field for each figure."""
        lines: list[dict[str, Any]] = [{"entry": self._shown(entry)} for entry in self.entries]
        for title, column in self._columns():
            prefix = " ".join(filter(None, [f"{title}:", _condition(column), column.name]))
            for line, entry in zip(lines, self.entries, strict=True):
                line |= {prefix + key: it for key, it in self._fields(column, entry).items()}
        return lines

    def benchmark_notes(self) -> list[str]:
        """Return for each benchmark the samples and writers that were tested, and any warnings."""
        pairs = zip(self._titles, self.benchmarks, strict=True)
        return [" ".join(self._benchmark_notes(self._shown(title), it)) for title, it in pairs]

    def _columns(self) -> Iterator[tuple[str, ScoreColumn]]:
        for title, benchmark in zip(self._titles, self.benchmarks, strict=True):
            yield from ((self._shown(title), column) for column in benchmark.columns)

    @cached_property
    def _titles(self) -> list[str]:
        tables = [each.table for each in self.benchmarks]
        sweeps = [next(iter(each.rows.values())).sweep for each in self.benchmarks]
        return titles_of([table.benchmark for table in tables], sweeps, brief=True)

    @cached_property
    def _new_names(self) -> dict[str, str]:
        names = {PenAndPaper.name: wording.CONTROL}
        names |= dict(_old_and_new(each, [*self.entries, *self._titles]) for each in self.renamed)
        if len({names.get(title, title) for title in self._titles}) < len(self._titles):
            raise InputError("--rename gives two benchmarks one heading. Give each its own.")
        return names

    def _shown(self, name: str) -> str:
        return self._new_names.get(name, name)

    def _score_cell(self, column: ScoreColumn, entry: str) -> Cell:
        if not (score := column.scores.get(entry)):
            return Cell(MISSING)
        shown = bits if column.name == "cllr" else percent
        choose = min if column.name in COSTS or column.name.startswith("accepted") else max
        best = choose(each.value for each in column.scores.values())
        text, tally = shown(score.value), score.tally
        if tally and tally.seed_sd is not None:
            text += f" {SPREAD} {percent(tally.seed_sd)}"
        bold = len(column.scores) > 1 and shown(score.value) == shown(best)
        return Cell(text, interval=estimate(tally) if tally else None, bold=bold)

    def _has_baseline(self, column: ScoreColumn) -> bool:
        return self.baseline in column.scores and len(column.scores) > 1

    def _difference(self, column: ScoreColumn, entry: str) -> Difference | float | None:
        """Return an entry minus the baseline. An accuracy's has its interval and a corrected p."""
        if self.baseline is None or entry == self.baseline:
            return None
        this, that = column.scores.get(entry), column.scores.get(self.baseline)
        if not (this and that):
            return None
        if not (this.tally and that.tally):
            return this.value - that.value
        gap = paired_difference(this.tally, that.tally)
        return replace(gap, p=gap.corrected(len(column.scores) - 1))

    def _difference_cell(self, column: ScoreColumn, entry: str) -> Cell:
        if (gap := self._difference(column, entry)) is None:
            return Cell()
        if isinstance(gap, Difference):
            cell = Cell(points(gap.mean) + SIGNIFICANT * (gap.p < ALPHA), interval=gap, signed=True)
        else:
            cell = Cell(f"{gap:+z.3f}" if column.name == "cllr" else points(gap))
        return replace(cell, text=cell.text.replace("-", "\N{MINUS SIGN}"))

    def _fields(self, column: ScoreColumn, entry: str) -> dict[str, Any]:
        """Return an entry's figures in a column, by the endings of their fields' names."""
        score, gap = column.scores.get(entry), self._difference(column, entry)
        fields: dict[str, Any] = {"": score and score.value}
        if paired := any(each.tally for each in column.scores.values()):
            tally = score.tally if score else None
            fields |= interval_fields("", estimate(tally) if tally else None)
            fields["_seed_sd"] = tally and tally.seed_sd
        if self._has_baseline(column):
            fields["_difference"] = gap
            if paired:
                tested = gap if isinstance(gap, Difference) else None
                fields |= interval_fields("_difference", tested) | {"_p": tested and tested.p}
        return fields

    def _notes(self, table: TextTable) -> Iterator[str]:
        """Yield the sentences that explain what the table holds, and nothing that it lacks."""
        cells = [cell for line in table.lines for cell in line[1:]]
        columns = [column for _, column in self._columns()]
        yield "Scores are in percent, for the configuration that won each fold's validation."
        if any(cell.interval for cell in cells):
            yield "Parentheses hold 95% intervals that cover writers and seeds."
        tallies = [(e, it.tally) for each in columns for e, it in each.scores.items() if it.tally]
        if seeds := sorted({len(it.by_seed) for _, it in tallies if it.seed_sd is not None}):
            yield f"{SPREAD} is the standard deviation over {' or '.join(map(str, seeds))} seeds."
        if self.baseline is not None:
            yield f"Differences are from {self._shown(self.baseline)}."
            if any(cell.signed for cell in cells):
                yield (
                    f"{SIGNIFICANT} marks an accuracy's difference that is significant at 5% in a "
                    "paired test, with Bonferroni's correction for its column."
                )
        if any(cell.text == MISSING for cell in cells):
            yield "A dash stands where an entry has no score over all folds."
        names = {column.name for column in columns}
        yield from [CLLR_NOTE] * ("cllr" in names)
        yield from [OPEN_SET_NOTE] * bool(names & OPEN_SET_SCORES.keys())
        yield from self.benchmark_notes()

    def _benchmark_notes(self, title: str, benchmark: ChosenBenchmark) -> Iterator[str]:
        table = benchmark.table
        scored = [it for column in benchmark.columns for it in column.scores.items()]
        yield f"{title} ({split_title(table.benchmark)}): {wording.tested(table)}."
        yield from wording.data_caveats(table.benchmark)
        if once := self._names({e for e, it in scored if it.tally and it.tally.seeds_unmeasured}):
            yield f"There, one seed left the spread over seeds unmeasured for {once}."
        if stale := self._names({e for e, _ in scored if not benchmark.rows[e].current_code}):
            yield f"There, the scores of {stale} are from earlier code."

    def _names(self, entries: Collection[str]) -> str:
        return listed([self._shown(entry) for entry in self.entries if entry in entries])


def _condition(column: ScoreColumn) -> str:
    """Return what a column's scores were tested under, or "" for the images as scanned."""
    special = {str(NO_WARP): "", STANDARD: "standard mean"}
    return special.get(column.under, wording.warp_text(column.under))


def _old_and_new(given: str, known: Sequence[str]) -> tuple[str, str]:
    """Split `OLD=NEW`, either side of which may hold an equals sign."""
    for old in sorted(known, key=len, reverse=True):
        if given.startswith(f"{old}=") and (new := given[len(old) + 1 :].strip()):
            return old, new
    raise InputError(
        f"--rename {given}: give OLD=NEW, where OLD is an entry or a benchmark's heading. "
        f"{suggestion(given.partition('=')[0], known)}"
    )
