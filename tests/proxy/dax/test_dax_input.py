"""Input however it is split, too large, or malformed."""

import random
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal

import cbor2
import pytest
from amazondax import LexDecimal
from hypothesis import given
from hypothesis import strategies as st

from daxpy.dax import cbor
from daxpy.dax.framing import CallFramer
from daxpy.dax.keys import pack_key, unpack_key
from daxpy.net.limits import Limits
from daxpy.net.listeners import open_listeners
from daxstore.protocol.model.errors import DynamoError
from daxstore.protocol.model.numbers import canonical
from daxstore.protocol.model.schema import KeyAttribute, KeySchema
from daxstore.protocol.requests.attribute_lists import list_id
from tests.support.dax import (
    ENDPOINTS,
    GET,
    HANDSHAKE,
    KEY_SCHEMA,
    LIST,
    LIST_ID,
    PUT,
    QUERY,
    SCAN,
    RawConnection,
    call,
    create,
    run,
)
from tests.support.server import serving

TABLE = b"things"
KEY = run("a") + LexDecimal.encode(Decimal("-1.5"))
NAMES = ["l", "v"]
VALUES = [list_id(tuple(NAMES)), [1, {"a": cbor2.CBORTag(3322, [Decimal("1.5"), 2**70])}], b"x"]
PATH, VALUE = [18, "l", cbor2.CBORTag(3324, 1), "a"], [17, 0]
CONDITION = [1, [7, [8, [9, PATH, VALUE, VALUE]], [10, [16, PATH], [VALUE]]], [1]]
UPDATE = [1, [[19, [18, "v"], [25, [23, [18, "n"], VALUE], VALUE]], [22, PATH]], [1]]
PROJECTION = [1, [PATH, [18, "v"]]]


class Packed(list):
    """Values that travel inside a byte string."""


CALLS = [
    [KEY_SCHEMA, TABLE],
    [LIST_ID, NAMES],
    [LIST, VALUES[0]],
    [PUT, TABLE, KEY, Packed(VALUES), {4: Packed([CONDITION]), 7: 2}],
    [GET, TABLE, KEY, {0: Packed([PROJECTION]), 2: True, 3: 2}],
    [1425579023, TABLE, KEY, {8: Packed([UPDATE]), 7: 5}],
    [QUERY, TABLE, Packed([[1, [0, [18, "p"], VALUE], ["a"]]]), {9: KEY, 13: 5, 14: 0}],
    [SCAN, TABLE, {10: Packed([CONDITION]), 11: b"index", 9: Packed([{"p": "a"}])}],
    [-697851100, {"things": [False, Packed([PROJECTION]), [KEY]]}, None],
    [116217951, {"things": [KEY, Packed(VALUES)]}, {6: 1}],
    [1866287579, [TABLE], [KEY], [Packed([PROJECTION])], {3: 1}],
    [
        -1160037738,
        [9],
        [TABLE],
        [KEY],
        [None],
        None,
        [2],
        [Packed([CONDITION])],
        [Packed([UPDATE])],
        None,
    ],
]
ODDITIES = [
    *(None, True, -1, 0, 2, 17, 18, 2**64, 10**5000, 1.5, float("nan"), "", "x", b"", b"\xff"),
    *([], [[]], [18], {}, {1: 1}, {"a": 1}, {b"a": 1}, cbor2.undefined, Decimal("1e999999")),
    *(cbor2.CBORTag(tag, inner) for tag in (2, 4, 29, 35, 3321, 3324) for inner in ("(", [1], -1)),
]


def encoded(value, mutate=lambda value: value):
    match value:
        case Packed():
            value = run(*(encoded(each, mutate) for each in value))
        case list():
            value = [encoded(each, mutate) for each in value]
        case dict():
            value = {key: encoded(each, mutate) for key, each in value.items()}
    return mutate(value)


@pytest.fixture(scope="module")
def url():
    with serving("--memory") as server:
        create(server, "things", p="S", s="N")
        yield server.url


@given(st.integers(-(10**38) + 1, 10**38 - 1), st.integers(-125, 85))
def test_numeric_sort_keys_agree_with_amazons_client(digits, exponent):
    schema = KeySchema((KeyAttribute("p", "S"),), (KeyAttribute("s", "N"),))
    number = Decimal(f"{digits}E{exponent}")
    theirs = run("a") + LexDecimal.encode(number)
    assert Decimal(unpack_key(schema, theirs)["s"]["N"]) == number
    ours = pack_key(schema, {"p": {"S": "a"}, "s": {"N": canonical(str(number))}})
    assert LexDecimal.decode_all(ours[2:]) == number


@pytest.mark.parametrize("length", [0, 1, 23, 24, 255, 256])
def test_a_partition_key_of_any_length_is_told_from_its_sort_key(length):
    schema = KeySchema((KeyAttribute("p", "S"),), (KeyAttribute("s", "S"),))
    key, packed = {"p": {"S": "x" * length}, "s": {"S": "y"}}, run("x" * length) + b"y"
    assert (pack_key(schema, key), unpack_key(schema, packed)) == (packed, key)
    with pytest.raises(ValueError, match="cut short"):
        unpack_key(schema, packed[:-2])


@pytest.mark.parametrize("size", [1, 2, 7, 10_000])
def test_calls_are_found_however_they_are_split(size):
    calls = [HANDSHAKE, call(ENDPOINTS), *(call(*encoded(each)) for each in CALLS)]
    calls.append(call(GET, TABLE, KEY) + b"\xbf\x03\x00\xff")
    stream, framer, found = b"".join(calls), CallFramer(Limits()), []
    for start in range(0, len(stream), size):
        frame = framer.read(stream[start : start + size])
        while frame:
            found.append(frame.body)
            frame = framer.read(b"")
    assert found == calls


def test_a_call_that_trickles_in_is_scanned_once():
    heads = []

    class Watched(bytearray):
        def __getitem__(self, place):
            heads.append(place)
            return super().__getitem__(place)

    framer, data = CallFramer(Limits()), call(LIST_ID, ["name"] * 5000)
    framer.buffer = Watched()
    framer.read(HANDSHAKE)
    frames = [framer.read(data[start : start + 10]) for start in range(0, len(data), 10)]
    assert frames[-1].body == data
    assert 5000 < len(heads) < 5020


def test_pipelined_and_partial_calls_are_not_taken_for_a_cached_one(url):
    read = call(GET, TABLE, run("none") + b"\x80", None)
    with RawConnection(url) as raw:
        assert [raw.ask(read) for _ in range(3)] == [None] * 3
        assert raw.ask(read * 2 + call(KEY_SCHEMA, TABLE) + read[:-1]) is None
        assert [raw.reply(), raw.reply()] == [None, {"p": "S", "s": "N"}]
        assert raw.ask(read[-1:]) is None
        inner = call(LIST_ID) + b"\x58" + bytes([len(read)])
        assert [raw.ask(read + inner), raw.ask(read)] == [None, "SerializationException"]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (run(1, 123456789), "UnknownOperationException"),
        (b"GET / HTTP/1.1\r\n\r\n", "UnknownOperationException"),
        (call(GET) + b"\xff", "SerializationException"),
        (call(GET) + b"\x1c", "SerializationException"),
        (call(GET) + b"\x5a\x01\x10\x00\x00", "ValidationException"),
        (call(GET) + b"\x81" * 1000, "ValidationException"),
        (call(1489122155) + b"\x79\xff\xff", "ValidationException"),
        (call(1489122155, 1, 2, 3, 4, 5), "IncompleteSignatureException"),
    ],
)
def test_input_that_cannot_be_framed_closes_only_its_own_connection(url, data, code):
    with RawConnection(url) as other, RawConnection(url) as raw:
        assert raw.ask(data) == code
        assert raw.is_closed()
        assert other.ask(call(LIST, 1)) == []


@pytest.mark.parametrize(
    "arguments",
    [
        (PUT, TABLE, KEY, run(1) + b"\x80" * 3_000_000, None),
        (116217951, {"things": [KEY, run(1)] * 101}, None),
        (-697851100, {f"table{number}": [False, None, [KEY]] for number in range(101)}, None),
        (LIST_ID, ["x" * 500_000]),
        (GET, TABLE, KEY, {99: 1}),
    ],
)
def test_calls_past_a_limit_are_refused(url, arguments):
    with RawConnection(url) as raw:
        assert raw.ask(call(*arguments)) == "ValidationException"


def test_a_stalled_call_times_out(monkeypatch):
    monkeypatch.setenv("DAXPY_HTTP__STALL_TIMEOUT", "0.1")
    with serving("--memory") as server, RawConnection(server.url) as raw:
        assert raw.ask(call(GET, TABLE)) == "RequestTimeoutException"


def test_idle_connections_are_closed_except_those_of_amazons_clients(monkeypatch):
    monkeypatch.setenv("DAXPY_HTTP__IDLE_TIMEOUT", "2")
    agents = ("DaxPythonClient-2.1.0", "DaxJSV3Client-3.1.0", "DaxJSClient-1.2.9")
    with serving("--memory") as server, ExitStack() as stack:

        def connect(agent):
            handshake = run("J7yne5G", 0, None, {"UserAgent": agent}, 0)
            return stack.enter_context(RawConnection(server.url, handshake))

        def is_served(raw):
            return raw.ask(call(LIST, 1)) == []

        kept = [raw for raw in map(connect, agents) if is_served(raw)]
        unproven, other = connect(agents[0]), connect("other")
        assert is_served(other)
        assert other.is_closed()
        assert unproven.is_closed()
        assert [*map(is_served, kept)] == [True] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep their own interval")
def test_idle_connections_are_probed_so_that_a_client_that_vanished_frees_its_place():
    (listener,) = open_listeners("127.0.0.1", 0)
    with listener, socket.create_connection(listener.getsockname()), listener.accept()[0] as sock:
        assert sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 180


def test_large_replies_wait_for_the_memory_budget(monkeypatch):
    monkeypatch.setenv("DAXPY_HTTP__BUFFERED_SIZE", "1MB")
    with serving("--memory") as server:
        create(server, "things")
        server.client().put_item(
            TableName="things", Item={"p": {"S": "a"}, "v": {"S": "x" * 400_000}}
        )
        connections = [RawConnection(server.url) for _ in range(8)]
        for raw in connections:
            raw.socket.sendall(call(GET, TABLE, b"a", None) * 20)
        with ThreadPoolExecutor(8) as pool:
            sizes = pool.map(lambda raw: [len(raw.reply()[0]) for _ in range(20)], connections)
            assert {size for each in sizes for size in each} == {400_014}
        for raw in connections:
            raw.close()


def test_a_call_is_charged_to_the_memory_budget_as_json(monkeypatch):
    monkeypatch.setenv("DAXPY_HTTP__BUFFERED_SIZE", "1MB")
    with serving("--memory") as server, RawConnection(server.url) as raw:
        create(server, "things")
        item = run(raw.ask(call(LIST_ID, [letter * 60_000 for letter in "abcde"])), *range(5))
        writes = [part for number in range(25) for part in (b"%d" % number, item)]
        assert raw.ask(call(116217951, {"things": writes}, None)) == "ServiceUnavailable"
        for _ in range(5):  # Each call gives back what it was charged.
            assert raw.ask(call(PUT, TABLE, b"a", item, None)) is None
        assert server.client().scan(TableName="things", Select="COUNT")["Count"] == 1


def test_no_mutated_call_is_a_fault_of_the_server(url, long):
    rng, outcomes = random.Random(1), set()

    def mutate(value):
        if rng.random() > 0.06:
            return value
        if isinstance(value, bytes | list) and value and rng.random() < 0.6:
            at = rng.randrange(len(value))
            return value[:at] + rng.choice(
                [value[:0], value[at + 1 :], value[at - 1 :], value[::-1]]
            )
        return rng.choice(ODDITIES)

    with RawConnection(url) as raw:
        for _ in range(200_000 if long else 4000):
            method, *arguments = rng.choice(CALLS)
            data = call(method, *(encoded(each, mutate) for each in arguments))
            outcome = raw.ask(data)
            if not isinstance(outcome, str):  # Two replies have more than one value.
                for _ in range({-697851100: 1, 116217951: 2}.get(method, 0)):
                    cbor2.load(raw.file)
            assert outcome != "InternalServerError", data
            outcomes.add(outcome if isinstance(outcome, str) else method)
    assert outcomes >= {"SerializationException", "ValidationException", PUT, GET, QUERY}


def test_random_bytes_are_framed_or_refused(long):
    rng, stream = random.Random(2), b"".join(call(*encoded(each)) for each in CALLS)
    refused = 0
    for _ in range(100_000 if long else 1000):
        data, framer = bytearray(stream), CallFramer(Limits())
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            framer.read(HANDSHAKE + data)
            while frame := framer.read(b""):
                cbor.decode(frame.body[: frame.last])
        except (ValueError, DynamoError):
            refused += 1
    assert refused
