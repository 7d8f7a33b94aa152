"""A user's live objects on their way to Ray's processes."""

import os
import sys
import uuid
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import ray
from ray import cloudpickle

from wherewhen_audit.errors import AuditError
from wherewhen_audit.text import describe

Content = TypeVar("Content")

_opened: dict[str, Any] = {}  # in this process, so that a large Dataset is unpacked once and not for every batch
_MOST_OPENED = 4


class Parcel(Generic[Content]):
    """Small itself: the content lies in Ray's store. Classes from a notebook travel whole."""

    def __init__(self, content: Content, what: str) -> None:
        self._key, self._import_folders = uuid.uuid4().hex, [str(Path(folder).absolute()) for folder in sys.path]
        self._working_folder = Path.cwd()
        by_value = [module for name, module in list(sys.modules.items()) if _is_out_of_reach(name, module)]
        try:
            for module in by_value:
                cloudpickle.register_pickle_by_value(module)
            self._content = ray.put(cloudpickle.dumps(content))
        except Exception as error:  # an open file, a lock, or anything else that a user's object may hold
            raise AuditError(
                f"The {what} cannot be sent to Ray's workers ({describe(error)}). Give workers=0, or have it open "
                "files and connections when it is first used."
            ) from error
        finally:
            for module in by_value:
                cloudpickle.unregister_pickle_by_value(module)

    def open_in_worker(self) -> Content:
        """Its paths may be relative, and a worker's process is ours to move."""
        if self._working_folder.is_dir():
            os.chdir(self._working_folder)
        return self.open()

    def open(self) -> Content:
        if self._key not in _opened:
            sys.path += [folder for folder in self._import_folders if folder not in sys.path]
            while len(_opened) >= _MOST_OPENED:
                del _opened[next(iter(_opened))]
            _opened[self._key] = cloudpickle.loads(ray.get(self._content))
        return _opened[self._key]


def _is_out_of_reach(name: str, module: ModuleType) -> bool:
    """Whether it is a user's module that was loaded from its file, and that another process could not import."""
    file, package = getattr(module, "__dict__", {}).get("__file__") or "", name.partition(".")[0]
    is_users = file.endswith(".py") and "site-packages" not in file and package not in sys.stdlib_module_names
    is_ours = package in ("__main__", "__mp_main__", "wherewhen_audit") or getattr(module, "__name__", "") != name
    return is_users and not is_ours and PathFinder.find_spec(package) is None
