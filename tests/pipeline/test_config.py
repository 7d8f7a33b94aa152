import inspect
from pathlib import Path

import pytest
from typer.testing import CliRunner

from wherewhen_audit import AuditError
from wherewhen_audit.cli.main import app
from wherewhen_audit.cli.run import run
from wherewhen_audit.models.families.published import PUBLISHED
from wherewhen_audit.pipeline.inputs.config_file import build_config
from wherewhen_audit.schemas.config import RunConfig

TEXT = '# Küche\ndataset = "epic"\nroot = \'D:\\new\\vidéos\'\nmasks_per_class = "all"\nseed = 3\n'
EXPECTED = RunConfig(dataset="epic", root="D:\\new\\vidéos", masks_per_class="all", seed=3)


def saved(folder, content):
    (folder / "run.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "run.toml"


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("masks_per_class", "Masks-Per-Class").replace('"all"', '"All"').replace("3", '"3"'),
    ],
)
def test_a_file_as_windows_and_people_save_it_gives_the_same_options(tmp_path, content):
    assert build_config(saved(tmp_path, content), {}) == EXPECTED


def test_flags_override_the_file_even_with_default_values(tmp_path):
    found = build_config(saved(tmp_path, TEXT), {"seed": 0, "masks_per_class": "20"})
    assert found == RunConfig(dataset="epic", root=EXPECTED.root)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "worker = 2", "unknown key 'worker'. Did you mean 'workers'"),
        (TEXT + "num_frames = 8\nframes = 8", "sets num_frames twice"),
        (TEXT + 'workers = 0\naddress = "auto"', "--address needs Ray"),
        (TEXT + "workers = 0\nclip_timeout_seconds = 5", "--clip-timeout-seconds needs Ray"),
        (TEXT.encode("cp1252"), "line 1: the text is not in the UTF-8 encoding"),
        (TEXT.replace("'", '"'), "single quotes"),
        ('dataset = "epic"\nroot = "D:\\new"', "single quotes"),
        ("dataset = \N{LEFT DOUBLE QUOTATION MARK}epic\N{RIGHT DOUBLE QUOTATION MARK}", "straight quotes"),
        ("[run]\n" + TEXT, "under no heading"),
        (TEXT + "Seed = 4", "sets seed twice"),
        (TEXT + "limit = 0", "limit = 0: it should be greater than or equal to 1"),
        (TEXT + "limit = true", "not true or false"),
        (TEXT + 'preset = "slow"', "'fast' or 'paper'"),
        ("seed = 1", "Name the dataset"),
    ],
)
def test_a_faulty_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(AuditError, match=message):
        build_config(saved(tmp_path, content), {})


def test_a_bad_flag_is_one_line_and_exit_code_2():
    result = CliRunner().invoke(app, ["run", "--dataset", "epic", "--masks-per-class", "many"])
    assert result.exit_code == 2
    assert result.stderr == "Error: --masks-per-class 'many': it should be a whole number from 0, or 'all'.\n"


def test_the_short_names_mean_what_the_long_ones_do(tmp_path):
    short = build_config(saved(tmp_path, TEXT + "frames = 4\nsize = 32"), {})
    assert short == build_config(saved(tmp_path, TEXT), {"num_frames": 4, "input_size": 32})


def test_every_option_is_a_flag():
    assert set(inspect.signature(run).parameters) == {*RunConfig.model_fields, "config"} - {"encoder", "item_keys"}


@pytest.mark.parametrize("name", ["epic100", "epic55", "egtea", "ssv2"])
def test_the_shipped_files_are_valid_with_their_commented_options_too(tmp_path, name):
    text = (Path(__file__).parents[2] / "configs" / f"{name}.toml").read_text()
    config = build_config(saved(tmp_path, text), {})
    assert config.dataset == name
    assert config.model in (None, *PUBLISHED)
    for key in RunConfig.model_fields:
        text = text.replace(f"\n# {key} = ", f"\n{key} = ")
    assert build_config(saved(tmp_path, text), {}).dataset == name
