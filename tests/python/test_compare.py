"""`compare --shortcuts` and its gate. The second class has a logo, and its patch moves the other way."""

import pytest
import torch
from torch.nn import functional

import wherewhen_audit as wa
from tests.python.cued_clips import CUES, NAMES, Reader, dataset
from tests.python.test_repair import command
from wherewhen_audit import api
from wherewhen_audit.pipeline.inputs import python_call

pytestmark = pytest.mark.slow


def drawn(frames, rng):
    return CUES["overlay"][0](CUES["colour"][0](frames[::-1].copy(), rng), rng)


CLIPS = [(video, label, str(number)) for number, (video, label, _) in enumerate(dataset(drawn, 64))]


def direction(video):
    dark = (video[..., 14:, :].mean(1) < 0.16).float().sum(2) + 1e-6
    centres = (dark * torch.arange(48)).sum(2) / dark.sum(2)
    return centres[:, 0] - centres[:, -1]


def partly(video):
    """It takes any clip whose patch is high up for the second class."""
    top = (video[:, :, 0, 14:].mean(1) < 0.16).float().amax(2).argmax(1)
    return direction(video) + 60 * (top < 5)


class Collapsed(torch.nn.Module):
    def forward(self, video):
        return torch.tensor([0.0, 3.0]) + 0.01 * video.mean((2, 3, 4))[:, :2]


def audited(model, out, clips=CLIPS, **options):
    options = {"class_names": NAMES, "output": "logits", "masks_per_class": 0, "out": out} | options
    return api.run(*python_call.read_call(model, clips, options))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    reads = {"logo": CUES["overlay"][1], "cast": CUES["colour"][1], "motion": direction, "partly": partly}
    models = {name: Reader(read, CLIPS) for name, read in reads.items()} | {"collapsed": Collapsed()}
    folder = tmp_path_factory.mktemp("runs")
    return {name: audited(model, folder / name).folder.location for name, model in models.items()}


def changes(first, second, **options):
    return wa.compare(first, second, shortcuts=True, **options).set_index(["class_name", "kind"]).loc[NAMES[1]]


def test_a_cue_is_gone_where_it_is_ruled_out_and_the_class_is_still_known(runs, tmp_path):
    assert changes(runs["logo"], runs["motion"]).change.to_dict() == {"overlay": "gone"}
    assert changes(runs["logo"], runs["logo"]).change.to_dict() == {"overlay": "unchanged"}
    printed = command("compare", runs["logo"], runs["motion"], "--fail-on-worse", "--out", tmp_path / "page.html")
    intact, swapped = printed.splitlines()[:2]
    assert intact.startswith("Accuracy, intact: 100.0% before, 100.0% after")
    assert swapped.startswith("Accuracy, with the cues swapped: 0.0% before, 100.0% after")
    page = (tmp_path / "page.html").read_text()
    assert ("&lt;b&gt;cued" in page, "<b>cued" in page, "data:image/jpeg" in page) == (True, False, True)
    for words in ("<bdi>logo</bdi>", "<bdi>motion</bdi>", "Next:", "rules it out", "Before: <b><bdi>plain"):
        assert words in page


def test_a_shortcut_that_took_the_old_ones_place_is_seen_in_either_order(runs):
    forth, back = changes(runs["logo"], runs["cast"]), changes(runs["cast"], runs["logo"])
    assert forth.change.to_dict() == {"colour": "new", "overlay": "gone"}
    assert back.change.to_dict() == {"colour": "gone", "overlay": "new"}
    assert forth.effect_change.to_dict() == (-back.effect_change).to_dict()
    assert forth.effect_change_low.to_dict() == pytest.approx((-back.effect_change_high).to_dict())
    assert "New or stronger" in command("compare", runs["logo"], runs["cast"], "--fail-on-worse", exit_code=1)


def test_a_collapsed_model_passes_no_gate(runs):
    assert changes(runs["logo"], runs["collapsed"]).change.to_dict() == {"overlay": "class_lost"}
    printed = command("compare", runs["logo"], runs["collapsed"], "--max-accuracy-loss=1", exit_code=1)
    assert "1 class got worse: plain (100% to 0%)" in printed
    assert "guessing" in command("compare", runs["collapsed"], runs["collapsed"], "--fail-on-worse", exit_code=3)
    for gate in ("--fail-on-proven", "--fail-unless-ruled-out"):
        command("report", runs["collapsed"], "--examples=0", gate, exit_code=3)


def test_the_gate_fails_on_lost_accuracy(runs):
    assert "accuracy fell by" in command("compare", runs["motion"], runs["partly"], "--fail-on-worse", exit_code=1)
    command("compare", runs["motion"], runs["partly"], "--max-accuracy-loss=0.3")
    assert "0.03 for 3 points" in command(
        "compare", runs["motion"], runs["partly"], "--max-accuracy-loss=3", exit_code=2
    )


def test_other_clips_are_not_paired_and_the_same_ones_at_another_size_are(runs, tmp_path):
    def smaller(clips):
        return [(functional.avg_pool2d(video, 2), *rest) for video, *rest in clips]

    shifted = CLIPS[2:] + CLIPS[:2]
    for number, clips in enumerate(([CLIPS[2], *CLIPS[1:]], smaller(shifted))):
        other = audited(Collapsed(), tmp_path / str(number), clips, skip_cues=True)
        with pytest.raises(wa.AuditError, match="other footage under the same ids"):
            wa.compare(runs["logo"], other)
    assert len(wa.compare(runs["logo"], audited(Collapsed(), tmp_path / "small", smaller(CLIPS), skip_cues=True))) == 2


def test_runs_that_share_one_clip_say_nothing_of_accuracy(runs, tmp_path):
    audited(Reader(direction, CLIPS), tmp_path, CLIPS[:1])
    assert "cannot be compared on 1 clip" in command("compare", runs["logo"], tmp_path, "--shortcuts")


def test_each_runs_cues_are_tried_on_the_other_model(runs, tmp_path):
    second = audited(Reader(direction, CLIPS), tmp_path, skip_cues=True)
    assert changes(runs["logo"], second).change.to_dict() == {"overlay": "untested"}
    assert "--cues-from" in command("compare", runs["logo"], tmp_path, "--fail-on-worse", exit_code=3)
    assert changes(runs["logo"], second, try_cues=True).change.to_dict() == {"overlay": "gone"}
    assert changes(second, runs["logo"]).change.to_dict() == {"overlay": "new"}


def test_a_cue_that_is_given_and_found_again_is_not_new(runs, tmp_path):
    second = audited(Reader(CUES["overlay"][1], CLIPS), tmp_path, limit=40, cues_from=runs["logo"])
    for pair in ((runs["logo"], second), (second, runs["logo"])):
        assert changes(*pair).change.tolist() == ["unchanged"]
