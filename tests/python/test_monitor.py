"""A run's cues, watched in later models."""

import os
import pickle
import random
import re
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import wherewhen_audit as wa
from testbed.videos import write_video
from tests.python.cued_clips import CUES, NAMES, Reader, dataset, with_logo
from wherewhen_audit.models.videos import as_frames

CUE = f"action:{NAMES[1]}:overlay"
EFFECTS = [f"recall_lost/{CUE}", f"others_captured/{CUE}"]
CLIPS, OTHERS = dataset(with_logo, 48)[:24], dataset(with_logo, 48)[24:]
READER = Reader(CUES["overlay"][1], CLIPS)


class Network(nn.Module):
    """It reads the logo, by a weight that can be trained."""

    def __init__(self, weight=1.0):
        super().__init__()
        self.norm, self.drop, self.out = nn.BatchNorm1d(1), nn.Dropout(), nn.Linear(1, 2)
        self.out.weight.data, self.out.bias.data = torch.tensor([[0.0], [weight]]), torch.tensor([0.5, 0.0])

    def forward(self, pixel_values, labels=None):
        logits = self.out(self.drop(self.norm(READER(pixel_values.float())[:, None].to(self.out.weight.dtype))))
        return logits if labels is None else {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return wa.audit(Network(), CLIPS, class_names=NAMES, out=tmp_path_factory.mktemp("run"), masks_per_class=0)


@pytest.fixture(scope="module")
def watch(run):
    return run.monitor(CLIPS)


def effects(figures):
    return [figures[key] for key in EFFECTS]


def test_it_gives_the_audits_effects_and_0_for_a_model_that_ignores_the_cue(run, watch):
    [audited], figures = run.rows("from shortcuts where proven"), watch(Network())
    assert effects(figures) == [audited["recall_lost"], audited["others_captured"]] == [1, 1]
    assert figures == dict.fromkeys(["accuracy/action", f"recall/action:{NAMES[1]}", *EFFECTS], 1)
    assert watch(Network(0.0)) == dict.fromkeys(figures, 0) | {"accuracy/action": 0.5}
    assert {type(value) for value in figures.values()} == {float}
    assert pickle.loads(pickle.dumps(watch))(Network()) == figures


def with_names_swapped():
    model = Network()
    model.register_forward_hook(lambda module, video, logits: logits.flip(1))
    model.class_names = NAMES[::-1]
    return model


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.DataParallel(Network()),
        lambda: Network().bfloat16(),
        lambda: (lambda network: lambda video: [NAMES[top] for top in network(video).argmax(1)])(Network()),
        with_names_swapped,
    ],
)
def test_it_takes_a_model_in_any_form(watch, build):
    assert effects(watch(build())) == [1, 1]


@pytest.mark.parametrize("context", [torch.enable_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_model_and_the_process_are_left_as_they_were(run, context):
    model = Network()
    model.drop.eval()
    model.register_forward_hook(
        lambda module, video, logits: logits + 0 * (random.random() + np.random.rand() + torch.rand(()))
    )
    model(torch.stack([video for video, _, _ in CLIPS[:4]])).sum().backward()

    def state():
        tensors = [(one.data_ptr(), one.tolist(), one.grad is None or one.grad.tolist()) for one in model.parameters()]
        streams = random.getstate(), np.random.get_state()[2], torch.get_rng_state().tolist()
        modes = [one.training for one in model.modules()], torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")
        return tensors, [one.tolist() for one in model.buffers()], streams, modes

    with context():
        before = state()
        run.monitor()(model)
        assert state() == before


def test_ctrl_c_stays_a_keyboard_interrupt(watch):
    model = Network()
    model.register_forward_hook(lambda *_: os.kill(os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            watch(model)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert model.norm.training


def test_ctrl_c_during_a_query_stays_a_keyboard_interrupt(run):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            wa.open_run(run.folder.location).sql("select count(*) from range(1_000_000_000) where range % 7 = 3")
    finally:
        signal.signal(signal.SIGINT, previous)


def test_it_can_watch_on_other_clips_in_another_form(run):
    model = Network()
    model.register_forward_pre_hook(lambda module, video: video[0].transpose(1, 2) / 4 + 0.5)
    items = [{"pixel_values": 4 * video.transpose(0, 1) - 2, "label": label} for video, label, _ in OTHERS]
    for data in (items, iter(items)):
        assert effects(run.monitor(data, layout="TCHW", mean=0.5, std=0.25)(model)) == [1, 1]


def test_it_scores_the_data_that_it_is_given(run):
    assert run.monitor([(video, 1 - label, group) for video, label, group in CLIPS])(Network())["accuracy/action"] == 0
    assert effects(run.monitor([(video[:, :4], *rest) for video, *rest in OTHERS])(Network())) == [1, 1]
    with pytest.raises(wa.AuditError, match="The stream gives no items"):
        run.monitor(iter([]))


def test_names_that_the_audit_overrode_stay_overridden(audit):
    model = Network()
    model.class_names = NAMES[::-1]
    with pytest.warns(UserWarning, match="has no cue tests"):
        assert audit(model, CLIPS, class_names=NAMES, skip_cues=True).monitor()(model) == {"accuracy/action": 1}


def test_what_it_cannot_watch_is_said(run, watch):
    with pytest.warns(UserWarning, match=f"{CUE} is left out: these data have too few clips"):
        assert list(run.monitor(OTHERS[:6])(Network())) == ["accuracy/action"]
    with pytest.raises(wa.AuditError, match="has 3 action outputs, and the run has the 2 action classes"):
        watch(lambda video: 9 * video.mean((2, 3, 4)))
    with pytest.raises(wa.AuditError, match=r"Give one: run\.monitor"):
        wa.open_run(run.folder.location).monitor()


@pytest.mark.slow
def test_a_run_on_files_is_watched_on_its_files_or_on_others_with_verbs_summed_from_actions(audit):
    for name, clips in {"test": CLIPS, "validation": OTHERS}.items():
        for number, (video, _, _) in enumerate(clips):
            write_video(f"{name}/{number}.mp4", list(as_frames(video)), options={"crf": "0"})
        rows = (f"{name}/{n}.mp4,{('open', 'wash')[label]},cup,{group}\n" for n, (_, label, group) in enumerate(clips))
        Path(f"{name}.csv").write_text("path,verb,noun,group\n" + "".join(rows))
    run = audit(Network(), "test.csv", class_names=["open cup", "wash cup"], num_frames=8, input_size=48)
    for data in (None, "test.csv", "validation.csv"):
        figures = run.monitor(data)(Network())
        assert [figures[f"recall_lost/{cue}:overlay"] for cue in ("verb:wash", "action:wash cup")] == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize("library", ["SummaryWriter", "lightning", "transformers"])
def test_the_manuals_examples_log_a_cue_that_is_being_learned(run, tmp_path, monkeypatch, library):
    import lightning
    import transformers
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    network, items = Network(-0.5), [{"pixel_values": video, "labels": label} for video, label, _ in OTHERS]
    loader, optimiser = torch.utils.data.DataLoader(items, 8), torch.optim.SGD(network.parameters(), 0.1)

    def train_one_epoch(model):
        for batch in loader:
            optimiser.zero_grad()
            model(**batch)["loss"].backward()
            optimiser.step()

    class Lit(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, video):
            return self.network(video)

        def training_step(self, batch):
            assert self.network.training
            return self.network(**batch)["loss"]

        def configure_optimizers(self):
            return optimiser

    settings = {"num_train_epochs": 8, "learning_rate": 0.1, "optim": "sgd", "max_grad_norm": 0, "use_cpu": True}
    settings["logging_strategy"] = "epoch"
    names = {"model": Lit() if library == "lightning" else network, "epochs": 8, "train_one_epoch": train_one_epoch}
    names |= {"loader": loader, "training_set": items, "validation_set": CLIPS}
    names |= {"arguments": transformers.TrainingArguments("trained", report_to="tensorboard", **settings)}
    page = (Path(__file__).parents[2] / "docs/monitor.md").read_text()
    first, *examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    [example] = [code for code in examples if f"import {library}" in code or f"from {library}" in code]
    exec(first.replace("runs/first", run.folder.location) + example, names)
    [log] = Path().rglob("events.out.*")
    events = EventAccumulator(str(log)).Reload()
    [tag] = [tag for tag in events.Tags()["scalars"] if "recall_lost" in tag]
    logged = [event.value for event in events.Scalars(tag)]
    assert library != "transformers" or len(events.Scalars("train/loss")) == 8
    assert (len(logged), logged[0] <= 0, logged[-1]) == (8, True, 1)
