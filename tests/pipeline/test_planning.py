"""Which clips go first, on how many workers, in what batches."""

from collections import Counter

import pytest

from testbed.stored_runs import make_clips
from wherewhen_audit import allocation
from wherewhen_audit.errors import AuditError, RunStoppedError
from wherewhen_audit.pipeline.engine.capacity import Node, first_batch_size, gpu_shares, require_room, worker_slots
from wherewhen_audit.pipeline.engine.frame_cache import FrameCache, Frames
from wherewhen_audit.pipeline.engine.retries import Backlog, FailureWatch
from wherewhen_audit.pipeline.engine.work import Failure
from wherewhen_audit.pipeline.inputs.plan import clips_to_explain, plan_clips
from wherewhen_audit.pipeline.steps.step import Item
from wherewhen_audit.schemas.config import RunConfig
from wherewhen_audit.schemas.model_card import Sampling

CLIPS = make_clips({"common": 80, "middling": 20, "rare": 2}, groups=5)
GIGABYTE = 2**30


def plan(limit, seed=0, clips=CLIPS, absent=(), begun=()):
    return plan_clips(clips, "action", seed, limit, absent, begun)


def labels(clips):
    return Counter(clip.labels["action"] for clip in clips)


def test_a_limit_is_balanced_over_classes_and_groups():
    assert labels(plan(12)) == {"common": 5, "middling": 5, "rare": 2}
    assert len({clip.source_group for clip in plan(12)}) == 12


def test_the_order_depends_on_the_seed_alone():
    assert plan(12) == plan(30)[:12] == plan(None, clips=CLIPS[::-1])[:12] != plan(12, seed=1)


def test_a_limit_keeps_what_is_begun_and_passes_over_absent_clips():
    begun = {clip.clip_id for clip in plan(12)}
    assert {clip.clip_id for clip in plan(5, seed=1, begun=begun)} == begun
    assert len(plan(20, seed=1, begun=begun)) == 20
    assert not begun & {clip.clip_id for clip in plan(90, absent=begun)}
    assert len(plan(500, absent=begun)) == len(CLIPS)


def explained(right, per_class, begun=()):
    predicted = {clip.clip_id: clip.labels["action"] if clip in right else "other" for clip in CLIPS}
    return clips_to_explain(CLIPS, "action", predicted, 0, per_class, begun)


def test_the_explained_clips_are_balanced_and_stay_the_same_on_a_resume():
    chosen = explained(CLIPS[::10], 3)
    assert labels(chosen) == {"common": 3, "middling": 3, "rare": 2}
    assert labels(chosen[:3]) == {"common": 1, "middling": 1, "rare": 1}
    for begun in (chosen[:2], chosen[-3:], chosen):
        assert {clip.clip_id for clip in explained(CLIPS[::10], 3, {one.clip_id for one in begun})} == {
            clip.clip_id for clip in chosen
        }
    assert CLIPS[1] in explained(CLIPS[::10], 3, {CLIPS[1].clip_id})
    assert len(explained(CLIPS[::10], "all")) == len(CLIPS)


def test_two_models_share_their_clips_and_each_shows_a_mistake_and_three_right_answers():
    assert explained(CLIPS[::2], 12) == explained(CLIPS[1::2], 12)
    usual = explained(CLIPS, 12)
    unusual = [clip for clip in CLIPS if clip not in usual and clip.labels["action"] == "common"]
    nearly_perfect, nearly_hopeless = explained([c for c in CLIPS if c != unusual[0]], 12), explained(unusual, 12)
    assert [clip for clip in nearly_perfect if clip not in usual] == unusual[:1]
    assert sum(clip in unusual for clip in nearly_hopeless) == 3
    assert labels(nearly_perfect) == labels(nearly_hopeless) == labels(usual)


@pytest.mark.parametrize(
    ("options", "on_gpus", "expected"),
    [
        ({}, True, {"large": 4}),
        ({"gpus_per_worker": 0.33}, True, {"large": 12}),
        ({"workers": 2}, True, {"large": 2}),
        ({}, False, {"large": 8, "small": 1}),
        ({"workers": 9}, False, {"large": 8, "small": 1}),
    ],
)
def test_workers_fit_the_nodes(options, on_gpus, expected):
    nodes = [Node("head", 0, 0, GIGABYTE), Node("large", 32, 4, 256 * GIGABYTE), Node("small", 4, 0, 6 * GIGABYTE)]
    slots = worker_slots(nodes, RunConfig(dataset="folder", **options), on_gpus)
    assert Counter(node.node_id for node in slots) == expected


@pytest.mark.parametrize(("workers", "on_gpus", "message"), [(3, True, "GPUs here hold 2"), (10**9, False, "memory")])
def test_more_workers_than_fit_are_refused(workers, on_gpus, message):
    nodes = [Node("here", 8, 2, 16 * GIGABYTE)]
    require_room(nodes, RunConfig(dataset="folder", workers=2), on_gpus)
    with pytest.raises(AuditError, match=message):
        require_room(nodes, RunConfig(dataset="folder", workers=workers), on_gpus)


@pytest.mark.parametrize(
    ("workers", "gpus", "least_share", "shares"),
    [
        (2, 2, 0.5, [1, 1]),
        (3, 2, 0.5, [1, 0.5, 0.5]),
        (4, 2, 0.25, [0.5] * 4),
        (5, 2, 0.25, [0.3333] * 5),
        (2, 0, 0.5, [0.5] * 2),
    ],
)
def test_workers_ask_for_shares_that_leave_no_gpu_idle(workers, gpus, least_share, shares):
    assert gpu_shares(workers, gpus, least_share) == shares


@pytest.mark.parametrize(
    ("room", "wanted", "held"), [(4, "", "abcd"), (3, "", "abc"), (3, "d", "abd"), (2, "bcd", "bc"), (0, "a", "")]
)
def test_a_full_cache_gives_up_its_latest_spare_clip_for_a_wanted_one(room, wanted, held):
    cache = FrameCache()
    cache.most_bytes = 4 * room + 2
    cache.want(wanted)
    cache.offer({name: Frames(name, 4, {}) for name in "abcd"})
    assert "".join(cache.held("abcd")) == held


def test_the_first_batch_fits_the_memory():
    sizes = [first_batch_size(Sampling(8, 128, 112), True, gigabytes * GIGABYTE) for gigabytes in (0, 2, 64)]
    assert sizes == [1, 2, 8]


def test_batches_grow_to_fit_but_never_back_past_a_failure():
    backlog = Backlog(2, fitted=True)
    backlog.fill((Item(clip, None) for clip in CLIPS), len(CLIPS))
    taken = backlog.take(workers=1)
    backlog.fit(2, 20)
    failed = backlog.take(workers=1)
    assert len(failed) == 20
    backlog.limit(10)
    backlog.put_back(failed)
    backlog.fit(10, 30)
    while backlog:
        batch = backlog.take(workers=1)
        assert 1 <= len(batch) <= 10
        taken += batch
    assert [item.clip for item in taken] == CLIPS


def test_only_a_run_of_failures_stops_a_run():
    failure = Failure("unreadable", "The file is empty.")
    watch = FailureWatch(earlier_successes=0)
    for _ in range(100):
        watch.record([None, failure, failure, failure])
    FailureWatch(earlier_successes=1000).record([failure] * 80)
    with pytest.raises(RunStoppedError, match="100 of the last 100"):
        watch.record([failure] * 100)


@pytest.mark.parametrize(
    ("cgroups", "files", "variables", "cores", "gigabytes"),
    [
        ("0::/job/step", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "max 100000"}, {}, 3, 512),
        ("0::/job/step", {"job/memory.max": 2 * GIGABYTE, "job/step/memory.max": "max"}, {}, 64, 2),
        (
            "3:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": 50000, "cpu,cpuacct/cpu.cfs_period_us": 10**5},
            {},
            1,
            512,
        ),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": 3 * GIGABYTE}, {}, 64, 3),
        ("0::/", {}, {"SLURM_CPUS_PER_TASK": "6", "SLURM_MEM_PER_NODE": "8192"}, 6, 8),
        ("0::/", {}, {"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_CPU": "1024", "SLURM_MEM_PER_NODE": "0"}, 4, 4),
    ],
)
def test_an_allocation_limits_embedded_ray(tmp_path, monkeypatch, cgroups, files, variables, cores, gigabytes):
    for name, content in {"own": cgroups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    machine = allocation.psutil.virtual_memory()._replace(total=512 * GIGABYTE)
    monkeypatch.setattr(allocation, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(allocation, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("os.environ", variables)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: machine)
    assert (allocation.allocated_cores(), allocation.allocated_memory_bytes()) == (cores, gigabytes * GIGABYTE)
