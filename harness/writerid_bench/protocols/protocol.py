"""A protocol, and the folds that it cuts a dataset into."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from writerid_bench.arrays import Indices
from writerid_bench.data.locations import located
from writerid_bench.data.readers.base import Reader, sweep_folder
from writerid_bench.data.samples import Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.protocols.fold import Cut, Fold
from writerid_bench.protocols.fold_assignment import DEFAULT_FOLDS, split_known_writers
from writerid_bench.protocols.given import split_as_given
from writerid_bench.protocols.groups import (
    by_writer,
    group,
    originals_among,
    repetitions,
    shared_pages,
)
from writerid_bench.protocols.new_writers import split_new_writers
from writerid_bench.settings import BadSetting, Settings

Pages = Literal["pages apart", "pages shared", "pages unknown"]
SplitName = Literal["page", "open_vocabulary", "closed_vocabulary", "random", "given", "writer"]
CAVEATS = {
    "page": "",
    "writer": ", and matches the samples of writers who were not trained on",
    "random": ", but may test on pages that it trains on",
}
"""The splits to suggest when another does not fit, in order, with what sets each apart."""
ONE_WITH_ITS_COPIES = (
    "Near-copies count as one sample, and pages that consist of them as one page: "
    "`writerid-bench data check` lists them, so that you can remove them. "
)


class Protocol(Settings):
    """The `protocol` section of a sweep file."""

    split: SplitName | None = None
    """Default: `given` for a manifest or pattern with a split of its own. Otherwise `page` where
    pages are known, else `given` where there are lists, else `random`."""
    folds: int | None = Field(None, ge=1, le=100)
    """Default: 5, or fewer if the writers or their pages are too few for that."""
    seed: int = Field(0, ge=0)
    """Deals the folds. The sweep's `seeds` never move them."""
    shots: int | None = Field(None, ge=1)
    """Fit at most this many samples per writer, spread over their words. It turns refit off."""
    file: Path | None = None
    """For `given`: a CSV from `data split`, in place of the dataset's own lists."""

    @field_validator("file")
    @classmethod
    def _locate(cls, file: Path | None, info: ValidationInfo) -> Path | None:
        return file and located(file, sweep_folder(info))

    @model_validator(mode="after")
    def _fits_the_split(self) -> Self:
        if self.file and self.split != "given":
            raise BadSetting("is only for `split: given`. Add that, or remove it", "file")
        if self.folds == 1 and self.split != "given":
            raise BadSetting("should be 2 or more. To run one fold, use --folds 0", "folds")
        return self


@dataclass(frozen=True)
class Split:
    name: str
    folds: list[Fold]
    shots: int | None
    pages: Pages
    left_out: dict[str, str]
    """The reason for each writer who is in no fold."""
    skipped: list[Skipped]
    """Other samples that are in no fold."""
    lists_unused: bool
    """Whether the default has passed over the dataset's own split."""

    @property
    def retrieval(self) -> bool:
        return self.folds[0].retrieval


def make_split(
    samples: Sequence[Sample], protocol: Protocol, reader: Reader | None = None
) -> Split:
    """Cuts the samples into folds. A refusal names another protocol that works, if one does."""
    if len(writers := {sample.writer for sample in samples}) == 1:
        step = f"; {reader.how_to_find_more_writers(samples)}" if reader else ""
        raise InputError(f"In the usable images, only one writer was found: {min(writers)}{step}.")
    pages_known = all(sample.page is not None for sample in samples)
    listed = any(sample.parts for sample in samples)
    name = protocol.split or _default_split(samples, protocol, reader)
    if name == "given" and not (listed or protocol.file):
        step = (reader and reader.how_to_add_a_split()) or (
            "Give a manifest a `split` column, or name an exported split in protocol.file."
        )
        raise InputError(f"This dataset has no train and test lists of its own. {step}")
    try:
        cut = _cut(samples, name, protocol)
    except InputError as error:
        if name == "given":
            raise
        step = next(_alternatives(samples, name, protocol), "Add handwriting, as no split fits.")
        copies = ONE_WITH_ITS_COPIES if any(sample.original for sample in samples) else ""
        raise InputError(f"{error} {copies}{step}") from None

    pages: Pages = "pages apart" if pages_known else "pages unknown"
    if any(shared_pages(samples, fold.fitted, fold.test) for fold in cut.folds):
        pages = "pages shared"
    folds, unused = cut.folds, not protocol.split and name != "given" and _own_folds(samples) > 0
    if shots := protocol.shots:
        folds = [
            replace(fold, train=limit_shots(samples, fold.train, shots, (protocol.seed, number)))
            for number, fold in enumerate(folds)
        ]
    return Split(name, folds, shots, pages, cut.left_out, cut.skipped, unused)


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
    """How many folds the dataset's own split has, or 0 if it holds no sample out of training."""
    return max(len(each.parts) if {*each.parts} - {None, "train"} else 0 for each in samples)


def _alternatives(samples: Sequence[Sample], refused: str, protocol: Protocol) -> Iterator[str]:
    """Advice for each protocol that does cut these samples, the most like the refused one first."""
    fewer = range(min(protocol.folds or DEFAULT_FOLDS, DEFAULT_FOLDS), 1, -1)
    for name, caveat in (
        {refused: ""} | {n: c for n, c in CAVEATS.items() if n != refused}
    ).items():
        for folds in (None, *fewer):
            with suppress(InputError):
                _cut(samples, name, Protocol(folds=folds, seed=protocol.seed))
                keys = f"split: {name}" + (f", folds: {folds}" if folds else "")
                yield f"`protocol: {{{keys}}}` fits this dataset{caveat}."


def _cut(samples: Sequence[Sample], name: str, protocol: Protocol) -> Cut:
    if name == "writer":
        return split_new_writers(samples, protocol.folds, protocol.seed)
    if name != "given":
        return split_known_writers(samples, name, protocol.folds, protocol.seed)
    cut = split_as_given(samples, protocol.file, protocol.seed)
    if protocol.folds not in (None, len(cut.folds)):
        raise InputError(
            f"protocol.folds is {protocol.folds}, but the given split has {len(cut.folds)}. "
            "Remove it, or choose another protocol.split."
        )
    return cut


def limit_shots(samples: Sequence[Sample], rows: Indices, shots: int, seed: object) -> Indices:
    """A writer's words each get one sample before any gets a second. More shots only add rows.

    A near-copy is no further shot.
    """
    names = {each.name for each in originals_among([samples[row] for row in rows.tolist()])[0]}
    distinct = (row for row in rows.tolist() if samples[row].name in names)
    kept = []
    for writer, own in group(samples, by_writer, distinct).items():
        words = repetitions(samples, own, seed, writer, "shots")
        turns = [(turn, row) for word in words for turn, row in enumerate(word)]
        kept += [row for _, row in sorted(turns, key=lambda each: each[0])[:shots]]
    return np.sort(kept)
