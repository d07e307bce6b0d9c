"""`daxpy move`."""

import os
from argparse import Namespace
from pathlib import Path

from daxpy.cli.commands import Commands, add_command


def declare(commands: Commands) -> None:
    add = add_command(commands, "move", _move).add_argument
    add("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    add("--data", metavar="DIR", help="the data to move (./daxpy-data)")
    add("--postgres", metavar="URL", help="the empty database to move it to")


def _move(options: Namespace) -> None:
    """Put a data directory that no server is using into PostgreSQL."""
    import trio

    from daxpy.settings import SettingsError, load
    from daxpy.transfer.progress import progress
    from daxstore.cluster.opening import move
    from daxstore.engine.postgres.connection import PostgresUrl

    flags = {
        "store": {"data": options.data} if options.data else {},
        "postgres": {"url": options.postgres} if options.postgres else {},
    }
    settings = load(options.config, os.environ, flags)
    if settings.postgres.url is None:
        raise SettingsError("say where to move the data, with --postgres URL")
    data, key, url = (
        settings.store.data,
        settings.store.read_key(),
        PostgresUrl(settings.postgres.url),
    )
    with progress("Moving", None) as bar:
        trio.run(move, data, key, url, bar.advance)
    print(f"PostgreSQL now holds the data. What is in {data} is no longer needed")
