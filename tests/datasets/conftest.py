import shutil

import pytest

from tests.download_server import serving
from wherewhen_audit.datasets.readers import epic


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """An empty cache, and no downloads except from `server`."""
    folder = tmp_path_factory.getbasetemp() / "downloads"
    monkeypatch.setenv("WHEREWHEN_AUDIT_CACHE", str(folder))
    monkeypatch.setenv("WHEREWHEN_AUDIT_OFFLINE", "1")
    monkeypatch.delenv("EPIC_KITCHENS_ROOT", raising=False)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def server(cache, monkeypatch):
    with serving({}) as running:
        monkeypatch.setattr(epic, "ANNOTATIONS_URL", running.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("WHEREWHEN_AUDIT_OFFLINE")
        yield running


@pytest.fixture
def write(tmp_path):
    """Writes text at a path under `tmp_path`. Readers never open a video, so an empty file can stand for one."""

    def write_file(name, text="", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write_file
