import pickle
import shutil
import subprocess
import sys

import pytest
import torch

import wherewhen_audit as wa
from tests.models.published_files import MitTsm, random_clips, save_mit
from tests.models.toy_project import colour_dataset, toy_model
from wherewhen_audit import api
from wherewhen_audit.pipeline.inputs.config_file import build_config
from wherewhen_audit.pipeline.inputs.inputs import Live
from wherewhen_audit.pipeline.inputs.prepare import prepare_inputs
from wherewhen_audit.pipeline.registry import run_folder
from wherewhen_audit.schemas.config import RunConfig


def prepared(config):
    return prepare_inputs(config, run_folder(config.run_location), Live())


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return str(colour_dataset(tmp_path_factory.mktemp("clips"), clips_per_class=1))


@pytest.mark.parametrize(
    ("returns", "heads"),
    [("scores", ["action"]), ("scores, scores[:, :2]", ["verb", "noun"]), ("{'tool': scores}", ["tool"])],
)
def test_every_form_of_output_becomes_logits_by_head(tmp_path, returns, heads):
    model = wa.load_model(toy_model(tmp_path, returns=returns, names=None))
    assert list(model(random_clips(4))) == heads
    assert (model.num_frames, model.resize, model.input_size) == (4, 32, 32)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": "import not_installed"}, "model.py, line 2: ModuleNotFoundError"),
        ({"top": "raise SystemExit(2)"}, "SystemExit"),
        ({"top": "def broken(:"}, "SyntaxError"),
        ({"returns": "video.view(7, 11)"}, r"\(B, 3, T, H, W\) = \(1, 3, 4, 32, 32\).*--num-frames"),
        ({"returns": "scores.repeat(3, 1)"}, r"shape \(clips, classes\)"),
        ({"returns": "None"}, "returned a NoneType"),
        ({"names": ["a", "b"]}, "has 2 names, but the model has 3"),
        ({"names": ["a", "b", "a"]}, "Two of the model's action classes are called 'a'"),
    ],
)
def test_faults_in_the_users_code_are_named(tmp_path, options, message):
    with pytest.raises(wa.AuditError, match=message):
        wa.load_model(toy_model(tmp_path, **options))


def test_a_wrong_factory_name_lists_the_right_ones(tmp_path):
    with pytest.raises(wa.AuditError, match=r"no function 'builder'.*defines Colours, build"):
        wa.load_model(toy_model(tmp_path) + "er")


def test_a_models_identity_follows_its_code_and_its_neighbours_but_not_its_comments(tmp_path):
    def identity(gain, comment=""):
        (tmp_path / "layers.py").write_text(f"GAIN = {gain}")
        spec = toy_model(tmp_path, top=f"from layers import GAIN {comment}", returns="scores * GAIN")
        return wa.load_model(spec).card.weights_sha256

    assert identity(2) == identity(2, "# tuned") != identity(30)


def test_a_factory_may_return_a_loaded_checkpoint(tmp_path):
    path = save_mit(tmp_path / "tsm.pth", MitTsm().state_dict())
    call = f"wa.load_model({str(path)!r}, 4, 40, 32, list('abcde'))"
    (tmp_path / "wrap.py").write_text(f"import wherewhen_audit as wa\ndef build(): return {call}")
    model = wa.load_model(f"{tmp_path}/wrap.py:build")
    assert (model.num_frames, model.resize, model.input_size) == (4, 40, 32)
    assert model.class_names == {"action": list("abcde")}


@pytest.mark.slow
def test_a_worker_that_cannot_see_the_users_files_builds_the_same_model(tmp_path, root, monkeypatch):
    project = tmp_path / "project"
    for package, text in {"nets/layers.py": "GAIN = 2", "ops/shift.py": "OFFSET = 1"}.items():
        (project / package).parent.mkdir(parents=True)
        (project / package).write_text(text)
    top = "from layers import GAIN; from ops.shift import OFFSET; NOISE = torch.rand(3)"
    toy_model(project / "nets", top=top, returns="scores * GAIN + OFFSET + NOISE")
    monkeypatch.chdir(project)
    recipe = prepared(RunConfig(dataset="folder", root=root, model="nets/model.py:build")).recipe
    expected = recipe.load()(torch.ones(1, 3, 4, 32, 32))["action"].tolist()
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project)

    worker = "import pickle, sys, torch; model = pickle.load(sys.stdin.buffer).load()\n"
    worker += "print(model(torch.ones(1, 3, 4, 32, 32))['action'].tolist())"
    done = subprocess.run([sys.executable, "-c", worker], input=pickle.dumps(recipe), capture_output=True)
    assert done.stdout.decode().strip() == str(expected), done.stderr.decode()


def test_weights_replaced_during_a_run_are_refused(tmp_path, root):
    torch.save(torch.eye(3), tmp_path / "weights.pt")
    spec = toy_model(tmp_path, weights=f"torch.load({str(tmp_path / 'weights.pt')!r})")
    recipe = prepared(RunConfig(dataset="folder", root=root, model=spec)).recipe
    torch.save(2 * torch.eye(3), tmp_path / "weights.pt")
    with pytest.raises(wa.AuditError, match="no longer gives the weights"):
        recipe.load()


def test_a_softmax_output_is_audited_as_the_probabilities_that_it_is(tmp_path, root):
    spec, video = toy_model(tmp_path, returns="scores.softmax(1)"), random_clips(4)
    subject = prepared(RunConfig(dataset="folder", root=root, model=spec))
    torch.testing.assert_close(subject.recipe.load()(video)["action"].softmax(1), wa.load_model(spec)(video)["action"])
    assert any("already a softmax" in note for note in subject.notes)


@pytest.mark.parametrize("returns", ["scores.detach()", "torch.from_numpy(scores.numpy())"])
def test_a_model_without_gradients_gets_no_masks_and_cannot_evaluate_any(tmp_path, root, returns):
    options = {"dataset": "folder", "root": root, "model": toy_model(tmp_path, returns=returns)}
    assert any("has no masks" in note for note in prepared(RunConfig(**options)).notes)
    with pytest.raises(wa.AuditError, match=r"gradient.*masks cannot be optimised"):
        api.evaluate(RunConfig(**options, out=str(tmp_path / "run")), [], 1)


def test_code_from_a_library_is_part_of_a_runs_identity(tmp_path, root, monkeypatch):
    spec = toy_model(tmp_path, returns="torch.nn.functional.softplus(scores)")
    wa.audit(spec, root, out=tmp_path / "run", masks_per_class=0)
    monkeypatch.setattr(torch.nn.functional, "softplus", torch.square)
    with pytest.raises(wa.AuditError, match="the model computes something else"):
        wa.audit(spec, root, out=tmp_path / "run", masks_per_class=0)


def test_flags_and_config_keys_describe_a_model_alike(tmp_path):
    text = 'layout = "tchw"\nmean = [0.1, 0.2, 0.3]\nstd = 0.5\nsize = [16, 24]\npathways = [4, 1]\n'
    text += 'heads = "verb=0,noun=2"'
    (tmp_path / "run.toml").write_text(text)
    flags = {"layout": "BTCHW", "mean": "0.1, 0.2,0.3", "std": "0.5", "input_size": "16x24", "pathways": "4,1"}
    from_file = build_config(tmp_path / "run.toml", {"dataset": "folder"})
    assert from_file == build_config(None, flags | {"dataset": "folder", "heads": "verb=0, noun=2"})
    assert (from_file.std, from_file.input_size, from_file.heads) == ((0.5,) * 3, (16, 24), {"verb": "0", "noun": "2"})


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ("scores.sigmoid()", lambda scores: {"action": scores.sigmoid()}),
        ("{'logits': scores, 'scene': -scores}", lambda scores: {"logits": scores, "scene": -scores}),
        ("scores, scores @ self.weights", lambda scores: {"verb": scores, "noun": scores}),
    ],
)
def test_load_model_hands_on_scores_as_they_are(tmp_path, returns, expected):
    video = random_clips(4)
    found = wa.load_model(toy_model(tmp_path, returns=returns, names=None))(video)
    torch.testing.assert_close(found, expected(10 * video.mean((2, 3, 4))))
