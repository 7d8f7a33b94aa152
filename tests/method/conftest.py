import pytest

from wherewhen_audit.demo.network import demo_model
from wherewhen_audit.demo.render import render
from wherewhen_audit.demo.scenes import draw_scenes
from wherewhen_audit.demo.world import DEMO_WORLD
from wherewhen_audit.method.masks.problem import Problem
from wherewhen_audit.method.masks.registry import find_masks
from wherewhen_audit.models.speedups.tuning import TunedModel
from wherewhen_audit.models.videos import as_video


@pytest.fixture(scope="package")
def scenes():
    return draw_scenes(DEMO_WORLD, 2, seed=7)


@pytest.fixture(scope="package")
def video(scenes):
    return as_video(render(scenes)).contiguous()


@pytest.fixture(scope="package")
def problem(video):
    return Problem(TunedModel(demo_model(), video), video, seed=0)


@pytest.fixture(scope="package")
def fast_masks(problem):
    return find_masks(problem, "fast")
