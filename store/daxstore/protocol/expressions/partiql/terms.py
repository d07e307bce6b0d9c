"""The syntax of PartiQL's conditions, operands and literals.

Every literal and parameter leaves a `Reference` in the tree, so that what runs the tree need not
tell them apart. Other errors are deferred until the whole text has been read, because
DynamoDB reports syntax errors first.
"""

import re
from collections.abc import Collection

from daxstore.protocol.expressions.grammar import Grammar
from daxstore.protocol.expressions.lexer import END, Token, tokenize
from daxstore.protocol.expressions.partiql.literals import CLOSERS
from daxstore.protocol.expressions.reserved import PARTIQL_KEYWORDS
from daxstore.protocol.expressions.rules import CONDITION_FUNCTIONS, MAX_LIST_INDEX, TESTS
from daxstore.protocol.expressions.tree import (
    COMPARATORS,
    Compound,
    Constant,
    Node,
    Reference,
    Step,
    join,
)
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.numbers import has_32_bit_scale
from daxstore.protocol.model.values import MAX_DEPTH, Value, too_deep

_TOKEN = re.compile(
    r"""\s+ | --[^\n]* | /\*.*?\*/
      | (?P<word>[A-Za-z_$][A-Za-z0-9_$]*)
      | (?P<string>'(?:[^']+|'')*+')
      | (?P<quoted>"(?:[^"]+|"")*+")
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<symbol><<|>>|<>|!=|<=|>=|\|\||/(?!\*)|[-+*%=<>()\[\]{},.:;?])
      | (?P<stray>.+)""",
    re.VERBOSE | re.DOTALL,
)
_WORD_VALUES: dict[str, Value] = {
    "TRUE": {"BOOL": True},
    "FALSE": {"BOOL": False},
    "NULL": {"NULL": True},
}
_LITERAL_STARTS = frozenset({"string", "number", "?", "-", "+", *CLOSERS, *_WORD_VALUES})
_ARITHMETIC = ("+", "-", "*", "/", "%", "||", "LIKE")
_INFIX = frozenset({*COMPARATORS, *_ARITHMETIC, "!=", "AND", "OR", "IS", "IN", "BETWEEN"})
_KEYWORD_FUNCTIONS = frozenset(
    {"SIZE", "EXISTS", "COUNT", "SUM", "MIN", "MAX", "AVG", "UPPER", "LOWER"}
)

# The type names that may follow `IS`, and the DynamoDB types that each matches.
_TYPE_TESTS = {
    name: kinds
    for names, kinds in {
        "NULL": ("NULL",),
        "BOOL BOOLEAN": ("BOOL",),
        "STRING SYMBOL VARCHAR CHAR CHARACTER": ("S",),
        "DECIMAL DEC NUMERIC FLOAT REAL DOUBLE SMALLINT INT INTEGER INT2 INT4 INT8 BIGINT": ("N",),
        "BLOB CLOB": ("B",),
        "LIST": ("L",),
        "STRUCT TUPLE": ("M",),
        "BAG": ("SS", "NS", "BS"),
    }.items()
    for name in names.split()
}


def ill_formed(detail: str) -> ValidationException:
    return ValidationException(f"Statement wasn't well formed, can't be processed: {detail}")


def unquoted(token: Token) -> str:
    if token.kind == "word":
        return token.text
    quote = token.text[0]
    return token.text[1:-1].replace(quote * 2, quote)


class Terms(Grammar):
    def __init__(self, text: str) -> None:
        super().__init__(text, tokenize(text, _TOKEN, PARTIQL_KEYWORDS))
        for token in self.tokens:
            if token.kind == "stray" or (
                token.kind == "number" and not has_32_bit_scale(token.text)
            ):
                raise ill_formed("")
        self.functions: Collection[str] = CONDITION_FUNCTIONS
        """The functions that the current clause may call."""
        self.literals: dict[str, Node] = {}
        self.parameter_names: list[str] = []
        self.fault: str | None = None

    def defer(self, fault: str, token: Token | None = None) -> None:
        self.fault = self.fault or (f"{fault} at {self.locate(token)}" if token else fault)

    def locate(self, token: Token) -> str:
        """The token's position as error messages give it: `line:column:length`."""
        line = self.text.count("\n", 0, token.start) + 1
        column = token.start - self.text.rfind("\n", 0, token.start)
        return f"{line}:{column}:{len(token.text)}"

    def require(self, kind: str, detail: str) -> None:
        if not self.accept(kind):
            raise ill_formed(detail)

    def accept_word(self, *words: str) -> str | None:
        """Consume the next token if it is one of `words`, whether or not it is a keyword."""
        word = self.next.text.upper()
        if word not in words:
            return None
        self.position += 1
        return word

    def unexpected(self) -> ValidationException:
        kind, previous = self.next.kind, self.tokens[self.position - 1].kind
        if previous == ".":
            return ill_formed("Invalid path dot component")
        if kind == END and previous in _INFIX:
            return ill_formed("Missing right-hand side expression of infix operator")
        if kind in _INFIX:
            return ill_formed("Unexpected operator")
        return ill_formed("Unexpected keyword" if kind in PARTIQL_KEYWORDS else "Unexpected term")

    def refusal(self, detail: str) -> ValidationException:
        return ValidationException(detail)

    def name(self) -> str:
        return self._component(self.expect("word", "quoted"))

    def _component(self, token: Token) -> str:
        name = unquoted(token)
        if not name:
            self.defer("Path component cannot be an empty string")
        return name

    def subscript(self) -> Step:
        token = self.expect("number", "string")
        if token.kind == "string":
            return self._component(token)
        if token.text.isdigit() and len(token.text) <= len(str(MAX_LIST_INDEX)):
            return int(token.text)
        self.defer(f"List index is not within the allowable range; index: [{token.text}]", token)
        return 0

    def at_call(self) -> bool:
        kind = self.next.kind
        named = kind == "word" or kind in _KEYWORD_FUNCTIONS
        return named and self.tokens[self.position + 1].kind == "("

    def at_empty_call(self) -> bool:
        """`COUNT(*)` counts as an empty call, and is then refused like any unknown function."""
        self.accept("*")
        return self.next.kind == ")"

    def call(self, function: Token, operands: tuple[Node, ...]) -> Node:
        name = function.text.lower()
        if name not in self.functions:
            self.defer(f"Unrecognized function: {name}", function)
        return Compound(name, operands)

    def atom(self) -> Node:
        if self.next.kind not in _LITERAL_STARTS:
            return self.path()
        literal = self.literal()
        return literal if isinstance(literal, Reference) else self.refer(literal)

    def refer(self, literal: Node) -> Reference:
        name = f"literal {len(self.literals)}"
        self.literals[name] = literal
        return Reference(name)

    def literal(self, depth: int = 0) -> Node:
        token = self.next
        if token.kind not in _LITERAL_STARTS:
            if token.kind not in ("word", "quoted") and not self.at_call():
                raise self.unexpected()
            raise ValidationException(
                f"Unsupported data type: {token.text} under key root at {self.locate(token)}"
            )
        self.position += 1
        if token.kind == "string":
            return Constant({"S": unquoted(token)})
        if token.kind == "?":
            self.parameter_names.append(name := str(len(self.parameter_names) + 1))
            return Reference(name)
        if token.kind in _WORD_VALUES:
            return Constant(_WORD_VALUES[token.kind])
        if token.kind in CLOSERS:
            return self._collection(token.kind, depth + 1)
        digits = "" if token.kind == "number" else self.expect("number").text
        return Constant({"N": token.text + digits})

    def _collection(self, opener: str, depth: int) -> Compound:
        if depth > MAX_DEPTH + 1:  # the item of an INSERT adds one level
            raise too_deep()
        operands: list[Node] = []
        while not self.accept(CLOSERS[opener]):
            if operands:
                self.expect(",")
            operands.append(self.literal(depth))
            if opener == "{":
                self.expect(":")
                operands.append(self.literal(depth))
        return Compound(opener, tuple(operands))

    def predicate(self, subject: Node) -> Node:
        if token := self.accept(*COMPARATORS, "!="):
            return self._comparison("<>" if token.kind == "!=" else token.kind, subject)
        if self.accept("IS"):
            return _negated_if(self.accept("NOT") is not None, self._type_test(subject))
        negated = self.accept("NOT") is not None
        if self.accept("BETWEEN"):
            return _negated_if(negated, self.between(subject))
        if self.accept("IN"):
            return _negated_if(negated, Compound("IN", (subject, *self._choices())))
        self._refuse_arithmetic()
        if negated:
            raise self.unexpected()
        if not isinstance(subject, Compound):
            self.defer("A condition must be a comparison, or a call of a function that tests")
        return subject

    def _refuse_arithmetic(self) -> None:
        if self.next.kind in _ARITHMETIC:
            raise ValidationException(
                f"Unsupported operator in Condition Expression. Operator: {self.next.text}"
            )

    def _comparison(self, comparator: str, subject: Node) -> Node:
        is_test = isinstance(subject, Compound) and subject.operator in TESTS
        if is_test and comparator in ("=", "<>") and (truth := self.accept("TRUE", "FALSE")):
            return _negated_if((truth.kind == "TRUE") != (comparator == "="), subject)
        other = self.operand()
        self._refuse_arithmetic()
        return Compound(comparator, (subject, other))

    def _type_test(self, subject: Node) -> Node:
        name = self.accept_word("MISSING", *_TYPE_TESTS)
        if name is None:
            raise ill_formed("Expected type name")
        if name == "MISSING":
            return Compound("attribute_not_exists", (subject,))
        self.accept("PRECISION", "VARYING")
        kinds = (Constant({"S": kind}) for kind in _TYPE_TESTS[name])
        return join([Compound("attribute_type", (subject, kind)) for kind in kinds], "OR")

    def _choices(self) -> list[Node]:
        opener = self.accept("[", "(")
        closer = "]" if opener and opener.kind == "[" else ")"
        if opener is None or self.next.kind == closer:
            raise ValidationException(
                "IN operator must have a left hand argument of type Variable Reference and right "
                "hand argument of type Seq with at least one member"
            )
        choices = self.separated(self.operand)
        self.expect(closer)
        return choices


def _negated_if(negated: bool, node: Node) -> Node:
    return Compound("NOT", (node,)) if negated else node
