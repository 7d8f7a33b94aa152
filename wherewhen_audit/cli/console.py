"""The two consoles. Markup is off, so that a class called `[red]` stays text."""

from rich.console import Console

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)
