import shutil

import pytest

from tests.released.surface import PROJECT


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of the frozen project, in another folder than it was made in, as the working folder."""
    monkeypatch.chdir(shutil.copytree(PROJECT, tmp_path / "project"))
