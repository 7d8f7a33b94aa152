"""What a run tells whoever is watching."""


class Progress:
    """Tells no one. The command line has a subclass that draws."""

    def note(self, text: str) -> None:
        """A remark that stays on the screen."""

    def begin(self, title: str, total: int, done: int) -> None:
        """A stage starts on `total` clips, of which earlier commands finished `done`."""

    def working(self) -> None:
        """A worker has been given a batch. Before the first, time goes on starting up."""

    def advance(self, clips: int, failed: int) -> None:
        """More clips were committed, the failed ones included."""
