"""PartiQL as far as it goes without a table."""

import pytest

from daxstore.protocol.expressions.partiql import parse_statement
from daxstore.protocol.expressions.partiql.statement import ITEM
from tests.support.expressions import item, refusal, wire

ILL_FORMED = "Statement wasn't well formed, can't be processed: "
WHERE = "SELECT * FROM t WHERE "


def bind(text, *parameters):
    return parse_statement(text).bind([wire(each) for each in parameters])


@pytest.mark.parametrize(
    ("literal", "plain"),
    [
        ("'it''s -- ?'", "it's -- ?"),
        ("-.73e1", -7.3),
        ("TRUE", True),
        ("null", None),
        ("[1, /* two */ ?, []]", [1, "given", []]),
        ("{'a': {?: <<2, 1.0>>}}", {"a": {"given": {1, 2}}}),
        ("<<'z', ?>>", {"given", "z"}),
    ],
)
def test_literals(literal, plain):
    statement = parse_statement(f"insert into \"t\" value {{'v': {literal}}}; -- done")
    values = statement.bind([wire("given")] * len(statement.parameter_names))
    assert values[ITEM] == {"M": item(v=plain)}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("n = 1 AND 2 > \"n\" AND m.l[0] != 4 AND m['l'][0] = 5", True),
        ("n IN [2, 1] AND n NOT IN (3) AND n NOT BETWEEN 2 AND 3", True),
        ("gone IS MISSING AND z IS NOT MISSING AND z IS NULL AND n IS NOT NULL", True),
        ("s IS STRING AND n IS DOUBLE PRECISION AND ss IS BAG", True),
        ("s IS BOOL", False),
        ("BEGINS_WITH(s, 'te') = true AND contains(ss, 'b') = false", True),
        ("size(s) = 4 AND attribute_type(ss, 'SS') AND NOT attribute_exists(m.gone)", True),
        ("((ss = <<'a'>>)) AND m = {'l': [5]}", True),
        ("N = 1", False),
    ],
)
def test_conditions(condition, holds):
    statement = parse_statement(WHERE + condition)
    candidate = item(n=1, s="text", z=None, ss={"a"}, m={"l": [5]})
    assert statement.condition(statement.bind([])).matches(candidate) is holds


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("SLECT * FROM t", "Expected data manipulation"),
        ("SELECT * FROM", "Unexpected term"),
        ("DELETE FROM WHERE a = 1", "Expected identifier for simple path"),
        (WHERE + "NOT", "Unexpected term"),
        (WHERE + "a = 1 AND", "Missing right-hand side expression of infix operator"),
        (WHERE + "ORDER BY a", "Unexpected keyword"),
        (WHERE + "a = LIKE", "Unexpected operator"),
        (WHERE + "a IS FOO", "Expected type name"),
        (WHERE + "m.inner = 1", "Invalid path dot component"),
        (WHERE + "a = 1e126 b", "Unexpected token after expression"),
        ("FROM t SET a = 1 WHERE h = 1", "Unexpected token after expression"),
        ("INSERT INTO t u VALUE {}", "Unexpected token after expression"),
        (WHERE + "a = 1 # note", ""),
        (WHERE + "a = 'open", ""),
        (WHERE + "a = 1 /* open", ""),
        (WHERE + "a = 1.5e-2147483647", ""),
    ],
)
def test_syntax_errors(text, detail):
    assert refusal(bind, text) == ILL_FORMED + detail


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("SELECT * FROM t AS u", "Aliasing is not supported"),
        ("SELECT * FROM t.i.j", "A path may contain at most 2 components in the FROM clause"),
        ('SELECT * FROM ""', "Path component cannot be an empty string"),
        ("SELECT * FROM t LIMIT 5", "Unsupported clause: LIMIT at 1:23:1"),
        ("DELETE FROM t.i WHERE h = 1", "This operation is not supported on an index"),
        (
            "DELETE FROM t RETURNING ALL NEW *",
            "RETURNING ALL OLD * is allowed in DELETE statements.",
        ),
        (WHERE + "a = ?", "Number of parameters in request and statement don't match."),
        (WHERE + "\n EXISTS(a)", "Unrecognized function: exists at 2:2:6"),
        (WHERE + "attribute_exists()", "attribute_exists, number of operands: 0"),
        (WHERE + "a < true", "operator or function: <, operand type: BOOL"),
        (WHERE + "a + 1 = 2", "Unsupported operator in Condition Expression. Operator: +"),
        ("INSERT INTO t VALUE {'m': {'l': [1, 1e126]}}", "supported range under root.l[1]"),
        ("INSERT INTO t VALUE {'a': b}", "Unsupported data type: b under key root at 1:27:1"),
        ("INSERT INTO t VALUE {'': 1}", "Empty attribute name"),
        ("UPDATE t SET a = <<>>", "Empty bags are not supported"),
        ("UPDATE t SET a = <<'x', 'x'>>", "Input collection [x, x] contains duplicates."),
        ("UPDATE t SET a = set_add(b, <<1>>)", "must equal the assignment value at 1:18:7"),
        ("UPDATE t SET a = set_delete(a, 1)", "must be a value with type SET at 1:29:1"),
        ("UPDATE t SET a = 1 REMOVE a.b", "path one: [a], path two: [a, b]"),
    ],
)
def test_other_refusals(text, ending):
    assert refusal(bind, text).endswith(ending)


def test_a_parameter_inside_a_literal_counts_towards_the_nesting_limit():
    deep = "leaf"
    for _ in range(31):
        deep = [deep]
    assert bind("INSERT INTO t VALUE {'a': ?}", deep)[ITEM] == {"M": item(a=deep)}
    assert "Nesting Levels" in refusal(bind, "INSERT INTO t VALUE {'a': [?]}", deep)
