"""The titles that head benchmarks' tables, such as "IAM words, unseen pages"."""

from collections import defaultdict
from collections.abc import Sequence

from writerid_bench.workspace.records import BenchmarkRecord

DATASETS = {
    **{"iam": "IAM", "ahawp": "AHAWP", "cvl": "CVL", "cerug": "CERUG", "firemaker": "Firemaker"},
    **{"icfhr2012": "ICFHR 2012", "wills": "Wills", "synthetic": "Synthetic handwriting"},
    **{"manifest": "Own data", "folder": "Own data"},
}
SPLITS = {
    **{"page": "unseen pages", "open_vocabulary": "unseen words", "writer": "retrieval"},
    **{"closed_vocabulary": "known words", "random": "random split", "given": "given split"},
}


def usual_name(dataset: str) -> str:
    """Return a dataset's name as it is usually written. A name that a user chose stays as it is."""
    collection, *rest = dataset.split("-")
    return " ".join([DATASETS[collection], *rest]) if collection in DATASETS else dataset


def dataset_title(benchmark: BenchmarkRecord) -> str:
    """Return the name of a benchmark's data, such as "IAM words" or "IAM words to AHAWP"."""
    return " to ".join(map(usual_name, benchmark.datasets))


def curve_title(benchmark: BenchmarkRecord) -> str:
    """Return the title of a learning curve, given the benchmark of any of its points."""
    return f"{dataset_title(benchmark)}, {split_title(benchmark)}, by samples per writer"


def split_title(benchmark: BenchmarkRecord) -> str:
    """Return a benchmark's split in words, such as "unseen pages"."""
    split = SPLITS.get(benchmark.split, benchmark.split)
    return split + " and strangers" * bool(benchmark.strangers)


def titles_of(
    benchmarks: Sequence[BenchmarkRecord], sweeps: Sequence[str], *, brief: bool = False
) -> list[str]:
    """Return a distinct title for each benchmark. `sweeps` names a sweep that ran on each.

    A title has the dataset, the split unless it is `brief`, and any limit on shots. It has further
    facts only where they tell it from another.
    """
    facts = [
        [
            dataset_title(it),
            split_title(it),
            f"{it.shots}-shot" if it.shots else "",
            *(f"{it.writers:,} writers", f"{it.folds}-fold", f"sweep {sweep}"),
        ]
        for it, sweep in zip(benchmarks, sweeps, strict=True)
    ]
    titles: list[tuple[str, ...]] = [
        (dataset, "" if brief else split, shots) for dataset, split, shots, *_ in facts
    ]
    for column in list(zip(*facts, strict=True))[1:]:
        alike = defaultdict(set)
        for title, fact in zip(titles, column, strict=True):
            alike[title].add(fact)
        titles = [
            (*title, fact) if len(alike[title]) > 1 else title
            for title, fact in zip(titles, column, strict=True)
        ]
    return [", ".join(filter(None, title)) for title in titles]
