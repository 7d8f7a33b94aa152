"""Finds what the files of a folder declare, so that adding one touches no other file."""

import inspect
import pkgutil
from importlib import import_module
from typing import Any


def declared_in(package: str, base: type) -> list[Any]:
    """Its subclasses that are not abstract, in the order of the files' names."""
    files = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [
        found
        for file in files
        for found in vars(import_module(file.name)).values()
        if inspect.isclass(found) and found.__module__ == file.name
        if issubclass(found, base) and found is not base and not inspect.isabstract(found)
    ]
