"""The `daxpy` command. A subcommand imports what it needs only when it runs, to start quickly."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from daxpy import __version__
from daxpy.cli import checking, encryption, moving, serving, transfers
from daxpy.cli.commands import ending_at_broken_pipe

_LOCAL_FLAGS = ("-inMemory", "-sharedDb", "-dbPath", "-port")  # DynamoDB Local has no subcommand


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(sys.argv[1:] if arguments is None else arguments)
    try:
        with ending_at_broken_pipe():
            options.run(options)
        return
    except* KeyboardInterrupt:
        error, status = "interrupted", 130
    except* _user_errors() as group:
        error, status = _first_message(group), 1
    print(f"daxpy: {error}", file=sys.stderr)
    raise SystemExit(status)


def _parse(arguments: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="daxpy", description="A DynamoDB endpoint with a DAX-style cache in front."
    )
    parser.add_argument("--version", action="version", version=f"daxpy {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for family in (serving, transfers, moving, encryption, checking):
        family.declare(commands)
    if arguments and arguments[0] in _LOCAL_FLAGS:
        arguments = ["serve", *arguments]
    if arguments and (command := commands.choices.get(arguments[0])):
        return command.parse_intermixed_args(arguments[1:])  # so that flags may stand anywhere
    return parser.parse_args(arguments or ["--help"])


def _user_errors() -> tuple[type[Exception], ...]:
    """The errors whose message is one line for the user. Any other is a bug, with a traceback."""
    from daxpy.aws.settings import UpstreamError
    from daxpy.setting_values import SettingsError
    from daxpy.transfer.endpoint import TransferError
    from daxstore.engine import StorageError
    from daxstore.files.errors import FileError

    return FileError, SettingsError, StorageError, TransferError, UpstreamError


def _first_message(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error)
