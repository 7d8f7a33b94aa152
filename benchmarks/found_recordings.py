"""How well a run finds the recordings of clips that have no groups. `python -m benchmarks.found_recordings`

A pair is two clips of one class. The rule was tuned on the training clips of both datasets.
"""

import numpy as np
import pandas as pd

from benchmarks.helpers.real_clips import REAL
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clip
from wherewhen_audit.method.scanning.recordings import first_of_recording, palettes
from wherewhen_audit.models.videos import as_video
from wherewhen_audit.schemas.model_card import Sampling


def measure(name: str, folder: str, rows: pd.DataFrame) -> None:
    clips = (decode_clip(Clip(path, f"{folder}/{path}", ""), Sampling(8, 128, 112)).frames for path in rows.path)
    found = first_of_recording([palettes(as_video(frames)[None])[0] for frames in clips], list(rows.label))
    true = pd.factorize(rows.label + "/" + rows.group)[0]
    is_linked, is_mate = (np.triu(one[:, None] == one, 1) for one in (found, true))
    right, wrong = (is_linked & is_mate).sum(), (is_linked & ~is_mate).sum()
    print(
        f"{name}: {len(rows)} clips of {true.max() + 1} recordings, taken for {len(set(found))}. "
        f"{right} of {is_mate.sum()} pairs are found, and {wrong} are wrong."
    )


if __name__ == "__main__":
    measure("UCF101", f"{REAL}/clips", pd.read_csv(REAL / "clips.csv").query("label not in ('Sit', 'Stand')"))
    jhmdb = REAL.parent / "jhmdb"
    measure("JHMDB", f"{jhmdb}/clips", pd.read_csv(jhmdb / "clips.csv").query("split == 'test'"))
