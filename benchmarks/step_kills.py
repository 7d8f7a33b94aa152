"""Kills every command in each of its steps, on both runners, and checks what the same command then makes. Linux only.

    python -m benchmarks.step_kills [--kills 150] [--seed 0]

A driver dies as one of its files is about to appear, or just after. `fault_campaign` kills workers and nodes.
"""

import argparse
import contextlib
import ctypes
import multiprocessing
import os
import random
import signal
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from transformers import Dinov2Config, Dinov2Model

import wherewhen_audit as wa
from benchmarks.fault_campaign import PR_SET_CHILD_SUBREAPER, living_descendants
from testbed.colour_clips import MODEL_FILE, write_colour_manifest
from testbed.colour_model import SpotModel
from wherewhen_audit.pipeline.registry import run_folder

_TIMES = ["decode_seconds", "model_seconds"]
_LOADED_ONCE = [
    "transformers.models.dinov2.modeling_dinov2",
    "wherewhen_audit.pipeline.audit",
    "wherewhen_audit.pipeline.repair.challenge",
]
_PROCESSES = multiprocessing.get_context("forkserver")

Command = Callable[[Path, int], object]  # of where it writes, and its workers


def audit(manifest: Path, out: Path, workers: int) -> None:
    options = {"masks_per_class": 4, "suspect_box": "0,0,0.5,0.5", "batch_size": 3, "workers": workers}
    wa.audit(f"{MODEL_FILE}:build", manifest, out=out, **options)


def audit_items(manifest: Path, out: Path, workers: int) -> None:
    """Of noise, so that no cue is proven from pixels and the masks are tested too."""
    draws = torch.rand(36, 3, 4, 16, 16, generator=torch.Generator().manual_seed(0))
    items = [(video, number % 3) for number, video in enumerate(draws)]
    wa.audit(SpotModel(), items, out=out, masks_per_class=12, batch_size=3, workers=workers, output="logits")


def scan(manifest: Path, out: Path, workers: int) -> None:
    wa.scan(manifest, out=out, encoder=str(manifest.with_name("encoder")), batch_size=3, workers=workers)


def challenge(manifest: Path, out: Path, workers: int) -> None:
    wa.open_run(manifest.with_name("audit")).challenge(out)


def doomed(command: Command, out: Path, workers: int, step: str, count: int, is_after: bool) -> None:
    def replace(draft: Path, target: Path, plain_replace=Path.replace) -> Path:
        nonlocal count
        count -= step_of(target.relative_to(out)) == step
        if count == 0 and not is_after:
            os.kill(os.getpid(), signal.SIGKILL)
        plain_replace(draft, target)
        if count == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return target

    os.setsid()
    Path.replace = replace
    with Path(f"{out}.log").open("w") as log, contextlib.redirect_stderr(log):
        command(out, workers)


def step_of(file: Path) -> str:
    return file.stem.partition("-")[0] if file.parts[0] == "surveys" else file.parts[0]


def play(command: Command, out: Path, workers: int = 0, step: str = "", count: int = 1, is_after: bool = False) -> bool:
    """Whether the kill landed."""
    driver = _PROCESSES.Process(target=doomed, args=(command, out, workers, step, count, is_after))
    driver.start()
    driver.join()
    assert driver.exitcode in (0, -signal.SIGKILL), Path(f"{out}.log").read_text()
    return driver.exitcode != 0


def contents(out: Path, *, with_times: bool = False) -> dict[str, list]:
    """By step. A row that was lost and made again would have other times."""
    if not (out / "run.json").exists():
        return {"videos": [(path.name, path.read_bytes()) for path in sorted(out.rglob("*.mp4"))]}
    folder = run_folder(out)
    tables = {name: folder.dataset(name).to_table() for name in folder.tables}
    found = {
        name: sorted(table.select([*folder.tables[name].row_key, "error", *_TIMES * with_times]).to_pylist(), key=repr)
        for name, table in tables.items()
    }
    surveys = {step_of(path.relative_to(out)): [True] for path in out.glob("surveys/*.parquet")}
    return {name: rows for name, rows in (found | surveys).items() if rows}


def answers(out: Path) -> list:
    views = ("predictions", "shortcuts", "cue_trials", "inferred_groups")
    frames = [wa.open_run(out).sql(f"from {view}") for view in views] if (out / "run.json").exists() else []
    return [frame.select_dtypes(exclude="floating").to_csv() for frame in frames]


def campaign(folder: Path, kills: int, seed: int) -> None:
    manifest, draw, landed = write_colour_manifest(folder, 36), random.Random(seed), Counter()
    torch.manual_seed(0)
    encoder = Dinov2Config(hidden_size=64, num_hidden_layers=1, num_attention_heads=2, image_size=56, patch_size=56)
    Dinov2Model(encoder).save_pretrained(folder / "encoder")
    commands = {one.__name__: partial(one, manifest) for one in (audit, audit_items, scan, challenge)}
    for name, command in commands.items():
        play(command, folder / name)
    for turn in range(kills):
        for name, command in commands.items():
            out, expected, workers = folder / f"{name}-{turn}", contents(folder / name), int(turn == 0)
            seen_on_ray = {step for step, runner in landed if runner == "Ray"} if name == "audit_items" else ()
            for step in (step for step in expected if not (workers and step in seen_on_ray)):
                for _ in range(1 if workers else 4):
                    before = contents(out, with_times=True)
                    if not play(
                        command,
                        out,
                        workers,
                        step,
                        draw.randint(1, 2) if len(expected[step]) > 12 else 1,
                        draw.random() < 0.5,
                    ):
                        break
                    landed[step, "Ray" if workers and name != "challenge" else "in process"] += 1
                    after = contents(out, with_times=True)
                    assert all(row in after[one] for one, rows in before.items() for row in rows), "a row was lost"
                    if len(after.get(step, ())) == len(expected[step]):
                        break
            play(command, out)
            assert (contents(out), answers(out)) == (expected, answers(folder / name)), f"{out} differs"
            assert not list(out.rglob("*.unfinished")), "a draft was left"
        print(f"round {turn + 1}: {landed.total()} kills", flush=True)
        if landed.total() >= kills:
            break
    left = [one for one in living_descendants(5) if "multiprocessing" not in " ".join(one.cmdline())]
    assert not left, f"processes were left: {[one.cmdline() for one in left]}"
    for (step, runner), count in sorted(landed.items()):
        print(f"{count:4}  {step}, {runner}")
    print(f"{landed.total()} kills: nothing lost or doubled, no draft and no process left")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _PROCESSES.set_forkserver_preload(_LOADED_ONCE)
    with tempfile.TemporaryDirectory() as scratch:
        campaign(Path(scratch), arguments.kills, arguments.seed)
