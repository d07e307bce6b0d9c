"""Other people's servers, on loopback. A test that needs one skips where it is not installed."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

_ARGUMENTS = {
    "redis-server": ["--bind", "127.0.0.1", "--save", "", "--port"],
    "moto_server": ["--host", "127.0.0.1", "--port"],
    "dynalite": ["--host", "127.0.0.1", "--createTableMs", "0", "--port"],
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(program, port=None):
    """The process, once it listens. Its port is `process.port`."""
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not on PATH")
    port = port or free_port()
    command = [program, *_ARGUMENTS[program], str(port)]
    with (
        open(os.devnull, "w") as quiet,
        subprocess.Popen(command, stdout=quiet, stderr=quiet) as process,
    ):
        try:
            while not is_listening(port):
                if program == "moto_server" and process.poll() is not None:
                    pytest.skip("the moto_server on PATH does not start: it needs moto[server]")
                assert process.poll() is None, f"{program} did not start"
                time.sleep(0.02)
            process.port = port
            yield process
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
