"""The monitor in two real training runs, plain and repaired. `python -m benchmarks.monitor_training`

A ResNet-18 is fine-tuned on JHMDB, where one class has been given a logo. The backgrounds are as they were filmed. An
earlier model's audit says what to watch. It writes benchmarks/monitor.png, and the same command resumes.
It needs `timm`.
"""

import argparse
import copy
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch.nn import functional

import wherewhen_audit as wa
from benchmarks.helpers.jhmdb import jhmdb_rows
from benchmarks.helpers.release import PROJECT
from benchmarks.helpers.repair_arms import Arm
from benchmarks.helpers.repaired_models import Classifier, pretrained, viewed
from benchmarks.helpers.true_swaps import SIDE_PIXELS, clip_and_mask
from benchmarks.helpers.work_folder import add_work_option
from testbed.drawn_cues import logo
from wherewhen_audit import api
from wherewhen_audit.models.videos import as_video

_EPOCHS, _MARKED = 10, "walk"
_LOGO = logo(np.random.default_rng(0), SIDE_PIXELS)


class Clips(torch.utils.data.Dataset):
    """With JHMDB's own masks of the actor."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._rows, self.classes = rows.reset_index(), sorted(set(rows.label))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> dict:
        row = self._rows.iloc[index]
        frames, mask = clip_and_mask(row.path)
        video = as_video(_LOGO.draw(frames, np.random.default_rng(0)) if row.label == _MARKED else frames)
        return {"video": video, "label": self.classes.index(row.label), "group": row.group, "mask": mask > 127}


def epochs(dataset: torch.utils.data.Dataset, seed: int):
    """The model, before training and after each epoch."""
    torch.manual_seed(seed)
    model, arm = Classifier(len(dataset.classes), copy.deepcopy(pretrained())), Arm(dataset)
    rates = [{"params": model.backbone.parameters(), "lr": 3e-4}, {"params": model.head.parameters(), "lr": 3e-3}]
    optimiser = torch.optim.AdamW(rates, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _EPOCHS * len(arm.loader()))
    yield model
    for _ in range(_EPOCHS):
        for video, labels in arm.batches(1):
            optimiser.zero_grad()
            with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
                features = model.features(viewed(video, 2))
            functional.cross_entropy(model.head(features.float()), labels, label_smoothing=0.1).backward()
            optimiser.step()
            schedule.step()
        yield model


def draw(curves: dict[str, pd.DataFrame], cue_ids: list[str], file: Path) -> None:
    figure = Figure((9, 3.4), dpi=110, layout="constrained")
    for axes, (title, rows) in zip(figure.subplots(1, 2, sharey=True), curves.items(), strict=True):
        for cue_id in cue_ids:
            _, class_name, kind = cue_id.split(":")
            effects = rows.filter(regex=f"/{cue_id}$").max(axis=1)
            name = {"overlay": "logo", "scene": "background"}.get(kind, kind)
            axes.plot(effects, marker=".", linewidth=2.5 if kind == "overlay" else 1.2, label=f"{class_name}: {name}")
        axes.plot(rows["accuracy/action"], "--", color="grey", label="accuracy")
        axes.set(title=title, xlabel="Epoch", ylim=(-0.1, 1.05))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("The larger of a cue's two effects")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/monitor_training")
    work = parser.parse_args().work
    api.own_the_process()
    work.mkdir(parents=True, exist_ok=True)
    rows = jhmdb_rows(for_tuning=False)
    training, test = (Clips(rows[rows.split == split]) for split in ("train", "test"))
    if not (work / "first.pt").exists():
        torch.save(list(epochs(training, seed=100))[-1].state_dict(), work / "first.pt")
    first = next(epochs(training, seed=100))
    first.load_state_dict(torch.load(work / "first.pt"))
    run = wa.audit(first, test, out=work / "run", masks_per_class=0, cue_clips=48)
    watch, curves = run.monitor(test), {}
    for title, dataset in {
        "Plain training": training,
        "With run.augmented": run.augmented(training, cache=work),
    }.items():
        if not (file := work / f"{title}.json").exists():
            figures = []
            for model in epochs(dataset, seed=0):
                started = time.perf_counter()
                figures.append(watch(model) | {"seconds": time.perf_counter() - started})
            file.write_text(json.dumps(figures))
        curves[title] = pd.read_json(file)
        print(title, curves[title].T.round(2).to_string(), sep="\n")
    audited = run.sql("from shortcuts").set_index("cue_id")
    effects = {tuple(key.split("/", 1)): value for key, value in watch(first).items()}
    errors = [abs(value - audited.loc[name, column]) for (column, name), value in effects.items() if name in watch.cues]
    print(
        f"{watch}. On the audited model, it is off by {np.mean(errors):.2f} on average and {max(errors):.2f} at most."
    )
    draw(curves, sorted(watch.cues), PROJECT / "benchmarks/monitor.png")


if __name__ == "__main__":
    main()
