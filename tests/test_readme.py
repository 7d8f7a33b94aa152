import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from testbed.tensor_clips import ColourClips, ColourNet
from testbed.videos import write_class_folders

PROJECT = Path(__file__).resolve().parents[1]
MY_PROJECT = """
from torch import nn

def Network():
    return nn.Sequential(nn.Conv3d(3, 4, (2, 8, 8), (1, 8, 8)), nn.ReLU(), nn.AdaptiveAvgPool3d(1), nn.Flatten(),
                         nn.Linear(4, 3))
"""


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)


@pytest.mark.slow
def test_the_examples_run_as_written(tmp_path, monkeypatch, capsys):
    one_call, model_file, python_session = examples("README.md", "python")
    (tmp_path / "model.py").write_text(model_file)
    (tmp_path / "my_project.py").write_text(MY_PROJECT)
    torch.manual_seed(0)
    network = runpy.run_path(tmp_path / "my_project.py")["Network"]()
    torch.save(network.state_dict(), tmp_path / "best.pt")
    write_class_folders(tmp_path / "clips", ["open", "close", "wash"], clips_per_class=1)
    monkeypatch.chdir(tmp_path)

    _, commands = examples("README.md", "sh")  # the first two set up these tests, and run the demo's
    printed = {}
    for _, *arguments in map(shlex.split, commands.splitlines()):
        done = subprocess.run([sys.executable, "-m", "wherewhen_audit", *arguments], capture_output=True, text=True)
        is_gate = "--fail-on-proven" in arguments  # three clips are too few to pass it
        assert done.returncode == 3 * is_gate, done.stdout + done.stderr
        printed[arguments[0]] = done.stdout
    assert printed["sql"].count("too_few_clips") == 3
    assert (tmp_path / "runs/mine/report.html").is_file()

    exec(python_session, {})
    assert capsys.readouterr().out == "(8, 112, 112) (8,)\n"

    exec(one_call, {"model": network, "dataset": ColourClips(6)})
    assert capsys.readouterr().out.count("too_few_clips") == 3
    one_logit = ColourNet(lambda score, video: score(video.transpose(1, 2))[:, 0])
    items = ColourClips(4, wrap=lambda video, label, _: ((video.transpose(0, 1) - 0.45) / 0.225, label % 2))
    shutil.rmtree("runs/mine")
    exec(*examples("docs/python.md", "python"), {"model": one_logit, "dataset": items})

    names = {"model": network}
    exec(*examples("docs/method.md", "python"), names)
    assert names["frozen"].shape == names["video"].shape


def test_every_link_between_pages_leads_somewhere():
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], page.name
