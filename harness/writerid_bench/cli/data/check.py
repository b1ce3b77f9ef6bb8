"""`data check`: a dataset and its split, before any time is spent on them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from writerid_bench.cli.data.facts import Facts, dataset_facts, split_facts
from writerid_bench.cli.data.sheet import refuse_to_replace, write_contact_sheet
from writerid_bench.cli.output import print_json, print_table, printable
from writerid_bench.config.sweep_file import Sweep
from writerid_bench.data.dataset import Dataset, examine_dataset
from writerid_bench.errors import InputError
from writerid_bench.files import expanded_path
from writerid_bench.protocols.benchmark import Benchmark, named_benchmarks
from writerid_bench.protocols.protocol import make_split
from writerid_bench.workspace.locks import using
from writerid_bench.workspace.workspace import Workspace

MOST_EXAMPLES = 5


def check_data(sweep: Sweep, workspace: Workspace, format: str, sheet: Path | None) -> None:
    """What `run` would refuse is reported first, and then refused."""
    if sheet:
        sweep.dataset.refuse_to_write(sheet := expanded_path(sheet).resolve(), "--sheet")
        refuse_to_replace(sheet)
    with using(workspace, sheet):
        _check(sweep, workspace, format, sheet)


def _check(sweep: Sweep, workspace: Workspace, format: str, sheet: Path | None) -> None:
    dataset, refusal = examine_dataset(sweep.dataset, workspace.images)
    named = named_benchmarks()[sweep.benchmark] if sweep.benchmark else None
    facts = dataset_facts(dataset) | dict.fromkeys(("benchmark", "split", "contact_sheet"))
    facts["shortfall"] = named.shortfall(dataset) if named else None
    if dataset.samples:
        sheet = sheet or workspace.root / "checks" / f"{dataset.fingerprint[:8]}.png"
        write_contact_sheet(dataset, sheet)
        facts["contact_sheet"] = str(sheet)
        try:
            split = make_split(dataset.samples, sweep.protocol, sweep.dataset)
            facts["benchmark"] = Benchmark(dataset, split, named).name
            facts["split"] = split_facts(dataset.samples, split)
        except InputError as error:
            refusal = refusal or str(error)

    if format == "json":
        print_json(facts | {"refusal": refusal})
    else:
        _print_dataset(facts)
        _print_losses(facts, dataset)
        if facts["split"]:
            _print_split(facts["split"])
        if facts["contact_sheet"]:
            _say(f"\nContact sheet: {sheet}")
    if refusal:
        raise InputError(refusal)


def _print_dataset(facts: Facts) -> None:
    _say(facts["benchmark"] or facts["dataset"])
    _say("{samples:,} samples by {writers:,} writers on {pages:,} known pages".format(**facts))
    for label in ("page", "text"):
        if lacking := facts[f"samples_without_{label}"]:
            _say(f"{lacking:,} samples have no {label}")
    if spread := {name: each for name, each in facts["spread"].items() if each}:
        print()
        print_table(
            ["", "least", "median", "most"],
            (
                [name.replace("_", " "), *(f"{value:,g}" for value in each.values())]
                for name, each in spread.items()
            ),
        )


def _print_losses(facts: Facts, dataset: Dataset) -> None:
    print()
    for note in dataset.notes:
        _say(note)
    for filtered in dataset.filtered:
        _say(f"By request, {filtered}")
    _print_reasons("Images left out", ((each.path, each.reason) for each in dataset.skipped))
    _print_groups("identical images", facts["duplicates"], "At most one image of each is used")
    _print_groups("near-copies", facts["near_copies"], "No split parts a group")
    for group in facts["near_copies"][:MOST_EXAMPLES]:
        _say(f"  {_examples(group['paths'])}")
    if len(facts["near_copies"]) > MOST_EXAMPLES:
        _say("  and more in --format json")


def _print_groups(kind: str, groups: Sequence[Facts], treatment: str) -> None:
    across = sum(group["across_own_split"] for group in groups)
    leak = f", {across:,} of them on both sides of the dataset's own split" if across else ""
    _say(f"Groups of {kind}: {len(groups):,}{leak}{f'. {treatment}' if groups else ''}")


def _print_split(split: Facts) -> None:
    _say(f"\nSplit: {split['name']}, {split['pages']}")
    print_table(
        ["fold", "train", "validation", "test", "pages on both sides"],
        (
            [number, *map("{:,}".format, fold.values())]
            for number, fold in enumerate(split["folds"])
        ),
    )
    _print_reasons("Writers left out", split["left_out"].items())
    if split["skipped"]:
        _print_reasons("Samples in no fold", ((s["path"], s["reason"]) for s in split["skipped"]))


def _print_reasons(title: str, items: Iterable[tuple[str, str]]) -> None:
    by_reason = defaultdict(list)
    for name, reason in items:
        by_reason[re.sub(r"^(identical|a duplicate entry) .*", r"\1", reason)].append(name)
    _say(f"{title}: {sum(map(len, by_reason.values())):,}")
    for reason, names in by_reason.items():
        _say(f"  {len(names):,} {reason}: {_examples(names)}")


def _examples(names: Sequence[str]) -> str:
    more = ", and more in --format json" if len(names) > MOST_EXAMPLES else ""
    return ", ".join(names[:MOST_EXAMPLES]) + more


def _say(line: str) -> None:
    print(printable(line))
