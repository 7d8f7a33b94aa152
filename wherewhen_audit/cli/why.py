"""`why`: one clip's answer under each edit."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wherewhen_audit import api
from wherewhen_audit.cli import console
from wherewhen_audit.cli.options import with_options
from wherewhen_audit.cli.report import MovedRootOption
from wherewhen_audit.cli.summary import class_table, print_class_table
from wherewhen_audit.cli.verdict_options import RunArgument
from wherewhen_audit.text import printable


@with_options(["model", "device"], helps={"model": "Where the run's model is now, if it has moved."})
def why(
    run: RunArgument,
    clip_id: Annotated[str, typer.Argument(metavar="CLIP_ID", help="A clip in the view predictions.")],
    options: dict[str, Any],
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write it with pictures too.")] = None,
    masks: Annotated[
        bool | None, typer.Option(help="Make the mask pair, or leave it out. Default: as the run does, for --out.")
    ] = None,
    root: MovedRootOption = None,
) -> None:
    """Why is this clip wrong? Its answer frozen, reversed, by actor and scene alone, and without each proven cue."""
    if out:
        api.require_page_name(out)  # before the wait
    opened = api.open_run(run)
    answers = opened.why(clip_id, masks=bool(masks) if masks is None and not out else masks, root=root, **options)
    has_heads = answers["head"].nunique() > 1
    table = class_table(*["Head"] * has_heads, "Answer", "Label's share", "Under the control", first="The clip")
    for row in answers.astype(object).where(answers.notna(), None).to_dict("records"):
        answer = (row["predicted"] or "") + ("" if row["probability"] is None else f" {row['probability']:.0%}")
        share = "" if row["label_probability"] is None else f"{row['label_probability']:.0%}"
        cells = (row["description"], *[row["head"]] * has_heads, answer, share, row["control_predicted"] or "")
        table.add_row(*map(printable, cells), style={True: "blue", False: "dark_orange"}.get(row["correct"]))
    print_class_table(table)
    for sentence in answers.sentences:
        console.out.print(printable(sentence), soft_wrap=True)
    if out:
        answers.save(out)
    console.out.print(
        printable(f"Pictures: {out}" if out else "For pictures and masks, give --out FILE.html."), soft_wrap=True
    )
