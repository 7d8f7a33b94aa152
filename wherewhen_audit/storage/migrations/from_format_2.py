"""From format 2 (release 3b39328) to format 3.

Format 2 has one row for all the cue tests of a class, in `cues/`, `given_cues/` or `mask_cues/`. The rows that its
views showed become proposals, trials and reels. It kept the edits only of cues that changed answers, and no answer.
"""

import re
from typing import Any

from wherewhen_audit.schemas.run_record import settings_hash
from wherewhen_audit.schemas.tables import Row
from wherewhen_audit.storage.migrations.from_format_1 import CAVEAT, full_settings
from wherewhen_audit.storage.migrations.migration import Migration
from wherewhen_audit.storage.migrations.unsigned_files import take_inventory
from wherewhen_audit.storage.parts import checksum_of

_ORIGINS = {"cues": "pixels", "given_cues": "given", "mask_cues": "masks"}
_PROPOSE = {"revision": 1, "own_clips": 20, "other_clips": 36, "folds": 3}
_TRIAL = {"revision": 1, "propose": settings_hash(_PROPOSE)}
_SETTINGS: dict[str, Row] = {
    "propose": _PROPOSE,
    "trial": _TRIAL,
    "reels": {"revision": 1, "trial": settings_hash(_TRIAL)},
}
_HASHES = {table: settings_hash(settings) for table, settings in _SETTINGS.items()}
_SUSPECTED = {"suspected_box": "Region", "suspected_picture": "Overlay", "suspected_edits": "UserEdits"}
# That release only noted these, and its gates passed. A split without annotations is none of the dataset's.
_FAULT_IN_A_NOTE = re.compile(
    r"and all are read|gives different outputs for the same clip|cannot be seeded|an unusable label|are not UTF-8"
    r"|rest on that wrong preprocessing|^The split (?i:train|val|test)\S* is left out\. .*(holds no videos|None of the)"
)

# That release's kinds: `saved_as`, `shown_as`, `words`, `layer`, and the other fields.
_LOOK = {"can_be_shortcut": False, "removal_proves": False}
_FILTER = {"least_captured": 0.15, "travels_with_scene": True, "is_artefact": True}
_COLOUR = {"lone_removal_factor": 1.5, "travels_with_scene": True}
_MOTION = {"least_captured": 0.1}
_KINDS: list[tuple[str, str, str, int, Row]] = [
    ("Overlay", "overlay", "logos", 7, {"travels_with_scene": True, "is_artefact": True, "hides_others": True}),
    ("Colour", "colour", "colour", 6, _COLOUR),
    ("Noise", "quality", "picture quality", 5, _FILTER),
    ("Sharpness", "quality", "picture quality", 5, _FILTER),
    ("Region", "region", "what the masks show", 4, {"origin": "masks"}),
    ("UserEdits", "region", "your own edits", 4, {"name": "suspected_edits", "origin": "given"}),
    ("Scene", "scene", "the background", 3, {"swaps": "scene", "removal_proves": False, "is_scene": True}),
    ("Actor", "actor", "the actor", 2, _LOOK | {"swaps": "actor"}),
    ("Object", "actor", "what the masks show", 2, _LOOK | {"origin": "masks"}),
    (
        "HeldObject",
        "object",
        "a handled object",
        2,
        {"name": "object", "swaps": "object", "is_only_for_verbs": True},
    ),  # never tried
    ("Shake", "camera", "camera motion", 1, _MOTION),
    ("Pan", "camera", "camera motion", 1, _MOTION),
    ("Repeats", "timing", "timing", 0, _MOTION),
    ("Cut", "timing", "timing", 0, _MOTION),
]


_SCANNED_WITH_WRAPPING = (
    "An earlier release made this scan, and linked unrelated clips that share bars, a blank frame or a card. "
    "Repeat its command to judge them anew."
)


def migrate(run: Migration) -> None:
    record = run.record
    record["files"] = take_inventory(run).model_dump()
    record["kind"] = "scan" if record["model"]["family"] == "encoder" else "audit"
    record["faults"] = [note for note in record["notes"] if _FAULT_IN_A_NOTE.search(note)]
    record["notes"] += [_SCANNED_WITH_WRAPPING] * (record["kind"] == "scan")
    record["caveat"] = CAVEAT * record["model"].pop("began_in_format_1", False)
    record["full_settings"] = {
        key: full for key, stored in record["settings"].items() if (full := full_settings(stored)) != stored
    }
    for invocation in record["invocations"]:
        invocation["completes_run"] = invocation["command"] != "confirm"
    record["cue_kinds"] = [
        {"name": saved_as.lower(), "saved_as": saved_as, "shown_as": shown_as, "words": words, "layer": layer} | more
        for saved_as, shown_as, words, layer, more in _KINDS
    ]
    shown = {table: record["current"].pop(table) for table in _ORIGINS if table in record["current"]}
    if not shown:
        return
    record["settings"] |= {_HASHES[table]: settings for table, settings in _SETTINGS.items()}
    record["current"] |= _HASHES
    record["suspicions"] = _suspicions(record, record["settings"].get(shown.get("given_cues"), {}))
    record["proposals"] = []
    for table, key in shown.items():
        _convert_table(run, table, key)


def _suspicions(record: dict[str, Any], settings: Row) -> list[Row]:
    def last_given(option: str) -> Any:
        return next((value for one in reversed(record["invocations"]) if (value := one["options"].get(option))), None)

    about = {
        "suspected_box": {"box": last_given("suspect_box")},
        "suspected_edits": {"edits": str(last_given("suspect_edits")), "command": settings.get("command", 0)},
    }
    found = [
        {"name": name, "sha256": sha256} | about.get(name, {}) for name, sha256 in settings.get("given", {}).items()
    ]
    for cue_id, sha256 in settings.get("earlier", {}).items():
        head, _, rest = cue_id.partition(":")
        class_name, _, name = rest.rpartition(":")
        found.append({"name": f"earlier_{name}", "sha256": sha256, "only_in": (head, class_name)})
    return found


def _convert_table(run: Migration, table: str, key: str) -> None:
    record, origin = run.record, _ORIGINS[table]
    latest = {row["clip_id"]: row for row in run.stored_rows(table, key)}.values()
    done = {(row["head"], row["class_index"]): row for row in latest if row["error"] is None}
    for row in done.values():
        head = row["head"]
        about = {"origin": origin, "head": head, "class_name": record["model"]["class_names"][head][row["class_index"]]}
        for source, names in _sought(record, record["settings"][key], about):
            proposal_id = settings_hash({"settings": key, "source": source} | about)
            proposal = {"proposal_id": proposal_id, "source": source, "names": names, "is_tried": True} | about
            proposal["has_fixed_sample"] = True
            record["proposals"].append(proposal)
            earlier_trials = len(run.rows["trial"])
            _convert_row(run, proposal, row, {one["name"]: one for one in row[f"{table}_evidence"]})
            proposal["trials"] = len(run.rows["trial"]) - earlier_trials
    failed = [row for row in latest if row["error"]]
    planned = record["items_planned"].get(key, len(done) + (origin == "given"))
    # These stand for the classes that are still to do, until a command plans them.
    lacking = {"proposal_id": key, "origin": origin, "source": "unfinished", "head": "", "names": []}
    record["proposals"] += [lacking | {"class_name": str(n)} for n in range(max(planned - len(done), len(failed)))]
    for part, row in enumerate(failed):
        run.rows["propose"].append(row | {"item_id": key, "part": part, "settings_hash": _HASHES["propose"]})


def _sought(record: dict[str, Any], settings: Row, about: Row) -> list[tuple[str, list[str]]]:
    """The source of each of a class's proposals, and the names of the cues that it sought."""
    if about["origin"] == "given":
        own = (None, (about["head"], about["class_name"]))
        given = [one for one in record["suspicions"] if one.get("only_in") in own]
        return [(f"{one['sha256']}/{one.get('command', 0)}", [one["name"]]) for one in given]
    source = "{masks}/{masks_per_class}/{seed}".format(**settings) if about["origin"] == "masks" else ""
    return [(source, [one["name"] for one in record["cue_kinds"] if one.get("origin", "pixels") == about["origin"]])]


def _convert_row(run: Migration, proposal: Row, row: Row, evidence: dict[str, Row]) -> None:
    folds = []
    for cue in (cue for cue in row["cues"] if cue["name"] in proposal["names"]):
        kept = evidence.get(cue["name"], {"saved_cue": None, "other_folds": [], "pictures": []})
        folds += _folds(cue, kept)
        _convert_trials(run, proposal["proposal_id"], cue, kept["pictures"])
        if proposal["origin"] == "given" and kept["saved_cue"] and cue["name"] != "suspected_box":
            run.files[f"suspicions/{proposal['source'].partition('/')[0]}.safetensors"] = kept["saved_cue"]
    key = {"item_id": proposal["proposal_id"], "settings_hash": _HASHES["propose"]}
    common = {name: row[name] for name in ("clip_id", "attempt", "decode_seconds", "model_seconds")} | key
    run.rows["propose"] += [common | {"part": part} | fold for part, fold in enumerate(folds or [{}])]


def _folds(cue: Row, kept: Row) -> list[Row]:
    name = cue["name"].replace("earlier_", "")
    about = {"name": cue["name"], "saved_as": _SUSPECTED.get(name, name.title()), "description": cue["description"]}
    # These two may be tried on a class that lacks them, and then removing them changed no score.
    about["in_data"] = name not in ("shake", "suspected_picture") or any(
        one["edited_lead"] != one["intact_lead"] for one in cue["trials"] if not one["is_added"]
    )
    turns = [trial | {"turn": turn} for turn, trial in enumerate(cue["trials"])]
    elsewhere = {clip_id for fold in kept["other_folds"] for clip_id in fold["clip_ids"]}
    first = {"saved_cue": kept["saved_cue"], "clip_ids": {one["clip_id"] for one in turns} - elsewhere}
    return [
        about
        | {"represents": fold is first, "tried_on": [one for one in turns if one["clip_id"] in fold["clip_ids"]]}
        | {"saved_cue": (saved := fold["saved_cue"]), "sha256": saved and checksum_of(saved)}
        for fold in (first, *kept["other_folds"])
    ]


def _convert_trials(run: Migration, proposal_id: str, cue: Row, pictures: list[Row]) -> None:
    def add(table: str, part_of_id: str, columns: Row) -> None:
        key = {"item_id": f"{proposal_id}/{cue['name']}/{part_of_id}", "settings_hash": _HASHES[table], "attempt": 0}
        run.rows[table].append(key | {"proposal_id": proposal_id, "name": cue["name"]} | columns)

    for trial in cue["trials"]:
        for edit, lead in {"edit": trial["edited_lead"], "control": trial["control_lead"]}.items():
            if lead is not None:
                leads = {"intact": {"lead": trial["intact_lead"]}, "edited": {"lead": lead}}
                add("trial", f"{edit}/{trial['clip_id']}", trial | {"is_control": edit == "control"} | leads)
    for picture in pictures:
        add("reels", "added" if picture["is_added"] else "removed", picture | {"reel": picture})
