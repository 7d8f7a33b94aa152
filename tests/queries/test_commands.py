import csv
import io
import json
import shlex
import subprocess
import sys

import duckdb
import pandas as pd
import pytest

from testbed.stored_runs import explain_row, failed_row, make_clips, make_logits, store_run
from tests.reports.awkward_text import AWKWARD_NAMES
from wherewhen_audit import open_run
from wherewhen_audit.cli.summary import print_summary

ESCAPE_CODES = "\x1b[31mred\x07\nline"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    kinds = dict.fromkeys([*AWKWARD_NAMES, ESCAPE_CODES], "appearance")
    clips = make_clips(dict.fromkeys(kinds, 10))
    location = tmp_path_factory.mktemp("awkward") / "it's a [red] run*"
    folder = store_run(location, clips, {"action": list(kinds)}, {"action": make_logits(clips, kinds)})
    folder.commit("explain", [explain_row(clips[10].clip_id, {"action": 1})])
    folder.commit("explain", [failed_row("explain", clips[0].clip_id, f"[/bold] {ESCAPE_CODES}")])
    return folder.location


def test_with_no_query_it_lists_the_views(typical, command):
    assert "appearance_reliance" in command("sql", typical.folder.location).stdout
    listed = json.loads(command("sql", typical.folder.location, "--format", "json").stdout)
    assert {"clips", "predictions", "explanations", "class_verdicts"} <= {view["view"] for view in listed}


def test_a_query_is_sql_a_view_or_a_file(typical, command, tmp_path):
    (tmp_path / "mine.sql").write_text("-- Saved on Windows\r\nFROM Coverage;\r\n", encoding="utf-8-sig")
    for query in ("select * from coverage", "coverage", tmp_path / "mine.sql"):
        result = command("sql", typical.folder.location, query, "--format", "csv")
        header = "planned,screened,explained,edited,failed,pending,labelled,absent"
        assert result.stdout == f"{header}\n125,123,28,10,1,1,125,0\n"


def test_json_is_strict_and_keeps_every_column(typical, command):
    query = """select 1 as a, null::integer as a, 'nan'::double as b, sum(2) as c, 1.5 as d, 'x'::blob as e,
        map {'k': [1]} as f, date '2020-01-02' as g, 0.1::float as h"""
    assert command("sql", typical.folder.location, query, "--format", "json").stdout == (
        '[{"a": 1, "a_1": null, "b": null, "c": 2, "d": 1.5, "e": "78", "f": {"k": [1]}, "g": "2020-01-02", '
        '"h": 0.1}]\n'
    )


@pytest.mark.parametrize(("output_format", "expected"), [("json", "[]\n"), ("csv", "clip_id\n")])
def test_no_rows(typical, command, output_format, expected):
    query = "select clip_id from clips where false"
    assert command("sql", typical.folder.location, query, "--format", output_format).stdout == expected


def test_thresholds_and_excuses_need_no_rerun(typical, command):
    def flagged(*options):
        query = "select class_name from class_verdicts where suspected_shortcut"
        return command("sql", typical.folder.location, query, "--format", "csv", *options).stdout.split()[1:]

    assert flagged() == ["peel", "wash"]
    assert flagged("--excuse", "verb:Wash") == ["peel"]
    assert flagged("--threshold", "min-groups=9") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["from class_verdict"], "Did you mean class_verdicts?"),
        (["selec 1"], "syntax error"),
        (["select nothing_here from clips"], "nothing_here"),
        (["-- only a comment"], "The query is empty"),
        (["absent.sql"], "absent.sql"),
        (["coverage", "--threshold", "min_clips"], "has no value"),
        (["coverage", "--threshold", "min_clips=few"], "min_clips=few"),
        (["coverage", "--threshold", "motion_at=0.9"], "must be below appearance_at"),
        (["coverage", "--threshold", "clips=3"], "Choose from: appearance_at"),
        (["coverage", "--excuse", "wsah"], "Did you mean 'wash'?"),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(typical, command, arguments, message):
    query, *options = arguments
    result = command("sql", typical.folder.location, "--format", "json", *options, "--", query, exit_code=2)
    assert message in result.stderr
    assert not result.stdout


def test_extensions_are_never_fetched_unasked(typical):
    settings = "select value from duckdb_settings() where name like 'auto%_known_extensions'"
    assert typical.sql(settings)["value"].tolist() == ["false", "false"]


def test_sql_imports_neither_torch_nor_ray(typical):
    arguments = ["-X", "importtime", "-m", "wherewhen_audit", "sql", typical.folder.location, "class_verdicts"]
    result = subprocess.run([sys.executable, *arguments, "--format", "csv"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "duckdb" in imported
    assert not imported & {"torch", "ray", "matplotlib"}
    assert len(pd.read_csv(io.StringIO(result.stdout))) == 10


def test_users_text_stays_text(awkward, command):
    def output(output_format):
        return command("sql", awkward, "select class_name from class_verdicts", "--format", output_format).stdout

    names = {*AWKWARD_NAMES, ESCAPE_CODES}
    assert {row["class_name"] for row in json.loads(output("json"))} == names
    assert {row["class_name"] for row in csv.DictReader(io.StringIO(output("csv")))} == names - {"=1+1"} | {"'=1+1"}
    assert set(output("table").splitlines()[2:]) == {*AWKWARD_NAMES, r"\x1b[31mred\x07\nline"}
    assert r"salt \& pepper\_50\%" in output("latex")


def test_the_summary_keeps_users_text_and_its_commands_can_be_pasted(awkward, capsys):
    print_summary(open_run(awkward))
    summary = capsys.readouterr().out
    assert "\x1b" not in summary
    assert all(text in summary for text in (*AWKWARD_NAMES, "[/bold]"))
    [show] = (shlex.split(line) for line in summary.splitlines() if "wherewhen-audit show" in line)
    assert show[2:4] == [awkward, f"{AWKWARD_NAMES[1]}/000.mp4"]


def test_the_summary_leads_with_the_classes_that_need_no_motion(typical, capsys):
    print_summary(typical)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "125 clips planned: 123 screened, 28 explained, 1 failed."
    assert lines[lines.index("2 classes need no motion, with no proven cue") + 1] in ("peel, wash", "wash, peel")
    partial, failed, *_ = lines[lines.index("Reasons for doubt") + 1 :]
    assert "partial" in partial
    assert failed == "1 clip failed in screen (unreadable), such as broken: The file is empty."
    first_row = lines.index("verb: 6 classes, 2 needing no motion") + 4
    assert lines[first_row] == "peel undecided \N{EN DASH} appearance 1.00 (0.85 to 1.00) 100% 24"


def test_an_export_answers_alike_without_the_package(typical, command, tmp_path):
    file = tmp_path / "new" / "it's.duckdb"
    command("export", typical.folder.location, "--out", file, "--excuse", "peel")
    with duckdb.connect(file) as connection:
        for view in ("clips", "predictions", "explanations", "classes_by_reliance", "clip_edits"):
            query = f"select columns(lambda name: name not in ('suspected_shortcut', 'path')) from {view}"
            pd.testing.assert_frame_equal(connection.sql(query).df(), typical.sql(query))
        flagged = "select class_name from class_verdicts where suspected_shortcut"
        assert connection.sql(flagged).fetchall() == [("wash",)]
        connection.sql("update thresholds set min_clips = 25")
        assert connection.sql(flagged).fetchall() == []
    assert "--overwrite" in command("export", typical.folder.location, "--out", file, exit_code=2).stderr
    assert list(file.parent.iterdir()) == [file]
