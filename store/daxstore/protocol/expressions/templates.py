"""Compiles the text of an expression, and binds it to a request's values.

A text is parsed and reviewed once for each set of attribute names that it comes with. The result, a
template, is kept, so that the next request has only its values checked and bound.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from daxstore.protocol.expressions.conditions import Condition
from daxstore.protocol.expressions.key_conditions import KeyCondition, key_terms
from daxstore.protocol.expressions.memo import Memo
from daxstore.protocol.expressions.parser import Parser, invalid
from daxstore.protocol.expressions.paths import PathClash, Projection
from daxstore.protocol.expressions.placeholders import Placeholders
from daxstore.protocol.expressions.rules import Review, ValueCheck, first_fault
from daxstore.protocol.expressions.tree import Bindings, Node, attributes_in, containers_in
from daxstore.protocol.expressions.updates import Actions, CompiledUpdate

T = TypeVar("T")
Binder = Callable[[Bindings], T]
Compiler = Callable[[Parser, Review], Binder[T]]


class _Template(NamedTuple):
    used: set[str]
    checks: list[str | ValueCheck]
    bind: Binder[Any]


_templates: Memo[_Template] = Memo()


def parse_condition(text: str, placeholders: Placeholders, parameter: str) -> Condition:
    """`parameter` is `ConditionExpression` or `FilterExpression`."""
    return _bind(text, placeholders, parameter, _condition)


def parse_key_condition(text: str, placeholders: Placeholders) -> KeyCondition:
    return _bind(text, placeholders, "KeyConditionExpression", _key_condition)


def parse_search_condition(text: str, placeholders: Placeholders) -> tuple[Node, Bindings]:
    return _bind(text, placeholders, "SearchConditionExpression", _search_condition)


def parse_update(text: str, placeholders: Placeholders) -> CompiledUpdate:
    return _bind(text, placeholders, "UpdateExpression", _update)


def parse_projection(text: str, placeholders: Placeholders) -> Projection:
    return _bind(text, placeholders, "ProjectionExpression", _projection)


def _bind(text: str, placeholders: Placeholders, parameter: str, compiler: Compiler[T]) -> T:
    names, values = placeholders.names, placeholders.values
    key = (parameter, text, *names.items())
    template = _templates.get(key)
    if template is None:
        review = Review(parameter, names, values)
        try:
            bind = compiler(Parser(text, parameter), review)
        except PathClash as clash:
            raise invalid(parameter, str(clash)) from None
        template = _Template(review.used, review.checks, bind)
        size = len(text) + sum(len(alias) + len(name) for alias, name in names.items())
        _templates.keep(key, template, size)
    elif fault := first_fault(template.checks, values):
        raise invalid(parameter, fault)
    placeholders.used |= template.used
    bound: T = template.bind(values)
    return bound


def _condition(parser: Parser, review: Review) -> Binder[Condition]:
    root = review.condition(parser.whole(parser.condition))
    attributes, containers = attributes_in([root]), containers_in([root])
    return lambda values: Condition(root, attributes, values, containers)


def _key_condition(parser: Parser, review: Review) -> Binder[KeyCondition]:
    return partial(KeyCondition, key_terms(review.condition(parser.whole(parser.condition))))


def _search_condition(parser: Parser, review: Review) -> Binder[tuple[Node, Bindings]]:
    root = review.condition(parser.whole(parser.condition))
    return lambda values: (root, values)


def _update(parser: Parser, review: Review) -> Binder[CompiledUpdate]:
    actions = review.update(parser.whole(parser.update), parser.sections)
    return partial(CompiledUpdate, Actions(actions))


def _projection(parser: Parser, review: Review) -> Binder[Projection]:
    projection = Projection(review.projection(parser.whole(lambda: parser.separated(parser.path))))
    return lambda _: projection
