"""Reads a policy document. Whatever would not be enforced as written is refused."""

import json
import re
from fnmatch import translate
from typing import Any, Literal, NoReturn, TypeVar

import msgspec
from cachetools import LRUCache, cached

from daxstore.protocol.iam.conditions import parse_test
from daxstore.protocol.iam.facts import PolicyError
from daxstore.protocol.iam.patterns import Pattern
from daxstore.protocol.iam.statements import Policy, PolicyStatement
from daxstore.protocol.model.names import first_repeated

T = TypeVar("T")

INVALID_JSON = "This policy contains invalid Json"

_ACTION = re.compile(r"\*|[a-zA-Z0-9-]+:[a-zA-Z0-9*?]+")
_RESOURCE = re.compile(r"\*|arn:.*\*|arn:(?:[^:]*:){4}.*\S")
_PLACE = re.compile(r"arn:[^:]*:dynamodb:(?:([\w-]+)|[^:]*):(?:(\d+):)?")
_SERVED = re.compile(
    r"\*|(?:dynamodb|s3|application-autoscaling):.*|kinesis:(?:\*|Put.*)", re.IGNORECASE
)
_ACCOUNT = re.compile(r"(\d{12})|arn:[\w-]+:iam::(\d{12}):root")
_USER_OR_ROLE = re.compile(
    r"\*|arn:[\w-]+:(?:iam::\d{12}:(?:user|role)|sts::\d{12}:assumed-role)/[^*?]+"
)
# The cache holds a few thousand typical resource policies. Parsing grows one up to 50 times.
_REMEMBERED_BYTES = 2 * 1024 * 1024

_Names = str | list[str] | None
_Scalar = str | bool | int | float


class _Element(msgspec.Struct, rename="pascal", forbid_unknown_fields=True, kw_only=True):
    sid: str = ""
    effect: Literal["Allow", "Deny"]
    principal: Literal["*"] | dict[Literal["AWS", "Service"], str | list[str]] | None = None
    action: _Names = None
    not_action: _Names = None
    resource: _Names = None
    not_resource: _Names = None
    condition: dict[str, dict[str, _Scalar | list[_Scalar]]] = {}


class _Document(msgspec.Struct, rename="pascal", forbid_unknown_fields=True):
    statement: _Element | list[_Element]
    version: Literal["2012-10-17", "2008-10-17"] = "2008-10-17"
    id: str = ""


def parse_identity_policy(text: str) -> Policy:
    """A policy for a key, a role or a session. Raises `PolicyError`."""
    return _policy(text, has_principals=False)


@cached(LRUCache(_REMEMBERED_BYTES, lambda policy: len(policy.canonical)))
def parse_resource_policy(text: str) -> Policy:
    """A policy for a table or a stream. Raises `PolicyError`."""
    return _policy(text, has_principals=True)


def _policy(text: str, has_principals: bool) -> Policy:
    document = _document(text)
    elements = _listed(document.statement, "Statement")
    if has_principals and first_repeated(element.sid for element in elements if element.sid):
        raise PolicyError("The Statement Ids in the policy are not unique")
    elements = [element for element in elements if has_principals or _may_apply(element)]
    statements = tuple(_statement(element, has_principals) for element in elements)
    parts = [part for each in statements for part in (*each.resources, *each.tests)]
    keys = frozenset[str]().union(*(part.keys for part in parts))
    if document.version != "2012-10-17" and b"${" in msgspec.json.encode(document):
        raise PolicyError('Policy variables need "Version": "2012-10-17"')
    resources = (name for each in elements for name in _resources(each))
    places = list(filter(None, map(_PLACE.match, resources)))
    regions, accounts = (frozenset(place[part] for place in places) - {None} for part in (1, 2))
    canonical = msgspec.json.encode(_unlisted(msgspec.to_builtins(document)), order="sorted")
    denials = (each for each in elements if each.effect == "Deny" and each.resource is not None)
    denied = tuple(name for each in denials for name in _resources(each))
    return Policy(statements, keys, accounts, regions, denied, canonical)


def _may_apply(element: _Element) -> bool:
    """AWS's managed policies have statements for other services, with conditions of their own."""
    if element.action is None or element.not_action is not None:
        return True
    actions = _either("Action", element.action, None, _ACTION)
    if element.effect == "Deny" and all(each.lower().startswith("dax:") for each in actions):
        raise PolicyError("A Deny of dax: actions would not take effect: deny the dynamodb: ones")
    return any(map(_SERVED.fullmatch, actions))


def _document(text: str) -> _Document:
    try:
        members = json.loads(text, object_pairs_hook=_members, parse_constant=_refuse_constant)
        return msgspec.convert(members, _Document)
    except msgspec.ValidationError as error:
        raise PolicyError(str(error).replace("contains unknown field", "has unsupported")) from None
    except PolicyError:
        raise
    except (ValueError, RecursionError) as error:
        raise PolicyError(INVALID_JSON) from error


def _refuse_constant(_: str) -> NoReturn:
    """Python reads NaN and Infinity, which JSON does not have."""
    raise PolicyError(INVALID_JSON)


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers keep the last of two members of one name, which would drop a condition."""
    if name := first_repeated(name for name, _ in pairs):
        raise PolicyError(f"{name} appears twice in one object")
    members = dict(pairs)
    msgspec.json.encode(members)  # refuses half a surrogate pair
    return members


def _statement(element: _Element, has_principal: bool) -> PolicyStatement:
    if has_principal != (element.principal is not None):
        raise PolicyError(
            f"{'Missing required' if has_principal else 'Has prohibited'} field Principal"
        )
    actions = _either("Action", element.action, element.not_action, _ACTION)
    for operator, block in element.condition.items():
        if not block:
            raise PolicyError(f"{operator} is empty")
    return PolicyStatement(
        allows=element.effect == "Allow",
        principals=_principals(element) if has_principal else None,
        actions=re.compile("|".join(map(translate, actions)), re.IGNORECASE),
        other_actions=element.action is None,
        resources=list(map(Pattern, _resources(element))),
        other_resources=element.resource is None,
        tests=tuple(
            parse_test(operator, key, list(map(str, _listed(values, key))))
            for operator, block in element.condition.items()
            for key, values in block.items()
        ),
    )


def _resources(element: _Element) -> list[str]:
    return _either("Resource", element.resource, element.not_resource, _RESOURCE)


def _either(name: str, named: _Names, excepted: _Names, form: re.Pattern[str]) -> list[str]:
    if (named is None) == (excepted is None):
        raise PolicyError(f"A statement needs exactly one of {name} and Not{name}")
    names = _listed(named or excepted or [], name)
    for each in names:
        if not form.fullmatch(each):
            raise PolicyError(f"{each} is not a valid {name}")
    return names


def _principals(element: _Element) -> frozenset[str]:
    """ARNs, account numbers and `*`. Service principals are dropped: no caller is one."""
    if not isinstance(element.principal, dict):
        return frozenset("*")
    if not element.principal:
        raise PolicyError("Principal is empty")
    principals = set()
    for name in _listed(element.principal["AWS"], "AWS") if "AWS" in element.principal else ():
        account = _ACCOUNT.fullmatch(name)
        if not (account or _USER_OR_ROLE.fullmatch(name)):
            raise PolicyError("Invalid principal in policy")
        principals.add(account[1] or account[2] if account else name)
    return frozenset(principals)


def _listed(value: T | list[T], name: str) -> list[T]:
    if value == []:
        raise PolicyError(f"{name} is empty")
    return value if isinstance(value, list) else [value]


def _unlisted(value: Any) -> Any:
    """Replace each list of one element with that element, which means the same in a policy."""
    if isinstance(value, dict):
        return {name: _unlisted(each) for name, each in value.items()}
    if isinstance(value, list):
        return _unlisted(value[0]) if len(value) == 1 else list(map(_unlisted, value))
    return value
