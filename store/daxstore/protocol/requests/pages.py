"""Query and Scan: requests for one page of a table or index."""

from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, Self

import msgspec
from msgspec import Meta

from daxstore.protocol import expressions
from daxstore.protocol.expressions import Condition, KeyCondition, Placeholders, Projection
from daxstore.protocol.model.capacity import CapacityDetail
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.values import Item, check_item
from daxstore.protocol.requests import legacy, wording
from daxstore.protocol.requests.base import Access, Request
from daxstore.protocol.requests.constraints import Fault, validation_errors
from daxstore.protocol.requests.declarations import Wording
from daxstore.protocol.requests.members import ProjectingShape, RawMap
from daxstore.protocol.requests.names import IndexName, ItemTableName
from daxstore.protocol.requests.shapes import Shape

# The API reference, Scan.
MAX_SEGMENTS = 1_000_000

Select = Literal["SPECIFIC_ATTRIBUTES", "COUNT", "ALL_ATTRIBUTES", "ALL_PROJECTED_ATTRIBUTES"]

BAD_START = "The provided starting key is invalid"

_encode_sorted = msgspec.json.Encoder(order="deterministic").encode


class _PageInput(ProjectingShape, kw_only=True):
    select: Select | None = None
    index_name: IndexName | None = None
    return_consumed_capacity: CapacityDetail = "NONE"
    table_name: ItemTableName
    conditional_operator: legacy.ConditionalOperator | None = None
    exclusive_start_key: RawMap | None = None
    consistent_read: bool = False
    filter_expression: str | None = None
    expression_attribute_values: RawMap | None = None

    def filter(
        self, placeholders: Placeholders, conditions: legacy.Conditions | None
    ) -> Condition | None:
        """Parse the filter. `conditions` are the request's QueryFilter or ScanFilter."""
        text = self.filter_expression
        if text is not None:
            return expressions.parse_condition(text, placeholders, "FilterExpression")
        if conditions is None and self.conditional_operator is None:
            return None
        return legacy.parse_filter(conditions or {}, self.conditional_operator)

    def selection(self) -> Select:
        """The checked value of Select, or its default."""
        select = self.select
        specific = self.projection_expression is not None or self.attributes_to_get is not None
        if select is None:
            if specific:
                return "SPECIFIC_ATTRIBUTES"
            return "ALL_ATTRIBUTES" if self.index_name is None else "ALL_PROJECTED_ATTRIBUTES"
        if specific and select != "SPECIFIC_ATTRIBUTES":
            (member,) = self.given(("projection_expression", "attributes_to_get"))
            chosen = "only the Count" if select == "COUNT" else select
            raise ValidationException(f"Cannot specify the {member} when choosing to get {chosen}")
        if select == "SPECIFIC_ATTRIBUTES" and not specific:
            raise self.nothing_specified()
        if select == "ALL_PROJECTED_ATTRIBUTES" and self.index_name is None:
            raise ValidationException(
                "ALL_PROJECTED_ATTRIBUTES can be used only when Querying using an IndexName"
            )
        return select

    def nothing_specified(self) -> ValidationException:
        return ValidationException(
            "Must specify the AttributesToGet or ProjectionExpression when choosing to get "
            "SPECIFIC_ATTRIBUTES"
        )


class _QueryInput(_PageInput, kw_only=True):
    legacy_members = ("attributes_to_get", "query_filter", "conditional_operator", "key_conditions")
    expression_members = ("projection_expression", "filter_expression", "key_condition_expression")

    limit: Annotated[int, Meta(ge=1), Wording(terse=True)] | None = None
    scan_index_forward: bool = True
    query_filter: legacy.Conditions | None = None
    key_conditions: legacy.Conditions | None = None
    key_condition_expression: str | None = None

    @classmethod
    def refusal(cls, faults: list[Fault]) -> ValidationException:
        return wording.newer_refusal(faults)

    def refuse_mixture(self) -> None:
        """DynamoDB allows KeyConditions together with a filter or projection expression."""
        if self.key_condition_expression is not None or self.given(self.legacy_members[:-1]):
            super().refuse_mixture()

    def nothing_specified(self) -> ValidationException:
        return validation_errors([super().nothing_specified().message])

    def key_condition(self, placeholders: Placeholders) -> KeyCondition:
        if self.key_condition_expression is not None:
            return expressions.parse_key_condition(self.key_condition_expression, placeholders)
        if self.key_conditions is not None:
            return legacy.parse_key_conditions(self.key_conditions)
        # DynamoDB reports a missing key condition only after faults in the other legacy parameters.
        legacy.parse_attributes_to_get(self.attributes_to_get or ())
        legacy.parse_filter(self.query_filter or {}, None)
        raise ValidationException(
            "Either the KeyConditions or KeyConditionExpression parameter must be specified in "
            "the request."
        )


class _ScanInput(_PageInput, kw_only=True):
    legacy_members = ("attributes_to_get", "scan_filter", "conditional_operator")
    expression_members = ("projection_expression", "filter_expression")
    older_layer = True

    total_segments: Annotated[int, Meta(ge=1, le=MAX_SEGMENTS)] | None = None
    segment: Annotated[int, Meta(ge=0, le=MAX_SEGMENTS - 1)] | None = None
    limit: Annotated[int, Meta(ge=1)] | None = None
    scan_filter: legacy.Conditions | None = None

    @classmethod
    def refusal(cls, faults: list[Fault]) -> ValidationException:
        if any(fault.path == ("tableName",) for fault in faults):
            return wording.newer_refusal(faults)
        return validation_errors(faults)

    def check_start_key(self) -> None:
        try:
            check_item(self.exclusive_start_key or {})
        except ValidationException as error:
            raise ValidationException(f"{BAD_START}: {wording.older(error).message}") from None

    def check_segment(self) -> None:
        segment, total = self.segment, self.total_segments
        if total is None:
            if segment is not None:
                raise ValidationException(
                    "The TotalSegments parameter is required but was not present in the request "
                    "when Segment parameter is present"
                )
        elif segment is None:
            raise ValidationException(
                "The Segment parameter is required but was not present in the request when "
                "parameter TotalSegments is present"
            )
        elif segment >= total:
            raise ValidationException(
                "The Segment parameter is zero-based and must be less than parameter "
                f"TotalSegments: Segment: {segment} is not less than TotalSegments: {total}"
            )


class PageRequest(Request):
    reads_items = True
    cache = "query"
    changes = "nothing"
    proves_table = True

    table: str
    index: str | None = None
    key_condition: KeyCondition | None = None
    """None in a Scan."""
    filter: Condition | None = None
    projection: Projection | None = None
    select: Select = "ALL_ATTRIBUTES"
    """The client's Select, or DynamoDB's default if it gave none."""
    limit: int | None = None
    consistent: bool = False
    forward: bool = True
    start_key: Item | None = None
    segment: int = 0
    total_segments: int = 1
    capacity: CapacityDetail = "NONE"
    members: _PageInput | None = None
    """The body that this was parsed from, with canonical values. None for a PartiQL SELECT."""

    def identity(self) -> bytes:
        """A cache key made of every member that affects the page, except the table's name."""
        assert self.members is not None
        rest = msgspec.structs.replace(self.members, table_name="", return_consumed_capacity="NONE")
        return _encode_sorted((type(self).__name__, rest))

    def wants_consistency(self) -> bool:
        return self.consistent

    def subject(self) -> str:
        return self.table

    def accesses(self) -> Iterable[Access]:
        parts = (self.key_condition, self.filter, self.projection)
        named = frozenset[str]().union(*(part.attributes for part in parts if part is not None))
        action = type(self).__name__
        return (Access(action, self.table, self.index, self.key_condition, named, self.select),)


class Query(PageRequest):
    shape: ClassVar[type[Shape]] = _QueryInput

    @classmethod
    def parse(cls, body: bytes) -> Self:
        given = _QueryInput.decode(body)
        try:
            placeholders = given.placeholders(given.expression_attribute_values)
            select = given.selection()
            if given.exclusive_start_key is not None:
                check_item(given.exclusive_start_key)
            key_condition = given.key_condition(placeholders)
            condition = given.filter(placeholders, given.query_filter)
        except ValidationException as error:
            raise wording.newer(error) from None
        projection = given.projection(placeholders)
        placeholders.check_all_used()
        return cls(
            given.table_name,
            given.index_name,
            key_condition,
            condition,
            projection,
            select,
            given.limit,
            given.consistent_read,
            given.scan_index_forward,
            given.exclusive_start_key,
            capacity=given.return_consumed_capacity,
            members=given,
        )

    @property
    def has_legacy_filter(self) -> bool:
        return isinstance(self.members, _QueryInput) and self.members.query_filter is not None


class Scan(PageRequest):
    shape: ClassVar[type[Shape]] = _ScanInput

    @classmethod
    def parse(cls, body: bytes) -> Self:
        given = _ScanInput.decode(body)
        try:
            placeholders = given.placeholders(given.expression_attribute_values)
            select = given.selection()
            condition = given.filter(placeholders, given.scan_filter)
        except ValidationException as error:
            raise wording.older(error) from None
        given.check_start_key()
        given.check_segment()
        projection = given.projection(placeholders)
        placeholders.check_all_used()
        return cls(
            given.table_name,
            given.index_name,
            filter=condition,
            projection=projection,
            select=select,
            limit=given.limit,
            consistent=given.consistent_read,
            start_key=given.exclusive_start_key,
            segment=given.segment or 0,
            total_segments=given.total_segments or 1,
            capacity=given.return_consumed_capacity,
            members=given,
        )
