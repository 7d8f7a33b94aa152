"""Is the audited system the one that the user ships? `python -m benchmarks.own_dataset`

Trains a one-logit model to tell walking from running, with an ordinary Dataset that squashes and normalises. Then
compares the scores of an ordinary loop with those that `wa.audit` stores, from the Dataset and from the files.
"""

import argparse

import pandas as pd
import torch
from torch import Tensor

import wherewhen_audit as wa
from benchmarks.helpers.kth_runner import FORM, FRAMES, KTH, SIZE_PIXELS, Kth, trained
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit.pipeline.run import Run


def stored_scores(run: Run, order: str) -> Tensor:
    rows = run.rows(f"select logits[2] - logits[1] as score from logits where probe = 'intact' order by {order}")
    return torch.tensor([row["score"] for row in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/own_dataset")
    work = parser.parse_args().work
    rows = pd.read_csv(KTH / "clips.csv").sort_values("path")
    is_held_out = rows.group > "person14"
    model, held_out = trained(Kth(rows[~is_held_out])), rows[is_held_out]
    with torch.no_grad():
        own = torch.cat([model(videos) for videos, *_ in torch.utils.data.DataLoader(Kth(held_out), 8)])
    print(f"The loop's accuracy on {len(own)} clips: {((own > 0).numpy() == (held_out.label == 'running')).mean():.1%}")

    run = wa.audit(model, Kth(held_out), out=work / "dataset", masks_per_class=3, **FORM)
    print(f"From the Dataset, the largest difference is {(stored_scores(run, 'clip_id::int') - own).abs().max():.1e}")
    print(run.sql("select class_name, verdict, appearance_reliance, accuracy from class_verdicts").round(2))
    print(run.sql("select cue_id, proven, recall_lost, others_captured from shortcuts").round(2).to_string())
    for fit in ("squash", "crop"):
        sampling = {"num_frames": FRAMES, "input_size": SIZE_PIXELS, "fit": fit}
        run = wa.audit(model, held_out, root=KTH, out=work / fit, masks_per_class=0, skip_cues=True, **FORM, **sampling)
        same = ((stored_scores(run, "clip_id") > 0) == (own > 0)).sum()
        print(f"From the files with fit={fit}, {same} of {len(own)} predictions are the same")


if __name__ == "__main__":
    main()
