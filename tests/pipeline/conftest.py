import shutil
from pathlib import Path

import pytest

from testbed.colour_clips import MODEL_FILE, write_colour_manifest


@pytest.fixture
def inputs(tmp_path):
    """Options for a run of 36 clips in three classes, with a model file that imports its neighbour."""
    (tmp_path / "code").mkdir()
    for file in (MODEL_FILE, Path(__file__).with_name("odd_models.py")):
        shutil.copy(file, tmp_path / "code")
    return {
        "dataset": "manifest",
        "annotations": str(write_colour_manifest(tmp_path / "videos", 36)),
        "model": f"{tmp_path}/code/odd_models.py:plain",
        "out": str(tmp_path / "run"),
        "masks_per_class": 0,
        "workers": 0,
    }
