"""What a video's file says about itself, without a look at its pictures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import av

from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.frames import DecodedClip
from wherewhen_audit.datasets.video.decode import VideoFiles
from wherewhen_audit.datasets.video.video_stream import open_video_stream
from wherewhen_audit.errors import ClipError
from wherewhen_audit.storage import files


class DescribedVideoFiles(VideoFiles):
    """Gives each clip's `file_properties` with its frames."""

    def read(self, clips: Sequence[Clip]) -> Sequence[DecodedClip | ClipError]:
        return [
            one
            if isinstance(one, ClipError)
            else replace(one, columns=one.columns | {"file_properties": _properties(clip, one)})
            for clip, one in zip(clips, super().read(clips), strict=True)
        ]


def _properties(clip: Clip, decoded: DecodedClip) -> dict[str, Any]:
    """Of frames on disk, only the length is known."""
    times, file = decoded.frame_times or [0, 0], files.info(clip.path)
    found = {"seconds": (times[-1] - times[0]) * len(times) / (len(times) - 1)}
    if not file.is_file or files.suffix_of(clip.path) == ".tar":
        return found
    with open_video_stream(clip.path) as stream:
        container, codec = stream.container, stream.codec_context
        file_seconds = (getattr(container, "duration", None) or 0) / av.time_base
        return found | {
            "width": codec.width,
            "height": codec.height,
            "rate": float(stream.average_rate or 0),
            "bit_rate": 8 * file.size / file_seconds if file_seconds else None,
            "codec": codec.name,
        }
