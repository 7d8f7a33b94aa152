import pytest

import wherewhen_audit as wa
from wherewhen_audit.pipeline.run import Run


@pytest.fixture
def audit(tmp_path, monkeypatch):
    """Makes no masks, and writes no report unless a test asks for one."""
    monkeypatch.chdir(tmp_path)
    write_report = Run.report

    def call(model, data, *, report=False, **options):
        monkeypatch.setattr(Run, "report", write_report if report else lambda run: "")
        return wa.audit(model, data, **{"out": "run", "masks_per_class": 0} | options)

    return call
