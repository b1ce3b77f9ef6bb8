"""What the driver has put within the workers' reach, for as long as a sweep runs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import ray

from writerid_bench.execution.shipping import (
    Reference,
    ShippedFile,
    ShippedImages,
    ShippedMethod,
    ship_kind,
)
from writerid_bench.execution.work import Files, PartsByReference
from writerid_bench.methods.base import Method
from writerid_bench.methods.pen_and_paper import PenAndPaper
from writerid_bench.sweep.agenda import Descriptions
from writerid_bench.sweep.plan import Plan


class Supplies:
    def __init__(self, plan: Plan, *, shared_disk: bool) -> None:
        kinds: set[type[Method]] = {PenAndPaper, *(entry.kind for entry in plan.sweep.methods)}
        self._kinds = {kind: ship_kind(kind) for kind in kinds}
        images = plan.corpus.images
        self.images = images if shared_disk else ShippedImages.of(images)
        self.folds = [ray.put(fold) for fold in plan.benchmark.split.folds]
        self.stages: dict[str, Reference] = {}
        """Outputs by key."""
        self._corpus = ray.put(replace(plan.corpus, images=self.images))
        self._ship = None if shared_disk else cache(ShippedFile.of)

    def method(self, method: Method) -> ShippedMethod:
        return ShippedMethod(self._kinds[type(method)], method.__getstate__())

    def files(self, paths: Mapping[str, Path]) -> Files:
        return {name: self._ship(path) if self._ship else path for name, path in paths.items()}

    def parts(self, described: Descriptions) -> PartsByReference:
        outputs = {warp: [self.stages[key] for key in keys] for warp, keys in described.items()}
        return PartsByReference(self._corpus, outputs)
