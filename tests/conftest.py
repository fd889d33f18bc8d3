import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0", AWS_EC2_METADATA_DISABLED="true"
)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=200,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "audit"]


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the project."""
    folder = os.environ.get("DIALECT_AUDIT_DATA")
    if folder and Path(folder).is_dir():
        os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(folder).resolve() / "tiktoken")
        return Path(folder).resolve()
    if os.environ.get("DIALECT_AUDIT_REQUIRE_DATA"):
        pytest.fail("DIALECT_AUDIT_DATA must name the data folder")
    pytest.skip("set DIALECT_AUDIT_DATA to the folder of public test data")


class Finished:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli():
    """Run a command in this process."""
    from typer.testing import CliRunner

    from audit.cli.app import app

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        return Finished(result.exit_code, result.stdout, result.stderr)

    return run


def run_command(*arguments, env=None, **options):
    """Run a command in a process of its own."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        env={**os.environ, **(env or {})},
        timeout=600,
        **options,
    )
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return Finished(done.returncode, done.stdout.decode(), done.stderr.decode())


@pytest.fixture
def small_blocks(monkeypatch):
    """Read blocks so small that every record crosses one."""
    monkeypatch.setattr("audit.corpus.batch.BATCH_BYTES", 96)
