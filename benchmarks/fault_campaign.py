"""Kills drivers, workers and nodes at seeded moments, and checks the run after every round. Linux only.

    python -m benchmarks.fault_campaign [--kills 50] [--seed 0]

Each round resumes the one run with a higher --limit, on a cluster or (every third) embedded, and ends with the
driver's death. A kill counts only if its victim was alive and the driver had work left.
"""

import argparse
import ctypes
import itertools
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.helpers.doomed_driver import POINTS
from testbed.colour_clips import MODEL_FILE, write_colour_manifest
from testbed.loopback_cluster import add_gpu_node, loopback_cluster
from wherewhen_audit import open_run
from wherewhen_audit.pipeline.registry import run_folder

_CLIPS_PER_ROUND = 160
PR_SET_CHILD_SUBREAPER = 36
_STALL_SECONDS = 300


class Campaign:
    def __init__(self, folder: Path, cluster, seed: int, rounds: int) -> None:
        self.kills: Counter[str] = Counter()
        self.rows: set[tuple] = set()
        self.folder = run_folder(folder / "run")
        self.limit = self.masks_per_class = 0
        self._manifest = write_colour_manifest(folder, rounds * _CLIPS_PER_ROUND)
        self._cluster, self._random = cluster, random.Random(seed)
        self._log = folder / "driver.log"

    def play_round(self, ending: str, embedded: bool) -> None:
        self.limit, self.masks_per_class = self.limit + _CLIPS_PER_ROUND, self.masks_per_class + 1
        count = {POINTS[0]: self._random.randint(20, 30), POINTS[2]: self._random.randint(1, 9)}.get(ending, 1)
        driver = self._start_driver(embedded, ending, count)
        victims = ["worker", "worker" if embedded else "node"]
        for victim in self._random.sample(victims, 2):
            if self._await_commit(driver) and (self._kill_node() if victim == "node" else self._kill_worker()):
                self.kills[victim] += 1
        if ending not in POINTS and self._await_commit(driver):
            driver.kill()
        if self._wait(driver, 0, -signal.SIGKILL):
            self.kills[f"driver, {ending}"] += 1
        while len(self._cluster.worker_nodes) < 2:
            add_gpu_node(self._cluster)

    def finish(self) -> None:
        self._wait(self._start_driver(False, "never", 1), 0)

    def check_rows(self) -> None:
        """A row that was lost and made again would have another `model_seconds`."""
        rows = [
            (stage, *row.values())
            for stage in ("screen", "explain")
            for row in self.folder.dataset(stage).to_table(columns=["clip_id", "error", "model_seconds"]).to_pylist()
        ]
        assert len({row[:2] for row in rows}) == len(rows), "a clip has two rows"
        assert self.rows <= set(rows), f"{len(self.rows - set(rows))} committed rows were lost"
        assert not (blamed := [row for row in rows if row[2]]), f"clips were blamed: {blamed}"
        self.rows = set(rows)

    def _start_driver(self, embedded: bool, point: str, count: int) -> subprocess.Popen:
        options = {"dataset": "manifest", "annotations": self._manifest, "model": f"{MODEL_FILE}:build_paced"}
        options |= {"out": self.folder.location, "limit": self.limit, "masks-per-class": self.masks_per_class}
        options |= {"batch-size": 4} | ({"workers": 2} if embedded else {"address": self._cluster.address})
        command = [sys.executable, "-m", "benchmarks.helpers.doomed_driver", point, str(count), "run"]
        command += [f"--{name}={value}" for name, value in options.items()]
        with self._log.open("w") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def _await_commit(self, driver: subprocess.Popen) -> bool:
        """Returns at a random moment after the next commit, with whether the driver still has clips to screen."""
        before, give_up = self.folder.next_commit_number("screen"), time.monotonic() + _STALL_SECONDS
        while self._is_screening(driver) and self.folder.next_commit_number("screen") == before:
            assert time.monotonic() < give_up, f"the driver stalled:\n{self._log.read_text()}"
            time.sleep(0.05)
        time.sleep(self._random.uniform(0, 0.3))
        return self._is_screening(driver)

    def _is_screening(self, driver: subprocess.Popen) -> bool:
        return driver.poll() is None and "Explaining" not in self._log.read_text()

    def _kill_worker(self) -> bool:
        workers = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if "".join(process.cmdline()).startswith("ray::Worker"):
                    workers.append(process)
        if workers:
            self._random.choice(workers).kill()
        return bool(workers)

    def _kill_node(self) -> bool:
        nodes = sorted(self._cluster.worker_nodes, key=lambda node: node.node_manager_port)
        self._cluster.remove_node(self._random.choice(nodes), allow_graceful=False)
        return True

    def _wait(self, driver: subprocess.Popen, *expected_codes: int) -> int:
        code = driver.wait(2 * _STALL_SECONDS)
        assert code in expected_codes, f"the driver exited with {code}:\n{self._log.read_text()}"
        return code


def living_descendants(patience_seconds: float) -> list[psutil.Process]:
    psutil.wait_procs(psutil.Process().children(recursive=True), patience_seconds)
    return [one for one in psutil.Process().children(recursive=True) if one.status() != psutil.STATUS_ZOMBIE]


def run_campaign(folder: Path, kills: int, seed: int) -> None:
    endings = ["at a random moment", *POINTS]
    random.Random(seed).shuffle(endings)
    with loopback_cluster(gpu_nodes=2) as cluster:
        campaign = Campaign(folder, cluster, seed, rounds=kills)
        for number, ending in zip(range(kills), itertools.cycle(endings)):
            campaign.play_round(ending, embedded=number % 3 == 1)
            campaign.check_rows()
            print(f"round {number + 1}: {campaign.kills.total()} kills, {len(campaign.rows):,} rows", flush=True)
            if campaign.kills.total() >= kills:
                break
        campaign.finish()
        campaign.check_rows()
    (result,) = open_run(campaign.folder.location).rows(
        "select screened, explained, (select count(*) from predictions where predicted = label) as right from coverage"
    )
    assert result == {"screened": campaign.limit, "explained": 3 * campaign.masks_per_class, "right": campaign.limit}
    assert campaign.kills.total() >= kills, "too few kills landed"
    assert not (left := living_descendants(30)), f"processes were left: {[one.cmdline() for one in left]}"
    for kind, count in sorted(campaign.kills.items()):
        print(f"{count:4}  {kind}")
    print(f"{campaign.kills.total()} kills, {len(campaign.rows):,} rows: none lost, none twice, no process left")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans stay our descendants, so none can hide
    try:
        with tempfile.TemporaryDirectory() as folder:
            run_campaign(Path(folder), arguments.kills, arguments.seed)
    finally:
        for process in living_descendants(0):
            process.kill()


if __name__ == "__main__":
    main()
