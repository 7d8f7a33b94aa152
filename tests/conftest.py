from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """Published data that the project may not redistribute, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "real").is_dir():
        pytest.skip(f"needs the published data in {folder}")
    return folder
