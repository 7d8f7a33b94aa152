"""A logo, caption, time stamp or bars: fine detail that clips from several sources have in the very same place."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from scipy import ndimage
from torch import Tensor

from wherewhen_audit.cues.cue import Cue, Edit, Shots, by_chance
from wherewhen_audit.cues.shot import Shot
from wherewhen_audit.method.pixels import (
    cut_out,
    elsewhere,
    fitted,
    grown,
    mirrored_in,
    pasted,
    pieces,
    place_in_words,
    smooth,
)
from wherewhen_audit.schemas.cue_records import CueKind

_AGREEMENT = 0.6  # correlation of two clips' detail around a pixel
_FAINTEST_DETAIL = 0.008
_FLAT_TOLERANCE = 0.04
_IN_FRONT = 0.25  # a change of colour that no see-through overlay shows
_BAR_AREA, _MOST_AREA = 0.03, 0.45


@dataclass(frozen=True, eq=False)
class Overlay(Cue):
    kind = CueKind("overlay", "Overlay", "overlay", "logos", layer=7, hides_others=True, travels_with_scene=True)
    patch: Tensor  # (4, H, W)
    detail: Tensor  # (3, H, W): by which it is recognised, and 0 elsewhere

    @classmethod
    def propose(cls, own: Shots, others: Shots) -> Self | None:
        carriers, is_shared = _shared_detail(own, others)
        if not is_shared.any():
            return None
        pixel, stills = own[0].pixel, torch.stack([shot.still for shot in carriers])
        picture, neutral = stills.median(0).values, torch.stack([shot.still for shot in others]).median(0).values
        detail = picture - smooth(picture, 1.5 * pixel)
        strength = detail.abs().amax(0) * is_shared
        edges = grown(strength > 0.3 * strength[is_shared].quantile(0.9), round(pixel))
        edges |= _changing_text(carriers, others, edges)
        region = torch.from_numpy(
            ndimage.binary_fill_holes((edges | _flat_parts(stills, picture, neutral, edges)).numpy())
        )
        if not 0 < region.float().mean() <= _MOST_AREA:
            return None
        return cls(_described(region), cut_out(picture, region.float()), detail * (region & is_shared))

    @classmethod
    def is_agreed(cls, share_of_folds: float, own: Mapping[Shot, Cue]) -> bool:
        """Any few clips share some edge by chance, so it must be found in clips that did not propose it."""
        return len({shot.source_group for shot, cue in own.items() if cue.is_in(shot)}) >= 2

    @classmethod
    def of_picture(cls, description: str, picture: Tensor, region: Tensor) -> Self:
        """A picture (4, h, w), with its opacity last, stretched over a box's region."""
        rows, columns = region.any(1).nonzero()[:, 0].tolist(), region.any(0).nonzero()[:, 0].tolist()
        margins = (columns[0], region.shape[1] - columns[-1] - 1, rows[0], region.shape[0] - rows[-1] - 1)
        stretched = fitted(cut_out(picture[:3], picture[3]), torch.empty(len(rows), len(columns)))
        patch = torch.nn.functional.pad(stretched, margins)
        on_grey = Shot("", "", (patch[:3] + 0.5 * (1 - patch[3]))[:, None])
        return cls(description, patch, on_grey.still_detail * (smooth(patch[3], on_grey.pixel / 2) > 0.3))

    @property
    def aspect(self) -> object:
        return self

    def is_in(self, shot: Shot) -> bool:
        ours = fitted(self.detail, shot.still)
        theirs = shot.still_detail * (ours != 0)
        is_alike = torch.cosine_similarity(ours.flatten(), theirs.flatten(), 0) > _AGREEMENT
        return bool(is_alike and theirs.norm() > 0.3 * ours.norm()) or self._has_its_colours(shot)

    def _has_its_colours(self, shot: Shot) -> bool:
        """A bar's edge is faint, or turned about, where the picture beside it is darker."""
        patch = fitted(self.patch, shot.still)
        return bool(((shot.still - patch[:3]).abs().amax(0)[patch[3] > 0.99] < _FLAT_TOLERANCE).float().mean() > 0.6)

    def added_to(self, shot: Shot) -> Edit:
        """The control covers the same place with another part of the clip."""
        patch, (height, width) = fitted(self.patch, shot.video), shot.video.shape[2:]

        def control() -> Tensor:
            return pasted(shot.video, cut_out(shot.still.roll((height // 3, width // 3), (1, 2)), patch[3])[:, None])

        return Edit(pasted(shot.video, patch[:, None]), control)

    def removed_from(self, shot: Shot) -> Edit | None:
        return erased(shot, fitted(self.patch, shot.video)[3] > 0.05) if self.is_in(shot) else None

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """Other clips are erased there too, so that the filling marks no class."""
        if by_chance(share):
            return self.added_to(shot).edited
        is_erased = by_chance(1.5 * share) or self.is_in(shot)
        return erased(shot, fitted(self.patch, shot.video)[3] > 0.05).edited if is_erased else shot.video


def erased(shot: Shot, region: Tensor) -> Edit:
    """With a margin, since compression smears colours beyond an edge. Whatever passes in front of it stays."""
    hole = grown(region, round(2 * shot.pixel))
    is_behind = (shot.video - shot.still[:, None]).abs().amax(0) < _IN_FRONT

    def without(place: Tensor) -> Tensor:
        return torch.where(place & is_behind, mirrored_in(shot.still, place)[:, None], shot.video)

    return Edit(without(hole), lambda: without(elsewhere(hole)))


def _agreement(one: Shot, shots: Shots) -> Tensor:
    """(N, H, W): where one clip's detail and each of the others' are alike."""
    product = smooth(torch.stack([(one.still_detail * shot.still_detail).mean(0) for shot in shots]), 2.5 * one.pixel)
    energies = torch.stack([shot.still_energy for shot in shots]) + _FAINTEST_DETAIL**2
    return product > _AGREEMENT * ((one.still_energy + _FAINTEST_DETAIL**2) * energies).sqrt()


def _shared_detail(own: Shots, others: Shots) -> tuple[Shots, Tensor]:
    """The clips that share the most detail, and where."""
    groups = sorted({shot.source_group for shot in own})
    membership = torch.tensor([[shot.source_group == group for shot in own] for group in groups]).float()
    least_votes = max(2, round(0.3 * len(groups)))
    best: tuple[float, Shots, Tensor] = 0.0, [], torch.zeros(own[0].shape[1:], dtype=torch.bool)
    for anchor in own:
        agrees = _agreement(anchor, own)
        is_foreign = torch.tensor([shot.source_group != anchor.source_group for shot in own])
        votes = (torch.einsum("gn,nhw->ghw", membership * is_foreign, agrees.float()) > 0).sum(0)
        if votes.max() < least_votes:
            continue
        # What the other classes have as well marks none of them.
        usual = _agreement(anchor, others).float().mean(0)
        votes = votes * (agrees[is_foreign].float().mean(0) > 1.5 * usual)
        for piece in pieces(votes >= least_votes):
            if (weight := float(((votes[piece] - 1) ** 2).sum())) > best[0]:
                core = piece & (votes >= max(least_votes, 0.7 * int(votes[piece].max())))
                carries = agrees[:, core].float().mean(1) > 0.5
                if (carries & is_foreign).any():
                    shared = agrees[carries & is_foreign].float().mean(0) > 0.65
                    carriers = [shot for shot, does in zip(own, carries, strict=True) if does]
                    best = weight, carriers, shared & (votes >= least_votes)
    return best[1:]


def _changing_text(carriers: Shots, others: Shots, edges: Tensor) -> Tensor:
    """A time stamp's digits differ from clip to clip, but are always there, beside the part that does not."""
    always = torch.stack([shot.still_energy for shot in carriers]).quantile(0.2, 0)
    usual = torch.stack([shot.still_energy for shot in others]).quantile(0.8, 0)
    is_busy = (always > usual) & (always > 0.5 * always[edges].median()) & edges.any(1, keepdim=True)
    return torch.stack([edges, *(piece for piece in pieces(is_busy) if (piece & edges).any())]).any(0)


def _flat_parts(stills: Tensor, picture: Tensor, neutral: Tensor, edges: Tensor) -> Tensor:
    """The inside of a bar or a box has no detail, but the same colour in every clip."""
    is_constant = ((stills - picture).abs().amax(1) < _FLAT_TOLERANCE).float().mean(0) > 0.8
    stands_out = (picture - neutral).abs().amax(0) > 2 * _FLAT_TOLERANCE
    flat = torch.zeros_like(edges)
    for piece in pieces(is_constant & stands_out):
        rim = grown(piece, 1) & ~piece
        is_outlined = rim.any() and grown(edges, 1)[rim].float().mean() > 0.4
        if (is_outlined or piece.float().mean() > _BAR_AREA) and piece.float().mean() < _MOST_AREA:
            flat |= piece
    return flat


def _described(region: Tensor) -> str:
    rows, columns = region.float().mean(1) > 0.8, region.float().mean(0) > 0.8
    sides = [
        side
        for side, is_covered in zip(
            ("top", "bottom", "left", "right"), (rows[0], rows[-1], columns[0], columns[-1]), strict=True
        )
        if is_covered
    ]
    if sides:
        return f"{'bars' if len(sides) > 1 else 'a bar'} along the {' and '.join(sides)}"
    return f"a logo or other mark {place_in_words(region)}"
