"""A server with workers, as a user sees it: its connections, signals, totals and files."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from botocore.exceptions import ClientError

from tests.support.admin import KEY, Scrape
from tests.support.dax import dax_client
from tests.support.server import serving
from tests.support.signed import allow, deny, key_settings, policy, secret_of
from tests.support.store import table_definition

READ = {"TableName": "things", "Key": KEY}
ARN = "arn:aws:dynamodb:us-east-1:000000000000:table/things"


class Connection:
    def __init__(self, url):
        self.http = HTTPConnection(urlsplit(url).netloc, timeout=60)

    def fetch(self, method, path, body=None, **headers):
        self.http.request(method, path, body, headers)
        reply = self.http.getresponse()
        return reply, reply.read()

    def call(self, operation, **members):
        """What the cache did, and the reply."""
        target = {"X-Amz-Target": f"DynamoDB_20120810.{operation}"}
        reply, body = self.fetch("POST", "/", json.dumps(members), **target)
        return reply.getheader("x-daxpy-cache"), json.loads(body)

    def metrics(self):
        return Scrape(self.fetch("GET", "/metrics")[1].decode())


@contextmanager
def connections_to(server, count=4):
    with ExitStack() as stack:
        connections = [Connection(server.url) for _ in range(count)]
        for each in connections:
            stack.enter_context(closing(each.http))
            each.call("ListTables")
        yield connections


@contextmanager
def with_item(*flags, **popen):
    """A server with two workers and one item, and connections to both workers."""
    with serving(*flags, "--workers", 2, **popen) as server, connections_to(server) as connections:
        connections[0].call("CreateTable", **table_definition())
        connections[0].call("PutItem", TableName="things", Item=KEY)
        yield server, connections


def outcomes(connections):
    return [each.call("GetItem", **READ)[0] for each in connections]


def until(condition):
    while not condition():
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def answers(connection):
    try:
        return bool(connection.call("GetItem", **READ))
    except (OSError, HTTPException):
        return False


def test_a_flush_and_a_dropped_table_show_on_every_connection(origin):
    with with_item(*origin) as (_, connections):
        until(lambda: outcomes(connections * 2) == ["hit"] * 8)
        for each in connections:
            outcomes(connections * 2)
            connections[0].fetch("POST", "/admin/flush")
            assert outcomes([each]) == ["miss"]
        outcomes(connections * 2)
        connections[0].call("DeleteTable", TableName="things")
        for each in connections:
            assert each.call("GetItem", **READ)[1]["__type"].endswith("ResourceNotFoundException")


def test_workers_cost_an_upstream_one_fill_and_one_description(tmp_path):
    (config := tmp_path / "daxpy.toml").write_text("[cache]\nsole_writer = true\nmax_staleness=60")
    with serving("--memory", "--workers", 1) as upstream, connections_to(upstream, 1) as (direct,):
        direct.call("CreateTable", **table_definition())
        flags = "--upstream", upstream.url, "--allow-anonymous", "--config", config
        with serving(*flags, "--workers", 2) as server, connections_to(server) as connections:
            assert outcomes(connections * 2) == ["miss"] + ["hit"] * 7
            calls = direct.metrics()
    assert calls.total("requests_total", table="things", operation="DescribeTable") == 1
    assert calls.total("requests_total", table="things", operation="GetItem") == 1


def test_metrics_are_totals_and_outlive_a_worker(tmp_path):
    def figures(connection):
        metrics = connection.metrics()
        return (
            metrics.total("requests_total", operation="GetItem"),
            metrics.total("consumed_capacity_units_total", kind="read"),
            metrics.total("cache_budget_bytes"),
        )

    with with_item("--data", tmp_path) as (server, connections):
        for each in connections:
            each.call("GetItem", **READ, ConsistentRead=True)
        assert figures(connections[0]) == (4, 4, 384 * 2**20)
        samples = connections[0].metrics().samples
        (memory,) = (each.value for each in samples if each.name == "process_resident_memory_bytes")
        assert memory == pytest.approx(
            sum(map(resident, [server.process.pid, *server.workers()])), 0.1
        )
        os.kill(server.workers()[0], signal.SIGKILL)
        with connections_to(server, 1) as (later,):
            until(lambda: figures(later) == (4, 4, 384 * 2**20))


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_failed_worker_is_replaced_and_costs_only_its_own_connections(tmp_path, fault):
    with with_item("--data", tmp_path) as (server, connections):
        failed, other = server.workers()
        os.kill(failed, fault)
        with connections_to(server, 3) as later:
            assert later[0].call("PutItem", TableName="things", Item=KEY) == (None, {})
        until(lambda: failed not in (now := server.workers()) and len(now) == 2)
        assert other in server.workers()
        assert sum(map(answers, connections)) == 2


def test_no_worker_outlives_a_killed_owner(tmp_path):
    with with_item("--data", tmp_path) as (server, _):
        workers = server.workers()
        os.kill(workers[0], signal.SIGSTOP)
        server.kill()
        until(lambda: not any(map(is_running, workers)))


def test_sigterm_lets_every_worker_finish_its_calls():
    with with_item("--memory") as (server, connections):
        workers, body = server.workers(), json.dumps(READ).encode()
        for each in connections:
            each.http.putrequest("POST", "/")
            each.http.putheader("X-Amz-Target", "DynamoDB_20120810.GetItem")
            each.http.putheader("Content-Length", len(body))
            each.http.endheaders(body[:5])
        with connections_to(server, 1) as (idle,):
            server.process.terminate()
            assert idle.http.sock.recv(1) == b""
        for each in connections:
            each.http.send(body[5:])
            assert json.load(each.http.getresponse()) == {"Item": KEY}
            each.http.close()
        assert server.process.wait() == 0
        assert not any(map(is_running, workers))


def test_an_idle_worker_does_not_let_the_wal_grow(tmp_path):
    with serving("--data", tmp_path, "--workers", 2) as server, connections_to(server, 1) as (one,):
        one.call("CreateTable", **table_definition())
        largest = 0
        for number in range(150):
            item = KEY | {"pad": {"S": f"{number:4}" * 100_000}}
            assert one.call("PutItem", TableName="things", Item=item) == (None, {})
            largest = max(largest, (tmp_path / "daxpy.sqlite-wal").stat().st_size)
    assert 15 * 2**20 < largest < 32 * 2**20


def test_a_worker_that_cannot_start_fails_the_server(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif 'daxpy.workers' in sys.orig_argv: os._exit(3)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command = [sys.executable, "-m", "daxpy", "serve", "--memory", "--port=0", "--workers=2"]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert ended.returncode == 1
    assert "daxpy: a worker failed to start" in ended.stderr


class Secured:
    """Four clients of the key "app", which are spread over both workers, and an admin."""

    def __init__(self, server):
        self.root = server.client(**credentials("root"))
        self.root.create_table(**table_definition())
        self.apps = [server.client(**credentials("app")) for _ in range(4)]

    def allowed(self):
        return [may_read(each) for each in self.apps * 3]


def credentials(key):
    return {"aws_access_key_id": key, "aws_secret_access_key": secret_of(key)}


def may_read(client):
    try:
        client.get_item(**READ)
    except ClientError as error:
        if error.response["Error"]["Code"] != "AccessDeniedException":
            raise
        return False
    return True


@pytest.fixture(params=["--memory", "--data=data"])
def with_keys(request, tmp_path):
    keys = key_settings(tmp_path, app=[allow("GetItem")], guest=[allow("ListTables")])
    entry = '[[auth.keys]]\nid = "{id}"\nsecret = "{secret}"\npolicy = "{policy}"\n'
    (tmp_path / "daxpy.toml").write_text("".join(map(entry.format_map, keys)))
    with serving(request.param, "--config=daxpy.toml", "--workers=2", cwd=tmp_path) as server:
        yield server


def test_a_changed_resource_policy_shows_on_every_connection_and_protocol(with_keys):
    secured, user = Secured(with_keys), "arn:aws:iam::000000000000:user/"
    assert all(secured.allowed())
    changed = policy(
        deny("GetItem", ARN, principal=f"{user}app"),
        allow("GetItem", ARN, principal=f"{user}guest"),
    )
    secured.root.put_resource_policy(ResourceArn=ARN, Policy=changed)
    assert not any(secured.allowed())
    with dax_client(with_keys.url, **credentials("guest")) as guest:
        assert may_read(guest)


def test_only_sighup_makes_workers_read_an_edited_policy(with_keys, tmp_path):
    secured = Secured(with_keys)
    (tmp_path / "app.json").write_text(policy(allow("PutItem")))
    for worker in with_keys.workers():
        os.kill(worker, signal.SIGKILL)
    assert all(secured.allowed())
    with_keys.process.send_signal(signal.SIGHUP)
    until(lambda: not any(secured.allowed()))


def test_every_kind_of_value_reaches_the_owner_unchanged(tmp_path):
    """A plain put and a batch travel as MessagePack, and a conditional put as it was sent."""
    scalars = {
        "text": {"S": "\x00é\U0001f600"},
        "empty": {"S": ""},
        "number": {"N": "-0." + "9" * 38},
        "binary": {"B": "AP8="},
        "flag": {"BOOL": False},
        "null": {"NULL": True},
        "texts": {"SS": ["", "a"]},
        "numbers": {"NS": ["2", "10"]},
        "binaries": {"BS": ["AA==", "/w=="]},
    }
    values = scalars | {"map": {"M": scalars}, "list": {"L": [*scalars.values(), {"M": {}}]}}
    items = [{"id": {"S": name}} | values for name in ("plain", "batch", "conditional")]
    with with_item("--data", tmp_path) as (_, connections):
        call = connections[0].call
        call("PutItem", TableName="things", Item=items[0])
        writes = [{"PutRequest": {"Item": items[1]}}, {"DeleteRequest": {"Key": KEY}}]
        call("BatchWriteItem", RequestItems={"things": writes})
        absent = "attribute_not_exists(id)"
        call("PutItem", TableName="things", Item=items[2], ConditionExpression=absent)
        stored = call("Scan", TableName="things", ConsistentRead=True)[1]["Items"]
        assert len(stored) == len(items)
        assert all(each in stored for each in items)
        options = {"ReturnValues": "ALL_OLD", "ReturnConsumedCapacity": "TOTAL"}
        assert call("PutItem", TableName="things", Item=items[0], **options)[1] == {
            "Attributes": items[0],
            "ConsumedCapacity": {"TableName": "things", "CapacityUnits": 1.0},
        }
