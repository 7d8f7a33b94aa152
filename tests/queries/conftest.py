import pytest
from typer.testing import CliRunner

from testbed.stored_runs import typical_run
from wherewhen_audit import open_run
from wherewhen_audit.cli.main import app


@pytest.fixture(scope="package")
def typical(tmp_path_factory):
    """The typical run, open. Tests that change a run make their own."""
    return open_run(typical_run(tmp_path_factory.mktemp("typical") / "run").location)


@pytest.fixture
def command():
    def invoke(*arguments, exit_code=0):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return invoke
