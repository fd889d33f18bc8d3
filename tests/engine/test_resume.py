import errno
import json
import os
import random
import signal
import subprocess
import time

import pytest

import audit
from audit.corpus.store import Store
from audit.engine import lock, threads
from audit.errors import OutputError
from tests.conftest import COMMAND
from tests.corpora import assert_same_scan, contents, records, write


@pytest.fixture
def processed(monkeypatch):
    """The names of the files that are read."""
    names, real = [], threads.process

    def process(measure, unit, *rest):
        names.append(unit.file.relative)
        return real(measure, unit, *rest)

    monkeypatch.setattr(threads, "process", process)
    return names


def test_a_rerun_redoes_just_what_changed(tmp_path, processed):
    corpus, run = tmp_path / "corpus", tmp_path / "run"
    for seed, name in enumerate("abc"):
        write(corpus / f"{name}.jsonl", records(20, seed))

    def rerun(**options):
        processed.clear()
        result, redone = audit.scan(corpus, run, **options), sorted(processed)
        assert_same_scan(audit.scan(corpus, **options), result)
        return redone

    assert len(rerun(by="tld", workers=1)) == 3
    assert rerun(by="tld", workers=2) == []
    write(corpus / "d.jsonl", records(5))
    assert rerun(by="tld") == ["d.jsonl"]
    (corpus / "a.jsonl").unlink()
    assert rerun(by="tld") == []
    (corpus / "b.jsonl").write_bytes((corpus / "b.jsonl").read_bytes().replace(b"center", b"centre"))
    assert rerun(by="tld") == ["b.jsonl"]
    assert len(rerun()) == 3
    assert not (run / "by_tld.parquet").exists()
    next((run / "units").iterdir()).write_bytes(b"torn")
    assert rerun()
    assert rerun() == []


def slow_scan(hub, shards, run):
    hub.delay = 0.04
    urls = [hub.web_url(name, data) for name, data in contents(shards[0]).items()]
    return [*COMMAND, "scan", *urls, "--by", "tld", "--split-size", "2kB", "-o", str(run)]


def wait_for_units(run, more_than=0):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        time.sleep(0.05)
        if (run / "units").exists() and (status := audit.status(run))["units_done"] > more_than:
            return status
    raise AssertionError("no unit was saved")


def test_sigkill_at_random_moments_loses_and_repeats_nothing(hub, shards, tmp_path):
    command, rng, done = slow_scan(hub, shards, tmp_path / "run"), random.Random(0), 0
    for attempt in range(4):
        with subprocess.Popen([*command, "--workers", "1"]) as process:
            if attempt:
                done = wait_for_units(tmp_path / "run", done)["units_done"]
            time.sleep(rng.uniform(0, 1.3))
            process.kill()
    assert audit.status(tmp_path / "run")["state"] == "stopped"
    assert subprocess.run([*command, "--workers", "8"], capture_output=True).returncode == 0
    assert_same_scan(shards[1], audit.load_scan(tmp_path / "run"))
    assert audit.status(tmp_path / "run")["state"] == "complete"


def test_a_second_run_is_refused_and_ctrl_c_keeps_finished_units(hub, shards, tmp_path, cli):
    run = tmp_path / "run"
    reset = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(slow_scan(hub, shards, run), stderr=subprocess.PIPE, preexec_fn=reset) as process:
        assert wait_for_units(run)["state"] == "running"
        second = cli("scan", shards[0], "-o", run)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        assert b"Finished work is kept" in process.stderr.read()
    assert (second.code, "Another run" in second.err) == (2, True)
    status = cli("status", run, "--json").json
    assert 0 < status["units_done"] < status["units"]


def test_an_object_store_lease_blocks_while_alive_and_not_once_dead(monkeypatch, shards):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.05)
    store = Store.at("memory://leased")
    with lock.locked(store), pytest.raises(audit.InputError, match="Another run"):
        audit.scan(shards[0], "memory://leased")
    store.write(lock.LOCK, b"left by a killed run")
    audit.scan(shards[0], "memory://leased", by="tld")
    assert_same_scan(shards[1], audit.load_scan("memory://leased"))


def test_a_full_disk_is_a_clear_error(shards, tmp_path, monkeypatch):
    real = os.replace

    def replace(source, target):
        if "units" in target:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(source, target)

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="The disk is full"):
        patch.setattr(os, "replace", replace)
        audit.scan(shards[0], tmp_path / "run", by="tld")
    assert_same_scan(shards[1], audit.scan(shards[0], tmp_path / "run", by="tld"))


def test_a_newer_format_and_a_foreign_folder_are_refused(shards, tmp_path):
    (tmp_path / "pairs.parquet").write_text("mine")
    with pytest.raises(audit.InputError, match="not a run folder"):
        audit.scan(shards[0], tmp_path)
    (tmp_path / "audit-run.json").write_text(json.dumps({"format_version": 99, "command": "scan"}))
    with pytest.raises(audit.InputError, match="format version 99"):
        audit.scan(shards[0], tmp_path)
    assert (tmp_path / "pairs.parquet").read_text() == "mine"


@pytest.mark.parametrize("indices", [(0, 1, 2), (1, 2, 3)])
def test_merged_shards_equal_one_run(shards, tmp_path, cli, indices):
    runs = [tmp_path / str(index) for index in indices]
    for index, run in zip(indices, runs, strict=True):
        assert (
            cli(
                "scan", shards[0], "--by", "tld", "--split-size", "30kB", "--shard", f"{index}/3", "-o", run
            ).code
            == 0
        )
    assert cli("merge", *runs[:2], "-o", tmp_path / "all").code == 3
    assert cli("merge", *runs, runs[0], "-o", tmp_path / "all").code == 0
    assert_same_scan(shards[1], audit.load_scan(tmp_path / "all"))
    audit.scan(shards[0], tmp_path / "other")
    assert "differ in by" in cli("merge", runs[0], tmp_path / "other", "-o", tmp_path / "bad").err


def test_cores_follow_the_control_groups_quota(tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/cpu.max").write_text("50000 100000")
    (tmp_path / "job/step/cpu.max").write_text("max 100000")
    (tmp_path / "membership").write_text("0::/job/step\n")
    assert threads.usable_cores(tmp_path, tmp_path / "membership") == 1


def test_other_files_in_a_run_folder_are_left_alone(shards, tmp_path):
    audit.scan(shards[0], tmp_path, by="tld")
    for name in ("by_hand.parquet", "data_train.parquet"):
        (tmp_path / name).write_text("mine")
    audit.scan(shards[0], tmp_path)
    assert sorted(path.stem for path in tmp_path.glob("*.parquet")) == ["by_hand", "data_train", "pairs"]
