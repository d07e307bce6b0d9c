"""`daxload run` against daxpy."""

import re
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
import trio

from daxload import endpoint, loading
from daxload.client import Client
from daxload.drivers import visibility
from daxload.peers.catalog import PEERS
from daxload.scenarios import load_scenario, shipped
from daxload.sites import Target
from daxload.table import LoadTable
from tests.support.command import default_signals
from tests.support.server import proxy_and_client

SMALL = ["--keys", 60, "--connections", 2]


def tables(server):
    with Client(server) as client:
        return client.call("ListTables", {})["TableNames"]


def test_without_an_endpoint_it_starts_a_server_and_measures_hits(daxload, tmp_path):
    page, text = tmp_path / "report.html", tmp_path / "report.md"
    outcome = daxload("run", *SMALL, "--pin", "--html", page, "--markdown", text)
    assert outcome.exit_code == 0, outcome.output
    (result,) = outcome.report["results"]
    assert (result["endpoint"], result["hit_share"], result["errors"]) == ("daxpy", 1, {})
    assert result["checked"] > 0
    assert result["server_bytes"] > 2**20
    assert outcome.report["floor_ms"] > 0
    assert all("p99.9" in each for each in (outcome.stdout, page.read_text(), text.read_text()))


def test_every_request_scenario_gets_right_replies_and_leaves_only_others_tables(daxload, daxpy):
    names = [
        name
        for name in shipped()
        if load_scenario(name).measure == "requests" and not name.startswith("million")
    ]
    with Client(daxpy) as client:
        client.call("CreateTable", LoadTable(0, 100).definition() | {"TableName": "theirs"})
    before = tables(daxpy)
    scenarios = [f"--scenario={name}" for name in names]
    outcome = daxload("run", "--endpoint", daxpy.url, *SMALL, "--duration", 0.02, *scenarios)
    assert outcome.exit_code == 0, outcome.output
    results = {result["scenario"]["name"]: result for result in outcome.report["results"]}
    assert list(results) == names
    assert all(result["checked"] for result in results.values())
    shares = [
        results[name]["hit_share"] for name in ("query-hits", "cold-misses", "consistent-get")
    ]
    assert shares == [1, 0, 0]
    assert tables(daxpy) == before


@pytest.mark.parametrize("size", ["100B", "100KB"])
def test_item_sizes(size, daxload, daxpy):
    scenarios = ["-s", "consistent-query", "-s", "update"]
    outcome = daxload("run", "--endpoint", daxpy.url, *SMALL, "--item-size", size, *scenarios)
    assert outcome.exit_code == 0, outcome.output


@pytest.mark.parametrize("driver", ["daxload", "boto3"])
def test_an_open_loop_sends_its_rate(driver, daxload, daxpy):
    pace = ["--rate", 80, "--duration", 0.25, "--driver", driver]
    outcome = daxload("run", "--endpoint", daxpy.url, *SMALL, *pace)
    (result,) = outcome.report["results"]
    assert (result["driver"], result["latency_ms"]["count"]) == (driver, 20)
    assert (result["hit_share"], result["errors"]) == (1, {})


def test_the_dax_driver_checks_its_replies_and_skips_partiql(daxload, daxpy):
    scenarios = ["-s", "hits", "-s", "query-hits", "-s", "transactions", "-s", "partiql"]
    outcome = daxload("run", "--endpoint", daxpy.url, *SMALL, "--driver", "dax", *scenarios)
    results = outcome.report["results"]
    assert [(each["driver"], each["errors"]) for each in results] == [("dax", {})] * 3
    assert all(each["checked"] for each in results)
    assert "has no PartiQL" in outcome.report["omissions"][0]["reason"]


def test_it_runs_without_the_calls_that_windows_lacks(daxpy):
    script = """
import os, psutil, selectors, signal, sys, trio
del os.geteuid, signal.SIGHUP
selectors.DefaultSelector = selectors.SelectSelector
sys.modules["resource"] = None
from daxload.cli import main
sys.platform = "win32"
main()
"""
    arguments = [
        "run",
        "--endpoint",
        daxpy.url,
        *map(str, SMALL),
        "--duration",
        "0.1",
        "--warmup",
        "0",
    ]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(shutil.which("wrk") is None, reason="wrk is not installed")
def test_wrk_times_reads_and_leaves_writes_to_the_generator(daxload, daxpy):
    scenarios = ["-s", "hits", "-s", "put"]
    outcome = daxload("run", "--endpoint", daxpy.url, *SMALL, "--driver", "wrk", *scenarios)
    assert outcome.exit_code == 0, outcome.output
    hits, puts = outcome.report["results"]
    assert (hits["driver"], puts["driver"]) == ("wrk", "daxload")
    assert hits["latency_ms"]["count"] > 0


def test_a_server_with_keys_accepts_every_signature(daxload):
    outcome = daxload("run", *SMALL, "-s", "signed-hits")
    assert outcome.exit_code == 0, outcome.output
    (result,) = outcome.report["results"]
    assert (result["endpoint"], result["hit_share"]) == ("daxpy-keys", 1)


def test_an_outside_write_shows_through_an_upstream_proxy(daxload):
    outcome = daxload("run", *SMALL, "-s", "outside-write")
    assert outcome.exit_code == 0, outcome.output
    assert outcome.report["results"][0]["latency_ms"]["count"] >= 2


def test_outside_writes_are_warmed_up_too(daxload, daxpy, monkeypatch):
    seconds, measure = [], visibility.measure
    monkeypatch.setattr(
        visibility, "measure", lambda *given: seconds.append(given[-1]) or measure(*given)
    )
    both = ["--endpoint", daxpy.url, "--origin", daxpy.url]
    assert daxload("run", *both, *SMALL, "-s", "outside-write", "--warmup", 0.05).exit_code == 0
    assert seconds == [0.05, 0.1]


def test_a_missed_threshold_sets_the_exit_status_after_the_report(daxload, daxpy):
    outcome = daxload("run", "--endpoint", daxpy.url, *SMALL, "--max-p99", 0)
    assert outcome.exit_code == 1
    assert "p99 in ms was" in outcome.stderr
    assert outcome.report["results"]


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_removes_its_table(signum, daxpy):
    before = tables(daxpy)
    command = [sys.executable, "-c", "from daxload.cli import main; main()", "run"]
    command += ["--endpoint", daxpy.url, "--keys=60", "--duration=60", "--rate=10", "--no-pin"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=default_signals
    ) as process:
        next(line for line in process.stderr if line.startswith("hits on"))
        assert tables(daxpy) != before
        process.send_signal(signum)
    assert process.returncode == 128 + signum
    assert tables(daxpy) == before


@pytest.mark.parametrize(
    ("domain", "answer", "asks", "status"),
    [("localhost", "n\n", True, 2), ("localhost", "y\n", True, 0), ("example", "", False, 0)],
)
async def test_it_asks_before_it_loads_a_sidecar_of_aws(
    domain, answer, asks, status, daxload, daxpy, monkeypatch
):
    """The test's own server, under the name localhost, stands in for AWS."""
    monkeypatch.setattr("daxpy.admin.routes.is_aws_host", domain.__eq__)
    upstream = {"url": daxpy.url.replace("127.0.0.1", "localhost")}
    async with proxy_and_client(upstream=upstream) as (sidecar, _):
        run = partial(daxload, "run", "--endpoint", sidecar.url, *SMALL, answer=answer)
        outcome = await trio.to_thread.run_sync(run)
    assert ("in front of AWS" in outcome.stderr, outcome.exit_code) == (asks, status), (
        outcome.output
    )


class TestAnAwsEndpoint:
    """The test's own server stands in for one."""

    @pytest.fixture(autouse=True)
    def loopback_counts_as_aws(self, monkeypatch):
        monkeypatch.setattr("daxpy.aws.hosts.AWS_DOMAINS", ("127.0.0.1",))

    @pytest.mark.parametrize("command", ["run", "compare"])
    @pytest.mark.parametrize("answer", ["n\n", "\n", ""])
    def test_is_not_touched_without_consent(self, command, answer, daxload, daxpy, monkeypatch):
        monkeypatch.setattr(endpoint.Endpoint, "connect", lambda _: pytest.fail("it connected"))
        outcome = daxload(command, "--endpoint", daxpy.url, answer=answer)
        assert outcome.exit_code == 2
        assert "AWS will bill" in outcome.stderr

    @pytest.mark.parametrize(("answer", "flags"), [("y\n", []), ("", ["--yes"])])
    def test_is_loaded_with_it(self, answer, flags, daxload, daxpy):
        outcome = daxload("run", "--endpoint", daxpy.url, *SMALL, *flags, answer=answer)
        assert outcome.exit_code == 0, outcome.output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scenario", "hitz"], "did you mean hits?"),
        (["--scenario", "absent.toml"], "cannot read absent.toml"),
        (["--endpoint", "localhost:8000"], "write it like http://"),
        (["--endpoint", "http://127.0.0.1:port"], "write it like http://"),
        (["--peer", "dynalight"], "did you mean dynalite?"),
        (["--program", "moto_server=/absent"], "not a program"),
        (["--driver", "wrk", "--rate", 5], "no open loop"),
        (["--scenario", "startup", "--rate", 5], "do not apply to startup"),
        (["--region", "eu-west-1"], "needs --endpoint"),
        (["--connections", 0], "connections"),
        (["--rate", "inf"], "finite"),
        (["--rate", "nan"], "finite"),
        (["--duration", 3601], "at most 3600"),
        (["--max-errors", 0.5], "invalid number"),
        (["--json", "."], "not a writable file"),
        (["--html", "/absent/report.html"], "no directory"),
        (["--scenario", "outside-write", "--peer", "daxpy"], "--origin"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(arguments, message, daxload):
    outcome = daxload("run", *arguments)
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert "Starting" not in outcome.stderr


def test_a_table_whose_deletion_is_interrupted_is_named(daxload, daxpy, monkeypatch):
    delete_table = loading.delete_table

    def interrupted(endpoint, table):
        delete_table(endpoint, table)  # the server is shared with other tests
        raise KeyboardInterrupt

    monkeypatch.setattr(loading, "delete_table", interrupted)
    outcome = daxload("run", "--endpoint", daxpy.url, *SMALL)
    assert outcome.exit_code == 130
    assert re.search(r"table daxload-\w+ may be left at", outcome.stderr)


def test_a_sidecar_is_given_a_stream_to_follow_and_a_blind_cache_is_not():
    sidecars = [name for name in PEERS if Target(name).is_sidecar]
    assert sidecars == ["daxpy-upstream"]
