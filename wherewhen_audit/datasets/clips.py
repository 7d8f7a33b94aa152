"""The clip record that every dataset reader gives."""

from dataclasses import dataclass, field, fields

from wherewhen_audit.schemas.model_card import Sampling

TRAINING_SPLIT = "train"
# What related clips share, as columns and keys are named. An earlier name wins: a person has many recordings.
GROUP_NAMES = (
    *("group", "source_group", "group_id"),
    *(
        f"{who}{end}"
        for who in ("subject", "participant", "person", "performer", "actor", "signer")
        for end in ("", "_id")
    ),
    *("patient", "patient_id", "user_id", "session", "session_id", "recording", "recording_id"),
    *("source_video", "source_video_id", "youtube_id", "video_id"),
)
MASK_NAMES = ("mask", "object_mask")  # of the actor, and of what it handles
SEGMENT_FIELDS = ("start_seconds", "stop_seconds", "first_frame", "last_frame", "frames_per_second")  # of a Clip


@dataclass(frozen=True, slots=True)
class Clip:
    clip_id: str
    path: str  # absolute path or URI of a video, a folder of frames, or a tar of frames
    source_group: str  # clips that share one are not independent
    labels: dict[str, str] = field(default_factory=dict)  # class name by head; empty when unlabelled
    start_seconds: float | None = None
    stop_seconds: float | None = None
    # Read only for folders and tars: the numbers in the first and last file names (both included), and their rate.
    first_frame: int | None = None
    last_frame: int | None = None
    frames_per_second: float | None = None
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def group(self) -> str:
        """The source group, under the name that a manifest has for it."""
        return self.source_group


@dataclass(frozen=True, slots=True, kw_only=True)
class Resampled(Clip):
    """A view of a clip: other frames of it than the model's own, or at another size."""

    own_id: str
    sampling: Sampling

    @classmethod
    def of(cls, clip: Clip, sampling: Sampling) -> "Resampled":
        same = {one.name: getattr(clip, one.name) for one in fields(Clip)}
        same["clip_id"] = f"{clip.clip_id}\0{sampling}"
        return cls(**same, own_id=clip.clip_id, sampling=sampling)


@dataclass(frozen=True)
class ClipSet:
    """A dataset's clips, as a reader gives them."""

    name: str  # the resolved name: `epic100`, never `epic`
    split: str | None
    root: str
    clips: list[Clip]
    class_names: dict[str, list[str]]  # by head, in the order of the dataset's class ids
    annotations_sha256: str  # of ids, segments, labels and groups; not of the root, which may move
    absent_clip_ids: frozenset[str] = frozenset()  # annotated, but not on disk when the dataset was read
    default_model: str | None = None
    action_parts: dict[str, tuple[str, str]] = field(default_factory=dict)  # action name -> (verb, noun)
    notes: tuple[str, ...] = ()  # one-line remarks for the user
    unfiled_clips: tuple[Clip, ...] = ()  # videos in no class's folder, which only a scan has use for
    empty_classes: tuple[str, ...] = ()  # folders with no video, which a model may have a class for
    unread_splits: tuple[str, ...] = ()  # of every split: those that are there, and gave no clip
    unsampled_clips: int = 0  # of a stream: those that were read and not kept
    label_ids: dict[str, str] = field(default_factory=dict)  # by action name, where the annotations give both
