import random
import sys

import numpy as np
import pytest
import trio

from daxstore.core import vector_entries
from daxstore.protocol.pending import wait
from daxstore.protocol.requests.vector_search import SearchVectors
from daxstore.vectors import copies, matrix
from daxstore.vectors import search as searching
from tests.support.archive import put_all
from tests.support.store import Storage
from tests.support.tables import refusal
from tests.support.vectors import (
    BY_SHOP,
    numbers,
    point,
    scores,
    search,
    vector_index,
    vector_table,
    where,
)

POINTS = [point("same", 0, 2), point("near", 3, 4), point("across", 1, 0), point("back", 0, -2)]


@pytest.mark.parametrize(
    ("distance", "expected"),
    [
        ("COSINE", {"same": 0, "near": 0.2, "across": 1, "back": 2}),
        ("EUCLIDEAN", {"same": 0, "across": 5**0.5, "near": 13**0.5, "back": 4}),
        ("DOT_PRODUCT", {"near": 8, "same": 4, "across": 0, "back": -4}),
    ],
)
async def test_scores_are_32_bit_and_nearest_first(store, distance, expected):
    await store.call("CreateTable", **vector_table(vector_index(distance=distance)))
    assert await search(store, 0, 2) == {"SearchResults": []}
    await put_all(store, POINTS)
    found = await scores(store, 0, 2)
    assert list(found.items()) == [(id, float(np.float32(x))) for id, x in expected.items()]
    assert list(await scores(store, 0, 2, TopK=1)) == list(expected)[:1]


@pytest.mark.parametrize("distance", ["COSINE", "EUCLIDEAN", "DOT_PRODUCT"])
@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (5000, 0.5), (0, 1e30), (0, 1e-30)])
@pytest.mark.parametrize("memory", [1, 2**30])
async def test_a_search_is_exact_through_writes(distance, centre, spread, memory, monkeypatch):
    monkeypatch.setattr(matrix, "_BLOCK_ROWS", 50)
    monkeypatch.setattr(matrix, "_SHARE_BYTES", 500)
    monkeypatch.setattr(copies, "_PART_BYTES", 1)
    monkeypatch.setattr(copies, "_INLINE_BYTES", 10_000)
    monkeypatch.setattr(vector_entries, "JOURNAL_LENGTH", 60)
    chance, held = random.Random(1), {}

    def vector():
        return np.float32([chance.gauss(centre, spread) for _ in range(4)]).astype(float)

    measure = {
        "COSINE": lambda a, b: 1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b),
        "EUCLIDEAN": lambda a, b: np.linalg.norm(a - b),
        "DOT_PRODUCT": lambda a, b: -(a @ b),
    }[distance]
    async with Storage().open(vector_memory=memory) as store:
        await store.call("CreateTable", **vector_table(vector_index("near", distance, 4)))
        for writes in (150, 5, 50, 90, 20):
            for id in (str(chance.randrange(150)) for _ in range(writes)):
                if chance.random() < 0.2:
                    held.pop(id, None)
                    await store.call("DeleteItem", TableName="things", Key={"id": {"S": id}})
                else:
                    held[id] = vector()
                    await put_all(store, [point(id, *held[id])])
            query = vector()
            exact = sorted(held, key=lambda id: measure(held[id], query))
            assert list(await scores(store, *query, TopK=5)) == exact[:5]


async def test_the_vector_is_shown_only_on_request_and_in_32_bits(store):
    listed = {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["a"]}
    indexes = vector_index(), vector_index("some", Projection=listed)
    await store.call("CreateTable", **vector_table(*indexes))
    item = point("p", 0.3, 33554433, a="1", b="2")
    await put_all(store, [item])

    async def shown(**members):
        return (await search(store, 1, 1, **members))["SearchResults"][0]["Item"]

    assert (await shown()).keys() == {"id", "a", "b"}
    assert (await shown(IndexName="some")).keys() == {"id", "a"}
    asked = await shown(ProjectionExpression="b, v")
    assert asked.keys() == {"b", "v"}
    assert [float(each["N"]) for each in asked["v"]["L"]] == [0.3, 33554432]
    assert (await store.call("Scan", TableName="things"))["Items"] == [item]
    error = await refusal(shown(IndexName="some", ProjectionExpression="b"))
    assert "does not project b" in error.message


async def test_a_search_schema_selects_items(store):
    await store.call("CreateTable", **vector_table(vector_index(), BY_SHOP))
    items = [
        point("a", 1, 0, shop="x", kind="hat"),
        point("b", 1, 1, shop="x"),
        point("c", 1, 2, shop="y", kind="hat"),
        point("no shop", 1, 3, kind="hat"),
    ]
    await put_all(store, items)
    assert len(await scores(store, 1, 0)) == 4
    for wanted, ids in [
        ({"shop": "x"}, "ab"),
        ({"shop": "x", "kind": "hat"}, "a"),
        ({"shop": "z"}, ""),
    ]:
        assert "".join(await scores(store, 1, 0, IndexName="shops", **where(**wanted))) == ids


def on_shops(text, **strings):
    return where(**strings) | {"IndexName": "shops", "SearchConditionExpression": text}


BAD_VALUES = (
    "Search vector contains invalid values. All values in the search vector must be a 32-bit "
    "floating-point number attribute"
)
COMPARATOR = (
    "Invalid SearchConditionExpression: Invalid comparator used in SearchConditionExpression"
)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"TopK": 0}, "greater than or equal to 1"),
        (
            {"TopK": 200},
            "Provided TopK value '200' is out of valid range. "
            "The value must be between 1 and 100 inclusive",
        ),
        ({"IndexName": "other"}, "The table does not have the specified index: other"),
        (
            {"SearchVector": numbers(1)},
            "Input search vector dimension 1 does not match vector index dimension 2",
        ),
        ({"SearchVector": [{"L": numbers(1, 2)}]}, BAD_VALUES),
        ({"SearchVector": numbers(1, "nan")}, BAD_VALUES),
        ({"SearchVector": numbers(1, "1e39")}, BAD_VALUES),
        (
            {"IndexName": "shops"},
            "SearchConditionExpression must be provided when SearchSchema has a HASH key",
        ),
        (on_shops("shop > :shop", shop="x"), COMPARATOR),
        (on_shops("shop = :shop AND kind >= :kind", shop="x", kind="y"), COMPARATOR),
        (on_shops("kind = :kind", kind="y"), "The HASH key shop needs a condition"),
        (on_shops("shop.a = :shop", shop="y"), "a top-level attribute with a value"),
        (
            where(shop="x"),
            "SearchConditionExpression must not contain any attributes that is not in "
            "SearchSchema. Invalid attribute: shop",
        ),
    ],
)
async def test_refusals(members, message):
    async with Storage().open() as store:
        await store.call("CreateTable", **vector_table(vector_index(), BY_SHOP))
        error = await refusal(search(store, 1, 0, **members))
    assert error.code == "ValidationException"
    assert error.message.endswith(message)


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        (b'{"TopK":null}', "Serialization", "invalid type: null, expected i32 at line 1 column 12"),
        (
            b'{"IndexName":null}',
            "Serialization",
            "invalid type: null, expected a string at line 1 column 17",
        ),
        (
            b'{"SearchVector":null}',
            "Serialization",
            "invalid type: null, expected a sequence at line 1 column 20",
        ),
        (b'{"IndexName":"x"}', "Validation", "missing field `TableName` at line 1 column 17"),
    ],
)
def test_a_null_or_missing_member_is_reported_first(body, code, message):
    with pytest.raises(Exception, match=f"^{message}$") as raised:
        SearchVectors.parse(body)
    assert raised.value.code == f"{code}Exception"


async def test_other_reads_cannot_use_the_index(store):
    await store.call("CreateTable", **vector_table(vector_index()))
    for call in (
        store.call("ExecuteStatement", Statement='SELECT * FROM "things"."near"'),
        store.call("Scan", TableName="things", IndexName="near"),
    ):
        assert (await refusal(call)).message == "Scan operation not supported on this index type"


@pytest.mark.parametrize("order", [1, -1])
async def test_only_the_vector_is_left_out_of_a_result(store, order):
    await store.call("CreateTable", **vector_table(vector_index()))
    look_alikes = {"map": {"M": {"v": {"L": [{"S": "]"}]}}}, 'a"v': {"L": [{"N": "7"}]}}
    await put_all(store, [dict(list((point("a", 1, 0) | look_alikes).items())[::order])])
    (result,) = (await search(store, 1, 0))["SearchResults"]
    assert result["Item"] == {"id": {"S": "a"}} | look_alikes


async def test_a_search_reports_bytes_and_no_units(store):
    await store.call("CreateTable", **vector_table(vector_index()))
    for detail in ("TOTAL", "INDEXES"):
        reply = await search(store, 1, 0, ReturnConsumedCapacity=detail)
        assert reply["ConsumedCapacity"] == {"VectorSearchRequestBytes": 1024}


async def test_a_reset_is_seen_even_after_as_many_new_writes():
    async with Storage().open() as store:
        await store.call("CreateTable", **vector_table(vector_index()))
        for id in ("old", "new"):
            await put_all(store, [point(id, 1, 0)])
            assert list(await scores(store, 1, 0)) == [id]
            await wait(store.reset(keep_tables=True))
        assert await scores(store, 1, 0) == {}


async def test_a_rewind_to_a_snapshot_is_seen():
    async with Storage().open() as store:
        await store.call("CreateTable", **vector_table(vector_index()))
        await put_all(store, [point("kept", 1, 0)])
        snapshot = await wait(store.snapshot())
        for id in ("one", "two"):
            await put_all(store, [point(id, 0, 1)])
            assert list(await scores(store, 1, 0)) == ["kept", id]
            await wait(store.reset(to=snapshot))
        assert list(await scores(store, 1, 0)) == ["kept"]


async def test_copies_stay_within_the_budget_and_go_with_their_index():
    async with Storage().open(vector_memory=1000) as store:
        await store.call("CreateTable", **vector_table(vector_index(), vector_index("also")))
        await put_all(store, POINTS)
        async with trio.open_nursery() as nursery:
            for name in ["near", "also"] * 5:
                nursery.start_soon(lambda name: search(store, 1, 0, IndexName=name), name)
        for name in ("near", "also"):
            assert len(await scores(store, 1, 0, IndexName=name)) == 4
        kept = searching._copies[store.database]
        assert [copy.reserved for copy in kept._copies.values()] == [0, 800]
        await store.call("DeleteTable", TableName="things")
        await trio.testing.wait_all_tasks_blocked()
        assert kept._copies == {}


async def test_without_the_extra_only_a_search_is_refused(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpy", None)
    await store.call("CreateTable", **vector_table(vector_index()))
    await put_all(store, POINTS)
    assert "needs daxpy's vectors extra" in (await refusal(search(store, 1, 0))).message
