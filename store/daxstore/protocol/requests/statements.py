"""ExecuteStatement, BatchExecuteStatement and ExecuteTransaction."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta

from daxstore.protocol.expressions.partiql import parse_statement
from daxstore.protocol.model.capacity import CapacityDetail
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.numbers import InvalidNumber
from daxstore.protocol.model.schema import TableSchema
from daxstore.protocol.model.values import check_value
from daxstore.protocol.requests.actions import Write
from daxstore.protocol.requests.base import Access, Request
from daxstore.protocol.requests.members import OnFailure
from daxstore.protocol.requests.shapes import BulkRequest, BulkShape, Shape
from daxstore.protocol.requests.statement_actions import BoundStatement
from daxstore.protocol.requests.transactions import (
    MAX_TRANSACTION_ITEMS,
    ClientRequestToken,
    RequestToken,
    TokenDigest,
    check_transaction_size,
)
from daxstore.protocol.slices import Sliced

# The API reference.
MAX_STATEMENT_CHARACTERS = 8192
MAX_BATCH_STATEMENTS = 25
MAX_TOKEN_CHARACTERS = 32768


class _StatementInput(Shape, kw_only=True):
    statement: Annotated[str, Meta(min_length=1, max_length=MAX_STATEMENT_CHARACTERS)]
    parameters: Annotated[list[Any], Meta(min_length=1)] | None = None
    return_values_on_condition_check_failure: OnFailure = "NONE"

    def check_parameters(self) -> int:
        """Validate the parameters and make them canonical, in place. Returns their size."""
        try:
            return sum(map(check_value, self.parameters or ()))
        except InvalidNumber as error:
            raise error.older() from None

    def bound(self, size: int, consistent: bool = False) -> BoundStatement:
        """`size` is what `check_parameters` returned."""
        statement = parse_statement(self.statement)
        old_on_failure = self.return_values_on_condition_check_failure == "ALL_OLD"
        return BoundStatement.of(statement, self.parameters or (), size, consistent, old_on_failure)


class _LoneInput(_StatementInput, kw_only=True):
    """A statement outside a transaction."""

    consistent_read: bool = False

    def checked(self) -> BoundStatement:
        bound = self.bound(self.check_parameters(), self.consistent_read)
        if bound.statement.verb == "EXISTS":
            raise ValidationException(
                "EXISTS can only be used in ExecuteTransaction write requests."
            )
        return bound


class _ExecuteInput(_LoneInput, kw_only=True):
    next_token: Annotated[str, Meta(min_length=1, max_length=MAX_TOKEN_CHARACTERS)] | None = None
    return_consumed_capacity: CapacityDetail = "NONE"
    limit: Annotated[int, Meta(ge=1)] | None = None


class _BatchInput(BulkShape):
    statements: Annotated[list[_LoneInput], Meta(min_length=1, max_length=MAX_BATCH_STATEMENTS)]
    return_consumed_capacity: CapacityDetail = "NONE"


class _TransactionInput(BulkShape):
    transact_statements: Annotated[
        list[_StatementInput], Meta(min_length=1, max_length=MAX_TRANSACTION_ITEMS)
    ]
    client_request_token: ClientRequestToken | None = None
    return_consumed_capacity: CapacityDetail = "NONE"


class StatementRequest(Request):
    """The base of the three PartiQL requests, with what access policies and the cache need.

    A remote origin may accept a statement that fails to parse here. So nothing is assumed
    about a request that has one.
    """

    reads_items = True
    changes = "items"

    shape: ClassVar[type[Shape]]
    enclosing_operation: ClassVar[str | None] = None

    members: list[BoundStatement | ValidationException]
    """Its statements. Only a batch may have an error in place of one."""
    capacity: CapacityDetail = "NONE"

    @property
    def statements(self) -> list[BoundStatement]:
        return [member for member in self.members if isinstance(member, BoundStatement)]

    @property
    def only_reads(self) -> bool:
        return all(
            isinstance(member, BoundStatement) and member.only_reads for member in self.members
        )

    def writes(self, schemas: Mapping[str, TableSchema]) -> list[Write] | None:
        """The possible writes, given the schema of each statement's table. None if unknown."""
        statements = self.statements
        if len(statements) < len(self.members):
            return None
        try:
            return [each.write(schemas[each.table]) for each in statements if not each.only_reads]
        except (KeyError, ValidationException):
            return None

    def accesses(self) -> Iterable[Access]:
        statements = self.statements
        if len(statements) < len(self.members):
            return ()
        return [each.access(self.enclosing_operation) for each in statements]

    def subject(self) -> str:
        return next((each.table for each in self.statements), "")

    def refuse_mixture(self, message: str) -> Self:
        if len({each.only_reads for each in self.statements}) > 1:
            raise ValidationException(message)
        return self


class ExecuteStatement(StatementRequest):
    proves_table = True

    shape = _ExecuteInput

    limit: int | None = None
    next_token: str | None = None
    origin: object = None
    """The text and parameters, to which a NextToken is tied."""

    @classmethod
    def parse(cls, body: bytes) -> Self:
        given = _ExecuteInput.decode(body)
        bound = given.checked()
        if given.next_token is not None and not bound.only_reads:
            raise ValidationException("Invalid NextToken")
        origin = (given.statement, given.parameters) if bound.only_reads else None
        return cls([bound], given.return_consumed_capacity, given.limit, given.next_token, origin)


class BatchExecuteStatement(StatementRequest, BulkRequest):
    shape = _BatchInput

    @classmethod
    def parse_in_slices(cls, body: bytes) -> Sliced[Self]:
        given = _BatchInput.decode(body)
        members: list[BoundStatement | ValidationException] = []
        for each in given.statements:
            entry = yield from _LoneInput.entry(each)
            try:
                members.append(entry.checked())
            except ValidationException as error:
                members.append(error)
        return cls(members, given.return_consumed_capacity).refuse_mixture(
            "Read and write requests together in the same batch is not supported."
        )


class ExecuteTransaction(StatementRequest, BulkRequest):
    proves_table = True

    shape = _TransactionInput
    enclosing_operation = "ExecuteTransaction"

    token: RequestToken | None = None

    @classmethod
    def parse_in_slices(cls, body: bytes) -> Sliced[Self]:
        given = _TransactionInput.decode(body)
        members: list[BoundStatement | ValidationException] = []
        refusals = []  # The parameters of all statements are checked first.
        total, token = 0, TokenDigest(given.client_request_token)
        for place, each in enumerate(given.transact_statements):
            entry = yield from _StatementInput.entry(each)
            size = entry.check_parameters()
            check_transaction_size(total := total + size)
            token.add(entry)
            try:
                members.append(_transactional(entry.bound(size)))
            except ValidationException as error:
                refusals.append(refusal_in_transaction(place, error))
        if refusals:
            raise refusals[0]
        return cls(members, given.return_consumed_capacity, token.result()).refuse_mixture(
            "ExecuteTransaction API does not support both read and write operations in the same "
            "request."
        )


def _transactional(bound: BoundStatement) -> BoundStatement:
    if bound.statement.index is not None:
        raise ValidationException("Reads on indices are not supported within transactions.")
    if bound.statement.returning != "NONE":
        raise ValidationException("RETURNING clause is not supported in ExecuteTransaction.")
    return bound


def refusal_in_transaction(place: int, error: ValidationException) -> ValidationException:
    return ValidationException(f"Validation failed in TransactStatements[{place}]: {error.message}")
