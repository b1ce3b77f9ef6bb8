"""`data benchmarks`: the named benchmarks."""

import json
from itertools import groupby

from writerid_bench.cli.output import print_json
from writerid_bench.protocols.benchmark import named_benchmarks
from writerid_bench.reports.formatting import fine_percent


def print_benchmarks(format: str) -> None:
    benchmarks = named_benchmarks().values()
    if format == "json":
        print_json([each.model_dump() for each in benchmarks])
        return
    for each in benchmarks:
        counts = each.whole.model_dump(exclude_none=True)
        facts = {
            "source": each.source,
            "terms": each.terms,
            "dataset": json.dumps(each.dataset),
            "protocol": json.dumps(each.protocol),
            "whole copy": ", ".join(f"{count:,} {noun}" for noun, count in counts.items()),
        }
        print(f"{each.name}: {each.about}")
        for title, fact in facts.items():
            print(f"  {title}: {fact}")
        for origin, figures in groupby(each.published, lambda f: f"{f.source} ({f.protocol})"):
            print(f"  published top-1: {origin}")
            for figure in figures:
                print(f"    {fine_percent(figure.top1)}  {figure.method}")
        print()
