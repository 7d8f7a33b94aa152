"""`evaluate`, whole, on 16 real clips that no setting was tuned on. It takes hours on a CPU, and resumes.

python -m benchmarks.paper_table [OPTIONS OF evaluate]
"""

import sys

import pandas as pd

from benchmarks.helpers.mask_cache import WORK
from benchmarks.helpers.real_clips import REAL, clip_ids
from wherewhen_audit.cli.main import app

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    pd.read_csv(REAL / "clips.csv", index_col="clip_id").loc[clip_ids(16)].to_csv(WORK / "clips.csv")
    data = ["--dataset=manifest", f"--annotations={WORK}/clips.csv", f"--root={REAL}/clips"]
    model = [f"--model={REAL}/tsm_resnet18.pth", f"--classes={REAL}/classes.txt", "--frames=8", "--resize=128"]
    plan = ["--size=112", "--masks-per-class=all", "--workers=0", "--batch-size=4", f"--out={WORK}/evaluation"]
    app(["evaluate", *data, *model, *plan, *sys.argv[1:]])
