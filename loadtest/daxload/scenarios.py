"""Scenarios: what to send, to how much data, over how many connections.

The shipped ones are tables in `scenarios.toml`. A user's file holds one at its top level.
"""

import difflib
import functools
import tomllib
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, inspect

from daxload.errors import LoadError
from daxload.table import ITEMS_PER_PARTITION
from daxpy.setting_values import SettingsError, parse_size, read_toml

MAX_KEYS = 100_000_000  # partition keys have seven digits, and twenty items each
MIN_ITEM_SIZE = 100  # the attributes that every item has take about this much
MAX_ITEM_SIZE = 384 * 1024  # leaves room to grow under DynamoDB's 400 KB
MAX_CONNECTIONS = 20_000  # one address has about 28,000 ephemeral ports

OperationType = Literal[
    "get",
    "get-absent",
    "query",
    "scan",
    "batch-get",
    "transact-get",
    "partiql-select",
    "put",
    "update",
    "batch-write",
    "transact-write",
    "partiql-update",
]
CACHEABLE = frozenset({"get", "get-absent", "query", "scan", "batch-get"})
READS = CACHEABLE | {"transact-get", "partiql-select"}
# DynamoDB's limits, except that a query ends with its partition.
_MAX_ITEMS = {
    "query": ITEMS_PER_PARTITION,
    "scan": MAX_KEYS,
    "batch-get": 100,
    "batch-write": 25,
    "transact-get": 100,
    "transact-write": 100,
}

ConnectionCount = Annotated[int, Meta(ge=1, le=MAX_CONNECTIONS)]


class OperationSpec(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, dict=True
):
    """One kind of request. `items` is the size of its page, batch or transaction."""

    type: OperationType
    weight: Annotated[float, Meta(gt=0, le=1e9)] = 1
    consistent: bool = False
    items: Annotated[int, Meta(ge=1)] | None = None

    def __post_init__(self) -> None:
        if self.consistent and self.type not in READS - {"transact-get"}:
            raise ValueError(f"`consistent` does not apply to {self.type}")
        if self.items and self.type not in _MAX_ITEMS:
            raise ValueError(f"`items` does not apply to {self.type}")
        if self.items and self.items > _MAX_ITEMS[self.type]:
            raise ValueError(f"a {self.type} takes at most {_MAX_ITEMS[self.type]} items")

    @functools.cached_property
    def label(self) -> str:
        return f"consistent {self.type}" if self.consistent else self.type

    @property
    def cacheable(self) -> bool:
        return self.type in CACHEABLE and not self.consistent


class Background(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Connections that send as fast as they can, beside the measured ones."""

    connections: ConnectionCount
    operations: Annotated[tuple[OperationSpec, ...], Meta(min_length=1)]


class Scenario(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """docs/load-testing.md describes each field."""

    name: Annotated[str, Meta(min_length=1)]
    description: str = ""
    base: str | None = None
    measure: Literal["requests", "visibility", "startup"] = "requests"
    peers: Annotated[tuple[str, ...], Meta(min_length=1)] = ("daxpy", "dynalite")
    keys: Annotated[int, Meta(ge=0, le=MAX_KEYS)] = 10_000
    hot_keys: Annotated[int, Meta(ge=1)] | None = None
    distribution: Literal["uniform", "zipfian"] = "uniform"
    item_size: int = 1024
    index: bool = False
    connections: ConnectionCount = 32
    operations: tuple[OperationSpec, ...] = ()
    background: tuple[Background, ...] = ()

    def __post_init__(self) -> None:
        if self.measure == "requests" and not self.operations:
            raise ValueError("it needs at least one [[operations]] entry")
        if self.measure != "requests" and (self.operations or self.background):
            raise ValueError(f"a {self.measure} scenario takes no operations")
        if self.measure != "startup" and not self.keys:
            raise ValueError("`keys` must be at least 1")

    @property
    def working_set(self) -> int:
        """How many of the table's keys the measured operations choose from."""
        return min(self.keys, self.hot_keys or self.keys)

    @property
    def only_cacheable_reads(self) -> bool:
        reads = self.operations and all(operation.cacheable for operation in self.operations)
        return bool(reads) and not self.background


@functools.cache
def shipped() -> Mapping[str, Mapping[str, Any]]:
    """The fields of each scenario that comes with daxload, as written."""
    return tomllib.loads(resources.files("daxload").joinpath("scenarios.toml").read_text())


def load_scenario(name_or_file: str, **overrides: int | str | None) -> Scenario:
    """A shipped scenario or the one in a file, with every override that is not None."""
    path = Path(name_or_file)
    if name_or_file in shipped():
        fields = {"name": name_or_file, **shipped()[name_or_file]}
    elif path.name == name_or_file and not path.suffix and not path.is_file():
        raise LoadError(unknown("scenario", name_or_file, shipped()))
    else:
        try:
            fields = {"name": path.stem, **read_toml(path)}
        except SettingsError as error:
            raise LoadError(str(error)) from None
    fields |= {key: value for key, value in overrides.items() if value is not None}
    try:
        fields = _with_base(fields)
        _check_names("scenario", fields, inspect.type_info(Scenario))
        if "item_size" in fields:
            fields["item_size"] = _item_size(str(fields["item_size"]))
        return msgspec.convert(fields, Scenario)
    except (ValueError, msgspec.ValidationError) as error:
        raise LoadError(f"scenario {name_or_file}: {error}") from None


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not among `known`."""
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(names)}"
    return f"unknown {what} {name!r}; {hint}"


def _check_names(place: str, value: object, kind: inspect.Type) -> None:
    """Suggest a correction for a misspelt key or choice at any depth, which msgspec does not."""
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        fields = {field.name: field.type for field in kind.fields}
        for key, each in value.items():
            if key not in fields:
                raise ValueError(unknown("key", key, fields))
            _check_names(key, each, fields[key])
    elif isinstance(kind, inspect.CollectionType) and isinstance(value, list):
        for each in value:
            _check_names(place, each, kind.item_type)
    elif isinstance(kind, inspect.LiteralType) and value not in kind.values:
        raise ValueError(unknown(place, str(value), map(str, kind.values)))


def _with_base(fields: Mapping[str, Any]) -> dict[str, Any]:
    if "base" not in fields:
        return dict(fields)
    base = str(fields["base"])
    if base not in shipped():
        raise ValueError(unknown("base", base, shipped()))
    return {**_with_base(shipped()[base]), "description": "", **fields}


def _item_size(text: str) -> int:
    size = parse_size(text) or 0
    if not MIN_ITEM_SIZE <= size <= MAX_ITEM_SIZE:
        raise ValueError(
            f"{text!r} is not an item size from {MIN_ITEM_SIZE}B to {MAX_ITEM_SIZE // 1024}KB"
        )
    return size
