"""Tiny clips for `colour_model`: grey noise with a patch in the colour that is the clip's class."""

import csv
from pathlib import Path

import numpy as np

from testbed.videos import write_video

COLOURS = ("red", "green", "blue")
MODEL_FILE = Path(__file__).with_name("colour_model.py")


def write_colour_video(path: Path, colour: str, seed: int, size: int = 16, frames: int = 4) -> None:
    generator = np.random.default_rng([seed, COLOURS.index(colour)])
    pixels = generator.integers(60, 100, (frames, size, size, 3), np.uint8)
    top, left = generator.integers(0, size // 2, 2)
    pixels[:, top : top + size // 2, left : left + size // 2, COLOURS.index(colour)] = 250
    write_video(path, list(pixels))


def write_colour_manifest(folder: Path, clips: int, videos_per_class: int = 12, **video_options: int) -> Path:
    """Clip N is `COLOUR-N`, in a group of its own. Videos are used again when there are more clips than videos."""
    for colour in COLOURS:
        for number in range(videos_per_class):
            write_colour_video(folder / colour / f"{number}.mp4", colour, number, **video_options)
    manifest = folder / f"clips-{clips}.csv"
    with manifest.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["clip_id", "path", "label", "group"])
        for number in range(clips):
            turn, colour = number // len(COLOURS), COLOURS[number % len(COLOURS)]
            rows.writerow([f"{colour}-{number}", f"{colour}/{turn % videos_per_class}.mp4", colour, number])
    return manifest
