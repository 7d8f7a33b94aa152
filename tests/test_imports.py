"""Which code may import which: as written, and as seen from a fresh interpreter."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.stored_runs import typical_run

PROJECT = Path(__file__).parents[1]
PACKAGE = "wherewhen_audit"
LAYERS = [
    *("__main__", "cli", "demo", "__init__", "api", "pipeline", "reports", "queries", "cues", "method", "models"),
    *("datasets", "storage", "schemas", "allocation", "default_device", "discovery", "errors", "text"),
]

_COMMANDS = """
import sys
from wherewhen_audit.cli.main import app

for arguments in (["--help"], ["run", "--help"], ["sql", sys.argv[1], "from class_verdicts"], ["status", sys.argv[1]]):
    assert not app(arguments, standalone_mode=False), arguments
"""
_WITHOUT_A_PIPELINE = """
import importlib, pkgutil, sys
import torch
import wherewhen_audit as wa
from wherewhen_audit import cues, method, models

for package in (cues, method, models):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
import benchmarks.mask_speed
wa.explain(lambda clips: clips.mean((2, 3, 4)), torch.rand(1, 3, 2, 8, 8))
"""


def imported(source, *, at_run_time=False):
    """Dotted names, of imports inside functions too."""
    tree = ast.parse(source)
    if at_run_time:
        tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def sources(folder):
    return {file.relative_to(PROJECT): file.read_text() for file in (PROJECT / folder).rglob("*.py")}


def layers_in(source, **options):
    names = (name.split(".") for name in imported(source, **options))
    return {name[1] if name[1:] and name[1] in LAYERS else "__init__" for name in names if name[0] == PACKAGE}


def upward_imports(file, source):
    own = file.parts[1].removesuffix(".py")
    return {layer for layer in layers_in(source) if LAYERS.index(layer) < LAYERS.index(own)}


def test_imports_point_down_the_layers():
    assert {file: found for file, text in sources(PACKAGE).items() if (found := upward_imports(file, text))} == {}
    lazy = "def draw():\n    from wherewhen_audit.reports.figures import notebook"
    assert upward_imports(Path(PACKAGE, "method/masks/fast.py"), lazy) == {"reports"}


def test_no_files_of_the_pipeline_or_the_cues_import_each_other_in_a_circle():
    """Imports for type annotations count too."""
    files = sources(f"{PACKAGE}/pipeline") | sources(f"{PACKAGE}/cues") | sources(f"{PACKAGE}/storage")
    modules = {".".join(file.with_suffix("").parts): source for file, source in files.items()}
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imported(source)}
        for module, source in modules.items()
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index(f"{PACKAGE}.pipeline.steps.step") < order.index(f"{PACKAGE}.pipeline.engine.session")


def test_the_pipelines_inputs_know_no_step_and_its_steps_no_engine():
    for folder, barred in {
        "inputs": ("steps", "engine", "scan"),
        "steps": ("engine", "scan"),
        "engine": ("scan",),
    }.items():
        for file, source in sources(f"{PACKAGE}/pipeline/{folder}").items():
            assert not any(
                name.startswith(f"{PACKAGE}.pipeline.{one}") for name in imported(source) for one in barred
            ), file


def test_only_the_ray_runner_imports_ray():
    users = [file for file, text in sources(PACKAGE).items() if "ray" in {n.split(".")[0] for n in imported(text)}]
    assert {file.parent for file in users} == {Path(PACKAGE, "pipeline/engine/ray")}


def test_the_commands_only_call_the_api():
    for file, source in sources(f"{PACKAGE}/cli").items():
        assert layers_in(source, at_run_time=True) <= {
            "cli",
            "demo",
            "api",
            "schemas",
            "default_device",
            "discovery",
            "errors",
            "text",
        }, file
        assert not re.search(r"\.(rows|arrow|sql|ask)\(", source), file


def test_tests_and_benchmarks_do_not_import_each_other():
    for folder, barred in {
        "tests": {"benchmarks"},
        "benchmarks": {"tests"},
        "testbed": {"tests", "benchmarks"},
        PACKAGE: {"tests", "benchmarks", "testbed"},
    }.items():
        for file, source in sources(folder).items():
            assert not barred & {name.split(".")[0] for name in imported(source)}, file


def modules_after(script, *arguments):
    command = [sys.executable, "-c", f"{script}\nprint(*sys.modules)", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_sql_and_status_import_neither_torch_nor_ray(tmp_path):
    typical_run(tmp_path / "run")
    modules = modules_after(_COMMANDS, str(tmp_path / "run"))
    assert modules & {"duckdb", "torch", "ray"} == {"duckdb"}


@pytest.mark.slow
def test_the_method_the_models_and_the_speed_benchmark_need_no_ray_duckdb_or_pyav():
    modules = modules_after(f"import sys; sys.modules.update(ray=None, duckdb=None, av=None)\n{_WITHOUT_A_PIPELINE}")
    assert {f"{PACKAGE}.models.families.timesformer", f"{PACKAGE}.cues.augmentation"} <= modules
