"""The syntax of PartiQL's statements.

    SELECT columns FROM table[.index] [WHERE condition] [ORDER BY key [ASC | DESC], ...]
    INSERT INTO table VALUE {...}
    UPDATE table changes WHERE condition [RETURNING ...]
    FROM table WHERE condition changes [RETURNING ...]
    DELETE FROM table WHERE condition [RETURNING ALL OLD *]
    EXISTS(SELECT ...)

where the changes are any number of `SET path = value, ...` and `REMOVE path, ...`.
"""

from functools import partial

from daxstore.protocol.expressions import rules
from daxstore.protocol.expressions.grammar import MAX_OPERATORS, too_many_operators
from daxstore.protocol.expressions.lexer import END
from daxstore.protocol.expressions.memo import Memo
from daxstore.protocol.expressions.partiql.statement import (
    ITEM,
    Columns,
    Statement,
    Verb,
    checked_literal,
)
from daxstore.protocol.expressions.partiql.terms import Terms, ill_formed
from daxstore.protocol.expressions.paths import PathClash
from daxstore.protocol.expressions.tree import (
    Action,
    Bindings,
    Compound,
    Node,
    Path,
    Reference,
    attributes_in,
    split,
    walk,
)
from daxstore.protocol.expressions.updates import Actions
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.values import SET_TYPES

_LEFTOVER = "Unexpected token after expression"

_statements: Memo[Statement] = Memo()


def parse_statement(text: str) -> Statement:
    return _statements.get(text) or _statements.keep(
        text, _StatementParser(text).whole(), len(text)
    )


class _StatementParser(Terms):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.actions: list[Action] = []
        self.checks: list[rules.ValueCheck] = []

    def whole(self) -> Statement:
        statement = self._statement()
        self.accept(";")
        self.require(END, _LEFTOVER)
        if self.fault:
            raise ValidationException(self.fault)
        self._review(statement)
        self._summarise(statement)
        return statement

    def _statement(self) -> Statement:
        if self.accept("SELECT"):
            return self._select("SELECT")
        if self.accept("INSERT"):
            return self._insert()
        if token := self.accept("UPDATE", "FROM"):
            return self._update(where_first=token.kind == "FROM")
        if self.accept("DELETE"):
            return self._delete()
        if self.accept("EXISTS"):
            self.expect("(")
            self.expect("SELECT")
            statement = self._select("EXISTS")
            self.expect(")")
            return statement
        raise self._not_a_statement()

    def _not_a_statement(self) -> ValidationException:
        if self.next.kind == "word" and self.tokens[self.position + 1].kind == "IS":
            self.condition()
            return ValidationException("Unsupported operation: IsType")
        return ill_formed("Expected data manipulation")

    def _select(self, verb: Verb) -> Statement:
        columns = None if self.accept("*") else self.separated(self._column)
        self.require("FROM", "Expected FROM after SELECT list")
        statement = self._source(verb)
        if columns is not None:
            statement.columns = Columns([path for path in columns if isinstance(path, Path)])
            statement.column_fault = next((c for c in columns if isinstance(c, str)), None)
        self._where(statement)
        if self.accept("ORDER"):
            self.require("BY", "Expected BY after ORDER")
            statement.order = dict(self.separated(self._ordering))
        if clause := self.accept("GROUP", "HAVING", "LIMIT"):
            name = "GROUP BY" if clause.kind == "GROUP" else clause.kind
            raise ValidationException(f"Unsupported clause: {name} at {self.locate(self.next)}")
        return statement

    def _column(self) -> Path | str:
        """Read a column. Returns its path, or an error message if it is not a path."""
        token, fault = self.next, self.fault
        node = self.operand()
        self._refuse_alias()
        if isinstance(node, Path):
            return node
        self.fault = fault
        return f"Unexpected path component at {self.locate(token)}"

    def _ordering(self) -> tuple[str, bool]:
        path = self.path()
        direction = self.accept("ASC", "DESC")
        name = str(path) if path.below else path.name
        return name, direction is not None and direction.kind == "DESC"

    def _insert(self) -> Statement:
        self.require("INTO", "Expected INTO after INSERT")
        statement = self._source("INSERT")
        if self.next.kind in ("word", "quoted", "AS"):
            raise ill_formed(_LEFTOVER)
        if self.next.kind == "VALUES":
            raise ValidationException(
                "Unsupported operation: Inserting multiple items in a single statement is not "
                'supported, use "INSERT INTO tableName VALUE item" instead'
            )
        self.require("VALUE", "Expected VALUE after the table's name")
        self.literals[ITEM] = self.literal()
        return statement

    def _update(self, where_first: bool) -> Statement:
        statement = self._source("UPDATE")
        if where_first:
            self._where(statement)
        self.functions = rules.UPDATE_FUNCTIONS
        while clause := self.accept("SET", "REMOVE"):
            if clause.kind == "SET":
                self.actions += self.separated(self._assignment)
            else:
                self.actions += [Action("REMOVE", path) for path in self.separated(self.path)]
        if not self.actions:
            raise ill_formed("Expected data manipulation")
        if not where_first:
            self._where(statement)
        self._returning(statement)
        return statement

    def _assignment(self) -> Action:
        path = self.path()
        self.require("=", "Expected '=' in an assignment")
        if self.at_call() and self.next.text.upper() in ("SET_ADD", "SET_DELETE"):
            return self._set_change(path)
        return Action("SET", path, self.assigned())

    def _set_change(self, path: Path) -> Action:
        function, _, first = self.tokens[self.position : self.position + 3]
        name = function.text.upper()
        self.position += 2
        operands = [] if self.next.kind == ")" else self.separated(self.operand)
        self.expect(")")
        if len(operands) != 2:
            self.defer(f"{name} must have exactly two arguments", function)
            return Action("REMOVE", path)
        target, members = operands
        if target != path:
            self.defer(f"The first argument to {name} must equal the assignment value", function)
        fault = f"The second argument to {name} must be a value with type SET at "
        self.checks.append(partial(_check_is_set, members, fault + self.locate(first)))
        return Action("ADD" if name == "SET_ADD" else "DELETE", path, members)

    def _delete(self) -> Statement:
        self.require("FROM", "Expected FROM after DELETE")
        if self.next.kind not in ("word", "quoted"):
            raise ill_formed("Expected identifier for simple path")
        statement = self._source("DELETE")
        self._where(statement)
        self._returning(statement)
        return statement

    def _source(self, verb: Verb) -> Statement:
        names = [self.name()]
        while self.accept("."):
            names.append(self.name())
        if verb != "INSERT":
            self._refuse_alias()
        if len(names) > 1 and verb == "INSERT":
            self.defer(
                "FROM clause may only contain a single table name in data manipulation statements"
            )
        elif len(names) > 2:
            self.defer("A path may contain at most 2 components in the FROM clause")
        elif len(names) > 1 and verb in ("UPDATE", "DELETE"):
            self.defer("This operation is not supported on an index")
        return Statement(verb=verb, table=names[0], index=names[1] if names[1:] else None)

    def _refuse_alias(self) -> None:
        if self.accept("AS") or self.next.kind in ("word", "quoted"):
            self.name()
            self.defer("Aliasing is not supported")

    def _where(self, statement: Statement) -> None:
        if self.accept("WHERE"):
            self.functions = rules.CONDITION_FUNCTIONS
            statement.where = self.condition()

    def _returning(self, statement: Statement) -> None:
        if not self.accept("RETURNING"):
            return
        extent, age = self.accept_word("ALL", "MODIFIED"), self.accept_word("OLD", "NEW")
        if not (extent and age and self.accept("*")):
            raise ill_formed("Expected ( MODIFIED | ALL ) ( NEW | OLD ) * after RETURNING")
        statement.returning = f"{'ALL' if extent == 'ALL' else 'UPDATED'}_{age}"
        if statement.verb == "DELETE" and statement.returning != "ALL_OLD":
            self.defer(
                f"Invalid returning clause: RETURNING {extent} {age} *. Only RETURNING ALL OLD * "
                "is allowed in DELETE statements."
            )

    def _review(self, statement: Statement) -> None:
        """Apply the rules of the expression language, which hold here too."""
        conditions = list(walk([statement.where]))
        changes = list(walk(node for each in self.actions for node in (each.path, each.operand)))
        for nodes in filter(None, (conditions, changes)):
            operations = [node for node in nodes if isinstance(node, Compound)]
            if len(operations) > MAX_OPERATORS:
                raise ValidationException(too_many_operators(len(operations)))
            faults = [rules.malformed(operation) for operation in operations]
            faults += [rules.overlong(node) for node in nodes if isinstance(node, Path)]
            if nodes is conditions and statement.where:
                faults.append(rules.misplaced_function(statement.where, operations))
            if fault := next(filter(None, faults), None):
                raise ValidationException(fault)
            self.checks += [check for each in operations for check in rules.value_checks(each)]

    def _summarise(self, statement: Statement) -> None:
        """Precompute the fields of the statement that do not depend on its parameters."""
        for name, literal in self.literals.items():
            if self.parameter_names and any(type(node) is Reference for node in walk([literal])):
                statement.composites[name] = literal
            else:
                statement.constants[name] = checked_literal(name, literal, {})
        statement.parameter_names = self.parameter_names
        statement.checks = self.checks
        statement.tested = attributes_in([statement.where])
        if self.actions:
            try:
                statement.actions = Actions(self.actions)
            except PathClash as clash:
                raise ValidationException(str(clash)) from None
        for term in split(statement.where, "AND") if statement.where else ():
            statement.term_count += 1
            match term:
                case Compound("=", (Path(name, ()), Reference(value))) | Compound(
                    "=", (Reference(value), Path(name, ()))
                ):
                    statement.equalities.setdefault(name, value)


def _check_is_set(node: Node, fault: str, values: Bindings) -> str | None:
    is_set = isinstance(node, Reference) and not SET_TYPES.isdisjoint(values[node.name])
    return None if is_set else fault
