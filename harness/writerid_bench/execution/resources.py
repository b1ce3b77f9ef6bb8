"""What machines have, and how many of their CPUs and GPUs each trial and stage reserves."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from writerid_bench.errors import InputError
from writerid_bench.methods.base import Appetite, Method, Stage

if TYPE_CHECKING:  # Workers import this module too.
    from writerid_bench.config.sweep_file import Resources, Sweep
    from writerid_bench.planning.plan import Plan

USUAL_SAMPLES = 20_000
"""The size of dataset that an `Appetite` is stated for."""
GPUS_PER_STAGE = 0.25
MAX_TRIALS_PER_GPU = 4
"""Trials take turns on a GPU, so sharing only fills the time that each spends on its CPUs."""
SMALL_BATCH = 64
"""With fewer images than this in a step, a GPU mostly waits for Python and for the other GPUs."""
AUTOSCALED_NODES = "WRITERID_AUTOSCALED_NODES"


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


class _NodeGroup(BaseModel, extra="forbid"):
    count: int = Field(ge=1, le=10_000)
    cpus: int = Field(ge=1)
    gpus: int = Field(0, ge=0)
    memory_gb: float = Field(gt=0, allow_inf_nan=False)


def autoscaled_machines() -> list[Machine]:
    """Return the nodes that the environment says an autoscaler can provide. Ray does not tell."""
    try:
        groups = TypeAdapter(list[_NodeGroup]).validate_json(os.getenv(AUTOSCALED_NODES) or "[]")
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"][1:]), first["msg"]])
        raise InputError(
            f"{AUTOSCALED_NODES} is not valid ({cause}). "
            'Write it as [{"count": 4, "cpus": 8, "gpus": 1, "memory_gb": 32}].'
        ) from None
    return [Machine(g.cpus, g.gpus, g.memory_gb) for g in groups for _ in range(g.count)]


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


def resources_by_entry(
    plan: "Plan", machines: Sequence[Machine], gpu_memory: Mapping[str, float] | None = None
) -> dict[str, TrialResources]:
    """Return what each entry's trials reserve, by the entry's name.

    `gpu_memory` has the fraction of a GPU that the trials of some entries have been found to need.
    What is cached plays no part, so that a resumed sweep keeps its thread counts.
    """
    sweep, trials, copies = plan.sweep, Counter[type[Method]](), Counter[type[Method]]()
    for entry in sweep.methods:
        configurations = entry.space.size(sweep.search.draws_at_once)
        trials[entry.kind] += configurations * len(sweep.seeds) * len(plan.folds)
        for method in entry.configurations(sweep.search):
            for stage in method.sized(*plan.benchmark.largest_fit).image_stages():
                copies[entry.kind] = max(copies[entry.kind], math.ceil(stage.copies))
    # A re-captured copy's features take as much memory as its sample's.
    samples = {kind: len(plan.benchmark.dataset.samples) * (1 + copies[kind]) for kind in trials}
    mixed = not all(kind.appetite.gpu for kind in trials)
    wanted = {}
    for entry in sweep.methods:
        appetite, asked = _scaled(entry.kind.appetite, samples[entry.kind]), sweep.resources
        if asked.gpus_per_trial is None and (needed := (gpu_memory or {}).get(entry.name)):
            sharing = _sharing(appetite, needed, trials[entry.kind], asked, machines, mixed)
            asked = asked.model_copy(update={"gpus_per_trial": 1 / sharing})
        wanted[entry.name] = _for_method(appetite, trials[entry.kind], asked, machines, mixed)
    return wanted


def _sharing(
    appetite: Appetite,
    gpu_memory: float,
    trials: int,
    asked: "Resources",
    machines: Sequence[Machine],
    mixed: bool,
) -> int:
    """How many trials share a GPU. Ray fills one GPU before the next, so all must be fillable."""
    able = [each for each in machines if each.cpus and each.gpus]
    # The first trial on each GPU has had it alone.
    limits = [1 / gpu_memory, trials / max(1, sum(each.gpus for each in able)) - 1]
    for each in able:
        limits.append(_cpus_for_gpus(each, mixed) / (asked.cpus_per_trial or 1) / each.gpus)
        limits.append(each.memory_gb / appetite.memory_gb / each.gpus)
    most = min(MAX_TRIALS_PER_GPU, *limits)
    # Few sizes, since only trials with equal fractions share a GPU and reuse each other's workers.
    return 1 << int(math.log2(max(1, most)))


def _cpus_for_gpus(machine: Machine, mixed: bool) -> int:
    """Half of a GPU machine's CPUs are left for a mixed sweep's other methods."""
    return machine.cpus // 2 if mixed else machine.cpus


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
        cpus = _cpus_for_gpus(machine, mixed) if gpus else machine.cpus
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
                "Lower or remove the sweep's `resources`, or add nodes. If an autoscaler adds "
                f"them on demand, list them in {AUTOSCALED_NODES}."
            )


def advice_on_batches(sweep: "Sweep", wanted: Mapping[str, TrialResources]) -> Iterator[str]:
    """Advise against dividing a small batch among several GPUs. Scaling it would alter results."""
    for entry in (entry for entry in sweep.methods if wanted[entry.name].workers > 1):
        gpus, methods = wanted[entry.name].workers, entry.configurations(sweep.search)
        sizes = (getattr(method, "batch_size", None) for method in methods)
        batch = min((size for size in sizes if isinstance(size, int)), default=math.inf)
        if batch < SMALL_BATCH * gpus:
            yield (
                f"Each {entry.name} trial divides a batch of {batch} among {gpus} GPUs, which is "
                "likely slower than one GPU. Remove resources.gpus_per_trial, so that trials run "
                f"side by side, or raise batch_size to {SMALL_BATCH * gpus} or more."
            )
