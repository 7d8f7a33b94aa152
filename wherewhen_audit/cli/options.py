"""The options that `run`, `check` and `evaluate` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from wherewhen_audit.pipeline.config_file import build_config
from wherewhen_audit.schemas.config import RunConfig

_DATASETS = "epic, epic55, epic100, egtea, ssv2, kinetics, ucf101, hmdb51, filelist, folder or manifest."

# Type, placeholder and help, by field of RunConfig. The defaults and the limits are RunConfig's.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "dataset": (str, "NAME", _DATASETS),
    "root": (str, "DIR", "The folder that holds the videos."),
    "annotations": (str, "PATH", "The annotation file or folder. Default: sought in the root."),
    "split": (str, "NAME", "The split to audit. Default: the dataset's labelled, held-out one."),
    "model": (str, "SPEC", "A published name (epic100-tsm, ...), a checkpoint, hf:ID_OR_DIR or FILE.py:FACTORY."),
    "out": (str, "RUN", "The run's folder or S3 URI. Default: runs/DATASET."),
    "classes": (str, "FILE", "The model's class names, in the order of its outputs."),
    "frames": (int, "T", "Frames per clip, where the model does not say."),
    "resize": (int, "PX", "Short side after resizing, where the model does not say."),
    "size": (int, "PX", "Side of the centre crop, where the model does not say."),
    "limit": (int, "N", "Audit only this many clips."),
    "masks_per_class": (str, "N|all", "Clips to explain per class; 0 only screens."),
    "preset": (Literal["fast", "paper"], None, "How masks are optimised; paper takes 500 steps."),
    "seed": (int, "N", "Seeds the order of clips and the masks."),
    "workers": (int, "N", "Copies of the model. Default: fitted to the hardware."),
    "gpus_per_worker": (float, "SHARE", "0.5 puts two workers on each GPU."),
    "batch_size": (int, "N", "Clips per batch. Default: fitted to the model."),
    "clip_timeout_seconds": (float, "S", "A clip that takes longer is recorded as failed."),
    "device": (Literal["auto", "cpu", "cuda"], None, "Where the model runs."),
    "address": (str, "RAY", "A Ray cluster to join. Default: a private Ray on this machine."),
    "retry_failed": (bool, None, "Try again the clips that failed before."),
}


def _parameter(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    field = RunConfig.model_fields.get(name)
    if field and not field.is_required() and field.default is not None and kind is not bool:
        text = f"{text} Default: {field.default}."
    option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    # None means "not given", so that a config file can supply the value.
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a Typer command all of run's options beside its own, and calls it with them as `config: RunConfig`."""
    shared = [_parameter(name, *option) for name, option in _OPTIONS.items()]
    shared.append(_parameter("config", Path, "FILE.toml", "Read these options from a file. Flags override it."))
    own = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(command, eval_str=True).parameters.values()
        if parameter.name != "config"
    ]

    @functools.wraps(command)
    def with_config(*, config: Path | None, **values: Any) -> None:
        flags = {name: value for name in _OPTIONS if (value := values.pop(name)) is not None}
        command(config=build_config(config, flags), **values)

    with_config.__signature__ = inspect.Signature([*shared, *own])  # type: ignore[attr-defined]
    with_config.__annotations__ = {parameter.name: parameter.annotation for parameter in [*shared, *own]}
    return with_config
