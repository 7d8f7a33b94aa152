"""The time and memory of finding relatives among many clips, and a scan's pace. `python -m benchmarks.scan_speed`"""

import argparse
import resource
import tempfile
import time

import pandas as pd
import torch
from torch.nn import functional

import wherewhen_audit as wa
from benchmarks.helpers.real_clips import REAL
from wherewhen_audit.datasets.clips import Clip
from wherewhen_audit.datasets.video.decode import decode_clips
from wherewhen_audit.method.scanning.cards import NO_CARD, find_cards
from wherewhen_audit.method.scanning.looks import FRAMES, TINY_SHAPE, Looks
from wherewhen_audit.method.scanning.relatives import connected, features_of, find_links, links_within_groups
from wherewhen_audit.models.families.image_encoder import SAMPLING

_CLIPS_PER_SOURCE = 4


def made_up(count: int, *shape: int) -> torch.Tensor:
    """Clips of one source are alike."""
    values = torch.empty(count, *shape, dtype=torch.float16)
    for block in values.split(1024 * _CLIPS_PER_SOURCE):
        sources = torch.randn(len(block) // _CLIPS_PER_SOURCE, shape[-1]).repeat_interleave(_CLIPS_PER_SOURCE, 0)
        noisy = functional.normalize(sources + 0.4 * torch.randn_like(sources))
        block.copy_(noisy.view(len(block), *[1] * (len(shape) - 1), -1))
    return values


def tiny_clips(count: int) -> torch.Tensor:
    return made_up(count, FRAMES, 108).view(count, *TINY_SHAPE).mul_(2).add_(0.5)


def measure_relatives(count: int) -> None:
    torch.manual_seed(0)
    tiny, is_blank = tiny_clips(count), torch.zeros(count, FRAMES, dtype=torch.bool)
    tiny[::5, :2] = tiny_clips(1600)[::4, :1][torch.randint(400, (len(tiny[::5]),))]  # intros
    looks = Looks(made_up(count, 4, 384), made_up(count, 3, 594).abs_(), tiny, torch.zeros(count, 4), is_blank)
    groups = list(map(str, range(count)))
    started = time.perf_counter()
    is_footage = find_cards(tiny, is_blank) == NO_CARD
    features = features_of(looks, is_footage)
    links = find_links(looks, is_footage, features, [str(clip // _CLIPS_PER_SOURCE % 400) for clip in range(count)])
    links += links_within_groups(features, groups, [str(clip % 5 > 0) for clip in range(count)])
    found, seconds = len(set(connected(links, groups))), time.perf_counter() - started
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{count:,} clips, {_CLIPS_PER_SOURCE} a source: {found:,} groups in {seconds:.0f} s, {gigabytes:.1f} GB")


def measure_pace(count: int) -> None:
    clips = pd.read_csv(REAL / "clips.csv").sample(count, random_state=0)
    started = time.perf_counter()
    decode_clips([Clip(path, f"{REAL}/clips/{path}", path) for path in clips.path], SAMPLING)
    decoding = count / (time.perf_counter() - started)
    with tempfile.TemporaryDirectory() as out:
        seconds = wa.scan(clips, root=REAL / "clips", out=out).record.invocations[-1].seconds["elapsed"]
    print(f"{count} real clips: {count / seconds:.1f} a second scanned, {decoding:.1f} decoded alone on one thread")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings", type=int, default=250_000)
    measure_relatives(parser.parse_args().embeddings)
    measure_pace(100)
