import functools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

import audit
from audit.corpus.store import Store
from audit.engine.cluster import Worker
from tests.conftest import COMMAND, ROOT, run_command
from tests.corpora import assert_same_scan, contents, records
from tests.engine.faulty import Deadly


def test_the_cluster_file_passes_rays_own_validation():
    from ray.autoscaler._private.util import validate_config

    config = yaml.safe_load((ROOT / "ray_cluster.yaml").read_text())
    validate_config(config)
    with pytest.raises(Exception, match="nonsense"):
        validate_config(config | {"nonsense": 1})


def test_a_worker_refuses_a_folder_that_it_does_not_share(tmp_path):
    with pytest.raises(audit.InputError, match="does not share"):
        Worker().start(None, {}, (Store.at(tmp_path), "probe"))


@pytest.mark.ray
def test_ray_gives_the_local_tables_from_disk_hub_and_memory(cluster, shards, hub):
    hub.publish("org/mix", contents(shards[0]))
    hub.faults = [429, "cut", 503]
    for source in (shards[0], "hf://datasets/org/mix/*"):
        assert_same_scan(shards[1], audit.scan(source, by="tld", ray=cluster.address, split_bytes=50_000))
    assert_same_scan(audit.scan(records(99)), audit.scan(records(99), ray=cluster.address, split_bytes=5000))


@pytest.mark.ray
def test_s3_settings_reach_the_workers(cluster, shards, s3, tmp_path):
    assert "AWS_PROFILE" not in os.environ
    done = run_command(
        "scan", "s3://corpora/shards/*", "--by", "tld", "--ray", cluster.address, "-o", tmp_path, env=s3
    )
    assert done.code == 0, done.err
    assert_same_scan(shards[1], audit.load_scan(tmp_path))


@pytest.mark.ray
def test_an_actor_killed_mid_unit_changes_nothing(cluster, shards, tmp_path, monkeypatch):
    deadly = functools.partial(Deadly, victim="b.json.gz", flag=tmp_path / "died")
    monkeypatch.setattr("audit.skew.scanning.ScanMeasure", deadly)
    assert_same_scan(shards[1], audit.scan(shards[0], by="tld", ray=cluster.address))
    assert (tmp_path / "died").exists()


@pytest.mark.ray
def test_a_unit_that_keeps_killing_its_worker_fails_by_name(cluster, shards, monkeypatch):
    monkeypatch.setattr("audit.skew.scanning.ScanMeasure", functools.partial(Deadly, victim="b.json.gz"))
    summary = audit.scan(shards[0], ray=cluster.address).summary
    assert (summary["complete"], summary["documents"], summary["failed_units"]) == (False, 3200, 1)
    assert "b.json.gz: its worker died 3 times" in summary["failures"][0]["error"]


@pytest.mark.ray
def test_the_pool_survives_losing_its_nodes_and_uses_new_ones(cluster, shards, hub):
    old = list(cluster.worker_nodes)

    def replace_nodes(done, total, _):
        if done > total / 10 and old:
            cluster.remove_node(old.pop(), allow_graceful=False)
            cluster.add_node(num_cpus=1)

    hub.delay = 0.02
    urls = [hub.web_url(name, data) for name, data in contents(shards[0]).items()]
    found = audit.scan(urls, by="tld", ray=cluster.address, split_bytes=10_000, progress=replace_nodes)
    assert_same_scan(shards[1], found)
    assert not old


@pytest.mark.ray
def test_a_killed_driver_resumes_on_ray(cluster, shards, hub, tmp_path):
    hub.delay = 0.05
    urls = [hub.web_url(name, data) for name, data in contents(shards[0]).items()]
    arguments = [
        "scan",
        *urls,
        "--by",
        "tld",
        "--split-size",
        "3kB",
        "--ray",
        cluster.address,
        "-o",
        str(tmp_path),
    ]
    with subprocess.Popen([*COMMAND, *arguments]) as driver:
        while not (tmp_path / "units").exists() and driver.poll() is None:
            time.sleep(0.05)
        driver.kill()
    assert audit.status(tmp_path)["state"] == "stopped"
    assert run_command(*arguments).code == 0
    assert_same_scan(shards[1], audit.load_scan(tmp_path))


@pytest.mark.ray
def test_a_job_runs_under_ray_job_submit(cluster, shards, tmp_path):
    job = f'[[step]]\ncommand = "scan"\nsources = {json.dumps(str(shards[0]))}\nby = "tld"\n'
    (tmp_path / "job.toml").write_text(job)
    submit = [
        Path(sys.executable).with_name("ray"),
        "job",
        "submit",
        "--address",
        f"http://{cluster.webui_url}",
        "--",
    ]
    job_command = [*COMMAND, "run", tmp_path / "job.toml", "--ray", "auto", "-o", tmp_path]
    done = subprocess.run([*submit, *job_command], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert_same_scan(shards[1], audit.load_scan(tmp_path / "scan"))


@pytest.mark.ray
def test_ray_local_starts_and_stops_its_own_cluster(shards):
    done = run_command("scan", shards[0], "--ray", "local", "--json")
    assert (done.code, done.json["skew"]) == (0, shards[1].summary["skew"])


@pytest.mark.ray
def test_tokens_and_labels_are_counted_alike_on_ray(cluster, shards, data):
    options = {"by": "tld", "tokenizers": "cl100k_base", "score": True}
    assert_same_scan(audit.scan(shards[0], **options), audit.scan(shards[0], ray=cluster.address, **options))
