"""Scalable targets as they are stored.

A target refers to its table by name. As in DynamoDB, it remains when the table is deleted, and then
applies to the next table of that name.
"""

from typing import Literal

import msgspec
from msgspec.structs import replace

from daxstore.core.read_view import ReadView
from daxstore.core.records import Records
from daxstore.core.transaction import Transaction
from daxstore.protocol.model.table import ACCOUNT, Table
from daxstore.protocol.model.throttling import Source
from daxstore.protocol.requests.scaling import Scalable, SuspendedState, TargetTracking
from daxstore.tables.lookup import global_indexes

# How many activities a target keeps: a day of DynamoDB's 27 decreases, and as many increases.
MAX_ACTIVITIES = 64


class ScalingPolicy(msgspec.Struct, frozen=True):
    name: str
    id: str
    created: int
    tracking: TargetTracking


class Activity(msgspec.Struct, frozen=True):
    """A change of capacity, or an attempt at one."""

    time: int
    units: int
    cause: str
    failure: str | None = None
    held_at: Literal["Min", "Max"] | None = None
    """Set if no change was tried because capacity was already at this bound."""


class ScalableTarget(msgspec.Struct, frozen=True, kw_only=True):
    region: str
    scalable: Scalable
    id: str
    created: int
    minimum: int
    maximum: int
    role: str
    suspended: SuspendedState
    tags: dict[str, str] = {}
    policy: ScalingPolicy | None = None
    scaled_out: int = 0
    scaled_in: int = 0
    """When the policy last scaled out and scaled in. Each starts a cooldown."""
    activities: tuple[Activity, ...] = ()

    @property
    def arn(self) -> str:
        return f"arn:aws:application-autoscaling:{self.region}:{ACCOUNT}:scalable-target/{self.id}"

    @property
    def key(self) -> bytes:
        return target_key(self.region, self.scalable)

    def bounded(self, units: int) -> int:
        return max(self.minimum, min(units, self.maximum))

    def after(self, activity: Activity) -> "ScalableTarget":
        """The target with `activity` added. A failed attempt that repeats is listed once."""
        if self.activities and (activity.failure or activity.held_at):
            last = self.activities[-1]
            if replace(last, time=activity.time) == activity:
                return self
        return replace(self, activities=(*self.activities, activity)[-MAX_ACTIVITIES:])


TARGETS = Records("scalable targets", ScalableTarget)


def find_target(read_view: ReadView, scalable: Scalable) -> ScalableTarget | None:
    return TARGETS.get(read_view.view, target_key(read_view.region, scalable))


def region_targets(read_view: ReadView) -> list[ScalableTarget]:
    return [target for _, target in TARGETS.items(read_view.view, f"{read_view.region} ".encode())]


def save_target(txn: Transaction, target: ScalableTarget) -> None:
    TARGETS.put(txn, target.key, target)
    txn.signals.add(TARGETS)


def find_source(read_view: ReadView, scalable: Scalable) -> tuple[Table, Source] | None:
    """The table that `scalable` names, and what has the capacity: that table or a global index."""
    table = read_view.find_table(scalable.table)
    if table is None:
        return None
    if scalable.index is None:
        return table, table
    index = global_indexes(table).get(scalable.index)
    return None if index is None else (table, index)


def provisioned_units(source: Source, scalable: Scalable) -> int:
    """The read or write units that are provisioned, which is zero under on-demand billing."""
    return source.throughput.read if scalable.kind == "Read" else source.throughput.write


def target_key(region: str, scalable: Scalable) -> bytes:
    return f"{region} {scalable.resource_id} {scalable.dimension}".encode()
