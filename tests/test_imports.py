"""What each entry point may load, seen from a fresh interpreter."""

import subprocess
import sys

from testbed.stored_runs import typical_run

_COMMANDS = """
import sys
from wherewhen_audit.cli.main import app

for arguments in (["--help"], ["run", "--help"], ["sql", sys.argv[1], "from class_verdicts"], ["status", sys.argv[1]]):
    assert not app(arguments, standalone_mode=False), arguments
"""
_PACKAGES = """
import importlib, pkgutil, sys
from wherewhen_audit import method, models

for package in (method, models):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
"""


def modules_after(script, *arguments):
    command = [sys.executable, "-c", f"{script}\nprint(*sys.modules)", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_sql_and_status_import_neither_torch_nor_ray(tmp_path):
    typical_run(tmp_path / "run")
    modules = modules_after(_COMMANDS, str(tmp_path / "run"))
    assert modules & {"duckdb", "torch", "ray"} == {"duckdb"}


def test_the_method_and_the_models_import_without_ray_duckdb_and_pyav():
    assert modules_after(_PACKAGES) & {"torch", "ray", "duckdb", "av"} == {"torch"}
