"""The interface through which a running sweep reports its progress."""


class Progress:
    """Receives the progress of a run. This base class shows nothing."""

    def say(self, message: str) -> None:
        """Show a line that stays on the screen."""

    def begin(self, title: str, steps: int, cached: int = 0) -> None:
        """Start a phase that has `steps` to compute, beside `cached` steps that are done."""

    def advance(self, message: str = "") -> None:
        """Count one step of the phase that began last."""

    def advance_phase(self, title: str) -> None:
        """Count one step of an earlier phase, which runs alongside the one that began last."""

    def detail(self, subject: str, message: str | None) -> None:
        """Show news from inside a long step, or remove the subject's news if `message` is None."""
