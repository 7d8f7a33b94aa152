"""Which of a manifest's columns is which, under the names that people give them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from wherewhen_audit.datasets.annotations.text_files import Table, bare_name
from wherewhen_audit.datasets.clips import GROUP_NAMES
from wherewhen_audit.datasets.readers.splits import SPLIT_NAMES, are_splits, standard_split
from wherewhen_audit.errors import AuditError

# In each list, an earlier name wins.
PATHS = (
    *("path", "video_path", "file_path", "clip_path", "video_file_path", "vid_path", "rel_path", "relative_path"),
    *("full_path", "frame_dir", "frames_dir", "frames_path", "video_file", "video_filename", "filename", "file"),
    *("video", "video_name", "clip", "clip_name", "video_id"),
)
_LABELS = (
    *("label", "action", "label_name", "class_name", "action_name", "class", "labels", "action_label", "class_label"),
    *("action_class", "activity", "category", "tag", "target", "label_id", "class_id", "action_id", "class_index"),
    *("label_index", "class_idx", "label_idx"),
)
_LOOSE_LABELS = ("category", "tag", "target", "activity")  # beside a label, these may be something else
_OTHERS = {
    "clip_id": ("clip_id",),
    "fps": ("fps",),
    "split": ("split", "subset", "set", "partition", "phase", "data_split", "dataset_split", "split_name"),
    **{part: tuple(f"{part}{end}" for end in ("", "_name", "_label", "_class")) for part in ("verb", "noun")},
}
_OWN_NAMES = {"path", "clip_id", "start", "stop", "group", "fps", "label", "action", "verb", "noun"}

_EDGES = {"start": "start|begin|onset", "stop": "stop|end|finish", "duration": "duration"}
_TIME = (
    "(t|time|timestamp|segment|clip|action)?({})(time|timestamp|ts)?(?P<unit>s|sec|secs|seconds?|ms|msec|milliseconds)?"
)
_LIKE_A_TIME = re.compile(
    r"start|stop|begin|onset|offset|finish|duration|(^|_|time|frame|segment|clip)end(?![eiop])"
    r"|^(from|to|in|out|first|last|length|t_?(min|max|[012]))(_?(s|sec|seconds|ms|time|frame))?$"
)
_CLOCK = re.compile(r"[\d:.,]+(e[-+]?\d+)?", re.IGNORECASE)
_MOST_ODD_SHARE = 0.1  # of the rows, for two columns to be meant as the same labels
_FIRST = re.compile(r"[0:.,]*|1(\.0*)?")  # the first frame, or no time at all
_MOST_SPLITS = 30
_NUMBER = re.compile(r"\d+(\.0*)?")


@dataclass
class Columns:
    by_role: dict[str, str]  # path, clip_id, start, stop, duration, group, fps, split, and the heads
    seconds_per_unit: dict[str, float] = field(default_factory=dict)  # by column
    label_ids: str | None = None  # numbers, beside the names that `action` has
    notes: list[str] = field(default_factory=list)

    def is_metadata(self, column: str) -> bool:
        """One that is read under another name stays there for SQL too."""
        return column not in _OWN_NAMES or column not in (*self.by_role.values(), self.label_ids)


def find_columns(table: Table, source: str) -> Columns:
    def among(names: tuple[str, ...]) -> list[str]:
        return [column for name in names for column in table.columns if bare_name(column) == bare_name(name)]

    roles = {"path": PATHS, "action": _LABELS, **_OTHERS}
    columns = Columns({role: found[0] for role, names in roles.items() if (found := among(names))})
    groups = (name for name in among(GROUP_NAMES) if name != columns.by_role["path"])
    if group := next((name for name in groups if "group" in name or _tells_clips_apart(table, name)), None):
        columns.by_role["group"] = group
    _find_split(columns, table)
    if columns.by_role.keys() & {"verb", "noun"} and columns.by_role.get("action") not in ("label", "action"):
        columns.by_role.pop("action", None)
    if first := columns.by_role.get("action"):
        _prefer_names(columns, first, among(_LABELS), table)
    _find_times(columns, table, source)
    if renamed := [f"`{name}` as {role}" for role, name in columns.by_role.items() if name not in (role, "label")]:
        columns.notes.append(f"Reading the manifest's {', '.join(renamed)}. Rename any that is not.")
    if not columns.by_role.keys() & {"action", "verb", "noun"}:
        columns.notes.append(f"Name the labels' column `label`. The manifest has {', '.join(table.columns[:20])}.")
    return columns


def _tells_clips_apart(table: Table, column: str) -> bool:
    cells = [row[column] for _, row in table.rows if row[column]]
    return 2 * len(cells) > len(table.rows) and len(set(cells)) > 1


def _find_split(columns: Columns, table: Table) -> None:
    """By its name if its values bear that out, or else by its values alone."""
    named = columns.by_role.pop("split", None)
    if named and (named == "split" or {standard_split(one) for one in table.values(named)} & {*SPLIT_NAMES}):
        columns.by_role["split"] = named
        return
    others = (name for name in table.columns if name not in columns.by_role.values())
    if found := next(
        (name for name in others if len(own := table.values(name)) <= _MOST_SPLITS and are_splits(own)), None
    ):
        columns.by_role["split"] = found


def _prefer_names(columns: Columns, first: str, candidates: list[str], table: Table) -> None:
    """Where one column numbers the classes that another names, both are kept."""
    numeric = {name: all(_NUMBER.fullmatch(row[name] or "0") for _, row in table.rows) for name in candidates}
    for other in (name for name in candidates if numeric[name] != numeric[first]):
        ids, names = (first, other) if numeric[first] else (other, first)
        rows = [
            (at, row[ids].partition(".")[0], row[names].casefold()) for at, row in table.rows if row[ids] or row[names]
        ]
        uses = Counter((number, name) for _, number, name in rows if number and name)
        id_of = {name: number for (number, name), _ in reversed(uses.most_common())}
        name_of = {number: name for (number, name), _ in reversed(uses.most_common())}
        odd = [at for at, number, name in rows if (id_of.get(name), name_of.get(number)) != (number, name)]
        if not odd:
            columns.by_role["action"], columns.label_ids = names, ids
            return
        if names not in _LOOSE_LABELS and len(odd) <= max(1, _MOST_ODD_SHARE * len(rows)) < len(rows):
            raise AuditError(
                f"{odd[0]}: `{ids}` and `{names}` name one class in other rows, and not here. Mend the row."
            )
        columns.notes.append(
            f"The labels are those of `{first}`. `{other}` does not name the same classes, and is not used."
        )


def _find_times(columns: Columns, table: Table, source: str) -> None:
    is_cut_already = "youtube_id" in table.columns  # Kinetics' times are those in the YouTube original
    for role, words in _EDGES.items():
        matches = {
            name: found for name in table.columns if (found := re.fullmatch(_TIME.format(words), bare_name(name)))
        }
        timed = (name for name in matches if not is_cut_already and _holds_times(table, name))
        name = role if role in matches and role != "duration" else next(timed, None)
        if name and (role != "duration" or columns.by_role.keys() & {"start", "stop"} == {"start"}):
            columns.by_role[role] = name
            columns.seconds_per_unit[name] = 0.001 if (matches[name]["unit"] or "").startswith("m") else 1
    unused = [name for name in table.columns if _LIKE_A_TIME.search(name) and name not in columns.by_role.values()]
    if not unused:
        return
    path = columns.by_role["path"]
    segments = {(row[path], *(row[name] for name in unused)) for _, row in table.rows}
    lacks_an_edge = "start" not in columns.by_role or not columns.by_role.keys() & {"stop", "duration"}
    if lacks_an_edge and len(segments) > len({segment[0] for segment in segments}):
        raise AuditError(
            f"{source} lists a video several times with other values of {', '.join(unused)}, which are not read as "
            "times. Give each segment in seconds, in columns named `start` and `stop`."
        )
    starts = (
        name
        for name in unused
        if re.search(f"{_EDGES['start']}|^first|^from|^t_?(min|0)|^in", name) and _holds_times(table, name)
    )
    late = next((name for name in starts if any(not _FIRST.fullmatch(row[name]) for _, row in table.rows)), None)
    if late and "start" not in columns.by_role and not is_cut_already:
        raise AuditError(
            f"{source}: `{late}` may say where a clip starts in its video, but is not read as a time. Give each "
            "segment in seconds, in columns named `start` and `stop`. If the videos are cut already, add an empty "
            "`start` column."
        )
    columns.notes.append(
        f"Only `start` and `stop`, in seconds, cut a segment. Kept for SQL and not used: {', '.join(unused)}."
    )


def _holds_times(table: Table, column: str) -> bool:
    """And not dates or words. A few odd cells are errors in it."""
    cells = [bool(_CLOCK.fullmatch(row[column])) for _, row in table.rows if row[column]]
    return 2 * sum(cells) >= len(cells)
