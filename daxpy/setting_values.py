"""The kinds of value that several sections of the settings have: secrets, files, sizes and URLs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta

Secret = Annotated[str, Meta(extra={"secret": True})]
HIDDEN = "(hidden)"
"""What is shown in place of a `Secret`."""
_SIZE = re.compile(r"\s*(\d{1,19}(?:\.\d+)?)\s*(?:([KMGT])i?)?B?\s*", re.IGNORECASE | re.ASCII)


def path_from(directory: Path, written: str | Path) -> str:
    """As in a shell, `~` is a home directory, unless it names no user."""
    return str(directory / os.path.expanduser(written))


_texts: ContextVar[dict[Path, str]] = ContextVar("texts")


@contextmanager
def remembering_files(texts: dict[Path, str]) -> Iterator[dict[Path, str]]:
    """Have `read_text` look in `texts` first, and add to it. Workers so get the owner's files."""
    token = _texts.set(texts)
    try:
        yield texts
    finally:
        _texts.reset(token)


def read_text(file: Path) -> str:
    """Raises ValueError, with a line for the user."""
    texts = _texts.get({})
    try:
        if file not in texts:
            texts[file] = file.read_text("utf-8-sig")
        return texts[file]
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text: save it as UTF-8") from None


def read_toml(file: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{file} is not valid TOML: {error}") from None
    except ValueError as error:
        raise SettingsError(str(error)) from None


def parse_size(text: str) -> int | None:
    """The bytes in a size such as "256MB". None if it is not a size."""
    if (match := _SIZE.fullmatch(text)) is None:
        return None
    number, prefix = match.groups(" ")
    return round(float(number) * (1 << 10 * " KMGT".index(prefix.upper())))


def is_url(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:  # its message may quote a password
        return False


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class SettingsError(Exception):
    """The message is one line that names the setting."""
