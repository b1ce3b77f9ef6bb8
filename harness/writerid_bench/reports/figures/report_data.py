"""What a report is about: an entry, its data, and the winner of one of its folds."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from writerid_bench.arrays import Arrays, Image, Indices, Matrix
from writerid_bench.data.dataset import Dataset
from writerid_bench.data.samples import word_length
from writerid_bench.errors import InputError
from writerid_bench.evaluation.selection import FoldResults, SweepEntry
from writerid_bench.features.histograms import count_features, root_frequencies
from writerid_bench.imaging.ink import ink_of
from writerid_bench.inference.reloading import describe_rows, reload_benchmark, reload_method
from writerid_bench.inference.scorer import spread_by_writer
from writerid_bench.methods.base import Batch, Method
from writerid_bench.trials.fit import Fit
from writerid_bench.trials.keys import code_of
from writerid_bench.trials.stages import fetched_files
from writerid_bench.trials.trial_data import Corpus

MOST_WRITERS = 120
FEWEST_WRITERS = 4
MOST_SAMPLES = 20
FEWEST_SAMPLES = 3
PIXELS = {False: 500_000_000, True: 100_000_000}
"""How many a figure may have read, by whether the method is a network."""
TALLEST_LINE = 800
PAGE_EXCERPT = (360, 1000)
LINE_EXCERPT = (1.5, 6)
"""Times the usual height of a line."""

Written = dict[str, dict[int, list[int]]]
"""The rows of each word, by writer."""


@dataclass(frozen=True)
class Winner:
    method: Method
    model: Arrays


class ReportData:
    """Each fold's model has an embedding space of its own, so figures use the first fold's."""

    def __init__(self, found: SweepEntry, own_method: str | None = None) -> None:
        self.sweep_entry, warps = found, found.record.test_warps
        self.warp = min(range(len(warps)), key=lambda number: warps[number].strength)
        """The number of the mildest test warp."""
        if found.entry is found.record.control or not self.standing(self.warp).folds:
            raise InputError(
                f"{found.name} has no results to report. Give an entry that has a finished fold, "
                f"or run the sweep {found.record.name} again."
            )
        benchmark = reload_benchmark(found)[1]
        self.dataset: Dataset = benchmark.dataset
        self.corpus = Corpus.of(self.dataset.images, self.dataset.samples)
        self.fold_number = min(self.standing(self.warp).folds)
        self.fold = benchmark.split.folds[self.fold_number]
        self.configuration = found.board.winners(found.entry)[self.fold_number]
        self.winner: Winner | None = None
        self.model_error = ""
        """Why the winner's model cannot be used."""
        try:
            self.winner = self._winner(own_method)
        except InputError as error:
            if own_method:
                raise
            self.model_error = str(error)

    lack = property(lambda self: self.model_error)
    found = property(lambda self: self.sweep_entry)

    def standing(self, warp: int) -> FoldResults:
        return self.sweep_entry.board.of_entry(self.sweep_entry.entry, warp)

    @cached_property
    def everything(self) -> Indices:
        return np.arange(len(self.dataset.samples))

    def writer(self, number: int) -> str:
        return str(self.corpus.writer_names[number])

    def affordable(self, rows: Indices) -> Indices:
        """The first writers' rows, few enough to describe quickly, in order of their writers."""
        network = bool(self.winner and self.winner.method.appetite.gpu)
        room = int(PIXELS[network] / self.corpus.images.boxes[rows, 1:].prod(axis=1).mean())
        writers = np.unique(self.corpus.writers[rows])
        writers = writers[: np.clip(room // FEWEST_SAMPLES, FEWEST_WRITERS, MOST_WRITERS)]
        each = int(np.clip(room // len(writers), FEWEST_SAMPLES, MOST_SAMPLES))
        theirs = rows[np.isin(self.corpus.writers[rows], writers)]
        return spread_by_writer(theirs, self.corpus.writers, each)

    def embed(self, rows: Indices) -> Matrix:
        """Hinge features stand in for a model that is lacking."""
        if not self.winner:
            roots = root_frequencies(self.counted(rows, "hinge").described, ["hinge"])
            return np.asarray(roots - roots.mean(axis=0))
        method, workspace = self.winner.method, self.sweep_entry.workspace
        described = describe_rows(method, fetched_files(method), self.dataset, workspace, rows)
        return method.embed(self.winner.model, Batch(self.corpus.images.take(rows), described))

    def counted(self, rows: Indices, *features: str) -> Batch:
        images = self.corpus.images.take(rows)
        return Batch(images, count_features(images, features))

    def excerpt(self, row: int) -> Image:
        """A word whole; of a line or a page, as much as can be read at a glance."""
        (image,) = self.corpus.images.take(np.array([row]))
        height, width = image.shape
        if height > TALLEST_LINE:
            height, width = PAGE_EXCERPT
        elif not self.dataset.holds_words:
            usual = np.median(self.corpus.images.boxes[:, 1])
            height, width = (round(times * usual) for times in LINE_EXCERPT)
        ink = ink_of(image)
        return image[_window(ink.sum(axis=1), height), _window(ink.sum(axis=0), width)]

    def _winner(self, own_method: str | None) -> Winner:
        found, again = self.sweep_entry, f"Run the sweep {self.sweep_entry.record.name} again."
        method = reload_method(found, self.configuration, own_method)
        result = self.standing(self.warp).folds[self.fold_number][0]
        if result.info.code.key != code_of(method).key:
            raise InputError(f"The winner's model comes from earlier code. {again}")
        trial = next(each for each in self.configuration.trials if result.info.id in each.results)
        if (arrays := found.workspace.fits.get(trial.key)) is None:
            raise InputError("The winner's model has been deleted from the workspace.")
        return Winner(method, Fit.from_arrays(arrays).model)


def _window(ink: Indices, length: int) -> slice:
    """Round the middle of the ink."""
    middle = int(np.searchsorted(ink.cumsum(), ink.sum() / 2))
    start = max(0, min(middle - length // 2, len(ink) - length))
    return slice(start, start + length)


def shared_words(corpus: Corpus, rows: Indices, times: int = 1) -> Written:
    """Those that several writers each wrote so many times, the most widely written first."""
    written: Written = defaultdict(lambda: defaultdict(list))
    texts, writers = corpus.vocabulary[corpus.texts[rows]], corpus.writers[rows].tolist()
    for row, text, writer in zip(rows.tolist(), texts, writers, strict=True):
        written[text][writer].append(row)
    repeated = {
        text: {writer: own for writer, own in sorted(by_writer.items()) if len(own) >= times}
        for text, by_writer in written.items()
        if any(map(str.isalnum, text))
    }
    ranked = sorted(repeated.items(), key=lambda each: (-len(each[1]), -word_length(each[0])))
    return {text: by_writer for text, by_writer in ranked if len(by_writer) > 1}


def of_many_lengths(words: Written, writers: int, count: int) -> list[str]:
    """From the longest to the shortest, among those that have enough writers, or the most."""
    enough = min(writers, max(map(len, words.values())))
    able = sorted((w for w in words if len(words[w]) >= enough), key=word_length, reverse=True)
    return [able[round(at)] for at in np.linspace(0, len(able) - 1, min(count, len(able)))]
