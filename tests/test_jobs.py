import pytest

import audit
from tests.conftest import ROOT


@pytest.mark.parametrize("job", sorted((ROOT / "jobs").glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_jobs_are_valid(job):
    assert {step["state"] for step in audit.run(job, dry_run=True).summary["steps"]} == {"valid"}


def test_a_failed_step_is_named_and_the_others_still_run(tmp_path, shards, cli):
    (tmp_path / "job.toml").write_text(f"""\ufeff
        [defaults]
        by = "tld"
        [[step]]
        name = "gone"
        command = "scan"
        sources = "redpajama"
        [[step]]
        name = "here"
        Command = "Scan"
        sources = ['{shards[0]}']
        max-rejected = 1
        [[step]]
        name = "report.md"
        command = "report"
        runs = ["@gone", "@here"]
    """)
    done = cli("run", tmp_path / "job.toml", "-o", tmp_path / "out", "--json")
    assert (done.code, [step["state"] for step in done.json["steps"]]) == (
        3,
        ["failed", "complete", "complete"],
    )
    assert "gone from the Hub" in done.err
    assert "co.uk" in (tmp_path / "out/report.md").read_text()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ('command = "scna"', 'Did you mean "scan"'),
        ('command = "scan"\nsources = "a"\nsampel = 0.1', 'Did you mean "sample"'),
        ('command = "scan"\nsources = "a"\nworkers = "many"', "workers: Input should be a valid integer"),
        ('command = "scan"', 'needs "sources"'),
        ('command = "report"\nruns = ["@later"]', 'no earlier step is named "later"'),
        ("command = scan", "not valid TOML"),
    ],
)
def test_the_whole_file_is_checked_before_anything_runs(tmp_path, shards, step, message):
    first = f"[[step]]\nname = 'first'\ncommand = 'scan'\nsources = '{shards[0]}'\n"
    (tmp_path / "job.toml").write_text(f"{first}[[step]]\n{step}\n")
    with pytest.raises(audit.InputError, match=message):
        audit.run(tmp_path / "job.toml", tmp_path / "out")
    assert not (tmp_path / "out").exists()
