import torch
from typer.testing import CliRunner

from wherewhen_audit.cli.main import app


def gate(*options):
    return CliRunner().invoke(app, ["report", "run", "--fail-on-proven", *options], catch_exceptions=False)


def stored_logits(run, head="action"):
    query = "select logits from logits where probe = 'intact' and head = ? order by try_cast(clip_id as int), clip_id"
    return torch.tensor([row["logits"] for row in run.rows(query, [head])])


def notes(run):
    return " ".join(run.record.notes)


def accuracy(run):
    return run.rows("from head_accuracy")[0]["accuracy"]
