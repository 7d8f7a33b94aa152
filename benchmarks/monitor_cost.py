"""What a call of the monitor costs, and how near it comes to an audit. `python -m benchmarks.monitor_cost`

The demo's model is audited before and after its repair, without masks, so that the audit is as cheap as it can be.
The monitor is made from the first audit: on its own clips, and on as many others. It exits with 1 if, on the audit's
clips, a call takes over a tenth of the audit's passes, or an effect is more than 0.15 off.
"""

import argparse
import sys

import pandas as pd
import safetensors.torch
import torch

import wherewhen_audit as wa
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.demo import dataset
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.repair import WEIGHTS, repaired_run

_MOST_SHARE, _MOST_ERROR = 0.1, 0.15


def counting(model: torch.nn.Module, passes: list[int]) -> torch.nn.Module:
    model.register_forward_hook(lambda module, video, output: passes.append(len(video[0])))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/monitor_cost")
    work = parser.parse_args().work
    api.own_the_process()
    config = dataset.prepare_demo(str(work / "demo")).model_copy(update={"masks_per_class": 0, "workers": 0})
    options, passes = {"masks_per_class": 0, "segmenter": config.segmenter}, []
    if (work / "before").exists():
        sys.exit(f"The passes of a whole audit are counted, so remove {work} first.")
    before = wa.audit(counting(demo_model(), passes), config.annotations, out=work / "before", **options)
    audit_passes = sum(passes)
    first, models = api.run(config), {"before": demo_model(), "after": demo_model()}
    repaired_run(first, config)
    models["after"].load_state_dict(safetensors.torch.load(first.folder.read_bytes(WEIGHTS)))
    after = wa.audit(models["after"], config.annotations, out=work / "after", cues_from=work / "before", **options)
    others = dataset.prepare_demo(str(work / "other"), seed=8).annotations
    monitors, rows = {"the audit's": before.monitor(config.annotations), "others": before.monitor(others)}, []
    for when, run in {"before": before, "after": after}.items():
        audited, model = run.sql("from shortcuts").set_index("cue_id"), counting(models[when], passes)
        for clips, watch in monitors.items():
            passes.clear()
            for key, effect in watch(model).items():
                column, _, cue_id = key.partition("/")
                if cue_id in watch.cues:
                    about = {"clips": clips, "model": when, "passes": sum(passes), "figure": key, "monitor": effect}
                    rows.append(about | {"audit": audited.loc[cue_id, column]})
    table = pd.DataFrame(rows).assign(error=lambda one: (one.monitor - one.audit).abs())
    summary = table.groupby(["clips", "model"]).agg(passes=("passes", "max"), worst_error=("error", "max"))
    summary["share_of_audit"] = summary.passes / audit_passes
    print(table.round(2).to_string(), f"The audit took {audit_passes:,} passes.", summary.round(3), sep="\n")
    own = summary.loc["the audit's"]
    sys.exit(int(own.share_of_audit.max() > _MOST_SHARE or not own.worst_error.max() <= _MOST_ERROR))


if __name__ == "__main__":
    main()
