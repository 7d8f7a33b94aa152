"""`Mm` from forward passes: the order of frames whose freezing makes the prediction fall soonest.

Eight frames have 255 keep-sets, and an order is a chain of them from all frames down to one. A Gaussian process
estimates every set's log-odds from the few that were scored. Dynamic programming finds the chain that could be best,
its least certain set is scored, and so on. A longer clip is ordered in eight runs of neighbouring frames.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from wherewhen_audit.method.curves import ranks
from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.heads import motion_head
from wherewhen_audit.method.masks.problem import Problem, motion_from_order
from wherewhen_audit.method.perturb import frame_change

_MAX_RUNS = 8
_NEVER = 1e9


@dataclass(frozen=True)
class OrderSettings:
    scored_sets: int = 24
    frame_budget: float = 0.25
    sufficiency_weight: float = 0.2  # the cost, against deletion AUC, of top frames that lose the prediction
    flow_weight: float = 0.01  # decides for frames with motion where the model is indifferent
    optimism: float = 1.0  # in standard deviations, while searching
    caution: float = 0.3  # in standard deviations, for the final order


@torch.no_grad()
def find_motion_mask(problem: Problem, settings: OrderSettings) -> tuple[Tensor, Tensor]:
    """`Mm` and its keep-set: the fewest top frames, from the budget up, that keep the prediction."""
    sets = _KeepSets(problem, settings)
    score = problem.freezing(problem.model.quick)
    head = motion_head(problem.targets)
    estimate = _Estimate(sets.similarity(), problem.log_odds(problem.intact, head))
    for turn in range(min(settings.scored_sets, sets.all_runs - 1)):
        if turn < len(sets.openers):
            chosen = torch.full_like(problem.targets[head], sets.openers[turn])
        else:
            low, high = estimate.probabilities(settings.optimism)
            chain, _ = sets.best_chain(low, high)
            candidates = torch.cat([chain, sets.all_runs - chain[:, sets.budget_runs, None]], 1)
            chosen = candidates.gather(1, (high - low).gather(1, candidates).argmax(1, keepdim=True))
        estimate.observe(chosen, problem.log_odds(score(sets.frames[chosen[:, 0]]), head))

    low, high = estimate.probabilities(settings.caution)
    _, run_order = sets.best_chain(high, low)
    run_places = run_order.argsort(1)[:, sets.run_of_frame]
    places = ranks(sets.energy / 2 - run_places, problem.generator())

    keep = torch.ones_like(places, dtype=torch.bool)
    settled = torch.zeros_like(keep[:, :1])
    for runs in range(sets.budget_runs, sets.runs):
        enough = problem.clearly_kept(score(run_places < runs))[:, None] & ~settled
        keep, settled = torch.where(enough, run_places < runs, keep), settled | enough
        if settled.all():
            break
    return motion_from_order(places, keep.sum(1, keepdim=True))


class _KeepSets:
    """Set number n keeps the runs whose bits are set in n."""

    def __init__(self, problem: Problem, settings: OrderSettings) -> None:
        device = problem.video.device
        self.runs = min(problem.frames, _MAX_RUNS)
        self.budget_runs = min(max(2, round(settings.frame_budget * self.runs)), self.runs - 1)
        self.all_runs = 2**self.runs - 1
        self.openers = (1, 2 ** (self.runs - 1), 2 ** (self.runs // 4) | 2 ** (self.runs * 2 // 3))
        self.run_of_frame = torch.arange(problem.frames, device=device) * self.runs // problem.frames
        numbers, bits = torch.arange(2**self.runs, device=device)[:, None], 2 ** torch.arange(self.runs, device=device)
        self._members, self._without = (numbers & bits) > 0, numbers ^ bits
        self._sizes = self._members.sum(1)
        self.frames = self._members[:, self.run_of_frame]

        energy = frame_change(problem.video).mean((2, 3))
        self.energy = energy / energy.amax(1, keepdim=True).clamp(min=1e-8)
        ends = (self._sizes == 1) | (self._sizes == self.runs)
        self._trapezoid = torch.where(ends, 0.5, 1.0) / (self.runs - 1)
        self._flow_cost = settings.flow_weight * self.energy @ self.frames.T.float() / problem.frames
        self._sufficiency = settings.sufficiency_weight * (self._sizes == self.runs - self.budget_runs)

    def similarity(self) -> Tensor:
        """Sets are alike if they keep the same runs, show the same clip, or have a like span and size."""
        source = source_frames(self._members).float()
        shape = torch.stack([(source[:, -1] - source[:, 0]) / 3, 1.5 * self._sizes.clamp(min=1).log()], 1)

        def gaps(features: Tensor) -> Tensor:
            return (features[:, None] - features).abs()

        same_runs = (-gaps(self._members.float()).sum(2) / 4).exp()
        return 1 + 0.3 * same_runs + (-gaps(source).mean(2) / 3).exp() + (-gaps(shape).square().sum(2) / 2).exp()

    def best_chain(self, when_left: Tensor, when_kept: Tensor) -> tuple[Tensor, Tensor]:
        """The sets along the cheapest chain, and the run that each step freezes, from probabilities (B, sets)."""
        # Flipping pairs each set with its complement: the top frames that were frozen on the way to it.
        cost = (when_left + self._flow_cost) * self._trapezoid + (1 - when_kept.flip(1)) * self._sufficiency
        total = cost
        for size in range(2, self.runs + 1):
            onward = torch.where(self._members, total[:, self._without], _NEVER).amin(2)
            total = torch.where(self._sizes == size, cost + onward, total)
        chain, order = [torch.full((len(cost),), self.all_runs, device=cost.device)], []
        for _ in range(self.runs):
            options = self._without[chain[-1]]
            order.append(torch.where(self._members[chain[-1]], total.gather(1, options), _NEVER).argmin(1))
            chain.append(options.gather(1, order[-1][:, None])[:, 0])
        return torch.stack(chain[:-1], 1), torch.stack(order, 1)


class _Estimate:
    """A Gaussian process over keep-sets for each clip, updated one observation at a time."""

    def __init__(self, similarity: Tensor, intact_log_odds: Tensor) -> None:
        self._similarity = similarity
        self._mean = intact_log_odds[:, None].expand(-1, len(similarity))
        self._factors = self._mean.new_zeros(len(self._mean), 0, len(similarity))
        self._squared_surprises = torch.zeros_like(self._mean[:, :1])
        self.observe(torch.full_like(self._mean[:, :1], len(similarity) - 1, dtype=torch.long), intact_log_odds)

    def observe(self, sets: Tensor, log_odds: Tensor) -> None:
        explained = (self._factors.take_along_dim(sets[:, None], 2) * self._factors).sum(1)
        covariance = self._similarity[sets[:, 0]] - explained
        deviation = (covariance.gather(1, sets).clamp(min=0) + 1e-4).sqrt()
        surprise = (log_odds[:, None] - self._mean.gather(1, sets)) / deviation
        self._mean = self._mean + covariance / deviation * surprise
        self._factors = torch.cat([self._factors, (covariance / deviation)[:, None]], 1)
        self._squared_surprises = self._squared_surprises + surprise**2

    def probabilities(self, deviations: float) -> tuple[Tensor, Tensor]:
        """A lower and an upper estimate for every set."""
        variance = (self._similarity.diagonal() - self._factors.square().sum(1)).clamp(min=0)
        spread = deviations * (variance * self._squared_surprises / self._factors.shape[1]).sqrt()
        return (self._mean - spread).sigmoid(), (self._mean + spread).sigmoid()
