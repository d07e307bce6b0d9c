"""How to start each server that daxload knows, and where its program is."""

import os
import shutil
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import resources

from daxload.endpoint import PLACEHOLDER
from daxload.errors import LoadError


@dataclass(frozen=True)
class Peer:
    """A server that runs in an empty directory.

    In its arguments, environment and files, `@port@` stands for the port to listen on and
    `@origin@` for the host and port of the peer named by `origin`, which is started first.
    """

    program: str
    arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    origin: str | None = None
    keeps_data: bool = False  # whether its data survives a restart
    caches_blindly: bool = False  # it would answer writes and consistent reads from its cache


def _daxpy(
    *arguments: str, settings: str = "", origin: str | None = None, keeps_data: bool = True
) -> Peer:
    command = ("serve", "--port", "@port@", *arguments)
    if settings:
        command += ("--config", "daxpy.toml")
    files = {"daxpy.toml": settings} if settings else {}
    return Peer("daxpy", command, files=files, origin=origin, keeps_data=keeps_data)


def _nginx_settings() -> str:
    template = resources.files(__package__).joinpath("nginx.conf").read_text()
    # Started by root, nginx would switch to a user who cannot enter its private directory.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Windows has no such call
    return template.replace("@user@", "user root;" if is_root else "")


_ONE_KEY = f"""
[[auth.keys]]
id = "{PLACEHOLDER.access_key}"
secret = "{PLACEHOLDER.secret_key}"
policy = "admin"
"""

PEERS: Mapping[str, Peer] = {
    "daxpy": _daxpy(),
    "daxpy-memory": _daxpy("--memory", keeps_data=False),
    "daxpy-two-workers": _daxpy("--workers", "2"),
    "daxpy-no-cache": _daxpy("--no-cache"),
    "daxpy-small-cache": _daxpy(settings='[cache]\nitem_memory = "1MB"\nquery_memory = "1MB"\n'),
    "daxpy-keys": _daxpy(settings=_ONE_KEY),
    "daxpy-upstream": _daxpy("--upstream", "http://@origin@", origin="daxpy-no-cache"),
    "dynalite": Peer("dynalite", ("--host=127.0.0.1", "--port=@port@", "--createTableMs=0")),
    "moto": Peer("moto_server", ("--host=127.0.0.1", "--port=@port@")),
    "ministack": Peer(
        "ministack",
        environment={
            "BIND_HOST": "127.0.0.1",
            "GATEWAY_PORT": "@port@",
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "LOG_LEVEL": "WARNING",
        },
    ),
    "nginx": Peer(
        "nginx",
        ("-p", ".", "-c", "nginx.conf"),
        files={"nginx.conf": _nginx_settings()},
        origin="daxpy-no-cache",
        caches_blindly=True,
    ),
}

_HOW_TO_INSTALL = {
    "daxpy": "pip install . in its source directory",
    "dynalite": "npm install --global dynalite",
    "moto_server": "pip install 'moto[server]'",
    "ministack": "pip install ministack",
    "nginx": "apt install nginx",
    "wrk": "apt install wrk",
}
PROGRAMS = tuple(_HOW_TO_INSTALL)


def find_program(name: str, given: Mapping[str, str]) -> str:
    """The path that the user gave, or else the program beside daxload or on PATH."""
    if name in given:
        found = shutil.which(os.path.expanduser(given[name]))
        if found is None:
            raise LoadError(f"{given[name]}, given for {name}, is not a program")
    else:
        found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
        if found is None:
            raise LoadError(
                f"{name} is not on PATH; install it ({_HOW_TO_INSTALL[name]}) "
                f"or pass --program {name}=PATH"
            )
    return os.path.abspath(found)
