"""Models that are only called: functions, ONNX files, exported and frozen graphs, and those in half precision."""

import re
import runpy
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from typer.testing import CliRunner

import wherewhen_audit as wa
from testbed.tensor_clips import COLOURS, ColourClips, ColourNet
from tests.models.toy_project import colour_dataset
from tests.python.cued_clips import CUES, NAMES, Reader, dataset, with_logo
from tests.python.helpers import accuracy, gate, notes, stored_logits
from wherewhen_audit import api
from wherewhen_audit.cli.main import app
from wherewhen_audit.schemas.model_card import NO_CLASS

CLIPS = ColourClips(6)
VIDEO = torch.stack([CLIPS.clip(index) for index in range(6)])
LOGITS = ColourNet()(VIDEO).detach()
QUICK = {"class_names": COLOURS, "skip_cues": True}
EFFECTS = "select cue_id, proven, recall_lost, others_captured, q_value from shortcuts order by cue_id"


def scores(video):
    return 20 * video.mean((2, 3, 4)) - 9


def names(video):
    return [COLOURS[top] for top in scores(video).argmax(1)]


def exported(model, video=VIDEO, **options):
    return torch.export.export(model.eval(), (video[:2],), **options)


def frozen(model, video=VIDEO):
    if not hasattr(torch.jit, "freeze"):
        pytest.skip("this PyTorch no longer freezes TorchScript")
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.freeze(torch.jit.trace(model.eval(), video))


class CastsItsInput(ColourNet):
    def forward(self, video):
        return self.score(video.to(self.dtype))


def casting(dtype, weights):
    model = CastsItsInput().to(weights)
    model.dtype = dtype
    return model


ANY_BATCH = {"dynamic_shapes": ({0: torch.export.Dim("batch")},)}
MODELS = {  # and whether it has gradients
    "a tensor": (lambda: scores, True),
    "an array": (lambda: lambda video: scores(video.numpy()), False),
    "lists": (lambda: lambda video: scores(video).tolist(), False),
    "an array for each clip": (lambda: lambda video: list(scores(video).detach().numpy()), False),
    "probabilities": (lambda: lambda video: {"action": scores(video).softmax(1).detach().numpy()}, False),
    "a method": (lambda: ColourNet().score, True),
    "a module without gradients": (lambda: ColourNet(lambda score, video: score(video).detach()), False),
    "an exported program": (lambda: exported(ColourNet(), **ANY_BATCH), True),
    "its module, for two clips": (lambda: exported(ColourNet()).module(), True),
    "an exported part": (lambda: nn.Sequential(nn.Identity(), exported(ColourNet(), **ANY_BATCH).module()), True),
    "frozen TorchScript": (lambda: frozen(ColourNet()), True),
}
LOWERED = {
    "casts its input": (lambda: casting(torch.float16, torch.float16), "float16"),
    "needs autocast": (lambda: casting(torch.bfloat16, torch.float32), "bfloat16"),
    "a function of half weights": (lambda: ColourNet().half().score, "float16"),
    "exported": (lambda: exported(ColourNet().bfloat16(), VIDEO.bfloat16(), **ANY_BATCH).module(), "bfloat16"),
    "frozen": (lambda: frozen(ColourNet().half(), VIDEO.half()), "float16"),
    "can be converted": (lambda: ColourNet().bfloat16(), "float32"),
}


@pytest.mark.parametrize("form", MODELS)
def test_every_form_of_model_gives_the_same_scores_and_masks_only_with_gradients(audit, form):
    build, has_gradients = MODELS[form]
    run = audit(build(), CLIPS, masks_per_class=1, limit=1 if has_gradients else None, **QUICK)
    places = sorted(map(int, run.sql("from predictions").clip_id))
    torch.testing.assert_close(stored_logits(run).softmax(1), LOGITS[places].softmax(1), atol=1e-5, rtol=0)
    assert (len(run.rows("from explanations")), "has no masks" in notes(run)) == (has_gradients, not has_gradients)
    assert run.rows("from failures") == []


@pytest.mark.parametrize("form", LOWERED)
def test_half_precision_runs_in_float32_or_else_as_it_is(audit, form):
    build, precision = LOWERED[form]
    model = build()
    types = [one.dtype for one in getattr(model, "parameters", tuple)()]
    for _ in range(2):  # and resumes
        run = audit(model, CLIPS, **QUICK)
    torch.testing.assert_close(stored_logits(run), LOGITS, atol=0.1, rtol=0)
    assert (run.record.model.precision, [one.dtype for one in getattr(model, "parameters", tuple)()]) == (
        precision,
        types,
    )


def test_a_call_from_inside_autocast_gives_the_same_scores_and_leaves_it_on(audit):
    with torch.autocast("cpu"):
        run = audit(ColourNet(), CLIPS, masks_per_class=1, **QUICK)
        assert (torch.is_autocast_enabled("cpu"), run.why("1").predicted[0]) == (True, "green")
    torch.testing.assert_close(stored_logits(run), LOGITS)
    assert run.rows("from failures") == []


def test_a_network_behind_a_function_is_run_in_evaluation_mode_and_ties_the_run(audit):
    network = nn.Sequential(nn.BatchNorm3d(3, eps=1e-12), nn.Dropout(), ColourNet())

    trainer = SimpleNamespace()

    def top(video):
        trainer.model = network
        return [COLOURS[index] for index in trainer.model(video).argmax(1)]

    for _ in range(2):  # and resumes
        assert accuracy(audit(top, CLIPS, **QUICK)) == 1
    assert (network.training, int(network[0].num_batches_tracked)) == (True, 0)
    network[2].mix.bias.data += 1e-3
    with pytest.raises(wa.AuditError, match="with other weights"):
        audit(top, CLIPS, **QUICK)


@pytest.mark.parametrize(
    "function",
    [
        names,
        lambda video: np.array(names(video)),
        lambda video: tuple(f" {name.upper()}." for name in names(video)),
        lambda video: [{"action": name} for name in names(video)],
        lambda video: names(video)[0],
        ColourNet(lambda score, video: names(video)),
    ],
)
def test_names_meet_the_datasets_own(audit, function):
    clips = ColourClips(6, wrap=lambda video, label, _: (video, 2 - label))
    clips.classes = COLOURS[::-1]
    assert accuracy(audit(function, clips, skip_cues=True)) == 1


@pytest.mark.parametrize("wrapped", [lambda net: net, lambda net: lambda video: net(video), nn.Sequential])
def test_id2label_names_the_outputs_also_from_within_unless_it_only_numbers_them(audit, wrapped):
    network, clips = ColourNet(), ColourClips(6, wrap=lambda video, label, _: (video, 2 - label))
    network.config, clips.classes = SimpleNamespace(id2label=dict(enumerate(COLOURS))), COLOURS[::-1]
    assert accuracy(audit(wrapped(network), clips, skip_cues=True)) == 1
    network.config.id2label = {output: f"class_{output}" for output in range(3)}
    assert (
        audit(wrapped(network), clips, out="numbered", skip_cues=True).record.model.class_names["action"]
        == clips.classes
    )


def test_names_meet_a_manifests_numbers_and_lists_and_stay_names_when_loaded(audit):
    paths = [next(colour_dataset(Path("clips"), 1).glob("red/*")), *(f"clips/{n}/{n}0.mp4" for n in COLOURS[1:])]
    sizes = {"num_frames": 4, "input_size": 16}
    assert accuracy(audit(names, pd.DataFrame({"path": paths, "label": [1, 2, 3]}), **sizes, **QUICK)) == 1
    with pytest.raises(wa.AuditError, match="has only 3 outputs"):
        audit(names, pd.DataFrame({"path": paths, "label": [0, 1, 3]}), out="past", **sizes, **QUICK)
    several = pd.DataFrame({"path": paths, "label": ["red|blue", "green|blue", "blue"]})
    assert accuracy(audit(lambda v: [{name, "blue"} for name in names(v)], several, out="several", **sizes)) == 1
    Path("model.py").write_text(
        f"def build():\n    return lambda v: [{COLOURS}[n] for n in v.mean((2, 3, 4)).argmax(1)]"
    )
    run = audit(wa.load_model("model.py:build", class_names=COLOURS, **sizes), CLIPS, out="loaded", skip_cues=True)
    assert (accuracy(run), run.sql("from predictions").probability.count()) == (1, 0)


def test_explain_takes_autocast_and_half_precision_and_says_what_has_no_gradient():
    expected = wa.explain(ColourNet(), VIDEO[:1]).appearance
    with torch.autocast("cpu"):
        torch.testing.assert_close(wa.explain(ColourNet(), VIDEO[:1]).appearance, expected)
    assert wa.explain(casting(torch.float16, torch.float16), VIDEO[:1]).appearance.shape == expected.shape
    for function in (names, lambda video: scores(video).detach().numpy()):
        with pytest.raises(wa.AuditError, match="masks cannot be optimised"):
            wa.explain(function, VIDEO[:1])


def test_names_may_be_by_head_or_several(audit):
    clips = ColourClips(6, wrap=lambda video, label, _: (video, {"verb": label, "noun": "cup"}))
    by_head = {"verb": COLOURS, "noun": ["cup", "lid"]}
    run = audit(lambda video: (names(video), ["cup"] * len(video)), clips, class_names=by_head, skip_cues=True)
    assert list(run.sql("from head_accuracy").accuracy) == [1, 1]
    clips = ColourClips(6, wrap=lambda video, label, _: (video, [COLOURS[label], "blue"][: 1 + (label != 2)]))
    run = audit(lambda video: [{name, "blue"} for name in names(video)], clips, out="several", **QUICK)
    assert (accuracy(run), run.sql("from predictions").predicted[0]) == (1, "red|blue")


def test_an_answer_that_names_no_class_is_wrong_and_none_is_a_failure(audit):
    run = audit(
        lambda video: [{"green": "I cannot tell", "blue": None}.get(n, n) for n in names(video)], CLIPS, **QUICK
    )
    assert list(run.sql("from predictions").predicted) == ["red", NO_CLASS] * 2
    assert (run.rows("from coverage")[0]["failed"], "2 of its 4 action answers name no" in run._repr_html_()) == (
        2,
        True,
    )


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (names, {}, r"answers with names, such as .*class_names=\["),
        (lambda video: [f"It is {name}" for name in names(video)], QUICK, "named none of the classes.*It said.*It is"),
        (lambda video: scores(video).argmax(1).tolist(), QUICK, "or a class name for each clip"),
        (lambda video: None, QUICK, "It must return class scores, or a name"),
        (scores, QUICK | {"precision": "bfloat16"}, "can only be run as it is"),
        (scores, QUICK | {"max_calls": 500, "workers": 2}, "counts in one process"),
        (ColourNet(), QUICK | {"max_calls": 500}, "is for a model that is a function"),
        (ColourNet, QUICK, "model is a type"),
    ],
)
def test_a_function_that_cannot_be_read_is_refused(audit, function, options, message):
    with pytest.raises(wa.AuditError, match=message):
        audit(function, CLIPS, **options)


def counting(function, asked):
    return lambda video: (asked.append(len(video)), function(video))[1]


def test_the_calls_are_told_before_the_first_and_none_is_lost_to_the_budget(audit, capsys):
    clips, asked = ColourClips(wrap=lambda video, label, index: (video, label, f"camera {index % 12}")), []
    model, options = counting(names, asked), {"class_names": COLOURS, "cue_clips": 12}
    with pytest.raises(wa.AuditError, match=r"36 clips takes 288, or 180 if it gives only names.*too few"):
        audit(model, clips, max_calls=0, **options)
    assert asked == []
    whole = audit(model, clips, out="whole", **options)
    total, told = sum(asked), capsys.readouterr().err
    assert (whole.record.invocations[0].calls, told.index("36 clips takes") < told.index("Screening")) == (total, True)
    asked.clear()
    with pytest.raises(wa.AuditError, match="would go past --max-calls 250"):
        audit(model, clips, max_calls=250, **options)
    with pytest.raises(wa.AuditError, match="too few to go on"):
        audit(model, clips, max_calls=250, **options)
    assert 240 < sum(asked) <= 250
    assert audit(model, clips, max_calls=10_000, **options).rows(EFFECTS) == whole.rows(EFFECTS) != []
    assert total < sum(asked) <= total + 20
    asked.clear()
    audit(model, clips, **options)
    assert 8 <= sum(asked) <= 20
    with pytest.raises(wa.AuditError, match="an audit of something else"):
        audit(lambda video: ["red" if name == "blue" else name for name in names(video)], clips, **options)


@pytest.mark.slow
def test_names_prove_what_scores_do_and_no_figure_is_made_up_for_them(audit):
    clips = dataset(with_logo)
    model = Reader(CUES["overlay"][1], clips)
    scored = audit(model, clips, class_names=NAMES, output="logits", out="scored")
    run = audit(lambda video: [NAMES[int(z > 0)] for z in model(video)], clips, class_names=NAMES, report=True)
    assert run.rows(EFFECTS) == scored.rows(EFFECTS)
    assert [row["cue_id"] for row in run.rows("from shortcuts where proven")] == [f"action:{NAMES[1]}:overlay"]
    assert set(run.sql("from class_verdicts").verdict) == {"no_scores"}
    made_up = re.compile("probab|precision$|_ap$|separab|margin|surviv|reliance")
    for view in api.query(run, None)["view"].to_pylist():
        table = run.sql(f"from {view}")
        assert not table[list(filter(made_up.search, table))].notna().any(axis=None), view
    assert (run.rows("from logits"), len(run.rows("from class_transitions")) > 0) == ([], True)
    page, why = Path("run/report.html").read_text(), run.why("1")
    assert ("gives only class names" in page, "Probability" in page, why.probability.count()) == (True, False, 0)
    assert (gate().exit_code, gate("--excuse", NAMES[1], "--fail-on-shortcuts").exit_code) == (1, 3)
    assert set(wa.compare(scored, run, shortcuts=True).change) == {"unchanged"}
    assert set(wa.compare(scored, run).change) == {"not_judged"}


def onnx_file(model, video, file, **options):
    torch.onnx.export(model.eval(), (video[:2],), file, verbose=False, **options)
    return file


@pytest.mark.slow
def test_an_onnx_file_states_its_own_shape_and_ties_the_run(audit):
    colour_dataset(Path("clips"), 2)
    expected = stored_logits(audit(ColourNet(), "clips", out="torch", num_frames=4, input_size=16, **QUICK))
    swapped = ColourNet(lambda score, video: score(video.transpose(1, 2)))
    files = [
        onnx_file(ColourNet(), VIDEO, "any_batch.onnx", **ANY_BATCH),
        onnx_file(swapped, VIDEO.transpose(1, 2), "frames_first.onnx"),
        onnx_file(ColourNet(lambda score, video: score(video[:, 0])).half(), VIDEO[:, None].half(), "views.onnx"),
    ]
    for file in files:
        run = audit(file, "clips", out=f"run-{file}", masks_per_class=1, **QUICK)
        torch.testing.assert_close(stored_logits(run), expected, atol=0.03 if "views" in file else 1e-4, rtol=0)
        assert "has no masks" in notes(run)
    with pytest.raises(wa.AuditError, match="with other weights"):
        audit(files[1], "clips", out=f"run-{files[0]}", **QUICK)
    Path("broken.onnx").write_text("no model")
    with pytest.raises(wa.AuditError, match=r"cannot load .*broken\.onnx"):
        audit("broken.onnx", "clips")
    import onnxruntime

    session = onnxruntime.InferenceSession(files[0])
    for model in (session, lambda video: session.run(None, {"video": video.numpy()})):
        assert accuracy(audit(model, CLIPS, out=f"run-{callable(model)}", **QUICK)) == 1
    assert accuracy(audit(files[0], "clips", out="on-ray", workers=1, **QUICK)) == 1


@pytest.mark.slow
def test_a_factory_may_return_a_function_also_on_ray(audit):
    colour_dataset(Path("clips"), 2)
    Path("model.py").write_text(
        f"def build():\n    return lambda video: [{COLOURS}[top] for top in video.mean((2, 3, 4)).argmax(1)]\n"
    )
    options = ["--dataset=folder", "--root=clips", "--model=model.py:build", "--frames=4", "--size=16", "--out=run"]
    for words in (["check", *options], ["run", *options, "--workers=1"], ["why", "run", "red/red0.mp4"]):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
    assert accuracy(wa.open_run("run")) == 1


@pytest.mark.slow
def test_the_example_asks_a_real_language_model(audit, pretrained):
    which_sport = runpy.run_path(str(Path(__file__).parents[2] / "examples/video_language_model.py"))["build"]()
    pitch = torch.tensor([0.1, 0.6, 0.1]).view(3, 1, 1, 1).repeat(1, 4, 224, 224)
    pitch[..., 110:114] = 1
    [said] = which_sport(pitch[None])
    assert re.fullmatch(r" ?[\w -]+\.?", said)
    sport = said.strip(" .").lower()
    run = audit(which_sport, [(pitch, sport)], class_names=["chess", sport], max_calls=30)
    assert (accuracy(run), run.record.model.has_scores) == (1, False)
