"""The `protocol` section of a sweep file, and `make_split`, which divides a dataset by it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    Field,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from writerid_bench.arrays import Indices
from writerid_bench.data.dataset import Dataset
from writerid_bench.data.joined import JoinedDataset
from writerid_bench.data.locations import SweepPath
from writerid_bench.data.readers import parse_reader
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.protocols.across_datasets import split_across
from writerid_bench.protocols.fold import Fold, Pages, Split
from writerid_bench.protocols.fold_assignment import (
    DEFAULT_FOLDS,
    split_known_writers,
    split_new_writers,
)
from writerid_bench.protocols.given import split_as_given
from writerid_bench.protocols.groups import (
    by_writer,
    group,
    on_held_out_pages,
    originals_among,
    repetitions,
    rows_of,
    shared_pages,
)
from writerid_bench.protocols.strangers import (
    NOBODY,
    choose_strangers,
    unknown_rows,
    with_strangers,
)
from writerid_bench.settings import BadSetting, Settings

SplitName = Literal["page", "open_vocabulary", "closed_vocabulary", "random", "given", "writer"]
CAVEATS = {
    "page": "",
    "writer": ", and matches the samples of writers who were not trained on",
    "random": ", but may test on pages that it trains on",
}
"""The splits to suggest when another does not fit, in order, with what sets each apart."""
NEAR_COPY_HINT = (
    "Near-copies count as one sample, and pages that consist of them as one page: "
    "`writerid-bench data check` lists them, so that you can remove them. "
)


class ShotsGrid(Settings):
    """The points of a learning curve."""

    grid: Annotated[tuple[Annotated[int, Field(ge=1)], ...], Field(min_length=1, max_length=100)]
    """The numbers of training samples per writer, each of which the sweep is run with."""

    @field_validator("grid")
    @classmethod
    def _ascending(cls, grid: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(grid)))


class Protocol(Settings):
    """The `protocol` section of a sweep file, which says how samples are divided into folds."""

    split: SplitName | None = None
    """The rule that chooses the test samples. Default: `given` for a manifest or pattern with a
    split of its own. Otherwise `page` where pages are known, else `given` where the dataset has
    train and test lists, else `random`."""
    folds: int | None = Field(None, ge=1, le=100)
    """The number of cross-validation folds. Default: 5, or fewer if the writers or their pages are
    too few for that."""
    seed: int = Field(0, ge=0)
    """The seed that assigns samples to folds. The sweep's `seeds` never change the folds."""
    shots: Annotated[int, Field(ge=1)] | ShotsGrid | None = None
    """The most training samples per writer, spread over their words. Setting it turns refit off.
    `{grid: [1, 5, 20]}` runs the sweep with each, for a learning curve."""
    file: SweepPath | None = None
    """A CSV file from `data split` that `split: given` uses in place of the dataset's own lists."""
    strangers: float | Literal["untrained"] | None = None
    """The writers who are never trained on, and should be named as nobody: a share of the writers
    such as 0.5, or a number of them. Under `split: given`, `untrained` takes those who have no
    training sample. Default: none, but for a given split's writer `unknown`."""
    test_dataset: SerializeAsAny[Reader] | None = None
    """Another dataset, with the keys of `dataset`, among whose writers retrieval is tested. The
    sweep's own then serves only for training and validation, and `folds` defaults to 1."""

    @field_validator("test_dataset", mode="before")
    @classmethod
    def _reader(cls, given: object, info: ValidationInfo) -> Reader | None:
        return None if given is None else parse_reader(given, info)

    @property
    def most_shots(self) -> int | None:
        """The value of `shots`, or the largest of its grid."""
        return self.shots.grid[-1] if isinstance(self.shots, ShotsGrid) else self.shots

    @field_validator("shots", mode="wrap")
    @classmethod
    def _number_or_grid(cls, given: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(given)
        except ValidationError:
            raise ValueError(
                "should be a whole number from 1, or up to 100 of them as {grid: [1, 5, 20]}"
            ) from None

    @field_validator("strangers", mode="before")
    @classmethod
    def _share_or_number(cls, given: object) -> object:
        share = isinstance(given, float) and 0 < given < 1
        number = isinstance(given, int | float) and 2 <= given < 2**31 and given % 1 == 0
        if not (share or number or given in (None, "untrained")):
            raise ValueError(
                "should be a share of the writers such as 0.5, a number of them from 2, or "
                "`untrained` under `split: given`"
            )
        return given

    @model_validator(mode="after")
    def _fits_the_split(self) -> Self:
        if self.file and self.split != "given":
            raise BadSetting("is only for `split: given`. Add that, or remove it", "file")
        if self.test_dataset and (self.split not in (None, "writer") or self.strangers):
            key = "strangers" if self.strangers else "split"
            raise BadSetting("does not fit test_dataset, whose writers are all new. Remove it", key)
        if self.folds == 1 and self.split != "given" and not self.test_dataset:
            raise BadSetting("should be 2 or more. To run one fold, use --folds 0", "folds")
        if self.strangers and self.split == "writer":
            raise BadSetting("does not fit `split: writer`, where nobody is known", "strangers")
        if self.strangers == "untrained" and self.split != "given":
            raise BadSetting("`untrained` is only for `split: given`. Add that", "strangers")
        return self


def split_dataset(dataset: Dataset, protocol: Protocol, reader: Reader) -> Split:
    """Divide a dataset as `make_split` does, or two joined ones into training and test."""
    if not isinstance(dataset, JoinedDataset):
        return make_split(dataset.samples, protocol, reader)
    split = split_across(dataset, protocol.folds or 1, protocol.seed)
    if all(sample.page is not None for sample in dataset.test.samples):
        split = replace(split, pages="pages apart")
    return _with_shots(dataset.samples, split, protocol)


def make_split(
    samples: Sequence[Sample], protocol: Protocol, reader: Reader | None = None
) -> Split:
    """Divide the samples into folds, each with a training, a validation and a test part.

    Raises `InputError` if the protocol does not fit the samples, naming one that does if possible.
    """
    if len(writers := {sample.writer for sample in samples}) == 1:
        step = f"; {reader.how_to_find_more_writers(samples)}" if reader else ""
        raise InputError(f"In the usable images, only one writer was found: {min(writers)}{step}.")
    listed = any(sample.parts for sample in samples)
    name = protocol.split or _default_split(samples, protocol, reader)
    if name == "given" and not (listed or protocol.file):
        step = (reader and reader.how_to_add_a_split()) or (
            "Give a manifest a `split` column, or name an exported split in protocol.file."
        )
        raise InputError(f"This dataset has no train and test lists of its own. {step}")
    split = _given(samples, protocol) if name == "given" else _assigned(samples, name, protocol)

    pages: Pages = "pages unknown" if any(s.page is None for s in samples) else "pages apart"
    if any(shared_pages(samples, fold.fitted, fold.test) for fold in split.folds):
        pages = "pages shared"
    unused = not protocol.split and name != "given" and _own_folds(samples) > 0
    return _with_shots(samples, replace(split, pages=pages, lists_unused=unused), protocol)


def _with_shots(samples: Sequence[Sample], split: Split, protocol: Protocol) -> Split:
    """Limit each training part, and offer the rest without labels where that leaks no page."""
    if not (shots := protocol.most_shots):
        return split
    folds = []
    for number, fold in enumerate(split.folds):
        train = limit_shots(samples, fold.train, shots, (protocol.seed, number))
        rest = np.setdiff1d(fold.train, train)
        unlabelled = rest[~on_held_out_pages(samples, fold)[rest]]
        folds.append(replace(fold, train=train, unlabelled=unlabelled))
    return replace(split, folds=folds, shots=shots)


def _given(samples: Sequence[Sample], protocol: Protocol) -> Split:
    if isinstance(protocol.strangers, float):
        raise InputError(
            "A given split decides who is trained on, so protocol.strangers cannot hold writers "
            "out of it. Choose another protocol.split, or set `{split: given, strangers: "
            "untrained}` to take the tested writers who have no training sample."
        )
    untrained = protocol.strangers == "untrained"
    split = split_as_given(samples, protocol.file, protocol.seed, untrained=untrained)
    if protocol.folds not in (None, len(split.folds)):
        raise InputError(
            f"protocol.folds is {protocol.folds}, but the given split has {len(split.folds)}. "
            "Remove it, or choose another protocol.split."
        )
    return split


def _assigned(samples: Sequence[Sample], name: str, protocol: Protocol) -> Split:
    """Assign the known writers' samples to folds, and then any strangers."""
    unknown, wanted = unknown_rows(samples), protocol.strangers
    rows = np.delete(np.arange(len(samples)), unknown)
    held = []
    if isinstance(wanted, float):
        held = choose_strangers(samples, rows, wanted, protocol.seed)
        rows = np.setdiff1d(rows, rows_of(held))
    known = [samples[row] for row in rows.tolist()]
    try:
        split = _assign_folds(known, name, protocol)
    except InputError as error:
        step = next(_alternatives(known, name, protocol), "Add handwriting, as no split fits.")
        copies = NEAR_COPY_HINT if any(sample.original for sample in known) else ""
        less = f"Without the {len(held):,} writers of protocol.strangers: " if held else ""
        raise InputError(f"{less}{error} {copies}{step}") from None
    folds = [
        Fold(rows[fold.train], rows[fold.validation], rows[fold.test], fold.retrieval)
        for fold in split.folds
    ]
    left_out = split.left_out | {samples[row].writer: NOBODY for row in unknown}
    split = replace(split, folds=folds, left_out=left_out, unknown=unknown)
    return with_strangers(split, held) if wanted else split


def _default_split(samples: Sequence[Sample], protocol: Protocol, reader: Reader | None) -> str:
    with_pages = sum(sample.page is not None for sample in samples)
    own_folds = _own_folds(samples)
    # Users mark their test rows to keep them out of training, unless they ask for other folds.
    meant = reader and reader.split_is_default and protocol.folds in (None, own_folds)
    if own_folds and (meant or with_pages < len(samples)):
        return "given"
    # A few missing page ids are a mistake to name, and no reason to share pages.
    return "page" if with_pages else "random"


def _own_folds(samples: Sequence[Sample]) -> int:
    """Return how many folds the dataset's own split has, or 0 if it only marks training rows."""
    return max(len(each.parts) if {*each.parts} - {None, "train"} else 0 for each in samples)


def _alternatives(samples: Sequence[Sample], refused: str, protocol: Protocol) -> Iterator[str]:
    """Yield advice for each protocol that fits the samples, the nearest to `refused` first."""
    fewer = range(min(protocol.folds or DEFAULT_FOLDS, DEFAULT_FOLDS), 1, -1)
    others = [name for name in CAVEATS if not (protocol.strangers and name == "writer")]
    for name in dict.fromkeys([refused, *others]):
        caveat = "" if name == refused else CAVEATS[name]
        for folds in (None, *fewer):
            with suppress(InputError):
                _assign_folds(samples, name, Protocol(folds=folds, seed=protocol.seed))
                keys = f"split: {name}" + (f", folds: {folds}" if folds else "")
                less = ", if you remove `folds`" * (name == refused and not folds)
                yield f"`protocol: {{{keys}}}` fits this dataset{caveat}{less}."


def _assign_folds(samples: Sequence[Sample], name: str, protocol: Protocol) -> Split:
    if name == "writer":
        return split_new_writers(samples, protocol.folds, protocol.seed)
    return split_known_writers(samples, name, protocol.folds, protocol.seed)


def limit_shots(samples: Sequence[Sample], rows: Indices, shots: int, seed: object) -> Indices:
    """Return at most `shots` of the training rows for each writer, not counting near-copies.

    Each of a writer's words gets one sample before any gets a second, and raising `shots` only adds
    rows.
    """
    names = {each.name for each in originals_among([samples[row] for row in rows.tolist()])[0]}
    distinct = (row for row in rows.tolist() if samples[row].name in names)
    kept = []
    for writer, own in group(samples, by_writer, distinct).items():
        words = repetitions(samples, own, seed, writer, "shots")
        turns = [(turn, row) for word in words for turn, row in enumerate(word)]
        kept += [row for _, row in sorted(turns, key=lambda each: each[0])[:shots]]
    return np.sort(kept)
