"""Where clips from several sources have the same fine detail in the very same place, and other classes do not."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from scipy import ndimage
from torch import Tensor

from wherewhen_audit.cues.cue import Shots
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.method.pixels import grown, pieces, smooth

AGREEMENT = 0.6  # correlation of two clips' detail around a pixel
FLAT_TOLERANCE = 0.04
_FAINTEST_DETAIL = 0.008
_BAR_AREA, _MOST_AREA = 0.03, 0.45
_GAP = 0.05  # of the frame: pieces that are twice as far apart are different marks
_MOST_SEARCHES = 3
_SPECK_PIXELS = 3.5  # the side of what clips share by chance


class Mark(NamedTuple):
    carriers: Shots
    region: Tensor  # (H, W)
    picture: Tensor  # (3, H, W)
    detail: Tensor  # the picture's, where the carriers share it


def shared_marks(own: Shots, others: Shots) -> Iterator[Mark]:
    """The most widely shared first. They do not overlap."""
    taken, searches = torch.zeros(own[0].shape[1:], dtype=torch.bool), 0
    speck = (_SPECK_PIXELS * own[0].pixel) ** 2
    for _, piece, carriers, is_shared in sorted(_shared_pieces(own, others), key=lambda found: -found[0]):
        if (piece & taken).any() or not (is_shared := is_shared & ~taken).any():
            continue
        picture, detail, region = _outlined(carriers, others, is_shared)
        for one in _apart(region):
            if one.float().mean() <= _MOST_AREA and (one & is_shared).sum() >= speck and not (one & taken).any():
                yield Mark(carriers, one, picture, detail * (one & is_shared))
        taken |= piece | grown(region, round(2 * own[0].pixel))
        if (searches := searches + 1) == _MOST_SEARCHES:
            return


def covered_sides(region: Tensor) -> list[str]:
    """Those along which it runs, as a bar does."""
    rows, columns = region.float().mean(1) > 0.8, region.float().mean(0) > 0.8
    edges = {"top": rows[0], "bottom": rows[-1], "left": columns[0], "right": columns[-1]}
    return [side for side, is_covered in edges.items() if is_covered]


def _apart(region: Tensor) -> list[Tensor]:
    """Bars on several sides are one mark. The largest comes first."""
    marks = [region & one for one in pieces(grown(region, round(_GAP * min(region.shape))))]
    bars = [one for one in marks if covered_sides(one)]
    marks = [one for one in marks if not covered_sides(one)] + ([torch.stack(bars).any(0)] if bars else [])
    return sorted(marks, key=lambda one: -int(one.sum()))


def _outlined(carriers: Shots, others: Shots, is_shared: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The carriers' usual picture, its detail, and the region that the shared detail belongs to."""
    pixel, stills = carriers[0].pixel, torch.stack([shot.still for shot in carriers])
    picture, neutral = stills.median(0).values, torch.stack([shot.still for shot in others]).median(0).values
    detail = picture - smooth(picture, 1.5 * pixel)
    strength = detail.abs().amax(0) * is_shared
    # Each piece by its own strength, so that a bold caption does not hide a faint logo.
    edges = torch.stack([one & (strength > 0.3 * strength[one].quantile(0.9)) for one in _apart(is_shared)]).any(0)
    if (edges := grown(edges, round(pixel))).any():
        edges |= _changing_text(carriers, others, edges)
    region = ndimage.binary_fill_holes((edges | _flat_parts(stills, picture, neutral, edges)).numpy())
    return picture, detail, torch.from_numpy(region)


def _agreement(one: Shot, shots: Shots) -> Tensor:
    """(N, H, W): where one clip's detail and each of the others' are alike."""
    product = smooth(torch.stack([(one.still_detail * shot.still_detail).mean(0) for shot in shots]), 2.5 * one.pixel)
    energies = torch.stack([shot.still_energy for shot in shots]) + _FAINTEST_DETAIL**2
    return product > AGREEMENT * ((one.still_energy + _FAINTEST_DETAIL**2) * energies).sqrt()


def _shared_pieces(own: Shots, others: Shots) -> Iterator[tuple[float, Tensor, Shots, Tensor]]:
    """Each with its weight, the clips that have it, and all that those share."""
    groups = sorted({shot.source_group for shot in own})
    membership = torch.tensor([[shot.source_group == group for shot in own] for group in groups]).float()
    least_votes = max(2, round(0.3 * len(groups)))
    for anchor in own:
        agrees = _agreement(anchor, own)
        is_foreign = torch.tensor([shot.source_group != anchor.source_group for shot in own])
        votes = (torch.einsum("gn,nhw->ghw", membership * is_foreign, agrees.float()) > 0).sum(0)
        if votes.max() < least_votes:
            continue
        # What the other classes have as well marks none of them.
        usual = _agreement(anchor, others).float().mean(0)
        votes = votes * (agrees[is_foreign].float().mean(0) > 1.5 * usual)
        weighed = [(float(((votes[piece] - 1) ** 2).sum()), piece) for piece in pieces(votes >= least_votes)]
        for weight, piece in sorted(weighed, key=lambda one: -one[0])[:_MOST_SEARCHES]:
            core = piece & (votes >= max(least_votes, 0.7 * int(votes[piece].max())))
            carries = agrees[:, core].float().mean(1) > 0.5
            if (carries & is_foreign).any():
                shared = agrees[carries & is_foreign].float().mean(0) > 0.65
                carriers = [shot for shot, does in zip(own, carries, strict=True) if does]
                yield weight, piece, carriers, shared & (votes >= least_votes)


def _changing_text(carriers: Shots, others: Shots, edges: Tensor) -> Tensor:
    """A time stamp's digits differ from clip to clip, but are always there, beside the part that does not."""
    always = torch.stack([shot.still_energy for shot in carriers]).quantile(0.2, 0)
    usual = torch.stack([shot.still_energy for shot in others]).quantile(0.8, 0)
    is_busy = (always > usual) & (always > 0.5 * always[edges].median()) & edges.any(1, keepdim=True)
    return torch.stack([edges, *(piece for piece in pieces(is_busy) if (piece & edges).any())]).any(0)


def _flat_parts(stills: Tensor, picture: Tensor, neutral: Tensor, edges: Tensor) -> Tensor:
    """The inside of a bar or a box has no detail, but the same colour in every clip."""
    is_constant = ((stills - picture).abs().amax(1) < FLAT_TOLERANCE).float().mean(0) > 0.8
    stands_out = (picture - neutral).abs().amax(0) > 2 * FLAT_TOLERANCE
    flat = torch.zeros_like(edges)
    for piece in pieces(is_constant & stands_out):
        rim = grown(piece, 1) & ~piece
        is_outlined = rim.any() and grown(edges, 1)[rim].float().mean() > 0.4
        if (is_outlined or piece.float().mean() > _BAR_AREA) and piece.float().mean() < _MOST_AREA:
            flat |= piece
    return flat
