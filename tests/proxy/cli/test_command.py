"""The `daxpy` command, as a process."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.support.command import default_signals
from tests.support.programs import free_port, is_listening
from tests.support.server import serving
from tests.support.store import table_definition
from tests.support.wire import post


def daxpy(*arguments):
    command = [sys.executable, "-m", "daxpy", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def complaint(*arguments):
    done = daxpy(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def test_serve_says_where_it_is_and_ends_cleanly_on_sigterm(tmp_path):
    with serving(cwd=tmp_path) as server:
        server.client().create_table(**table_definition())
        server.process.terminate()
        said = server.process.stdout.read()
        assert server.process.wait() == 0
    assert f"Data is in {tmp_path / 'daxpy-data'}\n" in said
    assert f"export AWS_ENDPOINT_URL_DYNAMODB={server.url}\n" in said
    assert f"export AWS_ENDPOINT_URL_DYNAMODB_STREAMS={server.url}\n" in said
    with serving(cwd=tmp_path) as server:
        assert server.client().list_tables()["TableNames"] == ["things"]


@contextmanager
def unread(*arguments):
    """The command, writing to a pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "daxpy", *map(str, arguments)]
    with subprocess.Popen(command, stdout=writer, stderr=subprocess.PIPE) as process:
        os.close(writer)
        try:
            yield process
        finally:
            process.kill()


def test_a_server_goes_on_if_nobody_reads_its_output():
    port = free_port()
    with unread("serve", "--memory", "--port", port) as process:
        while process.poll() is None and not is_listening(port):
            time.sleep(0.02)
        for _ in range(2):  # the first reply may come before the banner
            with closing(HTTPConnection("127.0.0.1", port)) as client:
                client.request("GET", "/healthz")
                assert client.getresponse().status == 200
        process.terminate()
        assert (process.wait(), process.stderr.read()) == (0, b"")


def test_another_command_then_ends_quietly():
    with unread("config") as process:
        assert (process.wait(), process.stderr.read()) == (141, b"")


@contextmanager
def draining(stop):
    """A server that has had this signal, and a client that has yet to send it the body `{}`."""
    head = post(b"{}", "X-Amz-Target: DynamoDB_20120810.ListTables", "Expect: 100-continue")[:-2]
    with serving("--memory", stderr=subprocess.PIPE, preexec_fn=default_signals) as server:
        address = "127.0.0.1", urlsplit(server.url).port
        with socket.create_connection(address) as idle, socket.create_connection(address) as busy:
            busy.sendall(head.replace(b"here", b"localhost"))
            assert busy.recv(4096).startswith(b"HTTP/1.1 100")
            server.process.send_signal(stop)
            assert idle.recv(1) == b""
            yield server.process, busy


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_further_sigterm_does_not_cut_the_drain_short(stop):
    with draining(stop) as (process, client):
        process.terminate()
        client.sendall(b"{}")
        assert client.recv(4096).startswith(b"HTTP/1.1 200")
        client.close()
        assert (process.wait(), process.stderr.read()) == (0, "")


def test_a_second_ctrl_c_does():
    with draining(signal.SIGINT) as (process, _):
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "daxpy: interrupted\n")


def test_a_flood_of_clients_leaves_the_server_its_descriptors(tmp_path):
    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (64, 64))
    with serving("--data", tmp_path, preexec_fn=few_files) as server, ExitStack() as stack:
        address = "127.0.0.1", urlsplit(server.url).port
        client = stack.enter_context(closing(HTTPConnection(*address)))
        client.connect()
        flood = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(100)]
        assert flood[-1].recv(1) == b""
        client.request("GET", "/console")  # which is read from a file
        assert client.getresponse().status == 200


def test_the_command_line_loads_nothing_before_it_can_report_a_ctrl_c():
    script = "import sys, daxpy.cli; print({'msgspec', 'trio', 'daxstore'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_config_prints_the_settings_in_force(tmp_path):
    (tmp_path / "daxpy.toml").write_text("[cache]\nitem_ttl = 7\n[store]\nmemory = true")
    shown = daxpy("config", "--config", tmp_path / "daxpy.toml", "--no-cache", "--data", tmp_path)
    settings = tomllib.loads(shown.stdout)
    assert (settings["cache"]["item_ttl"], settings["cache"]["enabled"]) == (7, False)
    assert (settings["store"]["data"], settings["store"]["memory"]) == (str(tmp_path), False)


def test_a_taken_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = complaint("serve", "--port", port, "--data", tmp_path / "data")
    assert said == f"daxpy: cannot listen on localhost port {port}: Address already in use\n"
    assert not (tmp_path / "data").exists()


def test_a_host_that_cannot_be_a_name():
    said = complaint("serve", "--memory", "--host", "a..b", "--allow-anonymous")
    assert said == "daxpy: cannot listen on a..b port 8000: That is not a host name\n"


def test_a_locked_directory(tmp_path):
    with serving("--data", tmp_path):
        said = complaint("serve", "--port", 0, "--data", tmp_path)
    assert said == f"daxpy: the data directory {tmp_path} is in use by another process\n"


@pytest.mark.parametrize(
    ("file", "data", "reason"),
    [("file", "file/data", "Not a directory"), ("daxpy.sqlite", ".", "file is not a database")],
)
def test_an_unusable_directory(tmp_path, file, data, reason):
    (tmp_path / file).write_text("something else " * 99)
    said = complaint("serve", "--port", 0, "--data", tmp_path / data)
    assert said == f"daxpy: cannot use the data directory {tmp_path / data}: {reason}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config", "absent.toml"], "cannot read absent.toml: No such file or directory"),
        (["--memory", "--data", "here"], "give only one of"),
        (["--data", ""], "store.data is empty"),
        (["--seed", ""], "store.seed is empty"),
        (["--host", "0.0.0.0"], "--allow-anonymous"),
        (["--port", "70000"], "server.port: Expected `int` <= 65535"),
    ],
)
def test_a_bad_setting(arguments, message):
    assert message in complaint("config", *arguments)


def test_a_default_start_loads_nothing_that_only_some_users_need():
    optional = {"amazon.ion", "botocore", "csv", "html", "numpy", "tomllib", "yaml"}
    script = f"import sys, daxpy.cli.process; print({optional} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
