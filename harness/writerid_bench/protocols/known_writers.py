"""Folds that test the writers whom they train on."""

from collections.abc import Sequence

import numpy as np

from writerid_bench.arrays import Indices
from writerid_bench.data.samples import Sample
from writerid_bench.errors import InputError
from writerid_bench.protocols.dealing import DEALERS, LEFT_OUT, NEVER_TESTED
from writerid_bench.protocols.fold import Cut, Fold
from writerid_bench.protocols.originals import originals_among
from writerid_bench.protocols.validation import carve_validation


def cut_samples(samples: Sequence[Sample], split: str, folds: int | None, seed: int) -> Cut:
    dealer = DEALERS[split]
    if dealer.label and (lacking := [s for s in samples if getattr(s, dealer.label) is None]):
        raise InputError(
            f"The {split} split needs each sample's {dealer.label}, which this dataset does not "
            f"give for {lacking[0].name}. Add it to the manifest or to dataset.pattern."
        )
    originals, places = originals_among(samples)
    count = folds or dealer.default_folds(originals)
    dealt = dealer.deal(originals, count, seed)
    while not folds and count > 2 and _filled(dealt) < count:
        dealt = dealer.deal(originals, count := count - 1, seed)

    writers = np.array([sample.writer for sample in originals])
    # Training and validation each need a sample of the writer in every fold.
    for fold in range(count):
        trained, sizes = np.unique(
            writers[(dealt != fold) & (dealt != LEFT_OUT)], return_counts=True
        )
        dealt[~np.isin(writers, trained[sizes >= 2])] = LEFT_OUT
    kept = dealt != LEFT_OUT
    lacking_writers = np.unique(writers[~kept]).tolist()
    if kept.mean() < 0.5 or len(set(writers[kept])) < 2:
        cause = dealer.shortage([originals[row] for row in np.flatnonzero(~kept).tolist()], folds)
        raise InputError(
            f"The {split} split leaves out {len(lacking_writers):,} of the {len(set(writers)):,} "
            f"writers, with {(~kept).sum():,} of the {len(kept):,} samples: {cause}."
        )
    if (filled := _filled(dealt)) < count:
        raise InputError(f"This dataset fills only {filled} of the {split} split's {count} folds.")

    cut = Cut([], dict.fromkeys(lacking_writers, f"lacks {dealer.need.format(folds=count)}"))
    dealt, kept = dealt[places], kept[places]
    for fold in range(count):
        fitted = np.flatnonzero(kept & (dealt != fold))
        held = carve_validation([samples[row] for row in fitted.tolist()], split, (seed, fold))
        cut.folds.append(Fold(fitted[~held], fitted[held], np.flatnonzero(dealt == fold)))
    return cut


def _filled(dealt: Indices) -> int:
    """How many folds have a sample to test."""
    return len(set(dealt.tolist()) - {LEFT_OUT, NEVER_TESTED})
