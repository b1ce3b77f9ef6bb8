"""A protocol, and the folds that it cuts a dataset into."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.protocols.dealing import DEALERS, LEFT_OUT, NEVER_TESTED
from writerid_bench.protocols.fold import Fold
from writerid_bench.protocols.shots import limit_shots
from writerid_bench.protocols.validation import carve_validation
from writerid_bench.settings import Settings

Pages = Literal["pages apart", "pages shared", "pages unknown"]


class Protocol(Settings):
    """The `protocol` section of a sweep file."""

    split: Literal["page", "open_vocabulary", "closed_vocabulary", "random"] | None = None
    """What test samples are held out by. Default: `page` where pages are known, else `random`."""
    folds: int | None = Field(None, ge=2, le=100)
    """Default: 5, or by page as many as the median writer has pages, if that is fewer."""
    seed: int = Field(0, ge=0)
    """Deals the folds. The sweep's `seeds` never move them."""
    shots: int | None = Field(None, ge=1)
    """Fit at most this many samples per writer, spread over their words. It turns refit off."""


@dataclass(frozen=True)
class Split:
    name: str
    folds: list[Fold]
    shots: int | None
    pages: Pages
    left_out: dict[str, str]
    """The reason for each writer who is in no fold."""


def make_split(samples: Sequence[Sample], protocol: Protocol) -> Split:
    pages_known = all(sample.page is not None for sample in samples)
    name = protocol.split or ("page" if pages_known else "random")
    dealer = DEALERS[name]
    if dealer.label and any(getattr(sample, dealer.label) is None for sample in samples):
        raise InputError(
            f"The {name} split needs each sample's {dealer.label}, which this dataset does not "
            "give. Choose another protocol.split."
        )
    count = protocol.folds or dealer.default_folds(samples)
    dealt = dealer.deal(samples, count, protocol.seed)

    writers = np.array([sample.writer for sample in samples])
    # Training and validation each need a sample of the writer in every fold.
    for fold in range(count):
        trained, sizes = np.unique(
            writers[(dealt != fold) & (dealt != LEFT_OUT)], return_counts=True
        )
        dealt[~np.isin(writers, trained[sizes >= 2])] = LEFT_OUT
    kept = dealt != LEFT_OUT
    need = dealer.need.format(folds=count)
    if kept.mean() < 0.5 or len(set(writers[kept])) < 2:
        raise InputError(
            f"The {name} split with {count} folds needs two or more writers who each have {need}. "
            f"That leaves out {(~kept).sum()} of the {len(samples)} samples. {dealer.remedy}"
        )
    if len(set(dealt.tolist()) - {LEFT_OUT, NEVER_TESTED}) < count:
        raise InputError(
            f"This dataset cannot fill {count} folds of the {name} split. Lower protocol.folds."
        )

    folds = []
    for fold in range(count):
        fitted = np.flatnonzero(kept & (dealt != fold))
        held = carve_validation(
            [samples[row] for row in fitted.tolist()], name, (protocol.seed, fold)
        )
        train = fitted[~held]
        if protocol.shots:
            train = limit_shots(samples, train, protocol.shots, (protocol.seed, fold))
        folds.append(Fold(train, fitted[held], np.flatnonzero(dealt == fold)))
    left_out = dict.fromkeys(np.unique(writers[~kept]).tolist(), f"lacks {need}")
    pages = _pages(samples, dealt) if pages_known else "pages unknown"
    return Split(name, folds, protocol.shots, pages, left_out)


def _pages(samples: Sequence[Sample], dealt: Indices) -> Pages:
    places = {(s.writer, s.page, fold) for s, fold in zip(samples, dealt.tolist(), strict=True)}
    pages = {(writer, page) for writer, page, _ in places}
    return "pages shared" if len(places) > len(pages) else "pages apart"
