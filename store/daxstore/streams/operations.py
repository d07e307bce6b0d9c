"""ListStreams, DescribeStream, GetShardIterator and GetRecords."""

import re
from functools import partial

from daxstore.core import changelog
from daxstore.core.read_view import ReadView
from daxstore.protocol.model.errors import (
    DynamoError,
    ResourceNotFoundException,
    ValidationException,
    no_such_table,
)
from daxstore.protocol.model.members import Members, first_page, present
from daxstore.protocol.model.stream_positions import (
    Cursor,
    parse_sequence_number,
    parse_shard_id,
    sequence_number,
    shard_id,
)
from daxstore.protocol.model.times import MICROSECONDS
from daxstore.protocol.requests import streams as requests
from daxstore.protocol.requests.table_schemas import key_elements
from daxstore.protocol.slices import Sliced
from daxstore.streams.catalog import (
    GRACE,
    ITERATOR_LIFE,
    KEPT,
    RETENTION,
    SHARDS,
    STREAMS,
    Shard,
    Stream,
    shard_key,
    shards_of,
    streams_of,
)
from daxstore.streams.pages import read_page

_STREAM_ARN = re.compile(r"arn:[\w-]+:dynamodb:[\w-]+:\d+:table/[\w.-]+/stream/[^/]+")


class ExpiredIteratorException(DynamoError):
    pass


class TrimmedDataAccessException(DynamoError):
    def __init__(self) -> None:
        super().__init__("The data you are trying to access has been trimmed.")


def list_streams(read_view: ReadView, request: requests.ListStreams) -> object:
    horizon, name = read_view.sequence_ago(RETENTION), request.table_name
    start = request.exclusive_start_stream_arn or ""
    if start and not _STREAM_ARN.fullmatch(start):
        raise ValidationException("Invalid ExclusiveStartStreamArn")
    found = streams_of(read_view.view, read_view.region, name, start)
    page, more = first_page((stream for stream in found if stream.end > horizon), request.limit)
    if name and not page and not start and read_view.find_table(name) is None:
        raise no_such_table(name)
    return present(
        Streams=[_summary(stream) for stream in page],
        LastEvaluatedStreamArn=page[-1].arn if more else None,
    )


def describe_stream(read_view: ReadView, request: requests.DescribeStream) -> object:
    horizon = read_view.sequence_ago(RETENTION)
    stream = _stream(read_view, request.stream_arn, horizon)
    start = request.exclusive_start_shard_id
    after = parse_shard_id(start) if start else 0
    if after is None or (start and SHARDS.get(read_view.view, shard_key(stream, after)) is None):
        after = stream.end  # no shard follows one that is unknown
    found = (shard for shard in shards_of(read_view.view, stream, after) if shard.end > horizon)
    if request.shard_filter:
        parent = parse_shard_id(request.shard_filter.shard_id or "")
        found = (shard for shard in found if parent and shard.parent == parent)
    page, more = first_page(found, request.limit)
    description = _summary(stream) | present(
        StreamStatus="ENABLED" if stream.is_open else "DISABLED",
        StreamViewType=stream.view_type,
        CreationRequestDateTime=read_view.timeline().date_of(stream.start) // 1000 / 1000,
        KeySchema=key_elements(stream.key),
        Shards=[_describe_shard(shard) for shard in page],
        LastEvaluatedShardId=shard_id(page[-1].start) if more else None,
    )
    return {"StreamDescription": description}


def get_shard_iterator(read_view: ReadView, request: requests.GetShardIterator) -> object:
    now, horizon = read_view.now(), read_view.sequence_ago(RETENTION)
    stream = _stream(read_view, request.stream_arn, horizon)
    shard = _shard(read_view, stream, parse_shard_id(request.shard_id) or 0, horizon)
    oldest = max(horizon, _trimmed_until(read_view, stream))
    if request.sequence_number is not None:
        after = _checked_sequence(read_view, stream, shard, request.sequence_number)
        after -= request.shard_iterator_type == "AT_SEQUENCE_NUMBER"
    elif request.timestamp is not None:
        if request.timestamp > now / MICROSECONDS:
            raise ValidationException("The Timestamp must not be in the future")
        time = round(max(request.timestamp, 0) * MICROSECONDS)
        after = max(read_view.timeline().sequence_at(time) - 1, oldest)
    elif request.shard_iterator_type == "LATEST":
        after = changelog.last_sequence(read_view.view)
    else:
        after = oldest
    return {"ShardIterator": Cursor(stream.arn, shard.start, after, now).encode()}


def get_records(read_view: ReadView, request: requests.GetRecords) -> Sliced[object]:
    now, horizon = read_view.now(), read_view.sequence_ago(KEPT)
    cursor = Cursor.decode(request.shard_iterator)
    if now - cursor.issued > ITERATOR_LIFE:
        raise ExpiredIteratorException("The provided iterator exceeds the maximum age allowed.")
    stream = _stream(read_view, cursor.arn, horizon)
    current_shard = partial(_shard, read_view, stream, cursor.shard, horizon)
    after = max(cursor.after, cursor.shard)
    page = yield from read_page(read_view, stream, current_shard, after, request.limit)
    is_too_old = page.records and page.records[0].sequence <= read_view.sequence_ago(
        RETENTION + GRACE
    )
    if is_too_old or after < min(_trimmed_until(read_view, stream), current_shard().end):
        raise TrimmedDataAccessException
    reply: dict[str, object] = {"Records": [record.members for record in page.records]}
    if not page.is_last:
        reply["NextShardIterator"] = Cursor(stream.arn, cursor.shard, page.after, now).encode()
    return reply


def _stream(read_view: ReadView, arn: str, horizon: int) -> Stream:
    """The stream, unless it ended before `horizon`."""
    stream = STREAMS.get(read_view.view, arn.encode())
    if stream is not None and stream.region == read_view.region and stream.end > horizon:
        return stream
    if not _STREAM_ARN.fullmatch(arn):
        raise ValidationException("Invalid StreamArn")
    raise ResourceNotFoundException(f"Requested resource not found: Stream: {arn} not found")


def _shard(read_view: ReadView, stream: Stream, start: int, horizon: int) -> Shard:
    shard = SHARDS.get(read_view.view, shard_key(stream, start))
    if shard is None or shard.end <= horizon:
        raise ResourceNotFoundException("Requested resource not found: Shard does not exist")
    return shard


def _trimmed_until(read_view: ReadView, stream: Stream) -> int:
    """The sequence number up to which the stream's log has been trimmed.

    It is within the retention period only if the clock ran ahead and was then set back.
    """
    hold = changelog.holds(read_view.view, stream.log).get(stream.arn)
    return stream.end if hold is None else hold.after


def _checked_sequence(read_view: ReadView, stream: Stream, shard: Shard, number: str) -> int:
    sequence = parse_sequence_number(number)
    last = min(shard.end, changelog.last_sequence(read_view.view))
    if sequence is None or not shard.start <= sequence <= last:
        raise ValidationException(
            f"Invalid SequenceNumber: {number} is not in the range of shard "
            f"{shard_id(shard.start)} of stream {stream.arn}"
        )
    if sequence <= read_view.sequence_ago(RETENTION + GRACE):
        raise TrimmedDataAccessException
    return sequence


def _summary(stream: Stream) -> Members:
    return {"StreamArn": stream.arn, "TableName": stream.table, "StreamLabel": stream.label}


def _describe_shard(shard: Shard) -> Members:
    return present(
        ShardId=shard_id(shard.start),
        SequenceNumberRange=present(
            StartingSequenceNumber=sequence_number(shard.start),
            EndingSequenceNumber=None if shard.is_open else sequence_number(shard.end),
        ),
        ParentShardId=None if shard.parent is None else shard_id(shard.parent),
    )
