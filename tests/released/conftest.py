import shutil

import pytest

from tests.released.helpers import HERE


@pytest.fixture
def format_1(tmp_path, monkeypatch):
    """A copy of the frozen project, in another folder than it was made in, as the working folder."""
    monkeypatch.chdir(shutil.copytree(HERE / "format_1", tmp_path / "project"))


@pytest.fixture
def format_2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "format_2", tmp_path / "project"))
