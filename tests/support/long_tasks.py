"""Fixtures for the tests of backups, restores, exports and imports."""

import math

import pytest

from daxstore.backups import point_in_time
from daxstore.core import bulk
from daxstore.long_tasks import pages, runner


@pytest.fixture
def small_pages(monkeypatch):
    """So that a few dozen items take many commits."""
    walk = bulk.walk
    monkeypatch.setattr(bulk, "walk", lambda view, bounds: walk(view, bounds, 4))
    for module in (bulk, point_in_time, pages):
        monkeypatch.setattr(module, "PAGE_ENTRIES", 4)


@pytest.fixture
def bucket(tmp_path):
    """The directory of the bucket "pail"."""
    directory = tmp_path / "buckets" / "pail"
    directory.mkdir(parents=True)
    return directory


@pytest.fixture
async def store(storage, bucket, monkeypatch):
    """Every reply waits until its task has ended, however slow the machine."""
    monkeypatch.setattr(runner, "HEAD_START", math.inf)
    async with storage.open(bucket_root=bucket.parent, regions=("us-east-1", "eu-west-1")) as store:
        yield store
