"""How a running sweep tells whoever is watching. This base tells no one."""


class Progress:
    def say(self, message: str) -> None:
        """A line that stays."""

    def begin(self, title: str, steps: int, cached: int = 0) -> None:
        """A phase starts, with `steps` to compute beside the `cached` ones."""

    def advance(self, message: str = "") -> None:
        """A step of the phase has ended."""

    def detail(self, subject: str, message: str | None) -> None:
        """News from inside a long step, or None when there will be no more."""
