"""Cards: frames that many unrelated clips share, such as a channel's intro."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

NO_CARD = -1
_FEWEST_UNRELATED = 3
# Distances are root mean squares between tiny frames, in [0, 1].
SAME_DISTANCE, _SAME_SHARE = 0.02, 0.25  # the second is of the frame's contrast, so that dark frames stay apart
CUT_DISTANCE, _CUT_LIKENESS = 0.05, 0.7
_RELATED_LIKENESS = 0.8
_JUDGED_CLIPS, _BLOCK_CLIPS = 32, 4096


def find_cards(tiny: Tensor, is_blank: Tensor) -> Tensor:
    """The card that each frame shows (N, T), numbered from 0. `tiny` is (N, T, 3, h, w).

    A card is set off from the rest of its clip by a cut, which the empty view of a fixed camera is not.
    """
    frames, length = tiny.flatten(0, 1), tiny.shape[1]
    cards = torch.full((len(frames),), NO_CARD)
    blocks = zip(tiny.split(_BLOCK_CLIPS), is_blank.split(_BLOCK_CLIPS), strict=True)
    seeds = torch.cat([_begins_another_shot(*block) for block in blocks]).flatten().nonzero()[:, 0]
    if len(seeds) < _FEWEST_UNRELATED:
        return cards.view(-1, length)
    # Means over quarters are no farther apart than the frames, and are few enough for a tree.
    quarters = torch.cat([functional.adaptive_avg_pool2d(one.float(), 2).flatten(1) for one in frames.split(65536)])
    points = quarters.numpy() / np.sqrt(quarters.shape[1])
    tree, is_seen, count = KDTree(points), np.zeros(len(frames), bool), 0
    for seed in _repeated(seeds, frames, points).tolist():
        if is_seen[seed]:
            continue
        radius = float(_radii(frames[seed]))
        near = torch.tensor(tree.query_ball_point(points[seed], radius, return_sorted=True))
        near = near[(distances(frames[near], frames[seed]) <= radius) & (cards[near] == NO_CARD)]
        is_seen[near.numpy()] = True
        clips = (near // length).unique()
        clips = clips[:: len(clips) // _JUDGED_CLIPS + 1]
        if _unrelated_clips(tiny[clips], is_blank[clips], frames[seed]) >= _FEWEST_UNRELATED:
            cards[near], count = count, count + 1
    return cards.view(-1, length)


def patterns(frames: Tensor) -> Tensor:
    """(..., 3, h, w) as unit vectors, whose products are correlations."""
    frames = frames.float()
    return functional.normalize((frames - frames.mean((-2, -1), keepdim=True)).flatten(-3), dim=-1)


def distances(frames: Tensor, others: Tensor) -> Tensor:
    return (frames.float() - others.float()).square().mean((-3, -2, -1)).sqrt()


def _repeated(seeds: Tensor, frames: Tensor, points: np.ndarray) -> Tensor:
    """Those of these frames that are there often enough for a card, the most exact repeats first."""
    _, firsts, counts = np.unique((points[seeds] * 4096).round(), axis=0, return_index=True, return_counts=True)
    seeds, own = seeds[firsts], points[seeds[firsts].numpy()]
    gaps, nearest = KDTree(own).query(own, _FEWEST_UNRELATED, eps=2, distance_upper_bound=SAME_DISTANCE)
    repeats = np.zeros(len(seeds), int)
    for block in np.array_split(np.arange(len(seeds)), len(seeds) // _BLOCK_CLIPS + 1):
        others, mine = nearest[block].clip(max=len(seeds) - 1), frames[seeds[block], None]
        is_same = (distances(frames[seeds[torch.from_numpy(others)]], mine) <= _radii(mine)).numpy()
        repeats[block] = (counts[others] * is_same * np.isfinite(gaps[block])).sum(1)
    order = np.lexsort((gaps[:, -1], -repeats))
    return seeds[order[repeats[order] >= _FEWEST_UNRELATED]]


def _radii(frames: Tensor) -> Tensor:
    return (_SAME_SHARE * frames.float().std((-2, -1)).mean(-1)).clamp(max=SAME_DISTANCE)


def _begins_another_shot(tiny: Tensor, is_blank: Tensor) -> Tensor:
    """(N, T): the frames that are far from another of their clip, but for those that repeat the one before."""
    unit, flat = patterns(tiny), tiny.flatten(2).float()
    gaps = torch.cdist(flat, flat) / np.sqrt(unit.shape[2])
    is_apart = (gaps > CUT_DISTANCE) & (unit @ unit.mT < _CUT_LIKENESS) & ~is_blank[:, None]
    is_new = functional.pad(gaps.diagonal(1, 1, 2) > SAME_DISTANCE / 4, (1, 0), value=True)
    return is_apart.any(2) & is_new & (tiny.float().std((-2, -1)).mean(-1) > SAME_DISTANCE / 4)


def _unrelated_clips(tiny: Tensor, is_blank: Tensor, card: Tensor) -> int:
    """How many of these clips differ from each other in the rest of their frames."""
    unit = patterns(tiny)
    is_rest = (distances(tiny, card) > CUT_DISTANCE) & (unit @ patterns(card) < _CUT_LIKENESS) & ~is_blank
    # The rest may hold another card, so each clip is known by the frame that the others have least of.
    elsewhere = (torch.einsum("atd,bud->atbu", unit, unit) * is_rest).amax(3).sum(2)
    rests = unit[torch.arange(len(unit)), elsewhere.masked_fill(~is_rest, torch.inf).argmin(1)][is_rest.any(1)]
    unrelated: list[Tensor] = []
    for rest in rests:
        if all(rest @ other < _RELATED_LIKENESS for other in unrelated):
            unrelated.append(rest)
    return len(unrelated)
