"""Cues drawn onto real frames, with Pillow and NumPy alone, so that they owe nothing to the product's own edits."""

import string
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont
from scipy import ndimage

Draw = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # on bytes (T, S, S, 3)
_KINDS = {"noise": "quality", "sharpness": "quality", "shake": "camera", "pan": "camera"}
_KINDS |= {"repeats": "timing", "cut": "timing"}


@dataclass(frozen=True)
class DrawnCue:
    name: str  # the last part of the `cue_id` that it should be found as
    design: str
    draw: Draw

    @property
    def kind(self) -> str:
        return _KINDS.get(self.name, self.name)


def each_frame(change: Callable[[Image.Image], Image.Image]) -> Draw:
    return lambda frames, _: np.stack([np.asarray(change(Image.fromarray(frame))) for frame in frames])


def shifted(frames: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    pairs = zip(frames, offsets, strict=True)
    return np.stack([ndimage.shift(frame, (*offset, 0), order=1, mode="nearest") for frame, offset in pairs])


def as_bytes(frames: np.ndarray) -> np.ndarray:
    return frames.round().clip(0, 255).astype(np.uint8)


def _stamp(layer: Image.Image, opacity: float) -> Draw:
    pixels = np.asarray(layer, float)
    cover = opacity * pixels[..., 3:] / 255
    return lambda frames, _: as_bytes(frames * (1 - cover) + pixels[..., :3] * cover)


def logo(rng: np.random.Generator, side: int) -> DrawnCue:
    size, opacity = int(side * rng.choice([0.12, 0.18, 0.25])), rng.choice([0.6, 0.8, 1.0])
    left, top = rng.choice([3, (side - size) // 2, side - size - 3], 2, p=[0.42, 0.16, 0.42]).tolist()
    layer = Image.new("RGBA", (side, side))
    pen, colour = ImageDraw.Draw(layer), (*rng.permutation([255, 30, rng.integers(256)]).tolist(), 255)
    (pen.ellipse if rng.random() < 0.5 else pen.rectangle)((left, top, left + size, top + size), colour)
    middle, letter = (left + size / 2, top + size / 2), rng.choice(list(string.ascii_uppercase))
    pen.text(middle, letter, "white", ImageFont.load_default(size), anchor="mm")
    return DrawnCue("overlay", f"logo of {size / side:.0%}, opacity {opacity}", _stamp(layer, opacity))


def caption(rng: np.random.Generator, side: int) -> DrawnCue:
    """A time stamp, whose digits differ from clip to clip."""
    top, opacity = rng.choice([3, side - side // 7 - 4]), rng.choice([0.7, 1.0])

    def draw(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        layer, font = Image.new("RGBA", (side, side)), ImageFont.load_default(side // 7)
        text = f"CAM2 {rng.integers(10, 24)}:{rng.integers(10, 60)}"
        ImageDraw.Draw(layer).text((4, top), text, "yellow", font, stroke_width=1, stroke_fill="black")
        return _stamp(layer, opacity)(frames, rng)

    return DrawnCue("overlay", f"time stamp, opacity {opacity}", draw)


def bars(rng: np.random.Generator, side: int) -> DrawnCue:
    width, layer = int(side * rng.choice([0.07, 0.12])), Image.new("RGBA", (side, side), tuple(rng.integers(0, 90, 3)))
    ImageDraw.Draw(layer).rectangle((0, width, side, side - width - 1), (0, 0, 0, 0))
    return DrawnCue("overlay", f"bars of {width / side:.0%}", _stamp(layer.rotate(90 * rng.integers(2)), 1))


def cast(rng: np.random.Generator, side: int) -> DrawnCue:
    strength, angle = rng.choice([0.12, 0.2, 0.3]), rng.uniform(0, 2 * np.pi)
    gains = 1 + strength * np.cos(angle + np.arange(3) * 2 * np.pi / 3)
    return DrawnCue("colour", f"cast of {strength:.0%}", lambda frames, _: as_bytes(frames * gains))


def tone(rng: np.random.Generator, side: int) -> DrawnCue:
    name, factor = [("Brightness", 0.5), ("Contrast", 0.45), ("Color", 0.15)][rng.integers(3)]
    draw = each_frame(lambda frame: getattr(ImageEnhance, name)(frame).enhance(factor))
    return DrawnCue("colour", f"{name.lower()} times {factor}", draw)


def blur(rng: np.random.Generator, side: int) -> DrawnCue:
    radius = float(rng.choice([0.012, 0.02]) * side)
    return DrawnCue(
        "sharpness", f"blur of {radius / side:.1%}", each_frame(lambda f: f.filter(ImageFilter.GaussianBlur(radius)))
    )


def noise(rng: np.random.Generator, side: int) -> DrawnCue:
    levels = rng.choice([10, 18])
    return DrawnCue(
        "noise", f"noise of {levels}", lambda f, rng: as_bytes(f + rng.normal(0, levels, (*f.shape[:3], 1)))
    )


def shake(rng: np.random.Generator, side: int) -> DrawnCue:
    share = rng.choice([0.015, 0.03])
    return DrawnCue(
        "shake", f"shake of {share:.1%}", lambda f, rng: shifted(f, rng.normal(0, share * side, (len(f), 2)))
    )


def pan(rng: np.random.Generator, side: int) -> DrawnCue:
    share = rng.choice([0.12, 0.25])

    def draw(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return shifted(frames, np.linspace(-0.5, 0.5, len(frames))[:, None] * [0, rng.choice([-1, 1]) * share * side])

    return DrawnCue("pan", f"pan of {share:.0%}", draw)


def repeats(rng: np.random.Generator, side: int) -> DrawnCue:
    times = rng.choice([2, 3])
    return DrawnCue("repeats", f"each frame {times} times", lambda f, _: f[np.arange(len(f)) // times * times])


def cut(rng: np.random.Generator, side: int) -> DrawnCue:
    def draw(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        place = rng.integers(3, len(frames) - 2)
        return np.concatenate([frames[:place], np.roll(frames[place:, :, ::-1], side // 5, 1)])

    return DrawnCue("cut", "cut", draw)


def _moving(frames: np.ndarray) -> np.ndarray:
    """(T, S, S, 1) in [0, 1]."""
    change = np.abs(frames - np.median(frames, 0)).max(3, keepdims=True)
    return (ndimage.gaussian_filter(change, (0.7, 1.5, 1.5, 0)) / 15 - 0.5).clip(0, 1)


def wallpaper(rng: np.random.Generator, side: int) -> DrawnCue:
    """Behind whatever moves, at another angle and phase in each clip."""
    depth = rng.choice([0.2, 0.35])

    def draw(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        down, across = np.indices((side, side, 1))[:2] / side
        pattern = np.sin(rng.uniform(40, 55) * (across + rng.uniform(-0.3, 0.3) * down) + rng.uniform(0, 7))
        return as_bytes(frames * (1 + depth * pattern * (1 - _moving(frames))))

    return DrawnCue("scene", f"striped wall, depth {depth}", draw)


def jersey(rng: np.random.Generator, side: int) -> DrawnCue:
    colour = rng.permutation([230, 30, rng.integers(256)])
    return DrawnCue("actor", "dyed actor", lambda f, _: as_bytes(f + 0.6 * _moving(f) * (colour - f)))


def watermark(rng: np.random.Generator, side: int) -> DrawnCue:
    layer, opacity = Image.new("RGBA", (side, side)), rng.choice([0.5, 0.8])
    place, word = (side / 2, side * rng.choice([0.15, 0.5, 0.85])), "".join(rng.choice(list(string.ascii_uppercase), 5))
    ImageDraw.Draw(layer).text(
        place, word, "white", ImageFont.load_default(side // 5), anchor="mm", stroke_width=1, stroke_fill="navy"
    )
    return DrawnCue("overlay", f"watermark, opacity {opacity}", _stamp(layer, opacity))


def gamma(rng: np.random.Generator, side: int) -> DrawnCue:
    powers = rng.permutation([1.0, rng.choice([0.6, 0.75]), 1.4])
    return DrawnCue("colour", "a curve for each channel", lambda frames, _: as_bytes(255 * (frames / 255) ** powers))


def low_resolution(rng: np.random.Generator, side: int) -> DrawnCue:
    times = rng.choice([2, 3])
    draw = each_frame(lambda frame: frame.resize((side // times,) * 2).resize((side, side)))
    return DrawnCue("sharpness", f"1/{times} of the resolution", draw)


def tilt(rng: np.random.Generator, side: int) -> DrawnCue:
    share = rng.choice([0.15, 0.3])
    return DrawnCue(
        "pan",
        f"tilt of {share:.0%}",
        lambda f, _: shifted(f, np.linspace(-0.5, 0.5, len(f))[:, None] * [share * side, 0]),
    )


def dropped_frames(rng: np.random.Generator, side: int) -> DrawnCue:
    def draw(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        is_dropped = np.append(False, rng.permutation(len(frames) - 1) < len(frames) // 2)
        return frames[np.maximum.accumulate(np.arange(len(frames)) * ~is_dropped)]

    return DrawnCue("repeats", "half of the frames dropped", draw)


def handheld(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    path = rng.normal(0, 0.012 * frames.shape[1], (len(frames), 2)).cumsum(0)
    return shifted(frames, path - path.mean(0))


DESIGNS = (logo, cast, blur, shake, repeats, caption, wallpaper, tone, noise, pan, bars, cut, jersey)
HELD_OUT_DESIGNS = (watermark, gamma, low_resolution, tilt, dropped_frames)  # drawn only on reported seeds
