"""Reads settings. A flag beats the environment, which beats the file.

The sections' annotations drive all of it. A `Path` is relative to where it was written: the file's
directory, or else the working directory. `Meta(extra=...)` may give a value a `"unit": "bytes"`,
mark it `"secret": True`, or name a function to `"prepare"` it from `(value, directory)`.
"""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from daxpy.setting_values import HIDDEN, SettingsError, parse_size, path_from, read_toml
from daxpy.settings.sections import Settings

Tree = dict[str, Any]

_PREFIX = "DAXPY_"
# These settings each choose the origin, so a layer that sets one clears all in the layers below.
_ORIGINS = (("store", "data"), ("store", "memory"), ("upstream", "url"))
_SETTINGS = inspect.type_info(Settings)


def load(file: Path | None, environment: Mapping[str, str], flags: Tree) -> Settings:
    merged: Tree = {}
    for source, tree, directory in _layers(file, environment, flags):
        try:
            layer = _prepare(tree, _SETTINGS, directory, "")
        except SettingsError as error:
            raise SettingsError(f"{source}{error}") from None
        if any(_has(layer, *place) for place in _ORIGINS):
            for section, key in _ORIGINS:
                if _has(merged, section, key):
                    del merged[section][key]
        merged = _merge(merged, layer)
    try:
        return msgspec.convert(merged, Settings, strict=False, dec_hook=_path)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise SettingsError(f"{place[:-1]}: {problem}" if place else problem) from None


def show(settings: Settings) -> str:
    """The settings that are in force, as a TOML file without secrets."""
    import tomli_w

    sections = _shown(msgspec.to_builtins(settings, enc_hook=str), _SETTINGS)
    if settings.upstream.url is not None:
        del sections["store"]
    return tomli_w.dumps(sections)


def _layers(
    file: Path | None, environment: Mapping[str, str], flags: Tree
) -> Iterator[tuple[str, Tree, Path]]:
    if file is not None:
        yield f"{file}: ", read_toml(file), file.absolute().parent
    for name, text in sorted(environment.items()):
        if name.startswith(_PREFIX) and "__" in name:
            value: Any = _EnvText(text)
            for key in reversed(name.removeprefix(_PREFIX).split("__")):
                value = {_EnvText(key): value}
            yield f"{name}: ", value, Path.cwd()
        elif name.startswith(_PREFIX):
            _refuse_near_miss(name)
    yield "", flags, Path.cwd()


def _refuse_near_miss(name: str) -> None:
    """Refuse a variable that names a setting with one underscore in place of two.

    Other unknown names are let through, because Kubernetes sets some with the same prefix.
    """
    for key in _all_keys(_SETTINGS, ""):
        meant = _PREFIX + key.upper().replace(".", "__")
        if "__" in meant and name.upper() == meant.replace("__", "_"):
            raise SettingsError(f"{name} is not a setting: did you mean {meant}?")


class _EnvText(str):
    """A key or value from the environment, where keys are in capitals and values are text."""


def _prepare(value: Any, kind: inspect.Type, directory: Path, place: str) -> Any:
    """Check the keys, and bring what people write into the form that the sections declare."""
    kind, extra = _unwrap(kind)
    if isinstance(value, _EnvText):
        value = _from_text(str(value), kind, place)
    if isinstance(value, dict) and isinstance(kind, inspect.StructType):
        fields = {field.encode_name: field.type for field in kind.fields}
        named = {_field_name(key, fields, place): each for key, each in value.items()}
        return {
            key: _prepare(each, fields[key], directory, f"{place}{key}.")
            for key, each in named.items()
        }
    if isinstance(value, dict) and isinstance(kind, inspect.DictType):
        return {
            str(key): _prepare(each, kind.value_type, directory, f"{place}{key}.")
            for key, each in value.items()
        }
    if isinstance(value, list) and isinstance(kind, inspect.CollectionType):
        return [_prepare(each, kind.item_type, directory, place) for each in value]
    if (
        isinstance(kind, inspect.LiteralType)
        and isinstance(value, str)
        and value not in kind.values
    ):
        choices = ", ".join(map(repr, kind.values))
        raise SettingsError(f"{place[:-1]}: {value!r} is not one of {choices}")
    if isinstance(value, str | Path):
        if "prepare" in extra:
            return extra["prepare"](value, directory)
        if extra.get("unit") == "bytes":
            return _size(str(value), place)
        if isinstance(kind, inspect.CustomType):
            if value == "":
                raise SettingsError(f"{place[:-1]} is empty: give a path, or leave it out")
            return path_from(directory, value)
    return value


def _unwrap(kind: inspect.Type) -> tuple[inspect.Type, dict[str, Any]]:
    """The type inside `X | None` and `Annotated[X, ...]`, with the `extra` of its annotations."""
    if isinstance(kind, inspect.Metadata):
        inner, extra = _unwrap(kind.type)
        return inner, extra | (kind.extra or {})
    if isinstance(kind, inspect.UnionType):
        return _unwrap(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
    return kind, {}


def _from_text(text: str, kind: inspect.Type, place: str) -> Any:
    if not isinstance(kind, inspect.CollectionType):
        return text
    if not text.lstrip().startswith("["):
        return [part.strip() for part in text.split(",") if part.strip()]
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise SettingsError(f"{place[:-1]} is not a TOML array") from None


def _field_name(key: str, fields: Mapping[str, object], place: str) -> str:
    name = key.lower() if isinstance(key, _EnvText) else key
    if name in fields:
        return name
    elsewhere = [known for known in _all_keys(_SETTINGS, "") if known.endswith(f".{name}")]
    near = difflib.get_close_matches(name.lower(), fields, 1, 0.6)
    near = near or ([] if elsewhere else difflib.get_close_matches(name.lower(), fields, 1, 0))
    meant = f"{place}{near[0]}" if near else elsewhere[0]
    raise SettingsError(f"unknown setting {place + name!r}: did you mean {meant!r}?")


def _all_keys(kind: inspect.Type, place: str) -> Iterator[str]:
    kind, _ = _unwrap(kind)
    if isinstance(kind, inspect.StructType):
        for field in kind.fields:
            yield place + field.encode_name
            yield from _all_keys(field.type, f"{place}{field.encode_name}.")


def _size(text: str, place: str) -> int:
    if (size := parse_size(text)) is None:
        raise SettingsError(f'{place[:-1]}: {text!r} is not a size, such as "256MB"')
    return size


def _path(kind: type, value: object) -> Path:
    if not isinstance(value, str):
        raise TypeError("Expected a path")
    return Path(value)


def _has(tree: Tree, section: str, key: str) -> bool:
    return isinstance(tree.get(section), dict) and tree[section].get(key) not in (None, False)


def _merge(below: Tree, above: Tree) -> Tree:
    return below | {
        key: _merge(below[key], value)
        if isinstance(value, dict) and isinstance(below.get(key), dict)
        else value
        for key, value in above.items()
    }


def _shown(value: Any, kind: inspect.Type) -> Any:
    kind, extra = _unwrap(kind)
    if extra.get("secret"):
        return HIDDEN
    if isinstance(kind, inspect.StructType):
        fields = {field.encode_name: field.type for field in kind.fields}
        return {key: _shown(each, fields[key]) for key, each in value.items() if each is not None}
    if isinstance(kind, inspect.DictType):
        return {key: _shown(each, kind.value_type) for key, each in value.items()}
    if isinstance(kind, inspect.CollectionType):
        return [_shown(each, kind.item_type) for each in value]
    return value
