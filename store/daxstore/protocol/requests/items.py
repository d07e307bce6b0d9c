"""GetItem, PutItem, UpdateItem and DeleteItem."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Literal, Self

from daxstore.protocol.expressions import CompiledUpdate, Condition, Placeholders, parse_update
from daxstore.protocol.model.capacity import CapacityDetail
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.values import ITEM_TOO_LARGE, check_item
from daxstore.protocol.requests import legacy, wording
from daxstore.protocol.requests.actions import (
    Delete,
    Get,
    Put,
    Update,
    Write,
    checked_image,
    read_access,
    write_access,
)
from daxstore.protocol.requests.base import Access, Request
from daxstore.protocol.requests.constraints import Fault
from daxstore.protocol.requests.members import (
    MIXTURE,
    STRAY_VALUES,
    ConditionalShape,
    MemberNames,
    MetricsDetail,
    ProjectingShape,
    RawMap,
)
from daxstore.protocol.requests.names import ItemTableName
from daxstore.protocol.requests.shapes import Shape

ReturnValues = Literal["ALL_NEW", "UPDATED_OLD", "ALL_OLD", "NONE", "UPDATED_NEW"]


class _GetItemInput(ProjectingShape, kw_only=True):
    return_consumed_capacity: CapacityDetail = "NONE"
    table_name: ItemTableName
    key: RawMap
    consistent_read: bool = False

    @classmethod
    def refusal(cls, faults: list[Fault]) -> ValidationException:
        return wording.newer_refusal(faults)


class GetItem(Request):
    reads_items = True
    cache = "item"
    changes = "nothing"
    proves_table = True

    shape: ClassVar[type[Shape]] = _GetItemInput

    get: Get
    consistent: bool = False
    capacity: CapacityDetail = "NONE"

    @classmethod
    def parse(cls, body: bytes) -> Self:
        given = _GetItemInput.decode(body)
        try:
            check_item(given.key)
        except ValidationException as error:
            raise wording.newer(error) from None
        get = Get(given.table_name, given.key, given.sole_projection())
        return cls(get, given.consistent_read, given.return_consumed_capacity)

    def wants_consistency(self) -> bool:
        return self.consistent

    def subject(self) -> str:
        return self.get.table

    def accesses(self) -> Iterable[Access]:
        return (read_access("GetItem", self.get.table, (self.get.key,), self.get.projection),)


class _WriteInput(ConditionalShape, kw_only=True):
    legacy_members: ClassVar[MemberNames] = ("expected", "conditional_operator")
    bare_errors: ClassVar[tuple[str, ...]] = ()
    """The prefixes of the messages that `wording.enveloped` leaves as they are."""

    return_consumed_capacity: CapacityDetail = "NONE"
    table_name: ItemTableName
    conditional_operator: legacy.ConditionalOperator | None = None
    expected: dict[str, legacy.ExpectedAttributeValue] | None = None
    return_values: ReturnValues = "NONE"
    return_item_collection_metrics: MetricsDetail = "NONE"

    @classmethod
    def refusal(cls, faults: list[Fault]) -> ValidationException:
        return wording.newer_refusal(faults, writes=True, whole_name=cls is _UpdateItemInput)

    @abstractmethod
    def write(self) -> Write:
        """Check the values and expressions, and return the write that they describe."""

    def condition(self, placeholders: Placeholders) -> Condition | None:
        if self.expected is None and self.conditional_operator is None:
            return super().condition(placeholders)
        return legacy.parse_expected(self.expected or {}, self.conditional_operator)

    def refuse_new_values(self) -> None:
        if self.return_values not in ("NONE", "ALL_OLD"):
            raise ValidationException("ReturnValues can only be ALL_OLD or NONE")


class _PutItemInput(_WriteInput, kw_only=True):
    bare_errors = (
        ITEM_TOO_LARGE,
        MIXTURE,
        STRAY_VALUES,
        "One or more parameter values were invalid: An ",
        "One or more parameter values were invalid: Input collection",
        "One or more parameter values were invalid: Null attribute",
    )

    item: RawMap

    def write(self) -> Put:
        options = (
            self.condition_expression,
            self.expression_attribute_names,
            self.expression_attribute_values,
            self.expected,
            self.conditional_operator,
            self.return_values,
            self.return_values_on_condition_check_failure,
        )
        if options == (None, None, None, None, None, "NONE", "NONE"):  # as in most puts
            return Put(self.table_name, checked_image(self.item))
        self.refuse_new_values()
        return self.parsed_put(self.table_name, self.item)


class _KeyedInput(_WriteInput, kw_only=True):
    key: RawMap

    def stray_values(self) -> ValidationException:
        return ValidationException(STRAY_VALUES)


class _DeleteItemInput(_KeyedInput):
    def write(self) -> Delete:
        self.refuse_new_values()
        check_item(self.key)
        _, condition, old_on_failure = self.parsed()
        return Delete(self.table_name, self.key, condition, old_on_failure)


class _UpdateItemInput(_KeyedInput, kw_only=True):
    legacy_members = ("attribute_updates", "expected", "conditional_operator")
    expression_members = ("update_expression", "condition_expression")
    bare_errors = (MIXTURE, "Invalid UpdateExpression", "Value provided in")

    attribute_updates: dict[str, legacy.AttributeValueUpdate] | None = None
    update_expression: str | None = None

    def write(self) -> Update:
        check_item(self.key)
        return Update(self.table_name, self.key, *self.parsed())

    def update(self, placeholders: Placeholders) -> CompiledUpdate | None:
        if self.update_expression is not None:
            return parse_update(self.update_expression, placeholders)
        if self.attribute_updates is not None:
            return legacy.parse_attribute_updates(self.attribute_updates)
        return None


class WriteItem(Request):
    """A call that writes one item."""

    changes = "items"
    table_member = "TableName"
    proves_table = True

    shape: ClassVar[type[_WriteInput]]

    write: Write
    return_values: ReturnValues = "NONE"
    capacity: CapacityDetail = "NONE"
    collection_metrics: bool = False

    @classmethod
    def parse(cls, body: bytes) -> Self:
        given = cls.shape.decode(body)
        try:
            write = given.write()
        except ValidationException as error:
            raise wording.enveloped(error, given.bare_errors) from None
        return cls(
            write,
            given.return_values,
            given.return_consumed_capacity,
            given.return_item_collection_metrics == "SIZE",
        )

    @property
    def writes(self) -> tuple[Write]:
        return (self.write,)

    def subject(self) -> str:
        return self.write.table

    def accesses(self) -> Iterable[Access]:
        return (write_access(self.write, return_values=self.return_values),)


class PutItem(WriteItem):
    shape = _PutItemInput
    write: Put


class UpdateItem(WriteItem):
    shape = _UpdateItemInput
    write: Update


class DeleteItem(WriteItem):
    shape = _DeleteItemInput
    write: Delete
