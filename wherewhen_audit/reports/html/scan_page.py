"""A scan as one self-contained HTML file. Its pictures are in the run, so it needs no video."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from wherewhen_audit.queries.class_lookup import find_classes
from wherewhen_audit.queries.run import StoredRun
from wherewhen_audit.reports.cue_pictures import Reel
from wherewhen_audit.reports.html.pages import location_of, rendered, subject_of
from wherewhen_audit.reports.scan_summary import SIGNALS, summarise_scan
from wherewhen_audit.schemas.tables import Row

_PICTURE_BYTES = 24 * 10**6  # of all pairs. Beyond it, clips are shown smaller, and then the surest pairs not at all.
_SMALL_FRAMES, _SMALL_SCALE, _SMALL_QUALITY = 4, 0.7, 45
_MOST_SUSPECTS = 60
_SUSPECTS = "from pictured_suspects order by share_of_class - share_of_others desc, head, class_name, kind limit ?"
_TABLES = ("split_pairs", "leak_pairs", "label_conflicts", "dataset_bias", "suspected_cues")
_LABELS = "select clip_id, unnest(map_keys(labels)) as head, unnest(map_values(labels)) as label from stored_plan"
_THUMBNAILS = "select clip_id, attempt, settings_hash, coalesce(thumbnail_frames, 1) as frames from latest_screen"


def scan_html(run: StoredRun, *, has_pictures: bool = True, pictures_for: Sequence[str] = ()) -> str:
    summary, tables = summarise_scan(run, location_of(run)), {name: run.arrow(f"from {name}") for name in _TABLES}
    pairs, suspects = tables["leak_pairs"].to_pylist(), run.rows(_SUSPECTS, [_MOST_SUSPECTS])
    # The least sure pairs are those that need a look.
    wanted = [*sorted(pairs, key=lambda pair: (pair["basis"] != "look", pair["similarity"])), *summary.conflicts]
    if pictures_for:
        chosen = _clips_of(run, pictures_for)
        wanted = [pair for pair in wanted if pair["clip_id"] in chosen]
    examples = {row["example_clip_id"] for row in suspects}
    strips = _strips(run, examples | {one for pair in wanted for one in _both(pair)}) if has_pictures else {}
    for row in suspects:
        if strip := strips.get(row["example_clip_id"]):
            row["example_jpeg"] = _jpeg(_frames(strip)[row["example_frame"]], 1, 85)
    shown = _within_budget(strips, wanted) if has_pictures else {}
    bias: dict[tuple[str, str], dict[str, Row]] = {}
    for row in summary.bias:
        bias.setdefault((row["head"], row["class_name"]), {})[row["signal"]] = row
    return rendered(
        "scan.html",
        run,
        record=run.record,
        subject=subject_of(run),
        summary=summary,
        tables=tables,
        pairs=pairs,
        strips=shown,
        unpictured=sum(_both(pair) not in shown for pair in pairs),
        has_pictures=has_pictures,
        bias=sorted(bias.values(), key=lambda own: -max(row["skill_low"] or 0 for row in own.values())),
        signals={signal: name for signal, name in SIGNALS.items() if any(signal in one for one in bias.values())},
        suspects=suspects,
    )


def scan_findings_html(run: StoredRun) -> str:
    """A fragment for a notebook."""
    return rendered("scan_findings.html", run, summary=summarise_scan(run), record=run.record)


def _both(pair: Row) -> tuple[str, str]:
    return pair["clip_id"], pair["other_clip_id"]


def _clips_of(run: StoredRun, class_names: Sequence[str]) -> set[str]:
    labels = run.rows(_LABELS)
    known = dict.fromkeys((row["head"], row["label"]) for row in labels)
    chosen = find_classes(class_names, known, "--examples-for", "the scan has no clip of such a class")
    return {row["clip_id"] for row in labels if (row["head"], row["label"]) in chosen}


def _strips(run: StoredRun, clip_ids: set[str]) -> dict[str, Reel]:
    latest = {tuple(row.values())[:3]: row["frames"] for row in run.rows(_THUMBNAILS) if row["clip_id"] in clip_ids}
    columns = ["clip_id", "attempt", "settings_hash", "thumbnail_jpeg"]
    batches = run.database.snapshot.read("screen", columns) if latest else ()
    return {
        key[0]: Reel(jpeg, latest[tuple(key)], key[0]).visible(whole=True)
        for batch in batches
        for *key, jpeg in map(dict.values, batch.to_pylist())
        if jpeg and tuple(key) in latest
    }


def _within_budget(strips: dict[str, Reel], pairs: list[Row]) -> dict[tuple[str, str], list[Reel]]:
    is_small = sum(len(strips[one].jpeg) for pair in pairs for one in _both(pair)) > _PICTURE_BYTES
    shown, spent_bytes = {}, 0
    for pair in pairs:
        reels = [_small(strips[one]) if is_small else strips[one] for one in _both(pair)]
        if (spent_bytes := spent_bytes + sum(len(reel.jpeg) for reel in reels)) > _PICTURE_BYTES:
            break
        shown[_both(pair)] = reels
    return shown


def _frames(strip: Reel) -> list[np.ndarray]:
    return np.hsplit(np.asarray(Image.open(io.BytesIO(strip.jpeg))), strip.frames)


def _small(strip: Reel) -> Reel:
    frames = _frames(strip)[:: max(1, strip.frames // _SMALL_FRAMES)]
    return Reel(_jpeg(np.hstack(frames), _SMALL_SCALE, _SMALL_QUALITY), len(frames), strip.clip_id, note=strip.note)


def _jpeg(pixels: np.ndarray, scale: float, quality: int) -> bytes:
    picture = Image.fromarray(pixels).resize((round(scale * pixels.shape[1]), round(scale * len(pixels))))
    picture.save(file := io.BytesIO(), "jpeg", quality=quality, optimize=True)
    return file.getvalue()
