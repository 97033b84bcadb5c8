"""The examples' own scripts, run by busybox and read by `podcost check`."""

import json
import os
import time

import pytest
from probing import container, probe

from packaged import BINARY, attempt, run, until


def check(url, *options):
    return json.loads(attempt(BINARY, "check", url, "--timeout=30s", "-o", "json", *options).stdout)


@pytest.fixture
def worker(tmp_path):
    with container("queue-worker.yaml", "worker", tmp_path) as (address, url):
        yield lambda job: run("curl", "-s", "--noproxy", "*", f"{address}/cgi-bin/job?seconds={job}"), url


def test_the_worker_refuses_a_job_that_is_not_a_number(worker):
    submit, url = worker
    assert submit("1;reboot") == "expected a number of seconds\n"
    assert check(url)["cost"] == 0


def test_the_worker_costs_its_jobs_length(worker):
    submit, url = worker
    assert check(url)["cost"] == 0
    assert submit(600) == "queued\n"
    until(lambda: check(url)["cost"] == 600, "the job's cost")
    assert check(url, "--expression=jobs")["cost"] == 1


def test_the_worker_is_idle_again_after_a_job(worker, tmp_path):
    submit, url = worker
    idle_since = (tmp_path / "www/cost").stat().st_mtime_ns
    submit(1)
    until(lambda: (tmp_path / "www/cost").stat().st_mtime_ns > idle_since and check(url)["cost"] == 0, "the job's end")


def test_a_draining_worker_counts_its_queue_and_takes_no_job_until_a_plain_probe(worker):
    submit, url = worker
    assert submit(600) + submit(30) == "queued\nqueued\n"
    assert probe(url, drain=True) == 630
    assert submit(5) == "draining\n"
    assert probe(url, drain=True) == 630
    probe(url)
    assert submit(5) == "queued\n"


def test_the_workers_drain_reaches_zero_outlasts_readiness_probes_and_lapses(worker, tmp_path):
    submit, url = worker
    submit(1)
    until(lambda: probe(url, drain=True) == 0, "the job's end")
    assert probe(url.replace("/cgi-bin", "")) == 0
    for age, reply in ((45, "draining\n"), (61, "queued\n")):
        os.utime(tmp_path / "draining", (time.time() - age,) * 2)
        assert submit(5) == reply


def test_the_sidecar_serves_its_scripts_output_and_its_failure(tmp_path):
    jobs = tmp_path / "jobs"
    jobs.mkdir()
    with container("script-sidecar.yaml", "cost", tmp_path, {"/jobs": str(jobs), "/drain": str(tmp_path)}) as (_, url):
        assert check(url)["cost"] == 0
        for name in "ab":
            (jobs / name).write_text("a job")
        assert check(url)["cost"] == 2
        jobs.rename(tmp_path / "gone")
        assert "500" in check(url)["error"]
