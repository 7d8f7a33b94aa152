"""A run's options as flags."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer

from wherewhen_audit import api
from wherewhen_audit.schemas.config import AUDIT, OPTIONS, RunConfig, flag

Command = Callable[..., None]

_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def with_options(
    names: Collection[str], *, required: Collection[str] = (), helps: Mapping[str, str] | None = None
) -> Callable[[Command], Command]:
    """Gives a Typer command these options beside its own, and calls it with the given ones as `options: dict`."""

    def decorate(command: Command) -> Command:
        own = [one for one in inspect.signature(command).parameters.values() if one.name != "options"]
        shared = [_parameter(name, name in required, (helps or {}).get(name)) for name in names]

        @functools.wraps(command)
        def with_dict(**values: Any) -> None:
            options = {name: value for name in names if (value := values.pop(name)) is not None}
            command(options=options, **values)

        return _signed(with_dict, [*shared, *own])

    return decorate


def run_options(command: Command) -> Command:
    """Gives a command every option and --config, and calls it with them as `config: RunConfig`."""

    @functools.wraps(command)
    def with_config(*, options: dict[str, Any], config: Path | None, **values: Any) -> None:
        settled = api.read_config(config, options)
        if settled.in_process:
            api.own_the_process()
        command(config=settled, **values)

    file = typer.Option("--config", metavar="FILE.toml", help="Read these options from a file. Flags override it.")
    config = inspect.Parameter("config", _KEYWORD, default=None, annotation=Annotated[Path | None, file])
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "config"]
    return with_options(AUDIT.flags)(_signed(with_config, [config, *own]))


def _parameter(name: str, is_required: bool, help_text: str | None) -> inspect.Parameter:
    option, field = OPTIONS[name], RunConfig.model_fields[name]
    is_union = get_origin(field.annotation) in (Union, UnionType)
    kinds = [kind for kind in get_args(field.annotation) if kind is not NoneType] if is_union else [field.annotation]
    kind: Any = kinds[0] if len(kinds) == 1 and get_origin(kinds[0]) is not Annotated else str  # else it parses text
    text = help_text or option.help
    if not field.is_required() and field.default is not None and kind is not bool:
        text = f"{text} Default: {field.default}."
    declared = typer.Option(*map(flag, filter(None, [name, option.also])), metavar=option.placeholder, help=text)
    if is_required:
        return inspect.Parameter(name, _KEYWORD, annotation=Annotated[kind, declared])
    # None means "not given", so that a config file can supply the value.
    return inspect.Parameter(name, _KEYWORD, default=None, annotation=Annotated[kind | None, declared])


def _signed(command: Command, parameters: list[inspect.Parameter]) -> Command:
    command.__signature__ = inspect.Signature([one.replace(kind=_KEYWORD) for one in parameters])  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in parameters}
    return command
