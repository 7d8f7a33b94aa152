import hashlib
import re

import pytest

from wherewhen_audit.errors import AuditError
from wherewhen_audit.storage.downloads import fetch

WEIGHTS = bytes(range(256)) * 4000
PREFIX = hashlib.sha256(WEIGHTS).hexdigest()[:8]


@pytest.fixture
def url(server):
    server.files["/weights.pth?dl=1"] = WEIGHTS
    return f"{server.url}/weights.pth?dl=1"


def test_a_file_is_downloaded_once_with_progress(url, server, cache, capsys):
    assert fetch(url, sha256_prefix=PREFIX) == fetch(url, sha256_prefix=PREFIX) == cache / "weights.pth"
    assert (cache / "weights.pth").read_bytes() == WEIGHTS
    assert len(server.requests) == 1
    printed = capsys.readouterr()
    assert "Downloading weights.pth" in printed.err
    assert not printed.out


def test_a_cut_transfer_leaves_nothing_and_the_next_try_succeeds(url, server, cache):
    server.cut_after_bytes = 300_000
    with pytest.raises(AuditError, match="cut after 300,000 bytes"):
        fetch(url)
    assert list(cache.iterdir()) == []
    server.cut_after_bytes = None
    assert fetch(url).read_bytes() == WEIGHTS


def test_a_wrong_hash_leaves_nothing(url, cache):
    with pytest.raises(AuditError, match="not 00000000"):
        fetch(url, sha256_prefix="00000000")
    assert list(cache.iterdir()) == []


def test_a_damaged_file_in_the_cache_is_named(url):
    fetch(url).write_bytes(WEIGHTS[:10])
    with pytest.raises(AuditError, match=r"weights\.pth .* Delete it"):
        fetch(url, sha256_prefix=PREFIX)


def test_a_sign_in_page_is_not_taken_for_the_file(url, server):
    server.content_type = "text/html; charset=utf-8"
    with pytest.raises(AuditError, match="web page"):
        fetch(url)


def test_a_failure_says_what_to_get_and_where_to_put_it(server, cache):
    with pytest.raises(AuditError, match=re.escape(f"get {server.url}/gone yourself and save it as {cache}/model.pth")):
        fetch(f"{server.url}/gone", name="model.pth")
    (cache / "model.pth").write_bytes(WEIGHTS)
    assert fetch(f"{server.url}/gone", name="model.pth", sha256_prefix=PREFIX) == cache / "model.pth"


def test_offline_makes_no_request(url, server, monkeypatch):
    monkeypatch.setenv("WHEREWHEN_AUDIT_OFFLINE", "1")
    with pytest.raises(AuditError, match="not in the cache"):
        fetch(url)
    assert server.requests == []


def test_a_cache_that_cannot_be_written(url, write, monkeypatch):
    monkeypatch.setenv("WHEREWHEN_AUDIT_CACHE", str(write("a file")))
    with pytest.raises(AuditError, match="Set WHEREWHEN_AUDIT_CACHE"):
        fetch(url)
