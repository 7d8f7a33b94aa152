import pytest

from wherewhen_audit.datasets.readers.registry import read_dataset
from wherewhen_audit.models.alignment import align
from wherewhen_audit.schemas.model_card import ModelCard, Sampling


@pytest.mark.parametrize(
    ("columns", "cells", "names", "outputs"),
    [
        ("label", ["0.0", "2.0", "1.0"], ["red", "green", "blue"], [0, 2, 1]),
        ("label", ["0.0", "2.0", "1.0"], None, [0, 2, 1]),
        ("label", ["1.0", "10.0", "2"], ["10", "1", "2"], [1, 0, 2]),
        ("label", ["0.0", "2.0", "1.0"], ["2.0", "1.0", "0.0"], [2, 0, 1]),
        ("label,action", ["0,blue", "1,green", "2,red"], ["red", "green", "blue"], [2, 1, 0]),
        ("label,action", ["2,blue", "1,green", "0,red"], None, [2, 1, 0]),
        ("label,action", ["2,blau", "1,gruen", "0,rot"], ["red", "green", "blue"], [2, 1, 0]),
        ("label", ["Red", "red", "BLUE", "blue"], ["red", "green", "Blue"], [0, 0, 2, 2]),
        ("label", ["a", "A", "b"], ["A", "a", "b"], [1, 0, 2]),
        ("label", ["b", "B", "a", "c", "b"], None, [1, 1, 0, 2, 1]),
    ],
)
def test_each_label_meets_its_output(tmp_path, columns, cells, names, outputs):
    (tmp_path / "0.mp4").touch()
    (tmp_path / "m.csv").write_text(f"path,{columns}\n" + "\n".join(f"{n}.mp4,{cell}" for n, cell in enumerate(cells)))
    card = ModelCard("m", "user", "", Sampling(4, 8, 8), {"action": 3}, {"action": names} if names else {})
    aligned = align(read_dataset("manifest", tmp_path / "m.csv"), card)
    assert [aligned.class_names["action"].index(clip.labels["action"]) for clip in aligned.clips] == outputs
