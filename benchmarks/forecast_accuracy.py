"""`check`'s forecast against the run itself. `python -m benchmarks.forecast_accuracy [real] [jhmdb]`

Both runs take the default segmenter and runner. JHMDB's test split is audited with the real clips' TSM, under a last
layer that is fitted to its training split.
"""

import re
import sys
import tempfile
from pathlib import Path

import pandas as pd
import torch
from torch.nn import functional

from benchmarks.helpers import real_clips
from benchmarks.helpers.jhmdb import JHMDB
from benchmarks.helpers.real_clips import REAL, REAL_OPTIONS
from benchmarks.helpers.release import PROJECT, command, measured_command

_SECONDS = {"s": 1, "min": 60, "h": 3600}


def jhmdb_options(folder: Path) -> list[object]:
    rows = pd.read_csv(JHMDB / "clips.csv").query("split == 'train'")
    names, model, pooled = sorted(set(rows.label)), real_clips.classifier(), []
    last = next(layer for layer in model.modules() if isinstance(layer, torch.nn.Linear))
    with torch.no_grad(), last.register_forward_pre_hook(lambda _, given: pooled.append(given[0].mean(0))):
        for path in rows.path:
            model(real_clips.videos([path], str(JHMDB / "clips")))
    features, labels = torch.stack(pooled), torch.tensor(rows.label.map(names.index).tolist())
    torch.manual_seed(0)
    head = torch.nn.Linear(features.shape[1], len(names))
    optimiser = torch.optim.Adam(head.parameters(), 0.01, weight_decay=1e-3)
    for _ in range(500):
        optimiser.zero_grad()
        functional.cross_entropy(head(features), labels).backward()
        optimiser.step()
    checkpoint = torch.load(REAL / "tsm_resnet18.pth", weights_only=True)
    checkpoint["state_dict"] |= {f"module.new_fc.{name}": one for name, one in head.state_dict().items()}
    torch.save(checkpoint, folder / "tsm.pth")
    data = ["--dataset", "manifest", "--root", JHMDB / "clips", "--annotations", JHMDB / "clips.csv", "--split", "test"]
    sizes = REAL_OPTIONS[REAL_OPTIONS.index("--frames") :]
    return [*data, "--model", folder / "tsm.pth", "--class-names", ",".join(names), *sizes]


def main() -> None:
    for name in sys.argv[1:] or ["real", "jhmdb"]:
        with tempfile.TemporaryDirectory() as folder:
            options = [*(REAL_OPTIONS if name == "real" else jhmdb_options(Path(folder))), "--out", f"{folder}/run"]
            [(line, amount, unit)] = re.findall(r"Time +(About ([\d.]+) (\w+).*)", command(PROJECT, "check", *options))
            run = measured_command(PROJECT, "run", *options)
        forecast_seconds = float(amount) * _SECONDS[unit]
        print(f"{name}: {line}", *re.findall("The steps took.*", run.errors), sep="\n")
        print(
            f"{forecast_seconds:.0f} s forecast, {run.seconds:.0f} s taken: {forecast_seconds / run.seconds - 1:+.0%}"
        )


if __name__ == "__main__":
    main()
