"""Promise 1: a program written against a release keeps working."""

import copy
import inspect
import shutil
from dataclasses import replace

import wherewhen_audit as wa
from tests.released import surface
from wherewhen_audit.cli.main import app
from wherewhen_audit.queries.library import views


def test_nothing_that_was_released_is_gone(tmp_path):
    assert sorted(surface.released_surface() - surface.current_surface(tmp_path)) == []


def test_a_flag_that_is_taken_away_is_missed():
    def without_overwrite(**_):
        pass

    reduced = copy.deepcopy(app)
    [export] = [command for command in reduced.registered_commands if command.callback.__name__ == "export"]
    kept = [one for one in inspect.signature(export.callback).parameters.values() if one.name != "overwrite"]
    without_overwrite.__signature__ = inspect.Signature(kept)
    without_overwrite.__annotations__ = {one.name: one.annotation for one in kept}
    export.name, export.callback = "export", without_overwrite
    released = {line for line in surface.released_surface() if line.startswith("command")}
    missed = released - set(surface.commands(reduced))
    assert missed == {"command export --overwrite alone", "command export --overwrite is optional"}


def test_a_column_that_is_taken_away_is_missed(tmp_path, monkeypatch):
    view = views()["head_accuracy"]
    monkeypatch.setitem(views(), view.name, replace(view, sql=f"select * exclude (classes) from (\n{view.sql}\n)"))
    run = wa.open_run(shutil.copytree(surface.PROJECT / "run", tmp_path / "run"))
    released = {line for line in surface.released_surface() if line.startswith("view")}
    assert released - set(surface.views(run)) == {"view head_accuracy column classes BIGINT"}
