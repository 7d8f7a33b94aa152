"""The options of every command that reads verdicts."""

from typing import TYPE_CHECKING, Annotated

import typer

from wherewhen_audit import api
from wherewhen_audit.errors import AuditError

if TYPE_CHECKING:
    from wherewhen_audit.pipeline.run import Run

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="The folder or S3 location that --out named.")]
ThresholdOption = Annotated[
    list[str] | None,
    typer.Option(
        "--threshold",
        metavar="NAME=VALUE",
        help="Change a parameter of the verdicts, such as min_clips=20 or appearance_at=0.8. May be repeated.",
    ),
]
ExcuseOption = Annotated[
    list[str] | None,
    typer.Option(
        "--excuse",
        metavar="CLASS[:KIND][=REASON]",
        help="Accept a class's look, or one kind of cue in it, as fair: 'swim:scene=It needs water'. May be repeated.",
    ),
]
AllowMissingOption = Annotated[
    float,
    typer.Option(
        "--allow-missing",
        metavar="SHARE",
        min=0,
        max=0.5,
        help="A gate passes although this share of the clips is lacking.",
    ),
]


def open_with_options(location: str, threshold: list[str] | None, excuse: list[str] | None) -> "Run":
    thresholds = {}
    for setting in threshold or []:
        name, equals, value = setting.partition("=")
        if not equals:
            raise AuditError(f"--threshold {setting!r} has no value. Write NAME=VALUE, such as min_clips=20.")
        thresholds[name.strip().replace("-", "_")] = value.strip()
    return api.open_run(location, thresholds=thresholds, excuse=excuse or [])
