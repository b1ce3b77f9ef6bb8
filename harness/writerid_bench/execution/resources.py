"""What a machine has, and what each method's trials reserve of it."""

from collections import Counter
from dataclasses import dataclass

import psutil
from joblib import cpu_count

from writerid_bench.errors import InputError
from writerid_bench.sweep.agenda import Agenda


@dataclass(frozen=True)
class Machine:
    cpus: int
    gpus: int
    memory_gb: float

    @classmethod
    def here(cls, *, look_for_gpus: bool) -> "Machine":
        """Looking for GPUs imports torch, which takes a second."""
        gpus = 0
        if look_for_gpus:
            import torch

            gpus = torch.cuda.device_count()
        return cls(cpu_count(), gpus, psutil.virtual_memory().total / 2**30)


@dataclass(frozen=True)
class Share:
    cpus: int
    gpus: float = 0

    def __str__(self) -> str:
        return f"{self.cpus} CPU" + (f" + {self.gpus:g} GPU" if self.gpus else "")


def shares(agenda: Agenda, machine: Machine) -> dict[str, Share]:
    """By method. What is cached plays no part, so that a resumed sweep keeps its thread counts."""
    asked = agenda.plan.sweep.resources
    found = {}
    for method, trials in Counter(type(t.configuration.method) for t in agenda.requested).items():
        appetite = method.appetite
        gpus = min(machine.gpus, 1) if asked.gpus_per_trial is None else asked.gpus_per_trial
        gpus = gpus if appetite.gpu else 0
        # Trials side by side do more than one trial's threads do, for as long as memory lasts.
        room = machine.gpus / gpus if gpus else machine.memory_gb / appetite.memory_gb
        cpus = machine.cpus // max(1, min(trials, int(room)))
        found[method.name] = Share(asked.cpus_per_trial or max(1, min(cpus, appetite.cpus)), gpus)
    return found


def refuse_unmet(wanted: dict[str, Share], machine: Machine) -> None:
    for method, share in wanted.items():
        if share.cpus > machine.cpus or share.gpus > machine.gpus:
            raise InputError(
                f"Each {method} trial asks for {share}, and this machine has {machine.cpus} CPUs "
                f"and {machine.gpus} GPUs. Lower or remove the sweep's `resources`."
            )
