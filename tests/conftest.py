import os
from pathlib import Path

import pytest

os.environ["WHEREWHEN_AUDIT_OFFLINE"] = "1"  # tests of downloads unset it, and name a server of their own


@pytest.fixture(scope="session")
def shared():
    """Published data that the project may not redistribute, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "real").is_dir():
        pytest.skip(f"needs the published data in {folder}")
    return folder
