"""Is a model audited alike in every form? `python -m benchmarks.model_forms [--only demo|onnx]`

The demo's model is given as a function that returns only names, and the TSM of the real clips as an ONNX file.
It exits with 1 if their findings are not those of the same model in torch. The same command resumes.
"""

import argparse
import sys
from pathlib import Path

import torch

import wherewhen_audit as wa
from benchmarks.helpers.real_clips import REAL, classifier, clip_ids, videos
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit import api
from wherewhen_audit.demo.dataset import prepare_demo
from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.world import DEMO_WORLD, NUM_FRAMES, SIZE_PIXELS, planted_kind

_PROVEN = "select class_name, kind from shortcuts where proven order by all"
_PREDICTED = "select clip_id, predicted from predictions order by clip_id"


def demo_by_names(work: Path) -> bool:
    config, model = prepare_demo(str(work / "demo")), demo_model()

    def names(video: torch.Tensor) -> dict[str, list[str]]:
        return {
            head: [model.class_names[head][top] for top in logits.argmax(1)] for head, logits in model(video).items()
        }

    planted = sorted((verb.name, kind) for verb in DEMO_WORLD if (kind := planted_kind(verb)))
    is_right = True
    for name, function in {"verbs": lambda video: names(video)["verb"], "verbs and nouns": names}.items():
        options = {"num_frames": NUM_FRAMES, "input_size": SIZE_PIXELS, "segmenter": config.segmenter}
        run = wa.audit(function, config.annotations, out=work / name, **options)
        proven = [tuple(row.values()) for row in run.rows(_PROVEN)]
        print(f"Only the names of {name}: {run.record.invocations[0].calls:,} calls, and proven: {proven}")
        is_right &= proven == planted
    return is_right


def tsm_as_onnx(work: Path) -> bool:
    file = work / "tsm.onnx"
    if not file.exists():
        batch = ({0: torch.export.Dim("batch")},)
        torch.onnx.export(classifier(), (videos(clip_ids(2)),), file, dynamic_shapes=batch, external_data=False)
    options = {"root": REAL / "clips", "classes": REAL / "classes.txt", "masks_per_class": 0}
    options |= {"num_frames": 8, "resize": 128, "input_size": 112}
    ours, theirs = (
        wa.audit(model, REAL / "clips.csv", out=work / model.suffix[1:], **options)
        for model in (file, REAL / "tsm_resnet18.pth")
    )
    same = sum(a == b for a, b in zip(ours.rows(_PREDICTED), theirs.rows(_PREDICTED), strict=True))
    print(f"The same prediction for {same} of {len(theirs.rows(_PREDICTED))} clips")
    for name, run in {"ONNX": ours, "torch": theirs}.items():
        print(f"Proven in {name}: {[tuple(row.values()) for row in run.rows(_PROVEN)]}")
    return all(ours.rows(query) == theirs.rows(query) for query in (_PREDICTED, _PROVEN))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_work_option(parser, "runs/model_forms")
    parser.add_argument("--only", choices=["demo", "onnx"])
    arguments = parser.parse_args()
    api.own_the_process()
    arguments.work.mkdir(parents=True, exist_ok=True)
    checks = {"demo": demo_by_names, "onnx": tsm_as_onnx}
    results = [check(arguments.work) for name, check in checks.items() if arguments.only in (None, name)]
    sys.exit(int(not all(results)))


if __name__ == "__main__":
    main()
