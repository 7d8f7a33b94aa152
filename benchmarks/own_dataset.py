"""Is the audited system the one that the user ships? `python -m benchmarks.own_dataset`

Trains a one-logit model to tell walking from running, with an ordinary Dataset that squashes and normalises. Then
compares the scores of an ordinary loop with those that `wa.audit` stores, from the Dataset and from the files.
"""

import argparse
import itertools
from pathlib import Path

import av
import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn

import wherewhen_audit as wa
from wherewhen_audit.reports.run import Run

KTH = Path(__file__).resolve().parents[2] / "shared" / "kth"
CLASSES = ["walking", "running"]
FRAMES, SIZE_PIXELS, MEAN, STD = 16, 64, 0.45, 0.225


class Kth(torch.utils.data.Dataset):
    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Tensor, int, str]:
        row = self.rows.iloc[index]
        with av.open(KTH / row.path) as video:
            frames = list(video.decode(video=0))
        chosen = (frames[int((step + 0.5) * len(frames) / FRAMES)] for step in range(FRAMES))
        squashed = [frame.to_image().resize((SIZE_PIXELS,) * 2, Image.Resampling.BILINEAR) for frame in chosen]
        pixels = torch.from_numpy(np.stack(squashed)).permute(0, 3, 1, 2) / 255
        return (pixels - MEAN) / STD, CLASSES.index(row.label), row.group


class Runner(nn.Module):
    """Takes (B, T, 3, H, W), and gives one logit."""

    def __init__(self) -> None:
        super().__init__()
        widths = [3, 8, 16, 32]
        blocks = [
            nn.Sequential(nn.Conv3d(a, b, 3, (1 if a == 3 else 2, 2, 2), 1), nn.BatchNorm3d(b), nn.ReLU())
            for a, b in itertools.pairwise(widths)
        ]
        self.layers = nn.Sequential(*blocks, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(widths[-1], 1))

    def forward(self, video: Tensor) -> Tensor:
        return self.layers(video.transpose(1, 2))[:, 0]


def trained(clips: Kth, epochs: int = 30) -> Runner:
    torch.manual_seed(0)
    videos, labels, _ = next(iter(torch.utils.data.DataLoader(clips, len(clips))))
    model = Runner()
    optimiser = torch.optim.AdamW(model.parameters(), 3e-3)
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).chunk(8):
            flipped = videos[batch].flip([-1] if torch.rand(1) < 0.5 else [])
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(flipped), labels[batch].float()).backward()
            optimiser.step()
    return model.eval()


def stored_scores(run: Run, order: str) -> Tensor:
    rows = run.rows(f"select logits[2] - logits[1] as score from logits where probe = 'intact' order by {order}")
    return torch.tensor([row["score"] for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, default=Path("runs/own_dataset"))
    work = parser.parse_args().work
    rows = pd.read_csv(KTH / "clips.csv").sort_values("path")
    is_held_out = rows.group > "person14"
    model, held_out = trained(Kth(rows[~is_held_out])), rows[is_held_out]
    with torch.no_grad():
        own = torch.cat([model(videos) for videos, *_ in torch.utils.data.DataLoader(Kth(held_out), 8)])
    print(f"The loop's accuracy on {len(own)} clips: {((own > 0).numpy() == (held_out.label == 'running')).mean():.1%}")

    form = {"layout": "TCHW", "mean": MEAN, "std": STD, "class_names": CLASSES}
    run = wa.audit(model, Kth(held_out), out=work / "dataset", masks_per_class=3, **form)
    print(f"From the Dataset, the largest difference is {(stored_scores(run, 'clip_id::int') - own).abs().max():.1e}")
    print(run.sql("select class_name, verdict, appearance_reliance, accuracy from class_verdicts").round(2))
    for fit in ("squash", "crop"):
        sampling = {"num_frames": FRAMES, "input_size": SIZE_PIXELS, "fit": fit}
        run = wa.audit(model, held_out, root=KTH, out=work / fit, masks_per_class=0, **form, **sampling)
        same = ((stored_scores(run, "clip_id") > 0) == (own > 0)).sum()
        print(f"From the files with fit={fit}, {same} of {len(own)} predictions are the same")


if __name__ == "__main__":
    main()
