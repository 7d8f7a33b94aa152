"""Are the backgrounds that models rest on proven, with nothing planted? `python -m benchmarks.natural_cues`

Trains models on subsets of JHMDB's classes, and audits each on the test split. The same command resumes.
docs/accuracy.md has the method and the figures. It needs `timm`.
"""

import argparse
import functools
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

import wherewhen_audit as wa
from benchmarks.helpers import frame_classifier
from benchmarks.helpers.frame_classifier import BACKBONES, FrameClassifier
from benchmarks.helpers.jhmdb import JHMDB, jhmdb_rows
from benchmarks.helpers.release import command, unpack
from benchmarks.helpers.true_swaps import (
    FRAMES,
    RESIZED_PIXELS,
    SIDE_PIXELS,
    clip_and_mask,
    swap_pairs,
    swapped,
    true_effects,
)
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.models.videos import as_video

STRONG_FROM, FALSE_BELOW = 0.3, 0.15
_OPTIONS = {
    "frames": FRAMES,
    "resize": RESIZED_PIXELS,
    "size": SIDE_PIXELS,
    "fit": "crop",
    "frame_rule": "segment_centres",
}
_OPTIONS |= {"mean": "0,0,0", "std": "1,1,1", "channels": "rgb", "output": "logits", "masks_per_class": 0, "workers": 0}
_BUILD = """

def build():
    saved = torch.load(__file__.replace("model.py", "model.pt"))
    model = FrameClassifier(saved["backbone"], saved["class_names"])
    model.load_state_dict(saved["weights"])
    return model.eval()
"""
_SCENES = (
    "select class_name, description, proven, recall_lost, others_captured, clips from shortcuts where kind = 'scene'"
)


class Indifferent(nn.Module):
    def __init__(self, class_names: list[str]) -> None:
        super().__init__()
        self.class_names = class_names

    def forward(self, video: Tensor) -> Tensor:
        return video.mean((1, 2, 3, 4))[:, None] / 10 + torch.arange(len(self.class_names))


def trained(rows: pd.DataFrame, backbone: str, seed: int, *, is_fine_tuned: bool) -> FrameClassifier:
    """The head first, on the clips and their mirror images. To fine-tune, the whole network then trains on."""
    torch.manual_seed(seed)
    model = FrameClassifier(backbone, sorted(set(rows.label)), pretrained=True).eval()
    video = as_video(np.stack([clip_and_mask(path)[0] for path in rows.path]))
    labels = torch.tensor(rows.label.map(model.class_names.index).tolist())
    with torch.no_grad():
        features = torch.cat([model.features(some) for view in (video, video.flip(-1)) for some in view.split(4)])
    optimiser = torch.optim.AdamW(model.head.train().parameters(), 2e-3, weight_decay=1)
    for _ in range(100):
        optimiser.zero_grad()
        functional.cross_entropy(model.head(features), labels.repeat(2), label_smoothing=0.1).backward()
        optimiser.step()
    optimiser = torch.optim.AdamW(model.eval().parameters(), 5e-5)
    for batch in (one for _ in range(4 * is_fine_tuned) for one in torch.randperm(len(video)).split(8)):
        clips = video[batch][:, :, torch.randperm(FRAMES)[: 2 * model.step]]
        optimiser.zero_grad()
        functional.cross_entropy(model(clips.flip(-1) if torch.rand(()) < 0.5 else clips), labels[batch]).backward()
        optimiser.step()
    return model


def made(seed: int, rows: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Writes a model and its test clips' manifest, and gives the truth. Every third model is fine-tuned."""
    if not (folder / "truth.parquet").exists():
        rng, names = np.random.default_rng(seed), sorted(set(rows.label))
        rows = rows[rows.label.isin(rng.permutation(names)[: (len(names), 4, 5, 4, 3)[seed // 2 % 5]])]
        backbone, test = list(BACKBONES)[seed % 2], rows[rows.split == "test"]
        model = trained(rows[rows.split == "train"], backbone, seed, is_fine_tuned=seed % 3 == 2)

        @torch.no_grad()
        def answers(pairs: pd.DataFrame) -> np.ndarray:
            clips = (as_video(swapped(*pair))[None] for pair in zip(pairs.person, pairs.background, strict=True))
            return np.array([model.class_names[int(model(video).argmax())] for video in clips])

        folder.mkdir(parents=True, exist_ok=True)
        test.to_csv(folder / "clips.csv", index=False)
        torch.save(
            {"backbone": backbone, "class_names": model.class_names, "weights": model.state_dict()}, folder / "model.pt"
        )
        (folder / "model.py").write_text(Path(frame_classifier.__file__).read_text() + _BUILD)
        true_effects(swap_pairs(test), answers).to_parquet(folder / "truth.parquet")
    return pd.read_parquet(folder / "truth.parquet").assign(seed=seed)


def judged(inputs: Path, out: Path, segmented: Path, release: Path | None) -> pd.DataFrame:
    """A release has no `cue_outcomes`, so there a background is only proven or not."""
    options = {"root": str(JHMDB / "clips"), "out": str(out), **_OPTIONS}
    if release:
        flags = (f"--{name.replace('_', '-')}={value}" for name, value in options.items())
        model = f"--model={inputs}/model.py:build"
        command(release, "run", "--dataset=manifest", f"--annotations={inputs}/clips.csv", model, *flags)
        scenes = pd.read_csv(io.StringIO(command(release, "sql", out, _SCENES, "--format=csv")))
        scenes = scenes.sort_values("proven").drop_duplicates("class_name", keep="last")
        return scenes.assign(outcome=np.where(scenes.proven, "proven", "not proven"))
    run = wa.audit(f"{inputs}/model.py:build", inputs / "clips.csv", cues_from=str(segmented), **options)
    return run.sql("select class_name, outcome, why from cue_outcomes where kind = 'scene'").merge(
        run.sql(_SCENES), "left"
    )


def print_results(rows: pd.DataFrame) -> None:
    is_proven, is_strong = rows.outcome == "proven", rows.truth >= STRONG_FROM
    miss = (rows[["recall_lost", "others_captured"]].astype(float).max(axis=1) - rows.truth).abs()
    is_cleared = rows.outcome.isin(["ruled_out", "not_seen"])
    shares = {
        "Strong backgrounds that are proven": (is_strong, is_proven),
        "Strong ones that are cleared": (is_strong, is_cleared),
        "Weak ones that are proven": (rows.truth.between(FALSE_BELOW, STRONG_FROM, "left"), is_proven),
        "Proven ones that are false": (is_proven, rows.truth < FALSE_BELOW),
        "Harmless ones that are cleared": (rows.truth < 0.1, is_cleared),
        "Proven ones within 0.15 of the truth": (is_proven, miss <= 0.15),
    }
    shown = [
        "seed",
        "class_name",
        "true_loss",
        "true_capture",
        "recall_lost",
        "others_captured",
        "outcome",
        "description",
    ]
    print(rows[shown].round(2).to_string(index=False), f"\n\n{rows.seed.nunique()} models, {len(rows)} backgrounds")
    for title, (among, hit) in shares.items():
        print(f"{title}: {(among & hit).sum()} of {among.sum()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--classes", choices=("held_out", "tuning"), default="held_out")
    parser.add_argument("--models", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--release", help="audit with this commit, such as 3b39328")
    parser.add_argument("--inputs", type=Path, default="runs/natural_models", help="keeps the models and their truths")
    add_work_option(parser, "runs/natural_cues")
    arguments = parser.parse_args()
    api.own_the_process()
    rows, work = jhmdb_rows(for_tuning=arguments.classes == "tuning"), (arguments.work / arguments.classes).absolute()
    release = arguments.release and unpack(arguments.release, work / "release")

    @functools.cache
    def segmented() -> Path:
        """A run that proves nothing, and whose segments the others take over."""
        options = {"root": str(JHMDB / "clips"), "cue_clips": 12, **_OPTIONS}
        wa.audit(Indifferent(sorted(set(rows.label))), rows[rows.split == "test"], out=work / "segmented", **options)
        return work / "segmented"

    results = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.models):
        inputs, out = (
            (arguments.inputs / f"{arguments.classes}-{seed}").absolute(),
            work / f"{arguments.release or 'run'}-{seed}",
        )
        truth = made(seed, rows, inputs)
        if not (path := out.with_suffix(".parquet")).exists():
            print(f"seed {seed}", file=sys.stderr)
            truth.merge(judged(inputs, out, work if release else segmented(), release), "left").to_parquet(path)
        results.append(pd.read_parquet(path))
    print_results(pd.concat(results, ignore_index=True))


if __name__ == "__main__":
    main()
