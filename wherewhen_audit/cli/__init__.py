"""Typer commands and Rich output. Heavy libraries are imported inside the commands that need them."""
