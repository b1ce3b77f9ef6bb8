"""t-SNE maps of style embeddings (Dey et al., supplement, figures 1, 3 and 4)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE

from writerid_bench.arrays import Indices, Matrix, l2_normalise, sums_by
from writerid_bench.reports.figures.drawing import (
    COLOURS,
    GREY,
    CaptionedFigure,
    figure_with_axes,
    short_label,
)
from writerid_bench.reports.figures.report_data import (
    ReportData,
    shared_words,
    words_of_varied_length,
)

WRITERS_PER_MAP = len(COLOURS)
COLUMNS = 3
WRITERS_PER_SHAPE_MAP = 4
MARKERS = "osD^vP"
REPETITIONS = 10
LEGEND_CHARACTERS = 52
HOLLOW_NOTE = " Hollow marks are samples that the model was trained or validated on."


@dataclass(frozen=True)
class _Map:
    """The samples that one t-SNE panel shows."""

    rows: Indices
    shapes: dict[str, list[int]] = field(default_factory=dict)
    """The rows that each marker stands for, by its label."""
    word: str = ""
    """The text that all of the map's samples hold, if they hold the same."""


def groups_of_writers(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw t-SNE maps of the tested writers' embeddings, with ten writers in each map.

    One mark says nothing of a writer. So if most writers have one test sample, their training
    samples are added, and a writer who still has one is left out.
    """
    test, writers = data.fold.test, data.corpus.writers
    tested = np.unique(writers[test])
    rows = _of_repeated_writers(writers, test)
    if with_training := 2 * len(np.unique(writers[rows])) <= len(tested):
        fitted = data.fold.fitted[np.isin(writers[data.fold.fitted], tested)]
        rows = _of_repeated_writers(writers, np.union1d(test, fitted))
    if (repeated := len(np.unique(writers[rows]))) < 2:
        why = "a t-SNE map needs two writers who each have several samples"
        yield CaptionedFigure("tsne-writers", f"There is no figure, since {why}.")
        return
    rows = data.subsample(rows)
    shown = np.unique(writers[rows])
    if with_training:
        rows = np.union1d(rows, data.subsample(test[np.isin(writers[test], shown)]))
    groups = np.split(shown, range(WRITERS_PER_MAP, len(shown), WRITERS_PER_MAP))
    if len(groups[-1]) == 1:
        groups = np.array_split(shown, len(groups))
    maps = [_Map(rows[np.isin(writers[rows], group)]) for group in groups]
    who = f"{len(shown):,} of the" if len(shown) < len(tested) else "all"
    caption = (
        f"{len(rows):,} {'' if with_training else 'test '}samples by {who} {len(tested):,} tested "
        "writers, with a map for each group. Writers whose colours mix are hard to tell apart. "
        "Distances between clusters mean little."
    )
    if repeated < len(tested):
        caption += f" Writers with one sample are left out: {len(tested) - repeated:,}."
    yield _draw_maps(data, "tsne-writers", caption, maps)


def _of_repeated_writers(writers: Indices, rows: Indices) -> Indices:
    return rows[np.bincount(writers[rows])[writers[rows]] > 1]


def one_word(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw t-SNE maps that each hold one word, as several writers repeated it."""
    for rows in (data.fold.test, data.all_rows):
        if words := shared_words(data.corpus, rows, times=2):
            maps = []
            for word in words_of_varied_length(words, WRITERS_PER_MAP, COLUMNS):
                own = [each[:REPETITIONS] for each in words[word].values()][:WRITERS_PER_MAP]
                maps.append(_Map(data.subsample(np.concatenate(own)), word=short_label(word)))
            caption = "Each map holds one text, and lines join each writer's samples of it."
            yield _draw_maps(data, "tsne-one-word", caption, maps)
            return
    texts = any(data.corpus.vocabulary)
    why = "no two writers each wrote one text twice" if texts else "the dataset has no texts"
    yield CaptionedFigure("tsne-one-word", f"There is no figure, since {why}.")


def several_words(data: ReportData) -> Iterator[CaptionedFigure]:
    """Draw t-SNE maps in which colour shows the writer, and shape the word or else the page."""
    caption = "Colour is the writer and shape the {0}. Marks should gather by colour, not shape."
    if data.dataset.holds_words and (maps := list(_by_word(data))):
        yield _draw_maps(data, "tsne-several-words", caption.format("word"), maps)
    elif (paged := all(sample.page for sample in data.dataset.samples)) and (
        maps := list(_by_page(data))
    ):
        caption = f"Writers share no single words, so pages stand in. {caption.format('page')}"
        yield _draw_maps(data, "tsne-several-words", caption, maps)
    else:
        lack = "no two of them have several pages" if paged else "pages are unknown"
        why = f"writers share no single words, and {lack}"
        yield CaptionedFigure("tsne-several-words", f"There is no figure, since {why}.")


def _by_word(data: ReportData) -> Iterator[_Map]:
    corpus, test = data.corpus, data.fold.test
    writers = list(next(iter(shared_words(corpus, test).values()), {}))
    for group in _writer_groups(writers):
        words = shared_words(corpus, test[np.isin(corpus.writers[test], group)])
        shapes = {
            short_label(word): [row for own in rows.values() for row in own[: REPETITIONS // 2]]
            for word, rows in list(words.items())[: len(MARKERS)]
        }
        if len(rows := np.concatenate(list(shapes.values()))) > len(group):
            yield _Map(rows, shapes)


def _by_page(data: ReportData) -> Iterator[_Map]:
    corpus = data.corpus
    tested = np.flatnonzero(np.isin(corpus.writers, corpus.writers[data.fold.test]))
    rows = data.subsample(tested)
    pages = np.unique(np.c_[corpus.writers[rows], corpus.pages[rows]], axis=0)
    for group in _writer_groups(np.flatnonzero(np.bincount(pages[:, 0]) > 1).tolist()):
        shapes: dict[str, list[int]] = {}
        for own in (rows[corpus.writers[rows] == writer] for writer in group):
            for number, page in enumerate(np.unique(corpus.pages[own])[: len(MARKERS)], start=1):
                shapes.setdefault(f"page {number}", []).extend(own[corpus.pages[own] == page])
        yield _Map(np.concatenate(list(shapes.values())), shapes)


def _writer_groups(writers: list[int]) -> list[list[int]]:
    """Split the first writers into a group for each map. No group is a single writer."""
    starts = range(0, len(writers) - 1, WRITERS_PER_SHAPE_MAP)[:COLUMNS]
    return [writers[start : start + WRITERS_PER_SHAPE_MAP] for start in starts]


def _draw_maps(data: ReportData, name: str, caption: str, maps: Sequence[_Map]) -> CaptionedFigure:
    rows = np.unique(np.concatenate([each.rows for each in maps]))
    embeddings = l2_normalise(data.embed(rows))
    figure, axes = figure_with_axes(math.ceil(len(maps) / COLUMNS), min(len(maps), COLUMNS), 4.4)
    figure.set_figwidth(figure.get_figwidth() * max(axes.shape[1], 1.5) / COLUMNS)
    for panel, each in zip(axes.flat, maps, strict=False):
        _draw_map(panel, data, each, _tsne(embeddings[np.searchsorted(rows, each.rows)]))
    for unused in axes.flat[len(maps) :]:
        unused.remove()
    trained = not np.isin(rows, data.fold.test).all()
    mapped = (
        f"the style embeddings of {data.winner.method.name}" if data.winner else "hinge features"
    )
    return CaptionedFigure.of(name, f"t-SNE of {mapped}. {caption}{HOLLOW_NOTE * trained}", figure)


def _tsne(points: Matrix) -> Matrix:
    perplexity = float(np.clip(len(points) / 6, 1, 30))
    # The default start, from principal components, divides by zero if the points coincide.
    tsne = TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=0)
    # TSNE refuses points of one dimension.
    return np.asarray(tsne.fit_transform(np.pad(points, [(0, 0), (0, 1)])))


def _draw_map(axes: Axes, data: ReportData, shown: _Map, positions: Matrix) -> None:
    writers, numbers = np.unique(data.corpus.writers[shown.rows], return_inverse=True)
    colours = np.array(COLOURS)[numbers]
    faces = np.where(np.isin(shown.rows, data.fold.test), colours, "white")
    rows_by_marker = list(shown.shapes.values()) or [shown.rows.tolist()]
    for marker, rows in zip(MARKERS, rows_by_marker, strict=False):
        at = np.isin(shown.rows, rows)
        across, up = positions[at].T
        axes.scatter(across, up, 24, marker=marker, fc=faces[at], ec=colours[at], alpha=0.85)
    if shown.word:
        axes.set_title(shown.word, fontsize=13)
        centres = sums_by(numbers, positions) / np.bincount(numbers)[:, None]
        spokes = list(np.stack([positions, centres[numbers]], axis=1))
        axes.add_collection(LineCollection(spokes, colors=colours, alpha=0.35, zorder=0))
    axes.set(xticks=[], yticks=[])

    names = [data.writer_label(writer) for writer in writers]
    dots = [Line2D([], [], marker="o", color=colour, ls="") for colour in COLOURS[: len(names)]]
    if shown.shapes:
        markers = [
            Line2D([], [], marker=m, color=GREY, ls="") for m in MARKERS[: len(shown.shapes)]
        ]
        legend = Legend(axes, markers, list(shown.shapes), **_legend_below(1, "right", 2))
        axes.add_artist(legend).set_clip_on(False)
        axes.legend(dots, names, **_legend_below(0, "left", 1))
    else:
        columns = int(np.clip(LEGEND_CHARACTERS // (max(map(len, names)) + 4), 2, 5))
        axes.legend(dots, names, **_legend_below(0.5, "center", columns))


def _legend_below(at: float, side: str, columns: int) -> dict[str, Any]:
    tight = {"handletextpad": 0, "columnspacing": 0.6, "borderaxespad": 0.2}
    return {"loc": f"upper {side}", "bbox_to_anchor": (at, 0), "ncols": columns, **tight}
