"""Published X-CLIP, zero-shot, on the ten UCF101 classes of the real clips. `python -m benchmarks.xclip`"""

import argparse
import re
import time

import pandas as pd
import torch
from transformers import AutoTokenizer, XCLIPModel

import wherewhen_audit as wa
from benchmarks.helpers.real_clips import REAL
from benchmarks.helpers.work_folder import add_work_option
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.models.adapter import IMAGENET_MEAN, IMAGENET_STD
from wherewhen_audit.models.videos import as_video

REPOSITORY = "microsoft/xclip-base-patch32"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_work_option(parser, "runs/xclip", "--out")
    clips = pd.read_csv(REAL / "clips.csv").query("label not in ['Sit', 'Stand']")
    prompts = [re.sub(r"(?<!^)(?=[A-Z])", " ", name).lower() for name in sorted(set(clips.label))]
    started = time.perf_counter()
    options = {"root": REAL / "clips", "class_names": prompts, "masks_per_class": 1}
    run = wa.audit(f"hf:{REPOSITORY}", clips, out=parser.parse_args().out, **options)
    print(f"{time.perf_counter() - started:.0f} s for {run.rows('select screened, explained from coverage')[0]}")
    print(run.sql("from head_accuracy").round(3))
    print(run.sql("select class_name, verdict, appearance_reliance, accuracy from class_verdicts").round(2))

    network = XCLIPModel.from_pretrained(REPOSITORY).eval()
    tokens = AutoTokenizer.from_pretrained(REPOSITORY)(prompts, padding=True, return_tensors="pt")
    differences = []
    for row in run.rows("from logits where probe = 'intact' order by md5(clip_id) limit 8"):
        video = as_video(decode_clip(run.clip(row["clip_id"]), run.record.model.sampling).frames).transpose(0, 1)
        pixels = (video - torch.tensor(IMAGENET_MEAN).view(3, 1, 1)) / torch.tensor(IMAGENET_STD).view(3, 1, 1)
        with torch.no_grad():
            own = network(**tokens, pixel_values=pixels[None]).logits_per_video[0]
        differences.append(float((own - torch.tensor(row["logits"])).abs().max()))
    print(f"On {len(differences)} clips, the logits differ from transformers' own by {max(differences):.1e} at most")


if __name__ == "__main__":
    main()
