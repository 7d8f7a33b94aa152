"""How well does a segmenter find the actor? `python -m benchmarks.segments`

On JHMDB it is judged by that dataset's masks, on the frames that a classifier of 112 px sees. For GTEA it draws a
contact sheet, with one frame of each segment. docs/accuracy.md has the figures.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw

from benchmarks.helpers.gtea import gtea_rows, gtea_video
from benchmarks.helpers.jhmdb import JHMDB, TUNING_CLASSES
from benchmarks.helpers.patch_layers import TUNING_RECIPES
from benchmarks.helpers.true_swaps import clip_and_mask
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.models.segmenters.repositories import PATCHES
from wherewhen_audit.models.segmenters.segmenter import Segmenter, locate_segmenter
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.pipeline.inputs.segmenting import segmented
from wherewhen_audit.schemas.segments import MOTION, Segments

_TILE_PIXELS, _TILES_ACROSS = 112, 12


def segments_of(video: torch.Tensor, segmenter: Segmenter | None) -> Segments | None:
    row = segmented(Shot("", "", video), None, segmenter)
    return Segments.from_bytes(row["masks"], video.shape[1:]) if "scene" in row["parts"] else None


def on_jhmdb(segmenter: Segmenter | None, every: int) -> None:
    """A clip in which no actor is found has an IoU of 0."""
    rows, results = pd.read_csv(JHMDB / "clips.csv")[::every], []
    for path in rows.path:
        (frames, masks), started = clip_and_mask(path), time.process_time()
        found, truth = segments_of(as_video(frames), segmenter), masks > 127
        actor = found.actor > 0 if found else np.zeros_like(truth)
        iou = (actor & truth).sum() / max(1, (actor | truth).sum())
        results.append({"found": found is not None, "iou": iou, "cpu_seconds": time.process_time() - started})
    table = pd.DataFrame(results, rows.index).assign(clips=1)
    totals = {"clips": "sum", "found": "sum", "iou": "mean", "cpu_seconds": "mean"}
    for by in (rows.label, np.where(rows.label.isin(TUNING_CLASSES), "tuning", "held out"), ["all"] * len(rows)):
        print(table.groupby(np.array(by)).agg(totals).round(2).to_string(), end="\n\n")


def on_gtea(segmenter: Segmenter | None, sheet: Path) -> None:
    """The hands are green and the object is magenta. The recipes that nothing was fitted on come first."""
    rows = gtea_rows().sort_values("group", key=lambda groups: groups.isin(TUNING_RECIPES), kind="stable")
    picture = Image.new("RGB", (_TILES_ACROSS * _TILE_PIXELS, -(-len(rows) // _TILES_ACROSS) * _TILE_PIXELS))
    found = [(video := gtea_video(row, _TILE_PIXELS), segments_of(video, segmenter)) for _, row in rows.iterrows()]
    for number, (video, segments) in enumerate(found):
        frame = video[:, 4].permute(1, 2, 0).numpy() * 255
        for mask, colour in (
            zip((segments.actor, segments.object), ((0, 255, 0), (255, 0, 255)), strict=True) if segments else ()
        ):
            frame = frame + 0.4 * mask[4, ..., None] * (np.array(colour) - frame)
        tile = Image.fromarray(frame.astype(np.uint8))
        ImageDraw.Draw(tile).text((2, 0), f"{number} {rows.noun.iloc[number]}", "white")
        picture.paste(tile, tuple(_TILE_PIXELS * place for place in divmod(number, _TILES_ACROSS)[::-1]))
    sheet.parent.mkdir(parents=True, exist_ok=True)
    picture.save(sheet)
    parted, held_out = [one for _, one in found if one], (~rows.group.isin(TUNING_RECIPES)).sum()
    print(f"Of {len(rows)} segments, {len(parted)} have hands and {sum(one.object.any() for one in parted)} an object.")
    print(f"Look at {sheet}, whose first {held_out} tiles are held out.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--footage", choices=("jhmdb", "gtea"), default="jhmdb")
    parser.add_argument("--segmenter", default=PATCHES)
    parser.add_argument("--every", type=int, default=1, help="take only every so many of JHMDB's clips")
    parser.add_argument("--sheet", type=Path, default="runs/segments/gtea.png")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    is_motion = arguments.segmenter == MOTION
    segmenter = None if is_motion else locate_segmenter(arguments.segmenter).load(torch.device("cpu"))
    if arguments.footage == "gtea":
        on_gtea(segmenter, arguments.sheet)
    else:
        on_jhmdb(segmenter, arguments.every)


if __name__ == "__main__":
    main()
