"""`Mm` under optimisation by Adam: with the paper's straight-through gradient, or with one from drawn orders.

The slope at one keep-set does not predict what freezing a whole frame does, and frames that keep a prediction need not
be those that it depends on. So `DrawnMask` draws an order from its logits at each step (Plackett-Luce), cuts it, and
scores the clip with the top frames frozen, or with only those kept. An order that scores better than is usual at that
cut becomes likelier (the score-function gradient of Williams, 1992).
"""

import itertools
from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhen_audit.method.freeze import KEEP_THRESHOLD, freeze_frames, kept_frames
from wherewhen_audit.method.heads import motion_head
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.perturb import frame_change
from wherewhen_audit.models.contract import Logits

_MAX_CUTS = 7
_FORGETTING = 0.2  # of the usual score at a cut


@dataclass(frozen=True)
class DrawSettings:
    deletion_weight: float = 1.0  # of the probability with the top frames frozen
    keeping_weight: float = 0.4  # of the probability with only those kept
    adam_epsilon: float = 1e-3  # so that the order cannot outrun the level where the model is indifferent to it


@dataclass(frozen=True)
class MotionSettings:
    # These two keep every frame for about half of the steps. A frozen frame gets no gradient for `Ma`, so its pixels
    # must be in order by then, or a deletion curve finds the evidence intact there.
    learning_rate: float = 0.01
    starting_frame_logit: float = 2.5
    frame_budget: float = 0.25
    budget_weight: float = 0.2
    flow_weight: float = 0.02
    draws: DrawSettings | None = None  # with None, the gradient is straight-through


DRAWN = MotionSettings(learning_rate=0.05, starting_frame_logit=12.5, draws=DrawSettings())


class StraightThroughMask:
    def __init__(self, problem: Problem, settings: MotionSettings) -> None:
        self.problem, self.settings = problem, settings
        self.logits = problem.starting_logits(settings.starting_frame_logit)
        self.optimiser: torch.optim.Optimizer = torch.optim.Adam([self.logits], settings.learning_rate)
        self._flow_cost = _flow_cost(problem, settings)

    def values(self) -> Tensor:
        return self.logits.sigmoid()

    def frozen(self, video: Tensor, motion: Tensor) -> Tensor:
        return freeze_frames(video, motion)

    def penalty(self, motion: Tensor, perturbed: Logits) -> Tensor:
        # The budget counts the frames that are really kept; the gradient goes straight through the threshold.
        share = (kept_frames(motion) + motion - motion.detach()).mean(1)
        excess = (share - self.settings.frame_budget - 1e-6).relu()
        return self.settings.budget_weight * excess + (motion * self._flow_cost).mean(1)


class DrawnMask:
    """Its logits are a level, which says how many frames are kept, plus an order, which says which."""

    def __init__(self, problem: Problem, settings: MotionSettings, draws: DrawSettings) -> None:
        self.problem, self.settings = problem, settings
        self.level = problem.video.new_full((problem.clips, 1), settings.starting_frame_logit).requires_grad_()
        self.order = problem.starting_logits(0.0)
        self.optimiser = torch.optim.Adam([self.level, self.order], settings.learning_rate, eps=draws.adam_epsilon)
        self._flow_cost = _flow_cost(problem, settings)
        self._generator, self._score = problem.generator(), problem.freezing(problem.model.quick)
        cuts = torch.linspace(1, problem.frames - 1, min(problem.frames - 1, _MAX_CUTS)).round().int().tolist()
        weights = [weight for weight in (draws.deletion_weight, -draws.keeping_weight) if weight]
        self._turns = itertools.cycle(itertools.product(cuts, weights))
        self._usual: dict[tuple[int, float], Tensor] = {}

    def values(self) -> Tensor:
        return (self.level + self.order - self.order.mean(1, keepdim=True)).sigmoid()

    def frozen(self, video: Tensor, motion: Tensor) -> Tensor:
        return freeze_frames(video, motion.detach())

    def penalty(self, motion: Tensor, perturbed: Logits) -> Tensor:
        """A stand-in with the right gradient. The level rises if the prediction is lost, and falls if over budget."""
        is_over = kept_frames(motion).float().mean(1) > self.settings.frame_budget + 1e-6
        is_enough = self.problem.clearly_kept(perturbed) & (motion >= KEEP_THRESHOLD).any(1)
        slope = torch.where(is_enough, is_over.float(), -1.0)
        count = self.settings.budget_weight * slope * self.level[:, 0]
        return count + (motion * self._flow_cost).mean(1) + self._drawn_term()

    def _drawn_term(self) -> Tensor:
        cut, weight = turn = next(self._turns)
        gumbel = -torch.empty(self.problem.frames).exponential_(generator=self._generator).log()
        drawn = (self.order.detach() + gumbel.to(self.order.device)).argsort(dim=1, descending=True)
        is_top = drawn.argsort(1) < cut
        with torch.no_grad():  # on the sharp clip, since `Ma` learns to keep the prediction whatever the frames
            logits = self._score(~is_top if weight > 0 else is_top)
            probability = self.problem.probability(logits, motion_head(logits))
        usual = self._usual.get(turn, probability)
        self._usual[turn] = usual.lerp(probability, _FORGETTING)
        in_turn = self.order.gather(1, drawn)
        log_likelihood = (in_turn - in_turn.flip(1).logcumsumexp(1).flip(1))[:, :cut].sum(1)
        return weight * (probability - usual) * log_likelihood


def start_motion_mask(problem: Problem, settings: MotionSettings) -> StraightThroughMask | DrawnMask:
    return DrawnMask(problem, settings, settings.draws) if settings.draws else StraightThroughMask(problem, settings)


def _flow_cost(problem: Problem, settings: MotionSettings) -> Tensor:
    energy = frame_change(problem.video).mean((2, 3))
    stillness = 1 - energy / energy.amax(1, keepdim=True).clamp(min=1e-8)
    return stillness * settings.flow_weight * (len(problem.targets) == 1)
