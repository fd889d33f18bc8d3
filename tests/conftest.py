import json
import os
import socket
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
    return lacking("set DIALECT_AUDIT_DATA to the folder of public test data")


def lacking(reason):
    """Skip a test that lacks something, except in CI, where every test must run."""
    (pytest.fail if os.environ.get("DIALECT_AUDIT_STRICT") else pytest.skip)(reason)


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


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    """A folder of shards in mixed formats, and its scan."""
    import audit
    from tests.corpora import records, write

    folder = tmp_path_factory.mktemp("shards")
    for seed, name in enumerate(["a.jsonl", "b.json.gz", "c.parquet", "d.jsonl.zst", "e.csv"]):
        write(folder / name, records(800, seed))
    return folder, audit.scan(folder, by="tld")


@pytest.fixture
def hub(monkeypatch):
    """The Hub's stand-in. Clients read their endpoint as they are imported, so this one is patched in."""
    import datasets
    import huggingface_hub

    from tests.servers.hub import Hub

    with Hub() as server:
        constants = huggingface_hub.constants
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", server.url)
        monkeypatch.setattr("audit.corpus.download.FIRST_WAIT", 0.01)
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        huggingface_hub.HfFileSystem.clear_instance_cache()
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory, shards):
    """The environment for s3://corpora, which holds the shards under shards/."""
    from tests.servers.s3 import s3_server

    with s3_server(tmp_path_factory.mktemp("s3")) as (client, environment):
        for path in shards[0].iterdir():
            client.upload_file(str(path), "corpora", f"shards/{path.name}")
        yield environment


def pytest_runtest_setup(item):
    if item.get_closest_marker("ray") and [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Ray calls outside addresses, so it starts only with nothing but loopback: make test-ray")


@pytest.fixture(scope="session")
def cluster():
    """A real Ray cluster: a head with no CPUs, and two worker nodes."""
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.urandom(16).hex(), PYTHONPATH=str(ROOT))
    import ray
    from ray.cluster_utils import Cluster

    started = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": True})
    try:
        for _ in range(2):
            started.add_node(num_cpus=1)
        ray.init(started.address, log_to_driver=False)
        yield started
    finally:
        ray.shutdown()
        started.shutdown()


GERMAN = ROOT / "examples/german"


@pytest.fixture(scope="session")
def identifier(tmp_path_factory):
    """Swiss against standard German, from the example sentences."""
    import audit

    return audit.identify_train(GERMAN / "labelled.tsv", tmp_path_factory.mktemp("identifier")).summary[
        "model"
    ]


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    from tests.tiny import tiny_bert

    return tiny_bert(tmp_path_factory.mktemp("bert"))
