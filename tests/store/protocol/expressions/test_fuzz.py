"""Whatever the text, a parser gives a result or a DynamoDB error.

Valid texts are mutated token by token, and whatever still parses is run.
"""

import random
import re

import pytest

from daxstore.protocol.expressions import (
    parse_condition,
    parse_key_condition,
    parse_projection,
    parse_update,
)
from daxstore.protocol.expressions.partiql import parse_statement, planner
from daxstore.protocol.model.errors import ValidationException
from daxstore.protocol.model.schema import KeyAttribute, KeySchema
from daxstore.protocol.model.values import check_item
from tests.support.expressions import item, placeholders, wire

KEY = KeySchema((KeyAttribute("h", "S"),), (KeyAttribute("r", "N"),))
VALUES = {"s": "x", "k": "S", "n": 1, "b": b"x", "l": [1], "ss": {"x"}, "t": True, "m": {"a": 1}}
ITEM = item(h="x", r=1, **VALUES)
STRAYS = [
    "",
    "é",
    "\0",
    "'",
    '"',
    "/*",
    "9" * 50,
    "#gone",
    ":gone",
    *(f":{name}" for name in VALUES),
]


def run_condition(text, _):
    parse_condition(text, placeholders("#m", **VALUES), "FilterExpression").matches(ITEM)


def run_key_condition(text, _):
    parse_key_condition(text, placeholders("#m", **VALUES)).resolve(KEY)


def run_update(text, _):
    update = parse_update(text, placeholders("#m", **VALUES))
    check_item(update.touched(update.apply(ITEM)))


def run_projection(text, _):
    check_item(parse_projection(text, placeholders("#m")).apply(ITEM))


def run_statement(text, chance):
    statement = parse_statement(text)
    given = chance.choices(list(VALUES.values()), k=len(statement.parameter_names))
    values = statement.bind([wire(value) for value in given])
    planner.pinned_values(statement, values)
    if statement.where:
        statement.condition(values).matches(ITEM)
    if statement.actions:
        check_item(statement.update(values).apply(ITEM))
    planner.exact_key(statement, values, KEY)
    planner.plan_select(statement, values, KEY)
    if statement.columns:
        statement.columns.apply(ITEM)


SEEDS = {
    run_condition: [
        "(s = :s OR NOT n < :n) AND #m.a BETWEEN :n AND l[0] AND size(b) IN (:n, r)",
        "attribute_exists(t) AND attribute_type(s, :k) OR contains(ss, h) OR begins_with(b, :b)",
    ],
    run_key_condition: ["h = :s AND r BETWEEN :n AND :n", "(:n < r) AND (h = :s)"],
    run_update: [
        "SET n = if_not_exists(z, :n) + n, l = list_append(l, :l) REMOVE #m.a",
        "ADD n :n, z :ss DELETE ss :ss SET l[3] = (n - :n)",
    ],
    run_projection: ["s, #m.a, l[0], z[1].y"],
    run_statement: [
        "SELECT m.a FROM t.i WHERE h IN ['x', ?] AND (r < 1 OR r BETWEEN 2 AND 3) ORDER BY h DESC",
        "SELECT * FROM t WHERE h = 'x' AND NOT begins_with(s, ?) = true OR size(l) IS NOT NULL",
        "INSERT INTO t VALUE {'h': ?, 'l': [-1.5, {'a': <<1, 2>>}, null]}",
        "UPDATE t SET n = n + 1, ss = set_add(ss, <<'y'>>) REMOVE l[0] WHERE h = 'x' AND r = 1",
        "FROM t WHERE ? = h SET l = list_append(l, [?]) RETURNING MODIFIED NEW *",
        "EXISTS(SELECT * FROM t WHERE h = 'x' AND m['a'] <> 1);",
        "DELETE FROM t WHERE h = 'x' AND r NOT IN (1, 2) RETURNING ALL OLD *",
    ],
}


def tokens(text):
    return re.findall(r"'\w*'|[:#]?\w+|[<>=]+|\S", text)


def mutant(seeds, vocabulary, chance):
    words = tokens(chance.choice(seeds))
    for _ in range(chance.randint(1, 2)):
        place = chance.randrange(len(words) + 1)
        words[place : place + chance.choice([0, 1, 1, 1, 3, 99])] = [chance.choice(vocabulary)]
    return " ".join(words)


@pytest.mark.parametrize("run", SEEDS)
def test_mutants(run, long):
    rounds = 300_000 if long else 3000
    chance = random.Random(7)
    vocabulary = [word for seed in SEEDS[run] for word in tokens(seed)] + STRAYS
    accepted = 0
    for _ in range(rounds):
        text = mutant(SEEDS[run], vocabulary, chance)
        try:
            run(text, chance)
            accepted += 1
        except ValidationException:
            pass
        except Exception as error:
            error.add_note(text)
            raise
    assert rounds // 100 < accepted < rounds


@pytest.mark.parametrize(
    ("run", "before", "opener", "middle", "closer"),
    [
        (run_condition, "", "(", "s=:s", ")"),
        (run_condition, "", "NOT(", "s=:s", ")"),
        (run_condition, "s=", "f(", "s", ")"),
        (run_condition, "", "s=h OR ", "s=h", ""),
        (run_update, "SET l=", "(", "l", ")"),
        (run_update, "SET l=", "list_append(l,", "s", ")"),
        (run_projection, "", "a.", "a", ""),
        (run_statement, "SELECT * FROM t WHERE ", "NOT ", "s=1", ""),
        (run_statement, "SELECT * FROM t WHERE ", "h=1 OR(", "s=1", ")"),
        (run_statement, "SELECT * FROM t WHERE s=", "[", "", "]"),
        (run_statement, "SELECT * FROM t WHERE s=", "size(", "s", ")"),
        (run_statement, "SELECT ", "f(", "s", ")"),
        (run_statement, "UPDATE t SET l=", "list_append(l,", "s", ")"),
        (run_statement, "UPDATE t SET l[", "9", "]=1", ""),
    ],
)
def test_the_deepest_text_that_fits(run, before, opener, middle, closer):
    count = (8150 if run is run_statement else 4080) // len(opener + closer)
    with pytest.raises(ValidationException):
        run(before + opener * count + middle + closer * count, random.Random(7))
