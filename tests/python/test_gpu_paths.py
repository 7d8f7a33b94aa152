"""The CUDA paths, on simulated GPUs."""

import pytest
import torch
from torch import nn

import wherewhen_audit as wa
from testbed.simulated_gpus import simulated_gpus
from tests.python.cued_clips import CUES, NAMES, Reader, dataset, with_logo
from tests.python.helpers import stored_logits
from wherewhen_audit.cues.augmentation import Augmentation
from wherewhen_audit.method import perturb
from wherewhen_audit.pipeline.engine.host import Host

FEW = [(torch.rand(3, 4, 16, 16, generator=torch.Generator().manual_seed(n)), n % 2) for n in range(4)]
PROVEN = "select cue_id, recall_lost, others_captured from shortcuts where proven"


@pytest.fixture
def gpus():
    with simulated_gpus() as simulated:
        yield simulated


class Convolutional(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        torch.manual_seed(0)
        layers = [nn.Conv3d(3, width, 1, (1, 4, 4)), *(nn.Conv3d(width, width, 3, padding=1) for _ in range(6))]
        blocks = (part for layer in layers for part in (layer, nn.BatchNorm3d(width), nn.ReLU()))
        self.layers = nn.Sequential(*blocks, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(width, 2))
        self.layers[-1].bias.data = torch.tensor([-1.0, 1.0])

    def forward(self, video):
        return self.layers(video)


class Plain(nn.Module):
    def __init__(self, function=lambda self, video: video):
        super().__init__()
        self.function = function

    def forward(self, video):
        return 10 * self.function(self, video).mean((2, 3, 4))[:, :2]


def test_the_simulation_refuses_what_cuda_does(gpus):
    there = torch.ones(3, device="cuda")
    assert ((2 * there).device, there[torch.tensor([0])].cpu().device.type) == (torch.device("cuda:0"), "cpu")
    for fault in (lambda: there + torch.ones(3), lambda: there + there.to("cuda:1"), lambda: torch.ones(3)[there > 0]):
        with pytest.raises(RuntimeError, match="same device"):
            fault()
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()


@pytest.mark.slow
def test_every_step_gives_on_a_gpu_what_it_gives_on_the_cpu(audit):
    clips = dataset(with_logo)
    read = CUES["overlay"][1]
    model = Reader(read, clips)
    options = {"class_names": NAMES, "masks_per_class": 1, "suspect_box": (0.7, 0, 1, 0.3), "output": "logits"}
    expected = audit(model, clips, out="cpu", **options)
    with simulated_gpus() as gpus:
        found = audit(model, clips, out="gpu", report=True, **options)
    assert (list(gpus.calls), found.rows("from failures")) == (["cuda:0"], [])
    assert found.rows(PROVEN) == expected.rows(PROVEN) != []
    assert found.rows("select keep from explanations") == expected.rows("select keep from explanations") != []


@pytest.mark.parametrize(
    ("held_on", "device", "used"),
    [("cuda:1", None, 1), ("cuda:1", torch.device("cuda"), 1), ("cpu", "cuda:1", 1), ("cpu", None, 0)],
)
def test_a_model_runs_on_the_gpu_that_is_named_or_that_it_is_on(audit, gpus, held_on, device, used):
    model = Convolutional().to(held_on)
    audit(model, FEW, device=device, masks_per_class=1)
    assert (list(gpus.calls), str(model.layers[0].weight.device)) == ([f"cuda:{used}"], held_on)


@pytest.mark.parametrize("held_on", ["cpu", "cuda:1"])
def test_a_function_gets_its_clips_where_it_takes_them_and_so_does_a_monitors_model(audit, gpus, held_on):
    model, seen = Convolutional().to(held_on), []

    def scores(video):
        logits = model(video)
        seen.append(str(video.device))
        return logits.detach().cpu().numpy()

    run = audit(scores, FEW)
    with pytest.warns(UserWarning, match="no cue tests"):
        assert run.monitor()(model)["accuracy/action"] == run.sql("from head_accuracy").accuracy[0]
    assert (set(seen), str(model.layers[0].weight.device), run.rows("from failures")) == ({held_on}, held_on, [])


def test_a_gpu_that_is_not_there_is_refused(audit, gpus):
    with pytest.raises(wa.AuditError, match="cuda:2 was given, but PyTorch sees only 2"):
        audit(Plain(), FEW, device="cuda:2")


def with_buffer():
    model = Plain(lambda self, video: video - self.mean)
    model.register_buffer("mean", torch.full((3, 1, 1, 1), 0.5))
    return model.cuda()


def with_list():
    model = Plain(lambda self, video: video - self.held[0]["mean"])
    model.held = [{"mean": torch.full((3, 1, 1, 1), 0.5)}]
    return model


def with_own_move():
    model = Plain(lambda self, video: video.cuda() - self.mean)
    model.mean = nn.Parameter(torch.full((3, 1, 1, 1), 0.5))
    return model


@pytest.mark.parametrize("build", [with_buffer, with_list, with_own_move])
def test_a_model_is_fed_where_its_tensors_are_however_it_holds_them(audit, gpus, build):
    model = build()
    held = getattr(model, "held", None)
    run = audit(model, FEW, masks_per_class=1)
    expected = Plain()(torch.stack([video for video, _ in FEW]) - 0.5)
    torch.testing.assert_close(stored_logits(run), expected)
    assert len(run.rows("from explanations")) == 2
    assert getattr(model, "held", None) is held
    assert held is None or held[0]["mean"].is_cpu


def test_a_tensor_that_cannot_be_moved_is_named_with_the_remedy(audit, gpus):
    mean = torch.full((3, 1, 1, 1), 0.5)
    with pytest.raises(wa.AuditError, match=r"does not run on cuda.*buffers.*--device cpu"):
        audit(Plain(lambda self, video: video - mean), FEW)


@pytest.mark.filterwarnings("ignore:.*weights cannot help")
@pytest.mark.slow
def test_with_a_gpu_as_the_default_device(audit, gpus):
    """The Dataset and the model both rely on it."""

    class Clips(list):
        def __getitem__(self, index):
            video, *rest = super().__getitem__(index)
            return video.cuda() + torch.zeros(1), *rest

    clips = dataset(with_logo)
    read = CUES["overlay"][1]
    model, clips = Reader(lambda video: read(video + torch.zeros(1)), clips), Clips(clips)
    with torch.device("cuda"):
        run = audit(model, clips, class_names=NAMES, output="logits", masks_per_class=1, report=True)
        video = torch.stack([clips[1][0]])
        assert run.augmentation()(video).is_cuda
        assert len(run.sample_weights(clips)) == len(clips)
        assert wa.explain(Convolutional(), video).appearance.is_cuda
    assert [row["cue_id"] for row in run.rows(PROVEN)] == [f"action:{NAMES[1]}:overlay"]


def test_every_kind_of_cue_augments_on_the_gpu(gpus):
    every_kind = wa.load_augmentation(
        f"{__file__.rpartition('tests')[0]}tests/released/format_2/every_kind.safetensors"
    )
    video = torch.stack([video for video, *_ in dataset(with_logo, 6)])
    for cue_id, cue in every_kind._cues.items():
        found = []
        for clips in (video, video.cuda()):
            torch.manual_seed(0)
            found.append(Augmentation({cue_id: cue})(clips))
        assert found[1].is_cuda
        torch.testing.assert_close(found[1].cpu(), found[0])


def test_a_live_model_takes_little_more_than_twice_its_weights(audit, gpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda *_: None)
    speed_ups, compute = set(), Host.compute
    monkeypatch.setattr(
        Host, "compute", lambda host, *rest: speed_ups.update(host.model.exact.speed_ups) or compute(host, *rest)
    )
    model = Convolutional(64).cuda()
    weights_bytes = gpus.held_bytes
    audit(model, FEW)
    assert speed_ups >= {"batch norm folded", "channels last"}
    assert gpus.peak_bytes < 2.5 * weights_bytes


def test_weights_that_a_pass_changes_are_put_back(audit, gpus):
    model = Plain(lambda self, video: video * self.gain.data.clamp_(max=1))
    model.gain = nn.Parameter(torch.tensor([3.0]))
    audit(model.cuda(), FEW)
    assert (model.gain.tolist(), model.gain.is_cuda) == ([3], True)


def test_the_blur_on_a_gpu_is_exact_whatever_training_code_has_set(monkeypatch):
    seen, matrix = [], perturb._blur_matrix.__wrapped__
    monkeypatch.setattr(perturb, "_blur_matrix", lambda *given: seen.append(matmul.fp32_precision) or matrix(*given))
    matmul, before = torch.backends.cuda.matmul, torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        with simulated_gpus():
            perturb.blur(torch.rand(8, 8).cuda())
        assert (seen, matmul.fp32_precision) == (["ieee"] * 2, "tf32")
    finally:
        torch.set_float32_matmul_precision(before)
