"""Each of three labels is present or absent: a red tint, a green tint, and a blue that rises."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import wherewhen_audit as wa
from testbed.videos import write_video

NAMES = ["red", "green", "rising"]
PRESENT = np.random.default_rng(0).random((60, 3)) < [0.5, 0.3, 0.5]


def clip(index):
    video = 0.2 * torch.rand(3, 8, 16, 16, generator=torch.Generator().manual_seed(index))
    red, green, rises = PRESENT[index]
    video[0] += 0.5 * red
    video[1] += 0.5 * green
    video[2] += torch.linspace(0, 0.7, 8).flip([] if rises else [0])[:, None, None]
    return video


class Net(nn.Module):
    num_frames, input_size, class_names = 8, 16, NAMES

    def __init__(self, green_cutoff=0.35):
        super().__init__()
        self.green_cutoff = green_cutoff

    def forward(self, video):
        red, green, blue = video.mean((3, 4)).unbind(1)
        return 10 * torch.stack([red.mean(1) - 0.35, green.mean(1) - self.green_cutoff, blue[:, -1] - blue[:, 0]], 1)


def names(index):
    return [name for name, present in zip(NAMES, PRESENT[index], strict=True) if present]


def as_manifest(folder):
    for index in range(len(PRESENT)):
        write_video(folder / f"{index}.mp4", list((clip(index) * 255).byte().permute(1, 2, 3, 0).numpy()))
    return pd.DataFrame([{"path": f"{index}.mp4", "label": names(index)} for index in range(len(PRESENT))])


SOURCES = {
    "multi-hot": lambda _: [(clip(index), torch.tensor(row).float()) for index, row in enumerate(PRESENT)],
    "names": lambda _: [(clip(index), names(index)) for index in range(len(PRESENT))],
    "manifest": as_manifest,
    "manifest of vectors": lambda folder: as_manifest(folder).assign(label=list(PRESENT.astype(int))),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.slow
def test_each_label_gets_its_own_verdict(audit, tmp_path, source):
    run = audit(Net(), SOURCES[source](tmp_path), masks_per_class=1, report=source == "names")
    verdicts = run.sql("from class_verdicts").set_index("class_name").loc[NAMES]
    assert verdicts.verdict.tolist() == ["appearance", "appearance", "motion"]
    assert verdicts.clips.tolist() == PRESENT.sum(0).tolist()
    assert run.rows("select clips, classes, accuracy from head_accuracy") == [
        {"clips": 60, "classes": 3, "accuracy": 1}
    ]
    targets = run.sql("from explanation_targets join predictions using (clip_id, head)")
    np.testing.assert_allclose(targets.intact_probability, targets.probability, atol=1e-5)


def test_average_precision_counts_each_clip_once(audit):
    labels = PRESENT ^ (np.random.default_rng(1).random(PRESENT.shape) < 0.2)
    run = audit(Net(), [(clip(index), row.astype(int)) for index, row in enumerate(labels)])
    scores = Net()(torch.stack([clip(index) for index in range(len(labels))])).numpy()
    found = run.sql("from class_separability where probe = 'intact'").set_index("class_name")
    for column, name in enumerate(NAMES):
        hits = labels[np.argsort(-scores[:, column]), column]
        assert found.average_precision[name] == pytest.approx((hits.cumsum() / np.arange(1, 61))[hits].mean())
        assert found.recall[name] == pytest.approx((scores[:, column] > 0)[labels[:, column]].mean())


@pytest.mark.slow
def test_runs_are_compared_label_by_label(audit):
    clips = SOURCES["names"](None)
    changes = wa.compare(audit(Net(), clips), audit(Net(green_cutoff=2), clips, out="blind")).set_index("class_name")
    assert changes.accuracy_change.to_dict() == {"green": -1, "red": 0, "rising": 0}
    assert changes.verdict_b["green"] == "not_learned"
