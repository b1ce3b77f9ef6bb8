"""What the driver has put within the workers' reach, for as long as a sweep runs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import ray

from writerid_bench.execution.shipping import Content, Packed, Reference, ShippedFile, ShippedImages
from writerid_bench.execution.worker import Files, PartsByReference
from writerid_bench.methods.importer import importers
from writerid_bench.planning.plan import Plan
from writerid_bench.trials.stages import Descriptions


class ObjectRefs:
    def __init__(self, plan: Plan, *, shared_disk: bool) -> None:
        modules = importers.keys() & {entry.kind.__module__ for entry in plan.sweep.methods}
        self._importers = {module: ray.put(importers[module]) for module in modules}
        images = plan.corpus.images
        self.images = images if shared_disk else ShippedImages.of(images)
        self.folds = [ray.put(fold) for fold in plan.benchmark.split.folds]
        self.stages: dict[str, Reference] = {}
        """Outputs by key."""
        self.titles: dict[str, str] = {}
        """How messages name each stage, by key."""
        self._corpus = ray.put(replace(plan.corpus, images=self.images))
        self._ship = None if shared_disk else cache(ShippedFile.of)

    def packed(self, content: Content, method_module: str) -> Packed[Content]:
        return Packed.of(content, method_module, self._importers.get(method_module))

    def files(self, paths: Mapping[str, Path]) -> Files:
        return {name: self._ship(path) if self._ship else path for name, path in paths.items()}

    def parts(self, described: Descriptions) -> PartsByReference:
        outputs = {
            warp: [(self.titles[key], self.stages[key]) for key in keys]
            for warp, keys in described.items()
        }
        return PartsByReference(self._corpus, outputs)
