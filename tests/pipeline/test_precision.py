import pytest

from tests.pipeline.helpers import audit, using
from wherewhen_audit import AuditError
from wherewhen_audit.pipeline import precision_choice


def logits(run):
    return run.sql("select unnest(logits) as value from (from logits order by clip_id, probe, variant)").value


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_a_lower_precision_is_recorded_and_kept(inputs, tmp_path, precision):
    exact = audit(inputs, out=str(tmp_path / "exact"))
    audit(inputs, precision=precision, limit=6)
    run = audit(inputs)
    assert (exact.record.model.precision, run.record.model.precision) == ("float32", precision)
    errors = (logits(run) - logits(exact)).abs()
    assert 0 < errors.quantile(0.25) <= errors.max() < 0.1
    with pytest.raises(AuditError, match=f"--precision was '{precision}' and is now 'float32'"):
        audit(inputs, precision="float32")


@pytest.mark.parametrize(("factory", "chosen"), [("plain", "float16"), ("delicate", "float32")])
def test_auto_lowers_it_only_for_a_model_that_bears_it(inputs, monkeypatch, factory, chosen):
    monkeypatch.setattr(precision_choice, "faster_precisions", lambda device: ["float16"])
    run = audit(using(inputs, factory), precision="auto", limit=3)
    assert run.record.model.precision == chosen
    assert any("float16" in note and "of their range" in note for note in run.record.notes)
