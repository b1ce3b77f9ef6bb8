"""Loading what a report's figures are drawn from, and choosing the samples that they show."""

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
from writerid_bench.imaging.conditions import warps_among
from writerid_bench.inference.known_samples import spread_by_writer
from writerid_bench.inference.reloading import reload_benchmark, reload_method
from writerid_bench.methods.base import Batch, Method
from writerid_bench.reports.figures.drawing import short_label
from writerid_bench.reports.figures.excerpts import excerpt_of
from writerid_bench.reports.figures.mistakes import Mistakes
from writerid_bench.trials.fit import Fit
from writerid_bench.trials.keys import code_of
from writerid_bench.trials.stages import describe_dataset
from writerid_bench.trials.trial_data import Corpus
from writerid_bench.workspace.results import Result

MAX_WRITERS = 120
MIN_WRITERS = 4
MAX_SAMPLES = 20
MIN_SAMPLES = 3
PIXEL_BUDGET = {False: 500_000_000, True: 100_000_000}
"""The most pixels that one figure may process, by whether the method is a neural network."""
TALLEST_LINE = 800
"""An image that is taller than this many pixels is taken for a page."""
PAGE_EXCERPT = (360, 1000)
"""The height and width of a page's excerpt, in pixels."""
LINE_EXCERPT = (1.5, 6)
"""The height and width of a line's excerpt, in multiples of the median height of a line."""

RowsByWord = dict[str, dict[int, list[int]]]
"""The dataset's rows, by the word that they hold and then by their writer."""


@dataclass(frozen=True)
class Winner:
    """The method that won a fold, with the model that it fitted there."""

    method: Method
    model: Arrays


class ReportData:
    """An entry's results, its dataset, and the model that won its first finished fold.

    Each fold's model has an embedding space of its own, so the figures use only that one model.
    `own_method` is the value of `--method`, for a method in the user's own file. A "row" is a
    sample's index in the dataset.
    """

    def __init__(self, found: SweepEntry, own_method: str | None = None) -> None:
        self.sweep_entry, warps = found, found.record.test_warps
        self.warp = warps_among(warps)[0]
        """The sweep's weakest test warp."""
        self.fold_results = self.results_under(warps.index(self.warp))
        """The fold winners' results under the weakest test warp."""
        if found.entry is found.record.control or not self.fold_results.folds:
            raise InputError(
                f"{found.name} has no results to report. Give an entry that has a finished fold, "
                f"or run the sweep {found.record.name} again."
            )
        benchmark = reload_benchmark(found)[1]
        self.dataset: Dataset = benchmark.dataset
        self.corpus = Corpus.of(self.dataset.images, self.dataset.samples)
        self.fold_number = min(self.fold_results.folds)
        self.fold = benchmark.split.folds[self.fold_number]
        scored = np.r_[self.fold.with_strangers("validation"), self.fold.with_strangers("test")]
        strangers = np.setdiff1d(scored, np.r_[self.fold.validation, self.fold.test])
        self.all_rows: Indices = np.delete(np.arange(len(self.dataset.samples)), strangers)
        """The dataset's rows but for the fold's strangers, whom no figure shows."""
        self.configuration = found.board.winners(found.entry)[self.fold_number]
        self._excerpts: dict[int, Image] = {}
        self.winner: Winner | None = None
        self.model_error = ""
        """Why the winner's model cannot be used, if `winner` is None."""
        try:
            self.winner = self._load_winner(own_method)
        except InputError as error:
            if own_method:
                raise
            self.model_error = str(error)

    @cached_property
    def mistakes(self) -> Mistakes:
        """The mistakes of every finished fold, under the weakest test warp."""
        return Mistakes.of(self.fold_results.results)

    @cached_property
    def control_results(self) -> list[Result]:
        """The control's results in the entry's finished folds, or none if it lacks one of them."""
        folds = self.sweep_entry.board.of_entry(self.sweep_entry.record.control, 0).folds
        if not folds.keys() >= self.fold_results.folds.keys():
            return []
        return [result for fold in self.fold_results.folds for result in folds[fold]]

    def results_under(self, warp_index: int) -> FoldResults:
        """Return the fold winners' results under the sweep's test warp of that index."""
        return self.sweep_entry.board.of_entry(self.sweep_entry.entry, warp_index)

    def writer_label(self, number: int) -> str:
        """Return the name of the writer with that number, shortened for a figure."""
        return short_label(str(self.corpus.writer_names[number]))

    def subsample(self, rows: Indices) -> Indices:
        """Return few enough rows to embed quickly, from the first writers and in their order."""
        network = bool(self.winner and self.winner.method.appetite.gpu)
        budget = int(PIXEL_BUDGET[network] / self.corpus.images.boxes[rows, 1:].prod(axis=1).mean())
        writers = np.unique(self.corpus.writers[rows])
        writers = writers[: np.clip(budget // MIN_SAMPLES, MIN_WRITERS, MAX_WRITERS)]
        each = int(np.clip(budget // len(writers), MIN_SAMPLES, MAX_SAMPLES))
        kept = rows[np.isin(self.corpus.writers[rows], writers)]
        return spread_by_writer(kept, self.corpus.writers, each)

    def embed(self, rows: Indices) -> Matrix:
        """Return the rows' style embeddings, or hinge features if the model cannot be used."""
        if not self.winner:
            roots = root_frequencies(self.with_features(rows, "hinge").described, ["hinge"])
            return np.asarray(roots - roots.mean(axis=0))
        method, workspace = self.winner.method, self.sweep_entry.workspace
        described = describe_dataset(method, self.dataset, rows, workspace.stages.get)
        return method.embed(self.winner.model, Batch(self.corpus.images.take(rows), described))

    def with_features(self, rows: Indices, *features: str) -> Batch:
        """Return the rows' images with their counts of the named handcrafted features."""
        images = self.corpus.images.take(rows)
        return Batch(images, count_features(images, features))

    def excerpt(self, row: int) -> Image:
        """Return a word's whole image, or as much of a line or page as can be read at a glance."""
        if row not in self._excerpts:
            (image,) = store = self.corpus.images.take(np.array([row]))
            height, width = image.shape
            if height > TALLEST_LINE:
                height, width = PAGE_EXCERPT
            elif not self.dataset.holds_words:
                usual = np.median(self.corpus.images.boxes[:, 1])
                height, width = (round(times * usual) for times in LINE_EXCERPT)
            self._excerpts[row] = excerpt_of(image, store.dpi[0], height, width).copy()
        return self._excerpts[row]

    def _load_winner(self, own_method: str | None) -> Winner:
        found, again = self.sweep_entry, f"Run the sweep {self.sweep_entry.record.name} again."
        method = reload_method(found, self.configuration, own_method)
        result = self.fold_results.folds[self.fold_number][0]
        if result.info.code.key != code_of(method).key:
            raise InputError(f"The winner's model comes from earlier code. {again}")
        trial = next(each for each in self.configuration.trials if result.info.id in each.results)
        if (arrays := found.workspace.fits.get(trial.key)) is None:
            raise InputError("The winner's model has been deleted from the workspace.")
        return Winner(method, Fit.from_arrays(arrays).model)


def shared_words(corpus: Corpus, rows: Indices, times: int = 1) -> RowsByWord:
    """Find the words that several writers each wrote at least `times` times.

    The words that most writers wrote come first.
    """
    by_word: RowsByWord = defaultdict(lambda: defaultdict(list))
    texts, writers = corpus.vocabulary[corpus.texts[rows]], corpus.writers[rows].tolist()
    for row, text, writer in zip(rows.tolist(), texts, writers, strict=True):
        by_word[text][writer].append(row)
    repeated = {
        text: {writer: own for writer, own in sorted(by_writer.items()) if len(own) >= times}
        for text, by_writer in by_word.items()
        if any(map(str.isalnum, text))
    }
    ranked = sorted(repeated.items(), key=lambda each: (-len(each[1]), -word_length(each[0])))
    return {text: by_writer for text, by_writer in ranked if len(by_writer) > 1}


def words_of_varied_length(words: RowsByWord, writers: int, count: int) -> list[str]:
    """Choose up to `count` words, spread from the longest to the shortest.

    Only words with at least `writers` writers are chosen, or else those with the most writers.
    """
    enough = min(writers, max(map(len, words.values())))
    eligible = sorted((w for w in words if len(words[w]) >= enough), key=word_length, reverse=True)
    return [
        eligible[round(at)] for at in np.linspace(0, len(eligible) - 1, min(count, len(eligible)))
    ]
