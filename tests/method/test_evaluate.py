import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wherewhen_audit as wa
from wherewhen_audit.demo.render import render
from wherewhen_audit.demo.videos import write_video


def evaluate(folder, *options):
    command = ["evaluate", "--dataset", "manifest", "--annotations", "clips.csv", "--model", "model.py:demo_model"]
    return subprocess.run(
        [sys.executable, "-m", "wherewhen_audit", *command, "--out", "run", "--workers", "0", *options],
        cwd=folder,
        capture_output=True,
        text=True,
    )


@pytest.fixture
def project(tmp_path, scenes):
    for number, frames in enumerate(render(scenes[8:16])):
        write_video(tmp_path / f"{number}.mp4", frames)
    (tmp_path / "clips.csv").write_text("path,verb\n" + "".join(f"{number}.mp4,push\n" for number in range(8)))
    (tmp_path / "model.py").write_text("from wherewhen_audit.demo.network import demo_model\n")
    return tmp_path


@pytest.mark.slow
def test_the_tables_equal_a_computation_from_the_stored_rows(project):
    options = ["--methods", "fast,gradient,random", "--seeds", "2"]
    done = evaluate(project, *options, "--format", "csv")
    assert done.returncode == 0, done.stderr
    run = wa.open_run(project / "run")
    stored = run.sql("from all_explanations order by evaluated, clip_id")
    auc = stored["motion_deletion_auc"].to_numpy(float).reshape(3, 2, 8)

    table = pd.read_csv(io.StringIO(done.stdout))
    assert table["method"].tolist() == ["fast", "gradient", "random"]
    np.testing.assert_allclose(table["motion_deletion_auc"], auc.mean((1, 2)))
    drop = "select avg(intact_probability - only_motion_probability) from explanation_targets where head = 'verb'"
    first_seed = "select avg(score) from method_scores where (method, seed, measure) = ('fast', 0, 'drop_only_motion')"
    assert run.sql(first_seed).iloc[0, 0] == pytest.approx(run.sql(drop).iloc[0, 0])

    tests = pd.read_csv(project / "run/evaluation/tests.csv").query("measure == 'motion_deletion_auc'")
    p_values = [stats.wilcoxon(auc[0].mean(0), other.mean(0)).pvalue for other in auc[1:]]
    np.testing.assert_allclose(tests["p_value"], p_values)
    assert tests["holm_p_value"].min() == pytest.approx(2 * min(p_values))

    seeds = pd.read_csv(project / "run/evaluation/seeds.csv").query("measure == 'motion_deletion_auc'")
    np.testing.assert_allclose(seeds["sd_of_mean"], auc.mean(2).std(1, ddof=1), atol=1e-9)
    assert r"motion\_deletion\_auc" in (project / "run/evaluation/methods.tex").read_text()

    again = evaluate(project, *options)
    assert "Wilcoxon p-values against fast" in again.stdout
    # A row that was made again would be there twice, or have another `model_seconds`.
    pd.testing.assert_frame_equal(
        wa.open_run(project / "run").sql("from all_explanations order by evaluated, clip_id"), stored
    )


def test_an_unknown_method_is_refused_with_the_choices(project):
    done = evaluate(project, "--methods", "fast,stp")
    assert done.returncode == 2
    assert "step+mm" in done.stderr
    assert not (project / "run").exists()
