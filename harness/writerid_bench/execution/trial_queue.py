"""Which waiting trial starts next, so that GPU and CPU trials fill a cluster side by side."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence

from writerid_bench.execution.resources import Machine, TrialResources


class TrialQueue:
    """A queue of trial keys for each share. The hardest share to place has the first claim."""

    def __init__(self, shares: Mapping[str, TrialResources]) -> None:
        self._shares = shares
        order = sorted(set(shares.values()), key=lambda share: (-share.gpus, -share.cpus))
        self._waiting: dict[TrialResources, deque[str]] = {share: deque() for share in order}
        self.running = Counter[TrialResources]()
        for key, share in shares.items():
            self._waiting[share].append(key)

    def __bool__(self) -> bool:
        return any(self._waiting.values()) or bool(self.running)

    def start(self, machines: Sequence[Machine]) -> str | None:
        """With nothing running, one starts even without room, and Ray waits for a node."""
        free = sum(machine.cpus for machine in machines)
        free -= sum(share.cpus * share.workers * count for share, count in self.running.items())
        lanes = [share for share, waiting in self._waiting.items() if waiting]
        fitting = [
            share
            for share in lanes
            if share.cpus * share.workers <= free and self.running[share] < share.room(machines)
        ]
        for share in fitting or ([] if self.running else lanes):
            self.running[share] += 1
            return self._waiting[share].popleft()
        return None

    def end(self, key: str, *, again: bool = False) -> None:
        self.running -= Counter([self._shares[key]])
        if again:
            self._waiting[self._shares[key]].appendleft(key)
