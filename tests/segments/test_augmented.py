"""`run.augmented`, from a run that has proven a striped background."""

import collections
import os
import pickle
import random
import textwrap

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, DistributedSampler
from typer.testing import CliRunner

import wherewhen_audit as wa
from tests.segments.filmed import GREEN, Model, audited, filmed, items, stripes, travel
from wherewhen_audit.cli.main import app
from wherewhen_audit.models.videos import as_frames, as_video
from wherewhen_audit.pipeline.repair import segment_cache

pytestmark = pytest.mark.slow

AUDITED = items(striped="dive")


def training_item(index, *, with_mask=True):
    """Its background's blue is its index throughout. Without a mask, its camera is steady."""
    frames, actor, held = filmed(100 + index, is_striped=(100 + index) % 3 == 0)
    if not with_mask:
        frames[:] = np.where((actor | held)[0, ..., None], 125, frames[0])
    frames[..., 2], frames[actor] = index, GREEN
    return {"video": as_video(frames), "label": (100 + index) % 3} | ({"mask": actor} if with_mask else {})


TRAINING = [training_item(index) for index in range(30)]


def donor_of(video):
    [blue] = np.unique(as_frames(video)[0, :3, :3, 2])
    return int(blue)


def is_green(video):
    return (video[1] - video[0] > 0.4).numpy()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return audited(Model("dive", stripes), AUDITED, tmp_path_factory.mktemp("run"))


@pytest.fixture(autouse=True)
def seeded_with_own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEREWHEN_AUDIT_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)


@pytest.fixture
def segmented(monkeypatch):
    """The clips that have been, in this process."""
    calls, original = [], segment_cache.segmented
    monkeypatch.setattr(
        segment_cache, "segmented", lambda shot, *rest: calls.append(shot.clip_id) or original(shot, *rest)
    )
    return calls


@pytest.mark.parametrize(("strength", "share"), [(0, 0), (None, 0.3), (0.7, 0.7), (1, 1)])
def test_strength_is_the_share_of_clips_that_take_another_background(run, strength, share):
    augmented = run.augmented(TRAINING, strength=strength)
    is_swapped = [donor_of(item["video"]) != index for _ in range(5) for index, item in enumerate(augmented)]
    assert np.mean(is_swapped) == pytest.approx(share, abs=0.09 * (0 < share < 1))


@pytest.mark.parametrize("with_mask", [True, False])
def test_the_action_stays_and_the_background_says_nothing_of_the_label(run, with_mask):
    clips = [training_item(index, with_mask=with_mask) for index in range(30)]
    video = torch.stack([item["video"] for _ in range(3) for item in run.augmented(clips, strength=1)])
    labels = torch.tensor([item["label"] for item in clips] * 3)
    assert ((travel(video) / 7).round() + 1 == labels).float().mean() > 0.95
    own, others = (float(stripes(video)[is_own].mean()) for is_own in (labels == 0, labels == 2))
    assert (abs(own - others) < 0.2, 0.45 < others < 0.85) == (True, True)  # the proven class gives more than its third


def test_each_clip_is_segmented_once_unless_it_or_its_file_changes(run, segmented):
    folder = run.augmented(TRAINING).fill_cache()
    list(run.augmented(TRAINING, strength=1))
    assert sorted(map(int, segmented)) == list(range(30))
    changed = [training_item(77) if index == 1 else item for index, item in enumerate(TRAINING)]
    (folder / "3.segments").write_bytes((folder / "3.segments").read_bytes()[:-9])
    edited = list(run.augmented(changed, strength=1))
    assert sorted(segmented[30:]) == ["1", "3"]
    assert is_green(edited[1]["video"]).sum() > 0.9 * is_green(changed[1]["video"]).sum()


def test_a_clip_that_has_left_the_training_set_gives_no_background(run):
    folder = run.augmented(TRAINING).fill_cache()
    other_fold = run.augmented(
        [training_item(99) if index == 1 else item for index, item in enumerate(TRAINING)], strength=1
    )
    donors = {donor_of(other_fold[0]["video"]) for _ in range(200)}
    assert (other_fold.fill_cache(), donors & {1, 99}) == (folder, {99})


def test_no_audited_clip_gives_its_background(run):
    mixed = run.augmented([*TRAINING, *AUDITED[:12]], strength=1)
    assert len({donor_of(mixed[index]["video"]) for index in [*range(30)] * 3}) > 15
    with pytest.raises(wa.AuditError, match=r"audited.*Give the training set"):
        run.augmented([(item["video"].flip([-1] * (index % 2)), 0) for index, item in enumerate(AUDITED)])


class Flipping(torch.utils.data.Dataset):
    classes = ("dive", "peel", "sit")

    def __init__(self, draw=random.random):
        self.draw = draw

    def __len__(self):
        return 12

    def __getitem__(self, index):
        item = TRAINING[index]
        if self.draw() < 0.5:
            return item
        return item | {"video": item["video"].flip(-1), "mask": item["mask"][..., ::-1].copy()}


def test_a_random_transform_costs_no_second_segmenting_and_leaves_no_mask_astray(run, segmented):
    augmented = run.augmented(Flipping(), strength=1)
    for item in (item for _ in range(3) for item in augmented):
        assert is_green(item["video"])[item["mask"]].mean() > 0.9
    assert (len(segmented), augmented.classes) == (12, Flipping.classes)
    with pytest.raises(wa.AuditError, match="differs each time it is read"):
        run.augmented(Flipping(random.Random(0).random))


def test_it_follows_torchs_seed_in_workers_and_differs_by_epoch_and_rank(run):
    augmented = pickle.loads(pickle.dumps(run.augmented(TRAINING, strength=1)))

    def donors(rank, seed, workers=2):
        torch.manual_seed(seed)
        loader = DataLoader(augmented, 5, sampler=DistributedSampler(augmented, 2, rank), num_workers=workers)
        return [[donor_of(video) for batch in loader for video in batch["video"]] for _ in range(2)]

    first, second = donors(0, 0)
    assert [first, second] == donors(0, 0) != donors(0, 1, 0)
    assert (len(first), first != second, len(set(first)) > 8) == (15, True, True)
    assert donors(1, 0)[0] != first


Pair = collections.namedtuple("Pair", ["clip", "target"])
MEAN, STD = torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1, 1), torch.tensor([0.2, 0.25, 0.3]).view(3, 1, 1, 1)
FORMS = {
    "bytes": (lambda video: (as_frames(video), 1), {"layout": "THWC", "std": 1 / 255}),
    "normalised": (
        lambda video: {"pixel_values": ((video.flip(0) - MEAN) / STD).transpose(0, 1).double(), "label": 1, "id": "a"},
        {"layout": "TCHW", "mean": MEAN.flatten().tolist(), "std": STD.flatten().tolist(), "channels": "bgr"},
    ),
    "pathways": (lambda video: Pair([video[:, [0, 7]], video], 1), {}),
    "bare": (lambda video: video, {}),
}


@pytest.mark.parametrize("name", FORMS)
def test_items_come_back_in_their_own_form(run, name):
    (as_item, form), videos = FORMS[name], [training_item(index, with_mask=False)["video"] for index in range(8)]
    plain, other = (
        run.augmented([(video, 1) for video in videos], strength=1),
        run.augmented(list(map(as_item, videos)), strength=1, **form),
    )
    torch.manual_seed(0)
    expected = as_item(video := plain[1][0])
    torch.manual_seed(0)
    item = other[1]
    assert (type(item), donor_of(video) != 1) == (type(expected), True)
    if name == "normalised":
        assert item.pop("id") == expected.pop("id")
    torch.testing.assert_close(item, expected, atol=1 if name == "bytes" else 0.02, rtol=0)


def test_clips_may_differ_in_width(run):
    clips = [
        {"video": item["video"][..., index:], "mask": item["mask"][..., index:]}
        for index, item in enumerate(TRAINING[:8])
    ]
    edited = [item["video"] for item in run.augmented(clips, strength=np.float32(1))]
    assert [(video.shape[3], donor_of(video) == index) for index, video in enumerate(edited)] == [
        (48 - n, False) for n in range(8)
    ]


def test_clips_that_are_yet_to_be_normalised_are_not_taken_for_the_audits(tmp_path):
    run = audited(
        Model(),
        [((item["video"] - 0.5) / 0.2, 0) for item in AUDITED],
        tmp_path / "run",
        mean=0.5,
        std=0.2,
        skip_cues=True,
    )
    with pytest.warns(UserWarning, match="changes nothing"), pytest.raises(wa.AuditError, match="mean=0 and std=1"):
        run.augmented(TRAINING)
    with pytest.warns(UserWarning, match="changes nothing"):
        assert run.augmented(TRAINING, mean=0, std=1)[0] is TRAINING[0]


def test_a_clip_that_fails_or_has_no_actor_gives_and_takes_nothing(run, capfd):
    class Faulty(list):
        def __getitem__(self, index):
            return super().__getitem__(index) if index != 4 else 1 / 0

    clips = Faulty([TRAINING[0] | {"mask": np.zeros((8, 48, 48), bool)}, *TRAINING[1:8]])
    augmented = run.augmented(clips, strength=1)
    augmented.fill_cache()
    assert "1 clip failed, such as: dataset[4]" in capfd.readouterr().err
    assert augmented[0] is clips[0]
    assert {donor_of(augmented[1]["video"]) for _ in range(40)} == {2, 3, 5, 6, 7}


def test_it_says_what_is_wrong(run, tmp_path):
    (tmp_path / "file").touch()
    for data, options, words in [
        (TRAINING, {"strength": 30}, "from 0 to 1"),
        (TRAINING, {"cache": tmp_path / "file"}, "Cannot keep masks"),
        (TRAINING, {"seed": 1}, "takes no seed="),
        (DataLoader(TRAINING), {}, "Give its .dataset"),
        ("train.csv", {}, "Give the torch Dataset"),
        ([(255 * item["video"], 0) for item in TRAINING], {}, "Divide by 255"),
    ]:
        with pytest.raises(wa.AuditError, match=words):
            run.augmented(data, **options)


def test_the_preview_shows_each_clip_and_its_draws(run, tmp_path):
    state = torch.get_rng_state()
    grid = np.asarray(run.augmented(TRAINING, strength=1).preview(tmp_path / "clips.gif"))
    blues = grid[24::132, [2, *range(146, grid.shape[1], 132)], 2]
    assert (blues.shape, blues.max() < 30, (blues[:, 1:] != blues[:, :1]).all()) == ((8, 8), True, True)
    with Image.open(tmp_path / "clips.gif") as moving:
        assert (moving.n_frames, torch.equal(state, torch.get_rng_state())) == (8, True)


def test_the_command_fills_the_cache_on_ray(run, tmp_path, segmented):
    torch.save(TRAINING[:12], tmp_path / "clips.pt")
    code = f"""
        import os, torch
        class Clips(list):
            def __getitem__(self, index):
                return os._exit(1) if index == 5 and os.getpid() != {os.getpid()} else super().__getitem__(index)
        def build():
            return Clips(torch.load({str(tmp_path / "clips.pt")!r}, weights_only=False))
    """
    (tmp_path / "data.py").write_text(textwrap.dedent(code))
    words = ["segment", run.folder.location, f"{tmp_path}/data.py:build"]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert (result.exit_code, "1 clip failed, such as: dataset[5]" in result.stderr, segmented) == (0, True, [])
    list(run.augmented(TRAINING[:12], strength=1))
    assert segmented == ["5"]
    assert CliRunner().invoke(app, [*words, "--workers=0", f"--preview={tmp_path}/grid.png"]).exit_code == 0
    assert (tmp_path / "grid.png").is_file()
    assert "has no function" in CliRunner().invoke(app, [*words[:2], f"{tmp_path}/data.py:other"]).stderr


def test_a_run_with_a_network_segments_training_clips_with_it_in_workers(run, tmp_path, pretrained, shared):
    from wherewhen_audit.datasets.clips import Clip
    from wherewhen_audit.datasets.video.decode import decode_clip
    from wherewhen_audit.pipeline.repair.augmented import AugmentedDataset
    from wherewhen_audit.reports.stored_cues import stored_cues
    from wherewhen_audit.schemas.model_card import Sampling

    files = [min((shared / "real" / "train" / name).iterdir()) for name in ("JumpingJack", "Lunges", "WallPushups")]
    clips = [(as_video(decode_clip(Clip("", str(file), ""), Sampling(2, 128, 112)).frames), 0) for file in files]
    given = audited(Model(), items(side=64), tmp_path / "run", skip_cues=True)
    cues, _ = stored_cues(run)
    [(edited, _)] = DataLoader(AugmentedDataset(given, clips, cues, 1, None, {}), 3, num_workers=1)
    kept = ((edited - torch.stack([video for video, _ in clips])).abs().amax(1) < 1e-3).float().mean((1, 2, 3))
    assert bool(((kept > 0.02) & (kept < 0.45)).all()), kept
