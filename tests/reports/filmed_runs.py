"""Stored runs whose explained clips have real videos."""

from dataclasses import replace

import numpy as np

from testbed import stored_runs
from testbed.videos import write_numbered_video

EXPLAINED_PER_CLASS = 4
# At this rate, the centres of 8 segments are the odd frames, at the times that `stored_runs` records.
VIDEO_FRAMES = 16


def filmed_run(folder, kinds, *, masks=True, labelled=True):
    """12 clips of each class in `kinds`. Frame k of the clip at position n in the plan shows the number 16 n + k."""
    root = folder / "videos"
    clips = [
        replace(clip, path=str(root / f"{position}.mp4"), metadata={"place": clip.labels["action"]})
        for position, clip in enumerate(stored_runs.make_clips(dict.fromkeys(kinds, 12)))
    ]
    logits = {"action": stored_runs.make_logits(clips, kinds)}
    explained = [position for position in range(len(clips)) if position % 12 < EXPLAINED_PER_CLASS]
    for position in explained if masks else range(len(clips)):
        write_numbered_video(clips[position].path, VIDEO_FRAMES, first_number=16 * position, fps=VIDEO_FRAMES)
    if not labelled:
        clips = [replace(clip, labels={}) for clip in clips]
    dataset = stored_runs.DatasetRecord(
        name="manifest", split=None, root=str(root), annotations_sha256="a" * 64, annotated_clips=len(clips)
    )
    run = stored_runs.store_run(
        folder / "run", clips, {"action": list(kinds)}, logits, dataset=dataset, masks_planned=len(explained) * masks
    )
    if masks:
        predicted = np.argmax(logits["action"]["intact"][:, 0], axis=1).tolist()
        run.commit("explain", [stored_runs.explain_row(clips[n].clip_id, {"action": predicted[n]}) for n in explained])
    return folder / "run"
