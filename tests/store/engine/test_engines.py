"""Both engines against a plain dict, and what is particular to the disk."""

import errno
import random
import stat
from contextlib import closing
from itertools import chain

import pytest
import trio
import trio.lowlevel

from daxstore.engine import StorageError, disk, recent, walk
from daxstore.engine.base import CHUNK_BYTES
from daxstore.engine.disk import DiskEngine
from daxstore.engine.memory import MemoryEngine

EVERYTHING = (b"", b"\xff" * 9)


@pytest.fixture(params=["memory", "disk"])
def engine(request, tmp_path):
    engine = DiskEngine(tmp_path / "data") if request.param == "disk" else MemoryEngine()
    yield engine
    engine.close()


async def commit(engine, batch):
    await engine.begin()
    await engine.commit(batch)


async def test_random_batches_read_back_as_from_a_dict(engine):
    rng = random.Random(1)
    model = {}

    def key():
        return bytes(rng.choices(b"\x00\x01\x7f\x80\xff", k=rng.randint(1, 4)))

    for _ in range(60):
        batch = {
            key(): rng.choice([None, b"", rng.randbytes(9)]) for _ in range(rng.randint(0, 90))
        }
        await commit(engine, batch)
        model = {key: value for key, value in (model | batch).items() if value is not None}
        probe = key()
        assert engine.committed.get(probe) == model.get(probe)
        low, high, reverse = key(), key(), rng.random() < 0.5
        found = chain.from_iterable(walk(engine.committed, (low, high), rng.randint(1, 9), reverse))
        expected = [entry for entry in model.items() if low <= entry[0] < high]
        assert list(found) == sorted(expected, reverse=reverse)


async def test_a_chunk_of_large_values_stops_early(engine):
    await commit(engine, {bytes([n]): bytes(CHUNK_BYTES // 2 + 1) for n in range(5)})
    entries, more = engine.committed.range(EVERYTHING)
    assert (len(entries), more) == (2, True)


async def test_a_read_sees_a_commit_only_once_it_has_returned(engine):
    seen = set()

    async def watch():
        while True:
            seen.add(engine.committed.get(b"\x00"))
            await trio.lowlevel.checkpoint()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        await trio.lowlevel.checkpoint()
        await trio.lowlevel.checkpoint()
        await commit(engine, {n.to_bytes(1): b"new" for n in range(200)})
        assert seen == {None}
        assert engine.committed.get(b"\x00") == b"new"
        nursery.cancel_scope.cancel()


async def test_the_log_is_folded_in_although_a_reader_is_always_open(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_WAL_BYTES", 200_000)
    engine = DiskEngine(tmp_path)
    for n in range(60):
        await commit(engine, {n.to_bytes(1): bytes(50_000)})
        engine.committed.range(EVERYTHING, limit=1)
    assert (tmp_path / "daxpy.sqlite-wal").stat().st_size < 400_000
    engine.close()


async def test_the_data_is_private(tmp_path):
    engine = DiskEngine(tmp_path / "data")
    await commit(engine, {b"key": b"value"})
    paths = [tmp_path / "data", *(tmp_path / "data").iterdir()]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}
    engine.close()


def test_a_directory_is_opened_once_at_a_time(tmp_path):
    first = DiskEngine(tmp_path)
    with pytest.raises(StorageError, match="in use by another process"):
        DiskEngine(tmp_path)
    first.close()
    DiskEngine(tmp_path).close()


async def test_recent_writes_stay_right_and_within_their_budget(tmp_path, monkeypatch):
    """A value may be kept, deleted, replaced by one that is too large to keep, or pushed out."""
    monkeypatch.setattr(recent, "BUDGET", 8000)
    rng, model = random.Random(2), {}
    keys = [bytes([n]) for n in range(30)]
    with closing(DiskEngine(tmp_path, durable=False)) as engine:
        for _ in range(100):
            sizes = {key: rng.choice([0, 500, 500, recent.LARGEST + 1]) for key in keys}
            batch = {key: rng.randbytes(sizes[key]) or None for key in rng.sample(keys, 8)}
            await commit(engine, batch)
            model |= batch
            for view in engine.committed, await engine.begin():
                assert [view.get(key) for key in keys] == [model.get(key) for key in keys]
            assert 0 < sum(map(len, engine._recent.values.values())) < 8000


async def test_a_failed_commit_leaves_no_recent_write(tmp_path, monkeypatch):
    async def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with closing(DiskEngine(tmp_path)) as engine:
        await commit(engine, {b"key": b"old"})
        monkeypatch.setattr(disk, "in_thread", full_disk)
        with pytest.raises(StorageError, match="No space"):
            await commit(engine, {b"key": b"new"})
        assert engine.committed.get(b"key") == (await engine.begin()).get(b"key") == b"old"
