"""A user's own model: `FILE.py:FACTORY`."""

import ast
import functools
import hashlib
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from wherewhen_audit.errors import AuditError
from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.blaming import Blaming, blaming_user_code
from wherewhen_audit.models.families.user_network import adopt
from wherewhen_audit.models.families.wrapped import is_model
from wherewhen_audit.models.given import Given
from wherewhen_audit.models.process_state import seeded

_MODULE_NAME = "wherewhen_user_model"  # not the file's own name, which may be that of an installed module
_neighbours: dict[str, Path] = {}  # the user's own modules that the last model file imported
_folders: list[Path] = []  # where they were sought


def load_user_model(file: Path, factory_name: str, import_folders: Sequence[Path], given: Given) -> Classifier:
    with seeded(), _importing_from(import_folders):
        blaming = functools.partial(blaming_user_code, is_own=lambda path: path == file or _is_neighbour(path))
        network = _build(file, factory_name, blaming)
        model = adopt(network, f"{file}:{factory_name}", given, blaming, hashes_attributes=True)
    model.code = {path: path.read_bytes() for path in (file, *(path for _, path in sorted(_neighbours.items())))}
    # Parsed and printed again, so that a new comment does not make it another model.
    code = {path: ast.unparse(ast.parse(text)) for path, text in model.code.items()}
    model.code_hashed += (factory_name, *code.values())
    by_module = {name: _sha256(code[path]) for name, path in _neighbours.items()}
    by_module[""] = _sha256(model.tensors_sha256, model.code_hashed[0], factory_name, code[file])
    sha256 = _sha256(model.tensors_sha256, *model.code_hashed)
    model.card = replace(model.card, weights_sha256=sha256, code_sha256=by_module)
    return model


def _sha256(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


def _build(file: Path, factory_name: str, blaming: Blaming) -> Any:
    module = sys.modules[_MODULE_NAME] = ModuleType(_MODULE_NAME)
    module.__file__ = str(file)
    with blaming(f"Importing {file} failed"):
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    factory = getattr(module, factory_name, None)
    if not callable(factory) or isinstance(factory, nn.Module):
        own = [name for name, v in vars(module).items() if callable(v) and getattr(v, "__module__", "") == _MODULE_NAME]
        raise AuditError(
            f"{file} has no function {factory_name!r}. Name one that takes no argument and returns the model; "
            f"the file defines {', '.join(own) or 'none'}."
        )
    with blaming(f"{factory_name}() in {file} failed"):
        network = factory()
    if not is_model(network):
        found = type(network).__name__
        raise AuditError(f"{factory_name}() in {file} returned {found}, not a torch.nn.Module or a function.")
    return network


def _is_neighbour(path: Path) -> bool:
    installed = "site-packages" in path.parts or path.is_relative_to(Path(__file__).parents[2])
    return path.suffix == ".py" and any(map(path.is_relative_to, _folders)) and not installed and path.is_file()


@contextmanager
def _importing_from(folders: Sequence[Path]) -> Iterator[None]:
    """The folders stay on the path afterwards, as a script's does: a model may import when it runs."""
    for name in _neighbours:  # another model may have a module of the same name, or this one may have been edited
        sys.modules.pop(name, None)
    _neighbours.clear()
    _folders[:] = folders
    # The working folder comes last, so that a stray `queue.py` or `datasets/` there hides nothing installed.
    first, *others = map(str, folders)
    sys.path[:] = dict.fromkeys([first, *sys.path, *others])
    importlib.invalidate_caches()
    before = {*sys.modules, _MODULE_NAME}
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            path = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            # By its name too: Python itself may be installed somewhere under a folder.
            if _is_neighbour(path) and name.split(".")[0] not in sys.stdlib_module_names:
                _neighbours[name] = path
