"""`Mm` from forward passes."""

import torch
from torch import Tensor

from wherewhen_audit.method.curves import ranks
from wherewhen_audit.method.masks import Problem
from wherewhen_audit.method.freeze import source_frames
from wherewhen_audit.method.heads import motion_head


def order_frames(problem: Problem) -> Tensor:
    score = problem.model.quick.reordering(problem.video)
    sets = (torch.rand(16, problem.frames, generator=problem.generator()) < 0.4).to(problem.video.device)
    values = torch.stack(
        [problem.log_odds(score(source_frames(one).expand(problem.clips, -1)), motion_head(problem.targets)) for one in sets], 1
    )
    return ranks((values - values.mean(1, keepdim=True)) @ sets.float(), problem.generator())
