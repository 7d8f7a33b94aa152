"""Stored runs built from arrays, with no Ray and no torch.

folder = typical_run(tmp_path / "run")                  # every verdict, with masks, edits and failures
folder = store_run(path, clips, class_names, logits)    # your own; then folder.commit("explain", [explain_row(...)])
"""

from datetime import UTC, datetime

import numpy as np

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.schemas.mask_codec import encode_masks
from wherewhen_audit.schemas.model_card import ModelCard, Sampling
from wherewhen_audit.schemas.run_record import DatasetRecord, Invocation, RunRecord, settings_hash

VARIANTS = {"intact": 1, "still": 3, "reversed": 1, "shuffled": 2, "blurred_still": 1}
SETTINGS = {
    "screen": {"stills": 3, "shuffles": 2},
    "explain": {"method": "wherewhen", "preset": "fast", "seed": 0},
    "confirm": {"donors": 2},
}
HASHES = {stage: settings_hash(settings) for stage, settings in SETTINGS.items()}
FRAMES, SIZE = 8, 32

# The share of a class's evidence that is left under each probe, in the order of VARIANTS.
KINDS = {
    "appearance": (1, 1, 1, 1, 0.1),
    "colour": (1, 1, 1, 1, 1),
    "motion": (1, 0, 0, 0, 0),
    "stillness": (1, 0, 1, 1, 0),
    "circular": (1, 0, 0.1, 0.9, 0),
    "unlearned": (0, 0, 0, 0, 0),
}


def make_clips(counts, *, head="action", groups=8):
    """`counts[name]` clips of each class, dealt into `groups` source groups of its own."""
    return [
        Clip(f"{name}/{i:03}.mp4", f"/absent/{name}/{i:03}.mp4", f"{name}-{i % groups}", {head: name})
        for name, count in counts.items()
        for i in range(count)
    ]


def make_logits(clips, kinds, *, head="action", strength=8.0, seed=0):
    """Logits by probe, (clips, variants, classes), for classes that behave as `kinds[name]`, a key of KINDS."""
    rng = np.random.default_rng(seed)
    own = np.array([[clip.labels.get(head) == name for name in kinds] for clip in clips], float)
    shared_noise = rng.normal(size=own.shape)
    return {
        probe: (shared_noise + strength * own * [KINDS[kind][position] for kind in kinds.values()])[:, None]
        + rng.normal(0, 0.3, (len(clips), variants, len(kinds)))
        for position, (probe, variants) in enumerate(VARIANTS.items())
    }


def store_run(location, clips, class_names, logits=None, *, frames=FRAMES, size=SIZE, **record_fields):
    """`logits[head][probe]` is (clips, variants, classes) or (clips, classes); clips past its end stay pending."""
    folder = run_folder(location)
    counts = {head: len(names) for head, names in class_names.items()}
    now = datetime.now(UTC)
    fields = {
        "dataset": DatasetRecord(
            name="manifest", split=None, root="/absent", annotations_sha256="a" * 64, annotated_clips=len(clips)
        ),
        "model": ModelCard("model.py:build", "user", "b" * 64, Sampling(frames, size, size), counts, class_names),
        "settings": {HASHES[stage]: settings for stage, settings in SETTINGS.items()},
        "current": HASHES,
        "invocations": [Invocation(command="run", started_at=now, finished_at=now, options={}, versions={})],
    }
    folder.write_record(RunRecord(**fields | record_fields))
    folder.write_plan(clips)
    if logits:
        screened = len(next(iter(logits.values()))["intact"])
        rows = [screen_row(clips[i].clip_id, logits, i, frames=frames) for i in range(screened)]
        folder.commit("screen", rows)
    return folder


def screen_row(clip_id, logits, index, *, frames=FRAMES, **columns):
    scores = [
        {"head": head, "probe": probe, "variant": variant, "logits": np.asarray(values, np.float32)}
        for head, by_probe in logits.items()
        for probe, array in by_probe.items()
        for variant, values in enumerate(np.atleast_2d(array[index]))
    ]
    predictions = [
        {
            "head": score["head"],
            "class_index": int(score["logits"].argmax()),
            "probability": float(1 / np.exp(score["logits"] - score["logits"].max()).sum()),
        }
        for score in scores
        if score["probe"] == "intact"
    ]
    frame_times = [(t + 0.5) / frames for t in range(frames)]
    return (
        _key("screen", clip_id) | {"frame_times": frame_times, "predictions": predictions, "scores": scores} | columns
    )


def failed_row(stage, clip_id, error="The file is empty.", kind="unreadable", **columns):
    return _key(stage, clip_id) | {"error_kind": kind, "error": error} | columns


def explain_row(clip_id, predicted, *, frames=FRAMES, kept=(2, 5), **columns):
    """A square in the top left corner. `predicted` is the class index by head; `columns` overrides any column."""
    grid = np.zeros((frames, 8, 8), np.uint8)
    grid[list(kept), 1:3, 1:3] = 255
    keep = np.isin(np.arange(frames), kept)
    probabilities = {"intact": 0.9, "masked": 0.8, "without_appearance": 0.1, "only_appearance": 0.8}
    probabilities |= {"without_motion": 0.7, "only_motion": 0.85}
    targets = [
        {"head": head, "class_index": index, "masked_class_index": index}
        | {f"{name}_probability": value for name, value in probabilities.items()}
        for head, index in predicted.items()
    ]
    figures = {
        "method": "wherewhen",
        "targets": targets,
        "prediction_kept": True,
        "kept_frames": len(kept),
        "appearance_area": float(grid.mean() / 255),
        "visible_area": 1 / 16,
        "area_to_keep_prediction": 0.05,
        "regions_per_kept_frame": 1.0,
        "staticness": 1.0,
        "share_on_moving_pixels": 0.05,
        "moving_pixel_area": 0.1,
        "centre_x": 0.25,
        "centre_y": 0.25,
        "kept_position": float(np.mean(kept) / (frames - 1)),
        "appearance_deletion_auc": 0.15,
        "appearance_insertion_auc": 0.85,
        "motion_deletion_auc": 0.8,
        "motion_insertion_auc": 0.8,
        "appearance_curve_areas": [0, 0.125, 0.5, 1],
        "appearance_deletion_curve": [0.9, 0.1, 0.1, 0.1],
        "appearance_insertion_curve": [0.1, 0.9, 0.9, 0.9],
        "motion_deletion_curve": np.linspace(0.9, 0.7, frames).tolist(),
        "motion_insertion_curve": np.linspace(0.7, 0.9, frames).tolist(),
        "curve_seed": 0,
    }
    return _key("explain", clip_id) | figures | encode_masks(grid, np.where(keep, 0.9, 0.1), keep) | columns


def confirm_row(clip_id, predicted, *, erase_effect=0.6, paste_effect=0.5, **columns):
    probabilities = {"intact": 0.9, "erased": 0.85 - erase_effect, "erased_control": 0.85}
    probabilities |= {"donor": 0.05, "pasted": 0.1 + paste_effect, "pasted_control": 0.1}
    edits = [
        {"head": head, "class_index": index} | {f"{name}_probability": value for name, value in probabilities.items()}
        for head, index in predicted.items()
    ]
    return _key("confirm", clip_id) | {"donor_clip_ids": [], "region_area": 0.06, "edits": edits} | columns


def typical_run(location, *, seed=0):
    """`wash` (confirmed) and `peel` (always a potato; not confirmed) are shortcuts; `open` and `hold` are motion;
    `juggle` is not learned and `rare` has 3 clips. Five clips a verb have masks, one failed and one is pending."""
    verbs = {"wash": "appearance", "peel": "appearance", "open": "motion", "hold": "stillness"}
    verbs |= {"juggle": "unlearned", "rare": "motion"}
    nouns = dict.fromkeys(["cup", "door", "pan", "potato"], "appearance")
    clips = [
        Clip(
            f"{verb}-{i:02}",
            f"/absent/{verb}-{i:02}.mp4",
            f"video-{i % 8}",
            {"verb": verb, "noun": "potato" if verb == "peel" else list(nouns)[i % 3]},
            metadata={"participant": f"P{i % 2 + 1:02}"},
        )
        for verb in verbs
        for i in range(3 if verb == "rare" else 24)
    ]
    logits = {
        "verb": make_logits(clips, verbs, head="verb", seed=seed),
        "noun": make_logits(clips, nouns, head="noun", seed=seed + 1),
    }
    predicted = {
        clip.clip_id: {head: int(logits[head]["intact"][i].argmax()) for head in logits} for i, clip in enumerate(clips)
    }
    explained = [clip.clip_id for clip in clips if int(clip.clip_id[-2:]) < 5]
    labels = {"verb": "open", "noun": "cup"}
    extra = [Clip(name, f"/absent/{name}.mp4", "video-0", labels) for name in ("broken", "waiting")]
    class_names = {"verb": list(verbs), "noun": list(nouns)}
    folder = store_run(location, clips + extra, class_names, logits, masks_planned=len(explained))
    folder.commit("screen", [failed_row("screen", "broken")])
    folder.commit("explain", [explain_row(clip_id, predicted[clip_id]) for clip_id in explained])
    effects = {"wash": {}, "peel": {"erase_effect": 0.0, "paste_effect": 0.0}}
    edited = [clip_id for clip_id in explained if clip_id[:-3] in effects]
    folder.commit("confirm", [confirm_row(clip_id, predicted[clip_id], **effects[clip_id[:-3]]) for clip_id in edited])
    return folder


def _key(stage, clip_id):
    return {
        "clip_id": clip_id,
        "settings_hash": HASHES[stage],
        "attempt": 0,
        "decode_seconds": 0.0,
        "model_seconds": 0.0,
    }
