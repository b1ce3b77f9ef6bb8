"""The `data check` command, which describes a dataset and its split before any trial runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import typer

from writerid_bench.cli.data import SweepArgument, open_sweep
from writerid_bench.cli.options import Overrides, TableOrJson, WorkspaceOption
from writerid_bench.cli.output import print_json, print_line, print_table
from writerid_bench.errors import InputError
from writerid_bench.files import DEFAULT_WORKSPACE, expanded_path

if TYPE_CHECKING:
    from writerid_bench.data.dataset import Dataset
    from writerid_bench.data.samples import Sample
    from writerid_bench.protocols.fold import Split

MAX_EXAMPLES = 5

Facts = dict[str, Any]
"""What the check finds, in the form that `--format json` prints."""


def check(
    sweep: SweepArgument,
    format: TableOrJson = "table",
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="PNG",
            help="Where to save a contact sheet of sample images. Default: checks/ in the "
            "workspace.",
        ),
    ] = None,
    overrides: Overrides = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
) -> None:
    """Check a sweep's dataset and split before you run it.

    The command counts writers and pages, lists unusable images and copies, warns if the images
    were scanned in different ways, and draws a contact sheet.
    """
    from writerid_bench.data.dataset import examine_dataset
    from writerid_bench.data.joined import join_datasets
    from writerid_bench.protocols.benchmark import Benchmark, named_benchmarks
    from writerid_bench.protocols.protocol import split_dataset
    from writerid_bench.reports.capture_survey import survey_captures
    from writerid_bench.reports.contact_sheet import refuse_to_replace, write_contact_sheet
    from writerid_bench.workspace.locks import using

    loaded, opened = open_sweep(sweep, overrides or [], workspace)
    if sheet:
        loaded.refuse_to_write(sheet := expanded_path(sheet).resolve(), "--sheet")
        refuse_to_replace(sheet)
    with using(opened, sheet):
        dataset, refusal = examine_dataset(loaded.dataset, opened.images)
        if (other := loaded.protocol.test_dataset) and not refusal:
            training, (dataset, refusal) = dataset, examine_dataset(other, opened.images)
            if not refusal:
                readers = loaded.dataset, other
                dataset = join_datasets(training, dataset, readers, opened.images, keep=True)
        named = named_benchmarks()[loaded.benchmark] if loaded.benchmark else None
        facts = _dataset_facts(dataset) | dict.fromkeys(("benchmark", "split", "contact_sheet"))
        facts["shortfall"] = named.shortfall(dataset) if named else None
        facts["captures"] = asdict(survey_captures(dataset)) if dataset.samples else None
        if dataset.samples:
            sheet = sheet or opened.root / "checks" / f"{dataset.fingerprint[:8]}.png"
            write_contact_sheet(dataset, sheet)
            facts["contact_sheet"] = str(sheet)
            try:
                split = split_dataset(dataset, loaded.protocol, loaded.dataset)
                facts["benchmark"] = Benchmark(dataset, split, named).name
                facts["split"] = _split_facts(dataset.samples, split)
            except InputError as error:
                refusal = refusal or str(error)

    if format == "json":
        print_json(facts | {"refusal": refusal})
    else:
        _print_dataset(facts)
        _print_left_out(facts, dataset)
        if facts["captures"]:
            _print_captures(facts["captures"])
        if facts["split"]:
            _print_split(facts["split"])
        if facts["contact_sheet"]:
            print_line(f"\nContact sheet: {sheet}")
    # Data that `run` would refuse is described first, and then refused.
    if refusal:
        raise InputError(refusal)


def _dataset_facts(dataset: "Dataset") -> Facts:
    from writerid_bench.data.filters import natural_sorted
    from writerid_bench.data.samples import word_length

    samples = dataset.samples
    by_writer = Counter(sample.writer for sample in samples)
    pages = {(sample.writer, sample.page) for sample in samples if sample.page}
    lengths = Counter(word_length(sample.text) for sample in samples if sample.text)
    _, heights, widths = dataset.images.boxes.T.tolist()
    return {
        "dataset": dataset.title,
        "fingerprint": dataset.fingerprint,
        "samples": len(samples),
        "writers": len(by_writer),
        "pages": len(pages),
        "samples_without_page": sum(sample.page is None for sample in samples),
        "samples_without_text": len(samples) - lengths.total(),
        "spread": {
            "samples_per_writer": _spread(by_writer.values()),
            "pages_per_writer": _spread(Counter(writer for writer, _ in pages).values()),
            "height": _spread(heights),
            "width": _spread(widths),
            "word_length": _spread(lengths.elements()),
        },
        "by_writer": {writer: by_writer[writer] for writer in natural_sorted(by_writer)},
        "by_length": dict(sorted(lengths.items())),
        "notes": dataset.notes,
        "filtered": [asdict(each) for each in dataset.filtered],
        "skipped": [asdict(each) for each in dataset.skipped],
        "duplicates": [_duplicates(copies) for copies in dataset.copies],
        "near_copies": [_duplicates(copies) for copies in dataset.near_copies],
    }


def _split_facts(samples: Sequence["Sample"], split: "Split") -> Facts:
    from writerid_bench.protocols.groups import shared_pages

    folds = [
        {
            "train": len(fold.train),
            "validation": len(fold.validation),
            "test": len(fold.test),
            "shared_pages": len(shared_pages(samples, fold.fitted, fold.test)),
        }
        for fold in split.folds
    ]
    return {
        "name": split.name,
        "pages": split.pages,
        "folds": folds,
        "enrolled": split.enrolled,
        "notes": split.notes(),
        "left_out": split.left_out,
        "skipped": [asdict(each) for each in split.skipped],
    }


def _spread(values: Iterable[int]) -> dict[str, float] | None:
    if not (listed := list(values)):
        return None
    return {"least": min(listed), "median": float(median(listed)), "most": max(listed)}


def _duplicates(copies: Sequence["Sample"]) -> Facts:
    from writerid_bench.data.filters import natural_sorted

    folds = zip(*(sample.parts for sample in copies), strict=False)
    return {
        "paths": [sample.found_at for sample in copies],
        "writers": natural_sorted({sample.writer for sample in copies}),
        "across_own_split": any(len(set(parts) - {None}) > 1 for parts in folds),
    }


def _print_dataset(facts: Facts) -> None:
    print_line(facts["benchmark"] or facts["dataset"])
    print_line(
        "{samples:,} samples by {writers:,} writers on {pages:,} known pages".format(**facts)
    )
    for label in ("page", "text"):
        if lacking := facts[f"samples_without_{label}"]:
            print_line(f"{lacking:,} samples have no {label}")
    if spread := {name: each for name, each in facts["spread"].items() if each}:
        print()
        print_table(
            ["", "least", "median", "most"],
            (
                [name.replace("_", " "), *(f"{value:,g}" for value in each.values())]
                for name, each in spread.items()
            ),
        )


def _print_left_out(facts: Facts, dataset: "Dataset") -> None:
    print()
    for note in dataset.notes:
        print_line(note)
    for filtered in dataset.filtered:
        print_line(f"By request, {filtered}")
    _print_reasons("Images left out", ((each.path, each.reason) for each in dataset.skipped))
    _print_groups("identical images", facts["duplicates"], "At most one image of each is used")
    _print_groups("near-copies", facts["near_copies"], "No split parts a group")
    for group in facts["near_copies"][:MAX_EXAMPLES]:
        print_line(f"  {_examples(group['paths'])}")
    if len(facts["near_copies"]) > MAX_EXAMPLES:
        print_line("  and more in --format json")


def _print_groups(kind: str, groups: Sequence[Facts], treatment: str) -> None:
    across = sum(group["across_own_split"] for group in groups)
    leak = f", {across:,} of them on both sides of the dataset's own split" if across else ""
    print_line(f"Groups of {kind}: {len(groups):,}{leak}{f'. {treatment}' if groups else ''}")


def _print_captures(survey: Facts) -> None:
    found = "mixed" if survey["mixed"] else "alike"
    print_line(f"\nScales and captures: {found}, by a sample of {survey['examined']:,} images")
    for each in survey["mixed"]:
        print_line(f"  {each['description']}; see {', '.join(each['examples'][:2])}")
    if survey["mixed"]:
        print_line("  A method that does not normalise its images may learn these, not the writers")


def _print_split(split: Facts) -> None:
    print_line(f"\nSplit: {split['name']}, {split['pages']}")
    print_table(
        ["fold", "train", "validation", "test", "pages on both sides"],
        (
            [number, *map("{:,}".format, fold.values())]
            for number, fold in enumerate(split["folds"])
        ),
    )
    for note in split["notes"]:
        print_line(note)
    _print_reasons("Writers left out", split["left_out"].items())
    if split["skipped"]:
        _print_reasons("Samples in no fold", ((s["path"], s["reason"]) for s in split["skipped"]))


def _print_reasons(title: str, items: Iterable[tuple[str, str]]) -> None:
    by_reason = defaultdict(list)
    for name, reason in items:
        by_reason[re.sub(r"^(identical|a duplicate entry) .*", r"\1", reason)].append(name)
    print_line(f"{title}: {sum(map(len, by_reason.values())):,}")
    for reason, names in by_reason.items():
        print_line(f"  {len(names):,} {reason}: {_examples(names)}")


def _examples(names: Sequence[str]) -> str:
    more = ", and more in --format json" if len(names) > MAX_EXAMPLES else ""
    return ", ".join(names[:MAX_EXAMPLES]) + more
