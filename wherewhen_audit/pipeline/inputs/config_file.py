"""A `RunConfig` from flags and a TOML file whose keys are the flags' names."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wherewhen_audit.datasets.annotations.text_files import read_text
from wherewhen_audit.errors import AuditError, refuse_secrets
from wherewhen_audit.schemas.config import (
    AUDIT,
    DATASET_FORM_OPTIONS,
    OPTION_NAMES,
    OPTIONS,
    OptionSet,
    RunConfig,
    flag,
)
from wherewhen_audit.schemas.run_record import KIND_WORDS

_BACKSLASH_ADVICE = "Put a path with backslashes in single quotes."


def build_config(file: Path | None, flags: dict[str, Any], accepted: OptionSet = AUDIT) -> RunConfig:
    values = accepted.defaults | (read_options(file) if file else {}) | flags
    for value in values.values():
        refuse_secrets(value)
    if values.get("max_calls") is not None:
        if values.get("address") or str(values.setdefault("workers", 0)) != "0":
            raise AuditError("--max-calls counts in one process. Leave out --workers and --address.")
    elif values.get("address") is None and str(values.get("workers")) != "0" and (address := _surrounding_cluster()):
        values["address"] = address
    for name in values.keys() - {*accepted.flags, *DATASET_FORM_OPTIONS}:
        raise AuditError(f"{name} is not an option of {KIND_WORDS[accepted.kind]}. Leave it out.")
    try:
        config = RunConfig(**{name: tidied(name, value) for name, value in values.items()})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "missing":
            raise AuditError("Name the dataset with --dataset, or with `dataset` in a --config file.") from None
        where = flag(name) if name in flags else f"{file}: {name} ="
        rule = "Input should be a whole number from 0, or 'all'" if name == "masks_per_class" else problem["msg"]
        raise AuditError(
            f"{where} {values[name]!r}: {rule.removeprefix('Value error, ').replace('Input', 'it', 1)}."
        ) from None
    if config.classes and config.class_names:
        raise AuditError("--classes and --class-names both name the classes. Leave one out.")
    for name in ("address", "clip_timeout_seconds") if config.in_process else ():
        if getattr(config, name) is not None:
            raise AuditError(f"{flag(name)} needs Ray, and --workers 0 runs without it. Leave one of the two out.")
    out = config.out or (accepted.default_out(config.dataset) if accepted.out_suffix else None)
    return config.model_copy(update={"out": out})


def _surrounding_cluster() -> str | None:
    """That of a Ray job, or the one that RAY_ADDRESS names. A dashboard's or a client's URL is no address to join."""
    address = os.environ.get("RAY_ADDRESS", "")
    if address not in ("", "local") and "://" not in address:
        return address
    return "auto" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None


def named_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A Python call's keywords, under the options' own names. None is an option that is not given."""
    options = {_option_name(key, "There is no option"): value for key, value in keywords.items() if value is not None}
    return {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in options.items()}


def tidied(name: str, value: Any) -> Any:
    if not isinstance(value, str) or OPTIONS[name].text == "exact":
        return value
    # Path would turn s3:// into s3:/.
    return os.path.expanduser(value) if OPTIONS[name].text == "path" else value.strip().lower()  # noqa: PTH111


def read_options(file: Path) -> dict[str, Any]:
    text = read_text(str(file.expanduser().absolute()))
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        advice = _BACKSLASH_ADVICE if "\\" in text else 'Lines look like `dataset = "epic"`, with straight quotes.'
        raise AuditError(f"{file} is not valid TOML: {error}. {advice}") from None

    options: dict[str, Any] = {}
    for key, value in table.items():
        refuse_secrets(value)
        name = key.lower().replace("-", "_")
        if isinstance(value, dict) and name not in ("heads", "class_names"):
            raise AuditError(f"{file}: [{key}] is a table. Options go at the top level, under no heading.")
        name = _option_name(key, f"{file}: unknown key")
        if name in options:
            raise AuditError(f"{file} sets {name} twice. Remove one.")
        if isinstance(value, str) and any(character < " " for character in value):
            raise AuditError(f"{file}: {key} = {value!r} holds a control character. {_BACKSLASH_ADVICE}")
        if isinstance(value, bool) and RunConfig.model_fields[name].annotation not in (bool, bool | None):
            raise AuditError(f"{file}: {key} takes a value, not true or false.")  # pydantic would read 1 or 0
        options[name] = str(value) if name == "split" and isinstance(value, int) else value
    return options


def _option_name(key: str, complaint: str) -> str:
    name = key.lower().replace("-", "_")
    if name not in OPTION_NAMES:
        near = difflib.get_close_matches(name, OPTION_NAMES, n=1)
        advice = f"Did you mean {near[0]!r}?" if near else f"The keys are {', '.join(OPTION_NAMES)}."
        raise AuditError(f"{complaint} {key!r}. {advice}")
    return OPTION_NAMES[name]
