import pytest

import wherewhen_audit as wa


@pytest.fixture
def scan(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda data, **options: wa.scan(data, **{"out": "scan", "encoder": encoder} | options)
