"""What the `daxpy` and `daxload` commands share."""

import os
import sys
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"


def add_command(
    commands: Commands, name: str, run: Callable[[Namespace], object]
) -> ArgumentParser:
    """The docstring of `run` is the command's help. Parsing sets `options.run` to it."""
    command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    command.set_defaults(run=run)
    return command


@contextmanager
def ending_at_broken_pipe() -> Iterator[None]:
    """End quietly if the output's reader goes away, as `head` does, with the status of SIGPIPE."""
    try:
        yield
        print(end="", flush=True)
    except BrokenPipeError:
        discard_output()
        raise SystemExit(141) from None


def discard_output() -> None:
    """Give up on standard output. Otherwise Python would try to flush it again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
