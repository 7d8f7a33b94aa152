"""Bars, blank frames and cards link no clips, and are reported where they go with a class."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.scanning.test_scan import CLASSES, command, cut
from wherewhen_audit.method.scanning.cards import NO_CARD, find_cards
from wherewhen_audit.method.scanning.looks import looks_of
from wherewhen_audit.method.scanning.relatives import features_of, find_links
from wherewhen_audit.method.scanning.wrapping import unwrapped
from wherewhen_audit.models.videos import as_video


def footage(source, number=0):
    return as_video(cut(source, number, 48))


def noisy(video):
    return (video + 0.004 * torch.randn(video.shape, generator=torch.Generator().manual_seed(0))).clamp(0, 1)


def with_bars(video, level=0.0):
    return functional.pad(functional.interpolate(video, (48, 16), mode="area"), (16, 16), value=level)


def starting_with(frames, picture):
    return lambda video: torch.cat([picture.expand(3, frames, 48, 48), video[:, frames:]], 1)


LETTERED = functional.pad(torch.ones(3, 1, 4, 30), (9, 9, 22, 22))
PICTURE = footage(999)[:, :1]
WRAPPINGS = {
    "black bars": with_bars,
    "white bars": lambda video: with_bars(video, 1.0),
    "darkness": lambda video: 0.08 * video,
    "a black frame": starting_with(1, torch.zeros(1)),
    "a fade": lambda video: video * torch.tensor([0, 0.15, 1, 1, 1, 1, 0.15, 0]).view(8, 1, 1),
    "a title": starting_with(3, LETTERED),
    "a long intro": starting_with(5, PICTURE),
    "an intro and an outro": lambda video: torch.cat([starting_with(5, PICTURE)(video)[:, :7], footage(998)[:, :1]], 1),
    "one card at both ends": lambda video: torch.cat([starting_with(5, PICTURE)(video)[:, :7], PICTURE], 1),
    "an outro after bars": lambda video: torch.cat([with_bars(video)[:, :6], PICTURE.expand(3, 2, 48, 48)], 1),
}


def links_among(videos):
    def coarse(pictures):
        return functional.normalize(
            functional.adaptive_avg_pool2d(pictures.transpose(1, 2).flatten(0, 1), 4).flatten(1)
        )

    looks = looks_of(torch.stack(videos), lambda pictures: coarse(pictures).view(len(pictures), -1))
    cards = find_cards(looks.motion, looks.is_blank)
    is_footage = (cards == NO_CARD) & ~looks.is_blank
    links = find_links(looks, is_footage, features_of(looks, is_footage), [str(n % 3) for n in range(len(videos))])
    return {(one.clip, one.other): one.basis for one in links if one.clip < one.other}, cards


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_wrapping_links_no_strangers_and_hides_no_relative(name):
    videos = [noisy(WRAPPINGS[name](footage(source))) if source % 4 == 0 else footage(source) for source in range(32)]
    assert set(links_among([*videos, footage(0), footage(4, 1)])[0]) == {(0, 32), (4, 33)}


def test_two_clips_with_one_title_are_no_copies():
    videos = [WRAPPINGS["a title"](footage(source)) if source < 2 else footage(source) for source in range(20)]
    assert links_among(videos)[0] == {}


def test_a_shot_that_the_cuts_of_one_film_share_is_no_card():
    film = [starting_with(4, PICTURE)(footage(0, number)) for number in range(5)]
    links, cards = links_among([*film, *map(footage, range(1, 30))])
    assert (set(cards.flatten().tolist()), len(links), max(map(max, links))) == ({NO_CARD}, 10, 4)


def test_bars_are_measured_despite_subtitles_and_a_plain_ground_is_none():
    video = functional.pad(functional.interpolate(footage(0), (32, 48)), (0, 0, 8, 8))
    video[..., 43:45, 14:34:2] = 1
    assert (48 * unwrapped(noisy(video)).bars).tolist() == pytest.approx([9, 9, 0, 0], abs=1e-4)
    ground = torch.full((3, 8, 48, 48), 0.5)
    for frame in range(8):
        ground[:, frame, 20:26, 10 + 3 * frame : 16 + 3 * frame] = 1
    found = unwrapped(ground)
    assert (found.bars.any(), found.is_blank.any()) == (False, False)


def test_a_dark_clip_is_not_blank():
    assert not unwrapped(0.03 * footage(0)).is_blank.any()


def test_those_of_one_class_are_its_cues_and_those_of_all_are_none(scan):
    def item(source):
        video = [with_bars, WRAPPINGS["a long intro"], lambda one: one][source % 3](footage(source))
        video[:, -1] *= source % 2
        return video, CLASSES[source % 3]

    blank = [(torch.zeros(3, 8, 48, 48), name) for name in CLASSES[:2]]
    run = scan({"train": [*map(item, range(18)), blank[0]], "test": [*map(item, range(18, 30)), blank[1]]})
    found = run.sql("from suspected_cues where kind in ('border', 'card') order by kind")
    assert found[["class_name", "description"]].to_numpy().tolist() == [
        ["<i>open", "a border of bars at the sides"],
        ["close", "a card that unrelated clips share"],
    ]
    assert np.allclose(found[["share_of_class", "share_of_others"]], [10 / 11, 0])
    assert (run.rows("from leak_pairs"), run.rows("from label_conflicts")) == ([], [])
    assert "2 clips could not be compared" in command("report", "scan", "--fail-on-leaks", exit_code=3)
    assert "No leak." in command("report", "scan", "--fail-on-leaks", "--allow-missing=0.07")
