"""The families that a checkpoint file may belong to."""

from collections.abc import Callable

from wherewhen_audit.models.contract import Classifier
from wherewhen_audit.models.families.checkpoint_file import Checkpoint
from wherewhen_audit.models.families.timesformer_checkpoint import load_timesformer
from wherewhen_audit.models.families.torchvision_video import load_torchvision
from wherewhen_audit.models.families.tsm_checkpoint import load_tsm
from wherewhen_audit.models.sampling import PartialSampling

# Each gives None for a checkpoint that is not its own.
CHECKPOINT_FAMILIES: dict[str, Callable[[Checkpoint, PartialSampling], Classifier | None]] = {
    "TSM": load_tsm,
    "TimeSformer": load_timesformer,
    "torchvision video": load_torchvision,
}
