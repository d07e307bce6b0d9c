"""Works out the values in a CloudFormation template: parameters, conditions and functions.

Only the values that are asked for are resolved. So a reference that the file cannot settle
matters only if a table needs it, and the user can then supply it by name.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from daxpy.transfer.definitions.blueprint import Document
from daxstore.files.errors import Malformed
from daxstore.protocol.model.table import ACCOUNT

_SUBSTITUTION = re.compile(r"\$\{(!?)([^}]*)\}")
_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:([^}]*)\}\}")


class MissingParameter(Malformed):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"the file does not settle {name}: give it with --parameter '{name}=VALUE'"
        )


class StackTemplate:
    """`expand` replaces a node by what it stands for, as serverless.yml's variables need."""

    def __init__(
        self,
        document: Document,
        supplied: Mapping[str, str],
        region: str,
        expand: Callable[[Any], Any] = lambda node: node,
    ) -> None:
        self.region = region
        self._document = document
        self._expand = expand
        self._supplied: Mapping[str, str | None] = {
            "AWS::Region": region,
            "AWS::AccountId": ACCOUNT,
            "AWS::Partition": "aws",
            "AWS::URLSuffix": "amazonaws.com",
            "AWS::NoValue": None,
            **supplied,
        }

    def mapping(self, node: Any) -> Document:
        """A mapping whose members are not resolved yet."""
        found: Document = self._expand(node) or {}
        return found

    def section(self, name: str) -> Document:
        return self.mapping(self._document.get(name))

    def resolve(self, node: Any) -> Any:
        """The node without functions. Scalars are text, and `AWS::NoValue` is left out."""
        node = self._expand(node)
        if isinstance(node, list):
            return [each for each in map(self.resolve, node) if each is not None]
        if isinstance(node, dict):
            name = next(iter(node), "")
            if len(node) == 1 and (name in ("Ref", "Condition") or name.startswith("Fn::")):
                return self._apply(name.removeprefix("Fn::"), self._expand(node[name]))
            members = {name: self.resolve(value) for name, value in node.items()}
            return {name: value for name, value in members.items() if value is not None}
        if node is None:
            return None
        text = str(node).lower() if isinstance(node, bool) else str(node)
        return _DYNAMIC_REFERENCE.sub(lambda found: self._given(found[1]), text)

    def holds(self, condition: str) -> bool:
        return bool(self.resolve(self.section("Conditions")[condition]) == "true")

    def _apply(self, function: str, arguments: Any) -> Any:
        if function == "If":  # Only the chosen branch is resolved.
            return self.resolve(arguments[1 if self.holds(arguments[0]) else 2])
        if function == "Sub":
            text, own = arguments if isinstance(arguments, list) else (arguments, {})
            return _SUBSTITUTION.sub(lambda found: self._substitute(found, own), self.resolve(text))
        values = self.resolve(arguments)
        match function:
            case "Ref":
                return self._reference(values)
            case "GetAtt" | "ImportValue":
                return self._given(values if isinstance(values, str) else ".".join(values))
            case "Join":
                return values[0].join(values[1])
            case "Split":
                return values[1].split(values[0])
            case "Select":
                return values[1][int(values[0])]
            case "FindInMap":
                found = self.section("Mappings")[values[0]].get(values[1], {})
                has_default = values[2] not in found and len(values) > 3
                return values[3]["DefaultValue"] if has_default else self.resolve(found[values[2]])
        return str(self._test(function, values)).lower()

    def _test(self, function: str, values: Any) -> bool:
        match function:
            case "Condition":
                return self.holds(values)
            case "Equals":
                return bool(values[0] == values[1])
            case "Not":
                return "true" not in values
            case "And":
                return "false" not in values
            case "Or":
                return "true" in values
        raise Malformed(
            f"a table uses Fn::{function}, which daxpy cannot work out: write its value"
        )

    def _substitute(self, found: re.Match[str], own: Document) -> str:
        is_literal, name = found.groups()
        if is_literal:
            return f"${{{name}}}"
        return str(self.resolve(own[name]) if name in own else self._reference(name.strip()))

    def _reference(self, name: str) -> Any:
        parameter = self.mapping(self.section("Parameters").get(name))
        kind = parameter.get("Type", "")
        if name in self._supplied:
            value = self._supplied[name]
        # An SSM parameter's default is a path in Parameter Store, not a value.
        elif "Default" in parameter and not kind.startswith("AWS::SSM::"):
            value = self.resolve(parameter["Default"])
        else:
            resource = self.mapping(self.section("Resources").get(name))
            table_name = self.mapping(resource.get("Properties")).get("TableName")
            value = self.resolve(table_name) if table_name else self._given(name)
        return value.split(",") if "List" in kind and isinstance(value, str) else value

    def _given(self, name: str) -> str:
        if (value := self._supplied.get(name)) is None:
            raise MissingParameter(name)
        return value
