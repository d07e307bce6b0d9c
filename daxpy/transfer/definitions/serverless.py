"""serverless.yml: a CloudFormation template under `resources`, with `${...}` variables."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from daxpy.transfer.definitions.blueprint import Document
from daxpy.transfer.definitions.documents import YAML_SUFFIXES, load_document
from daxpy.transfer.definitions.template import MissingParameter, StackTemplate
from daxstore.protocol.model.table import ACCOUNT

# An innermost variable. `${AWS::Region}` and `${Name}` have no source, and are CloudFormation's.
_VARIABLE = re.compile(r"\$\{\s*((?:file\(|strToBool\(|\w+(?:\([^()]*\))?:(?!:))[^{}]*)\}")
_CANDIDATE = re.compile(r"""\s*('[^']*'|"[^"]*"|[^,]+)\s*(?:,|$)""")
_FILE = re.compile(r"file\((.+?)\)(?::(.*))?")
_DEFAULT_STAGE = "dev"


def serverless_template(
    path: Path, document: Document, supplied: Mapping[str, str], region: str
) -> StackTemplate:
    expand = _Variables(path, document, supplied, region).expand
    parts = expand(document.get("resources")) or []
    merged: dict[str, Document] = {}
    for part in parts if isinstance(parts, list) else [parts]:
        for name, section in (expand(part) or {}).items():
            if name in ("Resources", "Parameters", "Conditions", "Mappings"):
                merged.setdefault(name, {}).update(expand(section) or {})
    return StackTemplate(merged, supplied, region, expand)


class _Variables:
    def __init__(
        self, path: Path, document: Document, supplied: Mapping[str, str], region: str
    ) -> None:
        self._directory = path.parent
        self._document = document
        self._supplied = supplied
        self._known = {"aws:region": region, "aws:accountId": ACCOUNT}

    def expand(self, node: Any) -> Any:
        """A string with its variables replaced. One that is a single variable may be any value."""
        if not (isinstance(node, str) and (found := _VARIABLE.search(node))):
            return node
        value = self._first_settled(found[1])
        if found[0] != node:
            value = f"{node[: found.start()]}{value}{node[found.end() :]}"
        return self.expand(value)  # one that refers to itself ends in RecursionError

    def _first_settled(self, candidates: str) -> Any:
        """The value of `opt:stage, self:custom.stage, 'dev'`."""
        names = [each.strip() for each in _CANDIDATE.findall(candidates)]
        for name in names:
            if (value := self._value(name)) is not None:
                return value
        raise MissingParameter(names[0])

    def _value(self, name: str) -> Any:
        source, colon, key = name.partition(":")
        if name[0] in "'\"":
            return name[1:-1]
        if file := _FILE.fullmatch(name):
            return self._supplied.get(name) or self._in_file(file[1], file[2] or "")
        if name.startswith("strToBool("):
            return name.removeprefix("strToBool(").strip(" '\")")
        if not colon:
            return name  # a number or a boolean
        if (given := self._supplied.get(name, self._supplied.get(key))) is not None:
            return given
        if name in ("sls:stage", "self:provider.stage"):
            return self._stage()
        if name == "self:provider.region":
            return self._at(self._document, key) or self._known["aws:region"]
        if source == "param":
            stage = self._stage()
            places = [f"stages.{stage}.params", f"params.{stage}"]
            places += ["stages.default.params", "params.default"]
            return next(
                filter(None, (self._at(self._document, f"{at}.{key}") for at in places)), None
            )
        if source == "self":
            return self._at(self._document, key)
        return os.environ.get(key) if source == "env" else self._known.get(name)

    def _in_file(self, name: str, dotted: str) -> Any:
        """A file that is missing, or is a script, settles nothing."""
        path = self._directory / name.strip(" '\"")
        is_data = path.is_file() and path.suffix.lower() in (".json", *YAML_SUFFIXES)
        return self._at(load_document(path), dotted) if is_data else None

    def _stage(self) -> Any:
        given = self._supplied.get("stage") or self._supplied.get("opt:stage")
        return given or self._at(self._document, "provider.stage") or _DEFAULT_STAGE

    def _at(self, node: Any, dotted: str) -> Any:
        for step in filter(None, dotted.split(".")):
            node = self.expand(node)
            if isinstance(node, list):
                node = {str(place): each for place, each in enumerate(node)}
            node = node.get(step) if isinstance(node, dict) else None
        return self.expand(node)
