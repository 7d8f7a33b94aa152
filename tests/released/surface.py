"""What a program can rely on, as lines of text, found through public entry points alone.

At a release, `python -m tests.released.surface` adds today's lines to `surface.txt`. No line is ever taken out.
"""

import inspect
import re
import shutil
import tempfile
from pathlib import Path

import torch
import typer.main
from typer.testing import CliRunner

import wherewhen_audit as wa
from wherewhen_audit.cli.main import app
from wherewhen_audit.errors import ExitCode

RECORD = Path(__file__).with_name("surface.txt")
PROJECT = Path(__file__).with_name("format_1")
_RUN_MEMBERS = ("sql", "rows", "arrow", "masks", "clip", "refresh")
_TABLES = ("thresholds", "excused_classes", "model_classes")


def commands(application=app):
    root = typer.main.get_command(application)
    for name, command in {"": root, **root.commands}.items():
        prefix = f"command {name}".strip()
        yield prefix
        help_text = CliRunner().invoke(application, [*name.split(), "--help"]).stdout
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        for position, argument in enumerate(arguments):
            yield f"{prefix} argument {position}"
            yield from [] if argument.required else [f"{prefix} argument {position} is optional"]
        for option in (one for one in command.params if one not in arguments):
            for flag in option.opts:
                kind = "alone" if option.is_flag else "VALUE"
                yield f"{prefix} {flag} {kind}"
                yield from [f"{prefix} {flag} repeats"] if option.multiple else []
                yield from [] if option.required else [f"{prefix} {flag} is optional"]
                stated = re.search(r"Default: ([\w.]+)\.$", option.help or "")
                default = option.default or (stated and stated[1])
                yield from [f"{prefix} {flag} defaults to {default}"] if default else []
                choices = re.search(rf"{flag}\s+[\[<](\w+(?:\|\w+)+)", help_text)
                yield from (f"{prefix} {flag} {choice}" for choice in choices[1].split("|")) if choices else ()


def exit_codes():
    return (f"exit code {code.name} {code.value}" for code in ExitCode)


def named_choices(folder):
    """A refusal lists the names that would have been accepted."""
    (folder / "unknown.toml").write_text("zzz = 1")
    audit = ["--annotations", str(PROJECT / "clips.csv"), "--out", str(folder / "unused")]
    for what, words in {
        "config key": ["run", "--config", str(folder / "unknown.toml")],
        "dataset": ["run", "--dataset", "zzz"],
        "published model": ["run", "--dataset", "manifest", *audit, "--model", "zzz"],
        "mask method": ["evaluate", "--dataset", "manifest", *audit, "--methods", "zzz"],
    }.items():
        names = re.search(r"(?: are|from:) (.*)\.$", CliRunner().invoke(app, words).stderr.strip())[1]
        yield from (f"{what} {name}" for name in names.split(", "))


def python(run):
    for name in wa.__all__:
        yield f"wa.{name}"
        yield from _parameters(f"wa.{name}", getattr(wa, name)) if name != "AuditError" else ()
    for name in _RUN_MEMBERS:
        yield from _parameters(f"run.{name}", getattr(run, name))
    yield from _fields("run.record", run.record)
    clip_id = run.rows("from explanations")[0]["clip_id"]
    model = wa.load_model(f"{PROJECT}/model.py:build")
    masks = ("appearance", "motion", "keep", "_repr_png_")
    segment = ("start_seconds", "stop_seconds", "first_frame", "last_frame", "frames_per_second")
    for prefix, value, names in (
        ("run.masks()", run.masks(clip_id), masks),
        ("run.clip()", run.clip(clip_id), ("clip_id", "path", "group", "labels", "metadata", *segment)),
        ("wa.explain()", wa.explain(model, torch.rand(1, 3, 4, 16, 16)), masks),
        ("wa.load_model()", model, ("num_frames", "resize", "input_size", "class_names")),
    ):
        yield from (f"{prefix}.{name}" for name in names if hasattr(value, name))


def views(run):
    listed = CliRunner().invoke(app, ["sql", run.folder.location, "--format", "csv"]).stdout.splitlines()[1:]
    for name in [*(line.partition(",")[0] for line in listed), *_TABLES]:
        for column in run.rows(f"describe {name}"):
            yield f"view {name} column {column['column_name']} {column['column_type']}"
    yield from (f"threshold {name} defaults to {value}" for name, value in run.rows("from thresholds")[0].items())


def current_surface(folder):
    run = wa.open_run(shutil.copytree(PROJECT / "run", folder / "run"))
    return {*commands(), *exit_codes(), *named_choices(folder), *python(run), *views(run)}


def released_surface():
    return set(RECORD.read_text().splitlines())


def _parameters(prefix, function):
    yield f"{prefix}()"
    for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        yield f"{prefix}({name}=)"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{prefix} takes {name} at position {position}"
        if parameter.default is not parameter.empty:
            yield f"{prefix}({name}=) defaults to {parameter.default!r}"


def _fields(prefix, record):
    for name, value in vars(record).items():
        yield f"{prefix}.{name}"
        inner = value[0] if isinstance(value, list) and value else value
        if type(inner).__module__.startswith("wherewhen_audit"):
            yield from _fields(f"{prefix}.{name}", inner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        lines = current_surface(Path(name)) | released_surface()
    RECORD.write_text("".join(f"{line}\n" for line in sorted(lines)))
