import re
import runpy
import shlex
from pathlib import Path

import pytest
import torch
from transformers import Dinov2Config, Dinov2Model
from typer.testing import CliRunner

from testbed.documented import code_blocks
from testbed.videos import write_video
from tests.python.cued_clips import dataset, with_logo
from tests.released.helpers import DOCUMENTED
from wherewhen_audit.cli.main import app

PROJECT = Path(__file__).resolve().parents[1]
TASK_PAGES = ["README.md", *(f"docs/{name}.md" for name in ("audit", "scan", "findings", "repair", "gates"))]
MY_PROJECT = """
import torch

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.out = torch.nn.Linear(1, 2)
        self.out.weight.data, self.out.bias.data = torch.tensor([[0.0], [40.0]]), torch.tensor([8.0, 0.0])

    def forward(self, video):
        return self.out(video[..., 3:11, 37:45].diff().abs().mean((1, 2, 3, 4))[:, None])
"""


def examples(page, language):
    return code_blocks(PROJECT / page, language)


TODAYS = [{language: examples(page, language) for language in ("python", "sh")} for page in TASK_PAGES]


@pytest.mark.slow
@pytest.mark.parametrize("pages", [TODAYS, DOCUMENTED["pages"]], ids=["today's", "the release's"])
def test_the_examples_run_as_written_in_the_order_of_the_pages(tmp_path, monkeypatch, pages):
    """Commands run in this process, and scan with a small encoder. The tests of the cluster page are in pipeline/."""
    monkeypatch.chdir(tmp_path)
    Path("my_project.py").write_text(MY_PROJECT)
    model, items, class_names = runpy.run_path("my_project.py")["Network"](), dataset(with_logo, 40), ["open", "wash"]
    torch.save(model.state_dict(), "best.pt")
    for number, (video, label, _) in enumerate(items):
        path = Path("clips", "test" if number < 24 else "train", class_names[label], f"{number}.mp4")
        write_video(path, list((255 * video).byte().permute(1, 2, 3, 0).numpy()))
    Dinov2Model(Dinov2Config(hidden_size=64, num_hidden_layers=1, num_attention_heads=2)).save_pretrained("encoder")
    video, label = next(iter(torch.utils.data.DataLoader([item[:2] for item in items], 4)))
    names = {"model": model, "test_set": items[:24], "training_set": [item[:2] for item in items[24:]]}
    names |= {"class_names": class_names, "epochs": 1, "learning_rate": 1e-3}
    names |= {"video": video, "label": label, "criterion": torch.nn.CrossEntropyLoss()}
    added, results = {"run": ["--workers=0"], "scan": ["--workers=0", "--encoder=encoder"]}, []
    for page in pages:
        for code in page["python"]:
            Path("model.py").write_text(code) if "def build" in code else exec(code, names)
        for program, *words in (shlex.split(line, True) for line in "".join(page["sh"]).splitlines()):
            if program == "wherewhen-audit":
                results.append(CliRunner().invoke(app, [*words, *added.get(words[0], [])]))
                assert results[-1].exit_code == any(
                    word in words for word in ("--fail-on-proven", "--fail-on-shortcuts", "--fail-unless-ruled-out")
                ), (words, results[-1].output)
    assert sum("wash rests on a logo or other mark at the top right" in one.stdout for one in results) >= 2
    for made in ("clean.csv", "figures/shortcut-1.pdf", "repair.html", "weights.csv", "challenge/manifest.csv"):
        assert Path(made).is_file()

    exec(*examples("docs/method.md", "python"), names)
    assert names["frozen"].shape == names["video"].shape


@pytest.mark.slow
def test_the_walkthrough_goes_as_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, names, exit_codes = (PROJECT / "docs/walkthrough.md").read_text(), {}, []
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() * (language == "sh"):
            exit_codes.append(CliRunner().invoke(app, shlex.split(line, True)[1:], catch_exceptions=False).exit_code)
    assert exit_codes == list(map(int, re.findall(r"# exits with (\d)", text))) == [1, 0, 0]
    printed = capsys.readouterr().out
    assert " ".join(re.findall(r"^> (.*)", text, re.MULTILINE)) in printed
    assert re.search(r"top right +gone +1\.0", printed)
    assert names["before"].rows("select accuracy from head_accuracy") == [{"accuracy": 1}]


def test_every_link_between_pages_leads_somewhere():
    for page in [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md"), PROJECT / "benchmarks/README.md"]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], page.name
