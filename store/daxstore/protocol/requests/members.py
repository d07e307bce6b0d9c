"""The members that several calls on items share, and how they become actions."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from daxstore.protocol import expressions
from daxstore.protocol.expressions import Condition, Placeholders, Projection
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.packing import PackedValues
from daxstore.protocol.requests import legacy
from daxstore.protocol.requests.actions import Put, checked_image
from daxstore.protocol.requests.names import AttributeName
from daxstore.protocol.requests.shapes import Shape

RawMap = dict[str, Any]
"""A map of attribute values that have yet to be checked."""
MemberNames = tuple[str, ...]
AttributesToGet = Annotated[list[AttributeName], Meta(min_length=1)]
MetricsDetail = Literal["SIZE", "NONE"]
OnFailure = Literal["ALL_OLD", "NONE"]

_NO_PLACEHOLDERS = Placeholders(None, None)


class ExpressionShape(Shape):
    """A structure that takes expressions, or else the legacy parameters that they replaced."""

    legacy_members: ClassVar[MemberNames] = ()
    expression_members: ClassVar[MemberNames]
    older_layer: ClassVar[bool] = False
    """Whether DynamoDB's older validation layer words its errors: see `wording`."""
    spare_levels: ClassVar[int] = 0
    """How many levels deeper than an item the ExpressionAttributeValues may nest."""

    expression_attribute_names: dict[str, str] | None = None

    def placeholders(self, values: RawMap | None = None) -> Placeholders:
        """Refuses members that cannot go together. `values` are its ExpressionAttributeValues."""
        has_expression = takes_values = False
        for member in self.expression_members:
            if getattr(self, member) is not None:
                has_expression = True
                takes_values = takes_values or member != "projection_expression"
        names = self.expression_attribute_names
        if has_expression:
            self.refuse_mixture()
        elif names is not None:
            raise ValidationException(
                "ExpressionAttributeNames can only be specified when using expressions"
            )
        if values is not None and not takes_values:
            raise self.stray_values()
        if not has_expression:
            return _NO_PLACEHOLDERS
        return Placeholders(names, values, self.older_layer, self.spare_levels)

    def refuse_mixture(self) -> None:
        """Refuse legacy parameters. This is called only if the request has an expression."""
        for member in self.legacy_members:
            if getattr(self, member) is not None:
                raise mixture(self.given(self.legacy_members), self.given(self.expression_members))

    def stray_values(self) -> ValidationException:
        absent = [
            _wire(each) for each in self.expression_members if each != "projection_expression"
        ]
        return ValidationException(
            f"{STRAY_VALUES}: {' and '.join(absent)} {'is' if len(absent) == 1 else 'are'} null"
        )

    def given(self, members: Iterable[str]) -> list[str]:
        return [_wire(member) for member in members if getattr(self, member) is not None]


STRAY_VALUES = "ExpressionAttributeValues can only be specified when using expressions"
MIXTURE = "Can not use both expression and non-expression parameters in the same request"


def mixture(legacy_members: list[str], expression_members: list[str]) -> ValidationException:
    return ValidationException(
        f"{MIXTURE}: Non-expression parameters: {{{', '.join(legacy_members)}}} "
        f"Expression parameters: {{{', '.join(expression_members)}}}"
    )


def _wire(member: str) -> str:
    return member.title().replace("_", "")


class ProjectingShape(ExpressionShape):
    """A structure that reads items."""

    legacy_members: ClassVar[MemberNames] = ("attributes_to_get",)
    expression_members: ClassVar[MemberNames] = ("projection_expression",)

    attributes_to_get: AttributesToGet | None = None
    projection_expression: str | None = None

    def projection(self, placeholders: Placeholders) -> Projection | None:
        if self.projection_expression is not None:
            return expressions.parse_projection(self.projection_expression, placeholders)
        if self.attributes_to_get is not None:
            return legacy.parse_attributes_to_get(self.attributes_to_get)
        return None

    def sole_projection(self) -> Projection | None:
        """The projection of a structure that has no other expression."""
        if self.projection_expression is None and self.expression_attribute_names is None:
            return self.projection(_NO_PLACEHOLDERS)
        placeholders = self.placeholders()
        projection = self.projection(placeholders)
        placeholders.check_all_used()
        return projection


class ConditionalShape(ExpressionShape):
    """A structure that writes one item, if a condition holds."""

    expression_members: ClassVar[MemberNames] = ("condition_expression",)

    condition_expression: str | None = None
    expression_attribute_values: RawMap | None = None
    return_values_on_condition_check_failure: OnFailure = "NONE"

    def parsed(self) -> tuple[expressions.CompiledUpdate | None, Condition | None, bool]:
        """Parse the update and the condition, and say whether a failure returns the old item."""
        placeholders = self.placeholders(self.expression_attribute_values)
        update = self.update(placeholders)
        condition = self.condition(placeholders)
        placeholders.check_all_used()
        if packed := PackedValues.if_large(placeholders.values, placeholders.size):
            packed.hand_to(update, condition)
        return update, condition, self.return_values_on_condition_check_failure == "ALL_OLD"

    def parsed_put(self, table: str, item: RawMap) -> Put:
        """Check the item, then parse the condition."""
        image = checked_image(item)
        _, condition, old_on_failure = self.parsed()
        return Put(table, image, condition, old_on_failure)

    def update(self, placeholders: Placeholders) -> expressions.CompiledUpdate | None:
        return None

    def condition(self, placeholders: Placeholders) -> Condition | None:
        text = self.condition_expression
        if text is None:
            return None
        return expressions.parse_condition(text, placeholders, "ConditionExpression")
