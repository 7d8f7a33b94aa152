"""Small real videos whose frames show their own number.

The number is a 4x4 grid of black and white bits that fills the central square, so it survives compression, resizing
of the short side and a centre crop of the same size. `frame_numbers` reads it back.
"""

import io
import tarfile
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

_GRID = 4
_BITS = 1 << np.arange(_GRID * _GRID)
_CODEC_BY_SUFFIX = {".webm": "libvpx-vp9", ".avi": "mpeg4", ".mpg": "mpeg2video", ".wmv": "wmv2", ".flv": "flv"}


def numbered_frame(number, width=64, height=48):
    side = min(width, height)
    cell = np.arange(side) * _GRID // side
    bits = (number & _BITS > 0).reshape(_GRID, _GRID)
    frame = np.full((height, width, 3), (40, 120, 200), np.uint8)
    top, left = (height - side) // 2, (width - side) // 2
    frame[top : top + side, left : left + side] = 255 * bits[cell][:, cell, None]
    return frame


def frame_numbers(frames):
    """The number shown by each square uint8 frame of (T, S, S, 3)."""
    centres = ((np.arange(_GRID) + 0.5) * frames.shape[1] / _GRID).astype(int)
    bits = frames[:, centres][:, :, centres].mean(axis=-1) > 127
    return (bits.reshape(len(frames), -1) @ _BITS).tolist()


def write_video(
    path,
    frames,
    *,
    fps=10,
    times=None,
    codec=None,
    pixel_format="yuv420p",
    rotation=0,
    mirrored=False,
    options=None,
    container_options=None,
    title=None,
):
    """Encodes uint8 (H, W, 3) frames, at `times` in seconds if given. The suffix chooses the container."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = codec or _CODEC_BY_SUFFIX.get(path.suffix.lower(), "libx264")
    time_base = 1 / Fraction(fps) if times is None else Fraction(1, 1000)
    with av.open(str(path), "w", options=container_options or {}) as container:
        if title:
            container.metadata["title"] = title
        stream = container.add_stream(codec, rate=fps, options={"threads": "1"} | (options or {}))
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pixel_format
        stream.codec_context.time_base = time_base
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame = frame.reformat(format=pixel_format, threads=1)
            frame.pts, frame.time_base = index if times is None else round(times[index] * 1000), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered_video(path, frame_count=16, *, first_number=0, width=64, height=48, **encoding):
    """Frame k shows `first_number + k`. `encoding` goes to `write_video`."""
    frames = [numbered_frame(first_number + index, width, height) for index in range(frame_count)]
    return write_video(path, frames, **encoding)


def write_numbered_frames(path, numbers, *, name="frame_{:010d}.jpg", width=64, height=48):
    """A folder of pictures, or a tar if `path` ends in `.tar`. Each shows the number in its name."""
    path = Path(path)
    pictures = {name.format(number): _encoded(number, name, width, height) for number in numbers}
    if path.suffix != ".tar":
        path.mkdir(parents=True, exist_ok=True)
        for file_name, content in pictures.items():
            (path / file_name).write_bytes(content)
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for file_name, content in pictures.items():
            member = tarfile.TarInfo(f"./{file_name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def write_class_folders(root, class_names, clips_per_class=2, frame_count=16):
    """A `folder` dataset of `<class>/<n>.mp4`, in which no two frames are alike."""
    for class_index, name in enumerate(class_names):
        for clip in range(clips_per_class):
            first_number = (class_index * clips_per_class + clip) * frame_count
            write_numbered_video(Path(root) / name / f"{clip}.mp4", frame_count, first_number=first_number)
    return Path(root)


def cut_short(path, kept_share=0.6):
    """Leaves the file as an interrupted download does."""
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(len(content) * kept_share)])
    return path


def _encoded(number, name, width, height):
    buffer = io.BytesIO()
    Image.fromarray(numbered_frame(number, width, height)).save(buffer, "PNG" if name.endswith(".png") else "JPEG")
    return buffer.getvalue()
