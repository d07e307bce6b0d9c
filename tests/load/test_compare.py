"""`daxload compare`, with daxpy in its several set-ups as the peers."""

import os
import re
import subprocess
import sys
import tempfile

import pytest

from daxload.client import Client
from daxload.errors import ErrorReply
from daxload.peers import usage
from daxload.peers.cores import choose_cores
from tests.support.scripted_endpoint import http_reply, scripted_endpoint

SMALL = ["--keys", 60, "--connections", 2]


def test_rounds_alternate_and_the_first_endpoint_is_set_against_the_rest(
    daxload, daxpy, tmp_path, monkeypatch
):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    peers = ["--endpoint", f"mine={daxpy.url}", "--peer", "daxpy-no-cache"]
    outcome = daxload("compare", *peers, *SMALL, "-s", "hits", "--rounds", 2)
    assert outcome.exit_code == 0, outcome.output
    order = re.findall(r"Round \d of 2: hits on (.*)", outcome.stderr)
    assert order == ["mine", "daxpy-no-cache", "daxpy-no-cache", "mine"]
    mine, other = outcome.report["results"]
    (ratio,) = outcome.report["ratios"]
    assert (ratio["endpoint"], ratio["against"]) == ("mine", "daxpy-no-cache")
    assert ratio["p50"] == mine["latency_ms"]["p50"] / other["latency_ms"]["p50"]
    assert len(mine["round_rates"]) == 2
    assert not list(scratch.iterdir())


def test_cpu_time_is_reported_for_a_started_server_that_has_no_background_work(
    daxload, daxpy, monkeypatch
):
    readings = iter([usage.ProcessUsage(5), usage.ProcessUsage(7)])
    monkeypatch.setattr(usage, "usage_of", lambda pid: next(readings))
    peers = ["--peer", "daxpy-two-workers", "--endpoint", daxpy.url]
    outcome = daxload("compare", *peers, *SMALL, "-s", "hits", "-s", "busy-hits", "--rounds", 1)
    assert outcome.exit_code == 0, outcome.output
    started, *others = outcome.report["results"]
    assert started["cpu_us"] == pytest.approx(2e6 / started["latency_ms"]["count"])
    assert [each["cpu_us"] for each in others] == [None] * 3


def test_cpu_time_covers_threads_and_children_whether_they_run_or_have_ended():
    script = """
import os, threading, time
def work():
    while time.thread_time() < 0.1: pass
if (ended := os.fork()) == 0:
    work(); os._exit(0)
os.waitpid(ended, 0)
os.fork()
thread = threading.Thread(target=work); thread.start(); thread.join()
os.write(1, b"."); os.read(0, 1)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-ISc", script], **pipes) as server:
        assert server.stdout.read(2) == b".."
        assert usage.usage_of(server.pid).cpu_seconds > 0.23  # Each reading is cut to 10 ms.
    assert usage.usage_of(server.pid) == (0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins processes")
def test_the_generator_can_share_the_servers_core(daxload):
    cores = choose_cores(same_core=True)
    assert cores.server == cores.generator == min(os.sched_getaffinity(0))
    outcome = daxload("run", "--peer", "daxpy-memory", *SMALL, pinning="--same-core")
    assert outcome.report["same_core"]
    assert "on the same core" in outcome.stdout
    assert "not allowed with" in daxload("run", "--same-core", pinning="--no-pin").stderr


def test_start_up_is_timed_with_its_data_and_an_absent_default_peer_is_skipped(
    daxload, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    file = tmp_path / "restart.toml"
    file.write_text('base = "startup"\npeers = ["daxpy", "dynalite"]')
    outcome = daxload("compare", "-s", file, "--keys", 30, "--rounds", 1)
    assert outcome.exit_code == 0, outcome.output
    (result,) = outcome.report["results"]
    assert (result["latency_ms"]["count"], result["checked"], result["errors"]) == (1, 1, {})
    assert "warm-up" not in outcome.stdout
    (omission,) = outcome.report["omissions"]
    assert (omission["endpoint"], omission["failed"]) == ("dynalite", False)


def test_an_absent_peer_that_was_asked_for_is_an_error(daxload, monkeypatch):
    monkeypatch.setenv("PATH", "")
    outcome = daxload("compare", "--peer", "daxpy", "--peer", "dynalite")
    assert outcome.exit_code == 2
    assert "npm install --global dynalite" in outcome.stderr


def test_a_peer_that_dies_fails_once_with_its_last_words_and_the_rest_go_on(
    daxload, daxpy, tmp_path
):
    broken = tmp_path / "broken"
    broken.write_text("#!/bin/sh\necho out of luck\n")
    broken.chmod(0o700)
    peers = ["--endpoint", daxpy.url, "--peer", "dynalite", "--program", f"dynalite={broken}"]
    outcome = daxload("compare", *peers, *SMALL, "-s", "hits", "-s", "put", "--rounds", 1)
    assert outcome.exit_code == 2
    assert len(outcome.report["results"]) == 2
    assert "dynalite did not start: out of luck" in outcome.stdout
    assert outcome.stderr.count("Starting dynalite") == 1


def test_an_operation_that_an_endpoint_lacks_is_skipped(daxload, daxpy):
    def without_updates(headers, body):
        action = headers["X-Amz-Target"].rpartition(".")[2]
        try:
            if action == "UpdateItem":
                raise ErrorReply(action, "UnknownOperationException", "")
            with Client(daxpy) as client:
                return http_reply(client.send(action, body).body)
        except ErrorReply as refusal:
            return http_reply(b'{"__type":"a#%b"}' % refusal.kind.encode(), 400)

    with scripted_endpoint(without_updates) as url:
        peers = ["--endpoint", daxpy.url, "--endpoint", f"older={url}"]
        outcome = daxload("compare", *peers, *SMALL, "-s", "update", "--rounds", 1)
    assert outcome.exit_code == 0, outcome.output
    assert "Skipped: update on older" in outcome.stdout
