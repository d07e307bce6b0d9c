"""`daxpy serve --seed`: tables and their items, from files, unless the tables exist.

The seed is one file of definitions, or a directory of definitions and items:

    template.yaml, orders.json, orders.table.json     definitions, of any kind
    orders.jsonl, orders.csv.gz, orders/              items, named for their table or its definition
"""

import logging
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from daxpy.transfer.definitions.blueprint import Blueprint
from daxpy.transfer.definitions.documents import YAML_SUFFIXES
from daxpy.transfer.definitions.reader import KINDS, DefinitionReader, NotADefinition, defined_twice
from daxpy.transfer.sources import DUMP_SCHEMA, FileName, files_at, read_files, visible_entries
from daxstore.files.csv_rows import CsvTypes
from daxstore.files.errors import FileError
from daxstore.files.items import Reading
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.schema import TableSchema
from daxstore.store import Store

_DEFINITION = ".table.json"
_LARGEST_DEFINITION = 16 * 1024 * 1024  # A larger file holds items, and is not loaded whole.
_CDK_MARK = "cdk.out"  # CDK puts a file of this name in its output folder.

_log = logging.getLogger(__name__)


class _Seed(NamedTuple):
    definition: Path
    table: Blueprint
    items: list[Path]


async def seed(
    store: Store, path: Path, reader: DefinitionReader, types: CsvTypes | None = None
) -> dict[str, int]:
    """Returns how many items each new table got. Raises `FileError` at the first fault."""
    loaded = {}
    for each in _find_seeds(path, reader):
        if (count := await _load(store, each, types)) is not None:
            loaded[each.table.name] = count
            if each.items and not count:
                _log.warning("The seed %s has no items for %s", each.items[0], each.table.name)
    return loaded


async def _load(store: Store, seed: _Seed, types: CsvTypes | None) -> int | None:
    def read(schema: TableSchema) -> Generator[Reading, None, None]:
        files = [file for path in seed.items for file in files_at(path)]
        yield from read_files(files, schema, types=types)

    try:
        return await store.seed_table(
            seed.table.request(seed.definition), read, seed.table.follow_ups()
        )
    except DynamoError as error:
        raise FileError(seed.definition, error.message) from None


def _find_seeds(path: Path, reader: DefinitionReader) -> list[_Seed]:
    is_one = not path.is_dir() or _is_definition_folder(path)
    entries = [] if is_one else visible_entries(path)
    definitions = {path: reader.read(path)} if is_one else dict(_definitions(entries, reader))
    seeds: dict[str, _Seed] = {}
    by_stem: dict[str | None, _Seed] = {}
    for definition, tables in definitions.items():
        for table in tables:
            if other := seeds.get(table.name):
                if other.definition == definition:
                    raise FileError(definition, defined_twice(table.name))
                raise FileError(definition, f"{other.definition.name} defines the same table")
            seeds[table.name] = by_stem[table.alias] = _Seed(definition, table, [*table.item_files])
            if len(tables) == 1:
                by_stem[_stem(definition)] = seeds[table.name]
    for entry in (entry for entry in entries if entry not in definitions):
        if owner := by_stem.get(_stem(entry)) or seeds.get(_stem(entry)):
            owner.items.append(entry)
        elif entry.is_dir() or FileName.of(entry).format:  # Others, such as a README, are skipped.
            stem = _stem(entry)
            raise FileError(
                entry,
                f"there is no {stem}.json or other definition of a table called {stem}: add one,"
                " or name these items for their table",
            )
    if not seeds:
        raise FileError(path, f"it defines no table. A definition is {KINDS}")
    return list(seeds.values())


def _definitions(
    entries: list[Path], reader: DefinitionReader
) -> Iterator[tuple[Path, list[Blueprint]]]:
    for entry in entries:
        if entry.is_dir():
            if _is_definition_folder(entry):
                yield entry, reader.read(entry)
        elif entry.name.endswith(_DEFINITION):
            yield entry, reader.read(entry)
        elif entry.suffix.lower() in (".json", *YAML_SUFFIXES) and _may_define(entry, entries):
            try:
                yield entry, reader.read(entry)
            except NotADefinition:
                continue


def _is_definition_folder(path: Path) -> bool:
    return (path / DUMP_SCHEMA).is_file() or (path / _CDK_MARK).is_file()


def _may_define(file: Path, entries: list[Path]) -> bool:
    is_items = file.with_name(f"{file.stem}{_DEFINITION}") in entries
    return not is_items and file.is_file() and file.stat().st_size <= _LARGEST_DEFINITION


def _stem(path: Path) -> str:
    if path.name.endswith(_DEFINITION):
        return path.name.removesuffix(_DEFINITION)
    return path.name if path.is_dir() else FileName.of(path).stem
