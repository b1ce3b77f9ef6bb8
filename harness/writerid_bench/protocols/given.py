"""The `given` split, whose folds come from a dataset's own lists or from an exported split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from writerid_bench.data.manifest import read_manifest
from writerid_bench.data.paths import split_page_name
from writerid_bench.data.samples import Part, Sample, Skipped
from writerid_bench.errors import InputError
from writerid_bench.protocols.fold import Fold, Split
from writerid_bench.protocols.fold_assignment import (
    MIN_WRITERS,
    NO_MATCH,
    matchable_writers,
    retrieval_fold,
)
from writerid_bench.protocols.groups import (
    by_sample,
    by_writer,
    group,
    originals_among,
    shared_pages,
)
from writerid_bench.protocols.strangers import NOBODY, given_strangers, unknown_rows
from writerid_bench.protocols.validation import hold_out_validation

PartNames = NDArray[np.str_]
"""(folds, samples): `train`, `validation` or `test`, or an empty string for an unused sample."""
LEAKING = "a near-copy of an image that the given split tests or validates on"


def split_as_given(
    samples: Sequence[Sample], file: Path | None, seed: int, *, untrained: bool = False
) -> Split:
    """Return the folds that `file` lists, or without a file those that the samples carry.

    If no tested writer is trained on, the folds are for retrieval. Otherwise the writer `unknown`
    is a stranger, and with `untrained` so is every writer whom a fold does not train on.
    """
    missing: list[Skipped] = []
    if file:
        samples, missing = _listed_in(file, samples)
    parts = _parts(samples, file)
    listed = (parts != "").any(axis=0)
    _keep_near_copies_apart(samples, parts)
    writers = np.array([sample.writer for sample in samples])
    retrieval = not any(np.isin(writers[f == "test"], writers[f == "train"]).any() for f in parts)
    unknown = unknown_rows(samples)
    strange = np.array([~np.isin(writers, writers[f == "train"]) & untrained for f in parts])
    strange[:, unknown] = True
    open_set = not retrieval and bool((parts[strange] == "test").any())
    if untrained and not open_set:
        raise InputError(
            "`strangers: untrained` needs a given split that tests both writers whom it trains on "
            f"and others, and this one tests only {'others' if retrieval else 'the former'}. "
            "Remove protocol.strangers, or change the split."
        )
    known = np.where(strange, "", parts)
    left_out = (
        _unmatched_writers(samples, writers, known)
        if retrieval
        else _untrained_writers(writers, known)
    )
    left_out |= {} if open_set else dict.fromkeys(writers[unknown].tolist(), NOBODY)
    tested = (parts == "test").any(axis=0)
    unlisted = [
        Skipped(samples[row].name, LEAKING if listed[row] else "in no part of the given split")
        for row in np.flatnonzero((parts == "").all(axis=0)).tolist()
    ]
    parts[:, np.isin(writers, list(left_out))] = ""

    kept, offered = (parts != "").any(axis=0), len(samples) + len(missing)
    if 2 * kept.sum() < offered or 2 * kept[tested].sum() < tested.sum():
        (name, why), *_ = [*left_out.items(), *((s.path, s.reason) for s in missing + unlisted)]
        raise InputError(
            f"The given split can use only {kept.sum()} of {offered} samples, and "
            f"{kept[tested].sum()} of the {tested.sum()} to test. For example, {name}: {why}. "
            "Check that the split is this dataset's, and trains on all tested writers or on none."
        )
    folds = []
    for number, (each, mask) in enumerate(zip(parts, strange, strict=True)):
        fold = _fold(samples, np.where(mask, "", each), retrieval, (seed, number))
        if open_set:
            held, test = (np.flatnonzero(mask & (each == part)) for part in ("validation", "test"))
            strangers = given_strangers(samples, fold, held, test, (seed, number))
            fold = replace(fold, strangers=strangers)
        folds.append(fold)
    return Split("given", folds, left_out, missing + unlisted, unknown=unknown)


def _listed_in(file: Path, samples: Sequence[Sample]) -> tuple[list[Sample], list[Skipped]]:
    """Return the samples with the file's parts, and the file's rows that match no sample."""
    # A row for a file stands for each of its pages that has no row of its own.
    files = [replace(s, name=split_page_name(s.name)[0]) for s in samples]
    rows, usable = read_manifest(file)[0], set(map(by_sample, [*samples, *files]))
    # A copy of the dataset in another image format can use the same file.
    parts = {by_sample(row): row.parts for row in rows} | {row.name: row.parts for row in rows}
    listed = [
        replace(s, parts=parts.get(s.name) or parts.get(by_sample(s)) or parts.get(whole.name, ()))
        for s, whole in zip(samples, files, strict=True)
    ]
    reason = f"in {file.name}, but not a usable image"
    return listed, [Skipped(row.name, reason) for row in rows if by_sample(row) not in usable]


def _parts(samples: Sequence[Sample], file: Path | None) -> PartNames:
    if not (count := max(len(sample.parts) for sample in samples)):
        raise InputError(
            f"{file} gives none of this dataset's samples a part. Its paths must be like "
            f"{samples[0].name}, with a `split` column or `fold_0`, `fold_1` and so on."
        )
    parts = np.array([[part or "" for part in s.parts] or [""] * count for s in samples]).T
    if len(twice := np.flatnonzero((parts == "test").sum(axis=0) > 1)):
        raise InputError(
            f"The given split tests {samples[twice[0]].name} in more than one fold, so it would "
            "count twice. Test each sample once, or run each fold as a sweep of its own."
        )
    return parts


def _keep_near_copies_apart(samples: Sequence[Sample], parts: PartNames) -> None:
    """Remove, in place, each image whose near-copy lies in a later part. Test parts stay whole."""
    groups = originals_among(samples)[1]
    for fold in parts:
        for part in ("test", "validation"):
            fold[np.isin(groups, groups[fold == part]) & (fold != part)] = ""


def _untrained_writers(writers: NDArray[np.str_], parts: PartNames) -> dict[str, str]:
    lacking = (np.setdiff1d(writers[fold != ""], writers[fold == "train"]) for fold in parts)
    reason = "has no training sample in a fold that scores them"
    return {writer: reason for each in lacking for writer in each.tolist()}


def _unmatched_writers(
    samples: Sequence[Sample], writers: NDArray[np.str_], parts: PartNames
) -> dict[str, str]:
    left_out: dict[str, str] = {}
    for fold in parts:
        validated, others = writers[fold == "validation"], writers[np.isin(fold, ("train", "test"))]
        if len(both := np.intersect1d(validated, others)):
            raise InputError(
                f"The given split tests new writers, so it must validate on others again, and "
                f"{both[0]} is in two parts. Mark whole writers `validation`, or none."
            )
        for rows in (np.flatnonzero(fold == part).tolist() for part in ("validation", "test")):
            lacking = (
                group(samples, by_writer, rows).keys() - matchable_writers(samples, rows).keys()
            )
            left_out |= dict.fromkeys(sorted(lacking), NO_MATCH)
    return left_out


def _fold(
    samples: Sequence[Sample], parts: NDArray[np.str_], retrieval: bool, seed: tuple[int, int]
) -> Fold:
    train, validation, test = (np.flatnonzero(parts == part) for part in get_args(Part))
    trained, validated, tested = (
        len(group(samples, by_writer, rows.tolist())) for rows in (train, validation, test)
    )
    if retrieval and 0 < validated < MIN_WRITERS:
        raise InputError(
            f"Fold {seed[1]} of the given split validates on one writer, whom nobody could be "
            "mistaken for. Mark more writers `validation`, or none."
        )
    if trained < MIN_WRITERS or tested < (MIN_WRITERS if retrieval else 1):
        raise InputError(
            f"Fold {seed[1]} of the given split has {trained} writers to train on and {tested} to "
            "test. Mark more samples `train` and `test`."
        )
    if len(validation):
        return Fold(train, validation, test, retrieval)
    if retrieval:
        return retrieval_fold(samples, train, test, seed)
    like = "random" if shared_pages(samples, train, test) else "page"
    held = hold_out_validation([samples[row] for row in train.tolist()], like, seed)
    return Fold(train[~held], train[held], test)
