"""A logo, caption, time stamp or bars. Each mark is a cue of its own, also if it shows in only some frames."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from wherewhen_audit.cues.cue import Cue, Edit, Shots, by_chance
from wherewhen_audit.cues.shared_detail import AGREEMENT, FLAT_TOLERANCE, Mark, covered_sides, shared_marks
from wherewhen_audit.cues.shot import Shot, measured
from wherewhen_audit.method.pixels import (
    cut_out,
    elsewhere,
    fitted,
    grown,
    mirrored_in,
    pasted,
    place_in_words,
    smooth,
)
from wherewhen_audit.schemas.cue_records import CueKind

_IN_FRONT = 0.25  # a change of colour that no see-through overlay shows
_MOST_MARKS = 4
_ASKED_CARRIERS = 5
_REACH = 0.25  # of the frame: how far an actor is sought from where the mark would be


@dataclass(frozen=True, eq=False)
class Overlay(Cue):
    kind = CueKind(
        "overlay", "Overlay", "overlay", "logos", layer=7, hides_others=True, travels_with_scene=True, is_artefact=True
    )
    patch: Tensor  # (4, H, W)
    detail: Tensor  # (3, H, W): by which it is recognised, and 0 elsewhere
    # (N, T): the frames that show it in some of the class's clips. Empty if it is there throughout.
    showings: Tensor = field(default_factory=lambda: torch.empty(0))

    @classmethod
    def propose_each(cls, own: Shots, others: Shots) -> list[Self]:
        found: list[Self] = []
        for cue, carriers in (*cls._lasting(own, others), *cls._fleeting(own, others)):
            if len(found) < _MOST_MARKS and not any(map(cue.is_like, found)) and not cue._is_actor(carriers):
                found.append(cue)
        return found

    @classmethod
    def _of(cls, mark: Mark) -> Self:
        return cls(_described(mark.region), cut_out(mark.picture, mark.region.float()), mark.detail)

    @classmethod
    def _lasting(cls, own: Shots, others: Shots) -> Iterator[tuple[Self, Shots]]:
        return ((cls._of(mark), mark.carriers) for mark in shared_marks(own, others))

    @classmethod
    def _fleeting(cls, own: Shots, others: Shots) -> Iterator[tuple[Self, Shots]]:
        clips = {_busiest(shot): shot for shot in own}
        for mark in shared_marks(list(clips), list(map(_busiest, others))):
            cue, carriers = cls._of(mark), [clips[one] for one in mark.carriers]
            likeness = torch.stack(
                [_likeness(cue.detail, _frame_detail(one)) for one in carriers[: 2 * _ASKED_CARRIERS]]
            )
            showings = (likeness > AGREEMENT).float()
            # A mark is there or it is not, while every frame has some of the trail of a slow actor.
            if 0 < showings.mean(1).median() <= 0.75 and (likeness.amax(1) - likeness.amin(1)).median() > 0.45:
                words = f"{cue.description}, in some frames"
                yield replace(cue, description=words, showings=showings[showings.any(1).bool()]), carriers

    def is_like(self, other: Cue) -> bool:
        assert isinstance(other, Overlay)
        ours, theirs = self.patch[3], other.patch[3]
        return bool((ours * theirs).sum() > 0.3 * min(ours.sum(), theirs.sum()))

    def _is_actor(self, carriers: Shots) -> bool:
        """An actor who is slow, or still, may be in the same place in many clips too."""
        asked, region = carriers[:_ASKED_CARRIERS], self.patch[3] > 0.5
        bodies = [grown(parts.actor.any(0), 2) for shot in asked if (parts := shot.parts) and not parts.is_rough]
        if sum(body[region].float().mean() > 0.9 for body in bodies) > 0.75 * len(asked):
            return True
        return not covered_sides(region) and sum(map(self._moves_in, asked)) > len(asked) / 2

    def _moves_in(self, shot: Shot) -> bool:
        """Whether, in some frames, it is found nearby and not in its place."""
        rows, columns = (self.detail != 0).any(0).nonzero().T.tolist()
        box = (..., slice(min(rows), max(rows) + 1), slice(min(columns), max(columns) + 1))
        template, reach = self.detail[box][None], round(_REACH * shot.side)
        frames = functional.pad(_frame_detail(shot), (reach,) * 4)
        frames = frames[..., box[1].start : box[1].stop + 2 * reach, box[2].start : box[2].stop + 2 * reach]
        energies = _correlated(frames.square(), (template != 0).float()).clamp(min=0.25 * template.square().sum())
        likeness = _correlated(frames, template) / (energies.sqrt() * template.norm())
        best, in_place = likeness.amax((1, 2)), likeness[:, reach, reach]
        return int((best > (in_place + 0.2).clamp(min=AGREEMENT + 0.05)).sum()) >= max(1, len(best) / 4)

    @classmethod
    def is_agreed(cls, share_of_folds: float, own: Mapping[Shot, Cue], others: Mapping[Shot, Cue]) -> bool:
        """Any few clips share some edge by chance, so it must mark the class in clips that did not propose it."""
        carriers = [shot for shot, cue in own.items() if cue.is_in(shot)]
        if len({shot.source_group for shot in carriers}) < 2:
            return False
        usual = sum(cue.is_in(shot) for shot, cue in others.items()) / max(1, len(others))
        return len(carriers) / len(own) > min(3 * usual, usual + 0.3)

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
        if len(self.showings):
            return bool(self._frames_showing(shot).any())
        return bool(_likeness(fitted(self.detail, shot.still), shot.still_detail) > AGREEMENT) or self._has_its_colours(
            shot
        )

    def _frames_showing(self, shot: Shot) -> Tensor:
        return _likeness(fitted(self.detail, shot.video), _frame_detail(shot)) > AGREEMENT

    def _has_its_colours(self, shot: Shot) -> bool:
        """A bar's edge is faint, or turned about, where the picture beside it is darker."""
        patch = fitted(self.patch, shot.still)
        return bool(((shot.still - patch[:3]).abs().amax(0)[patch[3] > 0.99] < FLAT_TOLERANCE).float().mean() > 0.6)

    def added_to(self, shot: Shot) -> Edit:
        """The control covers the same place with another part of the clip."""
        patch, (frames, height, width) = fitted(self.patch, shot.video), shot.video.shape[1:]
        shown = patch.new_ones(1, 1, 1)
        if len(self.showings):
            shown = functional.interpolate(shot.one_of(self.showings)[None, None], frames).to(patch).view(-1, 1, 1)

        def control() -> Tensor:
            cover = cut_out(shot.still.roll((height // 3, width // 3), (1, 2)), patch[3])
            return pasted(shot.video, cover[:, None] * shown)

        return Edit(pasted(shot.video, patch[:, None] * shown), control)

    def removed_from(self, shot: Shot) -> Edit | None:
        if not self.is_in(shot):
            return None
        region = fitted(self.patch, shot.video)[3] > 0.05
        return _erased_in(shot, region, self._frames_showing(shot)) if len(self.showings) else erased(shot, region)

    def scrambled(self, shot: Shot, share: float) -> Tensor:
        """Other clips are erased there too, so that the filling marks no class."""
        if len(self.showings):
            return super().scrambled(shot, share)
        if by_chance(share):
            return self.added_to(shot).edited
        is_erased = by_chance(1.5 * share) or self.is_in(shot)
        return erased(shot, fitted(self.patch, shot.video)[3] > 0.05).edited if is_erased else shot.video


def _erased_in(shot: Shot, region: Tensor, is_shown: Tensor) -> Edit:
    hole = grown(region, round(2 * shot.pixel))

    def without(place: Tensor) -> Tensor:
        return torch.where(is_shown[:, None, None], mirrored_in(shot.video, place), shot.video)

    return Edit(without(hole), lambda: without(elsewhere(hole)))


def erased(shot: Shot, region: Tensor) -> Edit:
    """With a margin, since compression smears colours beyond an edge. Whatever passes in front of it stays."""
    hole = grown(region, round(2 * shot.pixel))
    is_behind = (shot.video - shot.still[:, None]).abs().amax(0) < _IN_FRONT

    def without(place: Tensor) -> Tensor:
        return torch.where(place & is_behind, mirrored_in(shot.still, place)[:, None], shot.video)

    return Edit(without(hole), lambda: without(elsewhere(hole)))


def _frame_detail(shot: Shot) -> Tensor:
    """(T, 3, H, W), as `still_detail` is made."""
    frames = shot.video.transpose(0, 1)
    return frames - smooth(frames, 1.5 * shot.pixel)


@measured
def _busiest(shot: Shot) -> Shot:
    """A still that takes each place from the frame with the most detail there, and so has any mark that ever shows."""
    energy = smooth(_frame_detail(shot).square().mean(1), 5 * shot.pixel)
    picture = shot.video.gather(1, energy.argmax(0).expand(3, 1, -1, -1))
    return Shot(shot.clip_id, shot.source_group, picture)


def _correlated(frames: Tensor, template: Tensor) -> Tensor:
    """(T, h, w): at each place where the template (1, 3, ...) fits. A large one would make a convolution slow."""
    size = frames.shape[2:]
    spectrum = (torch.fft.rfft2(frames) * torch.fft.rfft2(template, size).conj()).sum(1)
    return torch.fft.irfft2(spectrum, size)[:, : size[0] - template.shape[2] + 1, : size[1] - template.shape[3] + 1]


def _likeness(ours: Tensor, theirs: Tensor) -> Tensor:
    """Of each picture's detail (..., 3, H, W) to ours. It is 0 for one that is too faint to be the same."""
    theirs = (theirs * (ours != 0)).flatten(-3)
    return torch.cosine_similarity(ours.flatten(), theirs, -1) * (theirs.norm(dim=-1) > 0.3 * ours.norm())


def _described(region: Tensor) -> str:
    if sides := covered_sides(region):
        return f"{'bars' if len(sides) > 1 else 'a bar'} along the {' and '.join(sides)}"
    return f"a logo or other mark {place_in_words(region)}"
