"""Which clips are copies of each other, or cuts of one recording.

No fixed similarity suits every dataset. So a pair is judged against what strangers reach with the same two clips.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.scanning.cards import patterns
from wherewhen_audit.method.scanning.looks import SCENE, Looks, key_frames

NEIGHBOURS = 32
# Of the way from the strangers' similarity to 1, by the number of clips. Among few, that similarity is less sure.
_LEAST_EXCESS = {50: 0.45, 100: 0.3}
_LEAST_BAR = 0.2
_COPY_MOTION, _COPY_FRAMES, _COPY_SIMILARITY, _SAME_SIMILARITY = 0.93, 0.6, 0.4, 0.999
_SEARCH_DIMENSIONS = 96
_SAMPLED_CLIPS, _FEW_CLIPS, _MAIN_AXES = 8192, 150, 20
_BLOCK_ROWS, _BUCKET = 512, 64


class Link(NamedTuple):
    clip: int
    other: int
    similarity: float
    basis: str  # `copy`, `look`, or `group` where only the annotations relate them


def features_of(looks: Looks, is_footage: Tensor) -> Tensor:
    """Unit vectors in half precision, half from the encoder and half from the colours, about the dataset's mean.

    `is_footage` (N, T) is false for blank frames and cards. A clip whose key frames are all such gets zeros.
    """
    keys = torch.cat([*map(key_frames, looks.motion.split(4096), looks.is_blank.split(4096))])
    counted = is_footage.gather(1, keys)

    def halves() -> Iterator[list[Tensor]]:
        for frames, colours, own in zip(*(one.split(4096) for one in (*looks[:2], counted[..., None])), strict=True):
            parts = (frames[:, :SCENE].float() * own).sum(1), (colours.float().square() * own).sum(1).sqrt()
            yield [functional.normalize(part) for part in parts]

    sums = [[half.sum(0) for half in block] for block in halves()]
    # Two more than there are, so that a clip and its copy alone are not both at the centre.
    centres = [torch.stack(one).sum(0) / (counted.any(1).sum() + 2) for one in zip(*sums, strict=True)]
    blocks = (
        [functional.normalize(half - centre) for half, centre in zip(block, centres, strict=True)] for block in halves()
    )
    features = torch.empty(len(looks.colours), sum(map(len, centres)), dtype=torch.float16)
    for rows, block in zip(features.split(4096), blocks, strict=True):
        rows.copy_(torch.cat(block, 1))
    features[~counted.any(1)] = 0
    for half in features.split([len(centre) for centre in centres], 1):
        whitening = _whitening(half[:: len(half) // _SAMPLED_CLIPS + 1].double())
        for rows in half.split(4096):
            rows.copy_(functional.normalize(rows.float() @ whitening) / 2**0.5)
    return features


def _whitening(sample: Tensor) -> Tensor:
    """Damps the directions in which many clips vary, such as grass against gym, which say little of one recording.

    Among few clips such a direction may be one recording, so it does less there.
    """
    _, spreads, axes = torch.linalg.svd(sample, full_matrices=False)
    floor = (0.5 + (_FEW_CLIPS / len(sample)) ** 2) * spreads[:_MAIN_AXES].square().mean() + 1e-9
    damping = 1 - (floor / (spreads.square() + floor)).sqrt()
    return (torch.eye(sample.shape[1]) - axes.T * damping @ axes).float()


def nearest(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each clip's similarities and neighbours (N, k), nearest first. They are sought in fewer dimensions, by blocks."""
    count, wanted = len(features), min(NEIGHBOURS, len(features) - 1)
    sample = features[:: max(1, count // 4096)].double()
    axes = torch.linalg.svd(sample, full_matrices=False).Vh[:_SEARCH_DIMENSIONS].T.float()
    points = torch.cat([functional.normalize(block.float() @ axes) for block in features.split(4096)])
    padded = functional.pad(points, (0, 0, 0, -count % _BUCKET))
    scores = torch.empty(_BLOCK_ROWS, len(padded))
    # Filled in place: small results among large temporaries would keep the heap from shrinking.
    similarities, neighbours = torch.empty(count, wanted), torch.empty(count, wanted, dtype=torch.long)
    for rows in torch.arange(count).split(_BLOCK_ROWS):
        block = torch.matmul(points[rows], padded.T, out=scores[: len(rows)])
        block[:, count:], block[torch.arange(len(rows)), rows] = -2, -2
        # The best k lie in the k buckets with the highest maxima, which are far cheaper to rank.
        buckets = block.view(len(rows), _BUCKET, -1)
        best = buckets.amax(1).topk(min(wanted, buckets.shape[2])).indices
        inside = (best[:, None] + buckets.shape[2] * torch.arange(_BUCKET)[:, None]).flatten(1)
        found = inside.gather(1, block.gather(1, inside).topk(wanted).indices)
        exact, order = (features[found].float() @ features[rows].float()[:, :, None])[..., 0].sort(1, descending=True)
        similarities[rows], neighbours[rows] = exact.clamp(max=1), found.gather(1, order)
    return similarities, neighbours


def find_links(looks: Looks, is_footage: Tensor, features: Tensor, labels: Sequence[str]) -> list[Link]:
    """Each pair once in each direction."""
    if len(features) < 2:
        return []
    similarities, neighbours = nearest(features)
    bars = _strangers_similarity(similarities, neighbours, torch.from_numpy(np.unique(labels, return_inverse=True)[1]))
    bar = (bars[:, None] + bars[neighbours]) / 2
    is_copy, may_be = similarities > _SAME_SIMILARITY, similarities > _COPY_SIMILARITY
    likely = torch.stack([may_be.nonzero()[:, 0], neighbours[may_be]], 1)
    is_copy[may_be] |= _move_alike(looks.motion, is_footage, likely)
    least_excess = float(np.interp(len(features), list(_LEAST_EXCESS), list(_LEAST_EXCESS.values())))
    is_linked = is_copy | (similarities - bar > least_excess * (1 - bar) + 1e-3)
    columns = (is_linked.nonzero()[:, 0], neighbours[is_linked], similarities[is_linked], is_copy[is_linked])
    pairs = {
        pair: Link(*pair, similarity, "copy" if copy else "look")
        for clip, other, similarity, copy in zip(*(column.tolist() for column in columns), strict=True)
        for pair in ((clip, other), (other, clip))
    }
    return list(pairs.values())


def links_within_groups(features: Tensor, groups: Sequence[str], splits: Sequence[str]) -> Iterator[Link]:
    """From each clip to the most similar one of its annotated source group in each other split."""
    members: dict[str, dict[str, list[int]]] = {}
    for clip, (group, split) in enumerate(zip(groups, splits, strict=True)):
        members.setdefault(group, {}).setdefault(split, []).append(clip)
    for own, others in (pair for by_split in members.values() for pair in permutations(by_split.values(), 2)):
        for block in torch.tensor(own).split(_BLOCK_ROWS):
            best = (features[block].float() @ features[others].float().T).max(1)
            for clip, similarity, place in zip(*(one.tolist() for one in (block, *best)), strict=True):
                yield Link(clip, others[place], min(1, similarity), "group")


def connected(links: Sequence[Link], groups: Sequence[str]) -> np.ndarray:
    """For each clip, the first clip that links and annotated groups join it to."""
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    starts = np.array([*(link.clip for link in links), *range(len(groups))])
    ends = np.array([*(link.other for link in links), *firsts[group_of]])
    return first_connected(coo_array((np.ones(len(starts)), (starts, ends)), (len(groups),) * 2))


def first_connected(is_linked: np.ndarray | coo_array) -> np.ndarray:
    """For each row of a square matrix, the first that a chain of links joins it to."""
    _, parts = connected_components(is_linked, directed=False)
    return np.unique(parts, return_index=True)[1][parts]


def _strangers_similarity(similarities: Tensor, neighbours: Tensor, labels: Tensor) -> Tensor:
    """The higher of two guesses: that of the farther neighbours, and of the third to eighth under another label."""
    farther = similarities[:, similarities.shape[1] // 2 :].mean(1)
    rank = (is_foreign := labels[neighbours] != labels[:, None]).cumsum(1)
    counts = is_foreign & (rank > 2) & (rank <= 8)
    foreign = (similarities * counts).sum(1) / counts.sum(1).clamp(min=1)
    return torch.maximum(farther, foreign).clamp(min=_LEAST_BAR)


def _move_alike(tiny: Tensor, is_footage: Tensor, pairs: Tensor) -> Tensor:
    """For each pair (P, 2), mirrored or not. Most frames must match too, since one cut outweighs all other motion."""
    found = torch.empty(len(pairs), dtype=torch.bool)
    for block, rows in zip(pairs.split(2048), found.split(2048), strict=True):
        own, other = (tiny[one[:, None], source_frames(is_footage[one].float())].float() for one in block.T)
        ways = []
        for first in (own, own.flip(-1)):
            frames = (patterns(first) * patterns(other)).sum(2).kthvalue(2, 1).values
            ways.append(((_motion(first) * _motion(other)).sum(1) > _COPY_MOTION) & (frames > _COPY_FRAMES))
        rows.copy_(ways[0] | ways[1])
    return found


def _motion(tiny: Tensor) -> Tensor:
    """How each frame differs from the clip's mean, apart from any change of the whole picture's brightness."""
    grey = tiny.mean(2).flatten(2)
    grey = grey - grey.mean(2, keepdim=True)
    return functional.normalize((grey - grey.mean(1, keepdim=True)).flatten(1))
