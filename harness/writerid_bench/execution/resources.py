"""What machines have, and how many of their CPUs and GPUs each trial and stage reserves."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from writerid_bench.errors import InputError
from writerid_bench.methods.base import Appetite, Method, Stage

if TYPE_CHECKING:  # Workers import this module too.
    from writerid_bench.config.sweep_file import Resources, Sweep
    from writerid_bench.planning.plan import Plan

USUAL_SAMPLES = 20_000
"""The size of dataset that an `Appetite` is stated for."""
GPUS_PER_STAGE = 0.25


@dataclass(frozen=True)
class Machine:
    """The CPUs, GPUs and memory of this machine, or of one node of a cluster."""

    cpus: int
    gpus: int
    memory_gb: float

    @classmethod
    def here(cls, *, look_for_gpus: bool) -> "Machine":
        """Return this machine. Looking for its GPUs imports torch, which takes a second."""
        import psutil
        from joblib import cpu_count

        gpus = 0
        if look_for_gpus:
            import torch

            gpus = torch.cuda.device_count()
        return cls(cpu_count(), gpus, psutil.virtual_memory().total / 2**30)


@dataclass(frozen=True)
class TrialResources:
    """What a trial or stage reserves: `cpus` and `gpus` for each of its `workers` processes."""

    cpus: int = 1
    gpus: float = 0
    workers: int = 1

    def __str__(self) -> str:
        gpus = f" + {self.workers * self.gpus:g} GPU" if self.gpus else ""
        return f"{self.workers * self.cpus} CPU{gpus}"

    def max_concurrent(self, machines: Sequence[Machine]) -> int:
        """Return how many such reservations the machines can hold at once."""
        slots = (
            min(each.cpus // self.cpus, each.gpus * _per_gpu(self.gpus) if self.gpus else each.cpus)
            for each in machines
        )
        return sum(slots) // self.workers


def gpus_in_use(reserved: Mapping[TrialResources, int]) -> int:
    """Return how many GPUs are taken, given the number of running tasks with each reservation.

    Unequal fractions count as being on different GPUs, so the answer is never too low.
    """
    return sum(
        math.ceil(count * each.workers / _per_gpu(each.gpus))
        for each, count in reserved.items()
        if each.gpus
    )


def stage_resources(
    stage: Stage, asked: "Resources", machines: Sequence[Machine]
) -> TrialResources:
    """Return what each task of a stage reserves: a CPU, and part of a GPU if it can use one."""
    available = asked.gpus_per_trial != 0 and any(each.gpus and each.cpus for each in machines)
    return TrialResources(gpus=GPUS_PER_STAGE if stage.gpu and available else 0)


def may_use_gpu(sweep: "Sweep") -> bool:
    """Return whether any of a sweep's trials or stages would take a GPU if there were one."""
    if sweep.resources.gpus_per_trial == 0:
        return False
    methods = (method for entry in sweep.methods for method in entry.configurations(sweep.search))
    return any(
        method.appetite.gpu
        or any(stage and stage.gpu for stage in (*method.image_stages(), method.fold_stage()))
        for method in methods
    )


def resources_by_entry(plan: "Plan", machines: Sequence[Machine]) -> dict[str, TrialResources]:
    """Return what each entry's trials reserve, by the entry's name.

    What is cached plays no part, so that a resumed sweep keeps its thread counts.
    """
    sweep, trials, copies = plan.sweep, Counter[type[Method]](), Counter[type[Method]]()
    for entry in sweep.methods:
        configurations = entry.space.size(sweep.search.draws_at_once)
        trials[entry.kind] += configurations * len(sweep.seeds) * len(plan.folds)
        for method in entry.configurations(sweep.search):
            for stage in method.sized(*plan.benchmark.largest_fit).image_stages():
                copies[entry.kind] = max(copies[entry.kind], stage.copies)
    # A re-captured copy's features take as much memory as its sample's.
    samples = {kind: len(plan.benchmark.dataset.samples) * (1 + copies[kind]) for kind in trials}
    mixed = not all(kind.appetite.gpu for kind in trials)
    by_kind = {
        kind: _for_method(
            _scaled(kind.appetite, samples[kind]), count, sweep.resources, machines, mixed
        )
        for kind, count in trials.items()
    }
    return {entry.name: by_kind[entry.kind] for entry in sweep.methods}


def _scaled(appetite: Appetite, samples: int) -> Appetite:
    """More data takes more memory, and makes matrices large enough for threads to pay."""
    times = max(1, samples / USUAL_SAMPLES)
    cpus = max(appetite.cpus, int(times))
    return replace(appetite, cpus=cpus, memory_gb=appetite.memory_gb * times)


def _for_method(
    appetite: Appetite, trials: int, asked: "Resources", machines: Sequence[Machine], mixed: bool
) -> TrialResources:
    gpus = asked.gpus_per_trial
    gpus = float(any(each.gpus for each in machines)) if gpus is None else gpus
    gpus = min(gpus, math.inf if appetite.several_gpus else 1) if appetite.gpu else 0
    workers, gpus = max(1, int(gpus)), min(gpus, 1)
    if asked.cpus_per_trial:
        return TrialResources(max(1, asked.cpus_per_trial // workers), gpus, workers)

    def in_memory(machine: Machine) -> int:
        return max(1, int(machine.memory_gb / appetite.memory_gb))

    def spare(machine: Machine) -> int:
        # Trials side by side do more than one trial's threads do, for as long as memory lasts.
        at_once = machine.gpus * _per_gpu(gpus) if gpus else in_memory(machine)
        # Half of a GPU machine's CPUs are left for the sweep's other methods.
        cpus = machine.cpus // 2 if gpus and mixed else machine.cpus
        return cpus // max(1, min(at_once, math.ceil(trials * workers / len(able))))

    able = [each for each in machines if each.cpus and each.gpus >= gpus]
    cpus = max(1, min([appetite.cpus, *map(spare, able)]))
    if able and not gpus:
        # Ray counts only CPUs, so a trial holds enough of them to keep the rest within memory.
        crowded = max(each.cpus // (in_memory(each) + 1) + 1 for each in able)
        cpus = max(cpus, min(crowded, *(each.cpus for each in able)))
    return TrialResources(cpus, gpus, workers)


def _per_gpu(gpus: float) -> int:
    """How many of this fraction fit on one GPU. A fraction cannot span two."""
    return int(1 / gpus + 1e-9)


def describe_machines(machines: Sequence[Machine]) -> str:
    """Return the machines' CPUs and GPUs as text for a message."""
    kinds = Counter(f"{each.cpus} CPUs and {each.gpus} GPUs" for each in machines if each.cpus)
    parts = [f"{count} x ({kind})" if count > 1 else kind for kind, count in kinds.items()]
    return ", ".join(parts) or "no CPUs"


def refuse_unmet(wanted: Mapping[str, TrialResources], machines: Sequence[Machine]) -> None:
    """Raise InputError if the machines cannot hold even one trial of some entry."""
    for entry, each in wanted.items():
        if not each.max_concurrent(machines):
            raise InputError(
                f"Each {entry} trial asks for {each}, and Ray has {describe_machines(machines)}. "
                "Lower or remove the sweep's `resources`, or add nodes."
            )
