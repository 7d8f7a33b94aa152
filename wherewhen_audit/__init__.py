"""Find the classes that a video action classifier recognises by appearance instead of motion.

The names in `__all__` are the whole public interface. Submodules are internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wherewhen_audit.errors import AuditError

if TYPE_CHECKING:
    from wherewhen_audit.api import audit, compare, explain, open_run, scan
    from wherewhen_audit.cues.augmentation import load_augmentation
    from wherewhen_audit.method.freeze import freeze_frames
    from wherewhen_audit.models.loading import load_model

__all__ = [
    "AuditError",
    "audit",
    "compare",
    "explain",
    "freeze_frames",
    "load_augmentation",
    "load_model",
    "open_run",
    "scan",
]

# Loaded on first use: reading a run needs no torch, and explaining a tensor needs no DuckDB.
_HOMES = {
    "audit": "api",
    "compare": "api",
    "explain": "api",
    "freeze_frames": "method.freeze",
    "load_augmentation": "cues.augmentation",
    "load_model": "models.loading",
    "open_run": "api",
    "scan": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
