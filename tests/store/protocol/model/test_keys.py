"""Encoded keys sort as DynamoDB sorts values, and ranges select what they say."""

from base64 import b64encode
from decimal import Decimal
from itertools import pairwise
from operator import ge, gt, le, lt

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from daxstore.protocol.model import keys
from daxstore.protocol.model.numbers import canonical
from daxstore.protocol.model.schema import KeyAttribute, KeySchema

SPACE = b"\x00\x00\x00\x07"
SCHEMA = KeySchema((KeyAttribute("p", "S"),), (KeyAttribute("s", "B"),))

numbers = st.builds(
    lambda digits, exponent: Decimal(f"{digits}E{exponent}"),
    st.integers(-(10**38) + 1, 10**38 - 1) | st.integers(-120, 120),
    st.integers(-130, 88) | st.integers(-2, 2),
)
awkward_bytes = st.lists(st.sampled_from(b"\x00\x01\x7f\xff"), min_size=1, max_size=3).map(bytes)


def number(value):
    return keys.encode_part({"N": canonical(str(value))})


def binary(data):
    return {"B": b64encode(data).decode()}


@given(numbers, numbers)
def test_numbers_sort_by_value(left, right):
    assert (number(left) < number(right)) == (left < right)
    assert number(left).startswith(number(right)) == (left == right)


def test_the_extreme_numbers_fit():
    largest = "9." + "9" * 37 + "E125"
    ordered = [f"-{largest}", "-8", "-0.25", "-1E-130", "0", "1E-130", "3", "20", largest]
    assert all(number(left) < number(right) for left, right in pairwise(ordered))


def test_strings_sort_by_their_utf8():
    ordered = ["a", "a\x00", "a\x00b", "a\x01", "b", "\uffff", "\U0001f600"]
    encoded = [keys.encode_part({"S": text}) for text in ordered]
    assert encoded == sorted(encoded)


@given(st.tuples(awkward_bytes, awkward_bytes), st.tuples(awkward_bytes, awkward_bytes))
def test_joined_parts_compare_one_by_one(left, right):
    def joined(parts):
        return b"".join(keys.encode_part(binary(part)) for part in parts)

    assert (joined(left) < joined(right)) == (left < right)


@pytest.mark.parametrize(
    ("operator", "holds"),
    [("<", lt), ("<=", le), (">", gt), (">=", ge), ("begins_with", bytes.startswith)],
)
@given(awkward_bytes, awkward_bytes)
def test_a_range_holds_the_keys_that_match(operator, holds, value, operand):
    selected = keys.KeyRange(({"S": "p"},), (), operator, (binary(operand),))
    low, high = keys.range_bounds(SPACE, selected)
    item = {"p": {"S": "p"}, "s": binary(value)}
    for key in (keys.item_key(SCHEMA, item), keys.index_key(SCHEMA, item, b"\xff\xff\xff")):
        assert (low <= SPACE + key < high) == holds(value, operand)


parts = awkward_bytes.map(binary) | numbers.map(lambda each: {"N": canonical(str(each))})


@given(st.lists(parts, min_size=1, max_size=4), parts)
@example([{"N": canonical("1E-130")}, {"N": canonical("-1E-130")}, {"N": "0"}], {"N": "1"})
def test_a_key_tells_its_partition(partition, sort):
    item = {str(place): value for place, value in enumerate([*partition, sort])}
    *leading, last = (KeyAttribute(name, *value) for name, value in item.items())
    schema = KeySchema(tuple(leading), (last,))
    found = keys.partition_of(schema, keys.item_key(schema, item))
    assert found == keys.partition_key(schema, item)


def test_segments_tile_their_space():
    bounds = [keys.segment_bounds(SPACE, segment, 7) for segment in range(7)]
    assert all(left[1] == right[0] for left, right in pairwise(bounds))
    assert bounds[0][0] == SPACE + bytes(4)
    assert bounds[-1][1] == b"\x00\x00\x00\x08" + bytes(4)


def test_consecutive_keys_spread_over_segments():
    hashed = [keys.partition_key(SCHEMA, {"p": {"S": f"user#{n}"}}) for n in range(20)]
    assert {keys.key_hash(key) * 4 // keys.HASH_COUNT for key in hashed} == {0, 1, 2, 3}


def test_the_stored_format_is_fixed():
    schema = KeySchema((KeyAttribute("p", "S"),), (KeyAttribute("s", "N"),))
    key = keys.item_key(schema, {"p": {"S": "a"}, "s": {"N": "-2.5"}})
    assert key.hex(" ") == "59 77 a8 a3 61 00 01 01 7d cd ca ff"


@given(awkward_bytes, numbers, numbers)
def test_a_key_decodes_to_its_values(data, first, second):
    values = {
        "b": binary(data),
        "m": {"N": canonical(str(first))},
        "n": {"N": canonical(str(second))},
        "s": {"S": data.decode("latin-1")},
    }
    parts = tuple(KeyAttribute(name, *value) for name, value in values.items())
    schema = KeySchema(parts[:2], parts[2:])
    assert keys.decode_key(schema, keys.item_key(schema, values)) == values
