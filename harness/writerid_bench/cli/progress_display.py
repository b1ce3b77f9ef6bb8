"""Progress on standard error: live bars on a terminal, and plain lines anywhere else."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Group
from rich.live import Live
from rich.text import Text

from writerid_bench.cli.output import plain_console, print_message, printable
from writerid_bench.progress import Progress


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Show progress while the block runs: as bars on a terminal, and otherwise as lines."""
    if not sys.stderr.isatty():
        yield ProgressLines()
        return
    display = _ProgressBars()
    with display.live:
        yield display


class ProgressLines(Progress):
    """Prints each step as a plain line on standard error, for logs and pipes."""

    _done = _steps = 0

    def say(self, message: str) -> None:
        print_message(message)

    def begin(self, title: str, steps: int, cached: int = 0) -> None:
        self._done, self._steps = 0, steps
        if steps or cached:
            self.say(f"{title}: {steps} to compute, {cached} cached")

    def advance(self, message: str = "") -> None:
        self._done += 1
        if message:
            self.say(f"[{self._done}/{self._steps}] {message}")

    def detail(self, subject: str, message: str | None) -> None:
        if message:
            self.say(f"  {subject}: {message}")


class _ProgressBars(Progress):
    """Draws a live bar for each phase, with the latest details below them."""

    def __init__(self) -> None:
        self._console = plain_console(stderr=True)
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}"),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeElapsedColumn(),
            bars.TimeRemainingColumn(),
            speed_estimate_period=3600,
        )
        self._tasks: dict[str, bars.TaskID] = {}
        self._details: dict[str, str] = {}
        self.live = Live(
            console=self._console,
            get_renderable=self._render,
            refresh_per_second=4,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )

    def say(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    def begin(self, title: str, steps: int, cached: int = 0) -> None:
        if steps:
            self._task = self._bars.add_task(title, total=steps + cached, completed=cached)
            self._tasks[title] = self._task

    def advance(self, message: str = "") -> None:
        self._bars.advance(self._task)
        self.detail("latest", message or None)

    def advance_phase(self, title: str) -> None:
        self._bars.advance(self._tasks[title])

    def detail(self, subject: str, message: str | None) -> None:
        details = self._details | {subject: message or ""}
        self._details = {each: text for each, text in details.items() if text}

    def _render(self) -> Group:
        lines = (printable(f"  {subject}: {text}") for subject, text in self._details.items())
        return Group(self._bars, *(Text(line, "dim", no_wrap=True) for line in lines))
