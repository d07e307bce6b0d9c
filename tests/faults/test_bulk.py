"""Import, backup, both restores and export take constant memory, and hits are served meanwhile.

    pytest tests/faults/test_bulk.py --long -s

prints the times for 100,000 and 1,000,000 items of 1 KB, and needs about 9 GB of temporary space.
Each size gets a new server. One connection asks for a cached item up to a thousand times a second
throughout. CPU time and RSS are the server's.
"""

import gzip
import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.archive import arn_of, item, json_lines
from tests.support.plain import PlainClient
from tests.support.server import serving
from tests.support.store import table_definition

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.timeout(3600),
]

# Well under what the larger size adds to the data: 36 MB, or 900 MB under --long.
ALLOWED_GROWTH_MB = 16


def write_items(path, count, size):
    """Items of five attributes, whose filler is random hexadecimal."""
    generator = random.Random(count)
    path.parent.mkdir(parents=True)
    with gzip.open(path, "wb", compresslevel=1) as file:
        for number in range(count):
            each = item(number, filler=generator.randbytes((size - 50) // 2).hex())
            each |= {"price": {"N": f"{number % 1000}.99"}, "new": {"BOOL": number % 2 == 0}}
            file.write(json_lines([each | {"tags": {"SS": ["new", "sale"]}}]))


def until(condition):
    while not condition():
        time.sleep(0.02)


def steps(call, count, url, file):
    """Runs one step each time it is advanced, and yields its name."""

    def check_whole(name):
        until(lambda: call("DescribeTable", TableName=name)["Table"]["TableStatus"] == "ACTIVE")
        assert call("DescribeTable", TableName=name)["Table"]["ItemCount"] == count

    call(
        "ImportTable",
        S3BucketSource={"S3Bucket": "pail", "S3KeyPrefix": "in/"},
        InputFormat="DYNAMODB_JSON",
        InputCompressionType="GZIP",
        TableCreationParameters=table_definition(),
    )
    check_whole("things")
    yield "ImportTable"

    backup = call("CreateBackup", TableName="things", BackupName="backup")["BackupDetails"]
    until(lambda: call("ListBackups")["BackupSummaries"][0]["BackupStatus"] == "AVAILABLE")
    yield "CreateBackup"

    call("RestoreTableFromBackup", BackupArn=backup["BackupArn"], TargetTableName="restored")
    check_whole("restored")
    yield "RestoreTableFromBackup"

    recovery = {"PointInTimeRecoveryEnabled": True}
    call("UpdateContinuousBackups", TableName="things", PointInTimeRecoverySpecification=recovery)
    names = {"SourceTableName": "things", "TargetTableName": "rewound"}
    call("RestoreTableToPointInTime", **names, UseLatestRestorableTime=True)
    check_whole("rewound")
    yield "RestoreTableToPointInTime"

    begun = call("ExportTableToPointInTime", TableArn=arn_of(), S3Bucket="pail")
    until(lambda: call("ListExports")["ExportSummaries"][0]["ExportStatus"] != "IN_PROGRESS")
    export = call("DescribeExport", ExportArn=begun["ExportDescription"]["ExportArn"])
    assert export["ExportDescription"]["ItemCount"] == count
    yield "ExportTableToPointInTime"

    if file is not None:
        call("CreateTable", **table_definition("loaded"))
        for command, table in (("export", "things"), ("import", "loaded")):
            arguments = [command, table, file, "--endpoint", url]
            subprocess.run([sys.executable, "-m", "daxpy", *arguments], check=True)
            yield f"daxpy {command}"
        check_whole("loaded")


def time_hits(url, work):
    """The milliseconds that each hit took until `work` was done, in order of size."""
    times = []
    with closing(PlainClient(url)) as call:
        while not (times and work.done()):
            sent = time.perf_counter()
            assert call("GetItem", TableName="hot", Key=item(0)) == {"Item": item(0)}
            times.append((time.perf_counter() - sent) * 1000)
            time.sleep(0.001)
    return sorted(times)


def cpu_seconds(proc):
    fields = (proc / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(proc):
    """The highest RSS since the last call."""
    peak = int((proc / "status").read_text().partition("VmHWM:")[2].split()[0])
    (proc / "clear_refs").write_text("5")
    return peak / 1024


def measure(directory, count, size, with_commands):
    """Prints a row for each step. Returns the highest RSS in the store's own steps."""
    write_items(directory / "buckets/pail/in/items.gz", count, size)
    environment = os.environ | {"DAXPY_STORE__BUCKET_ROOT": str(directory / "buckets")}
    environment["DAXPY_HTTP__IDLE_TIMEOUT"] = "3600"  # `call` is idle while the commands run.
    peaks = []
    with (
        serving("--data", directory / "data", env=environment) as server,
        closing(PlainClient(server.url)) as call,
        ThreadPoolExecutor(1) as thread,
    ):
        proc = Path(f"/proc/{server.process.pid}")
        call("CreateTable", **table_definition("hot"))
        call("PutItem", TableName="hot", Item=item(0))
        todo = steps(call, count, server.url, directory / "out.json" if with_commands else None)
        while True:
            start, cpu = time.perf_counter(), cpu_seconds(proc)
            work = thread.submit(next, todo, None)
            hits = time_hits(server.url, work)
            if (name := work.result()) is None:
                return max(peaks[:5])
            seconds, cpu = time.perf_counter() - start, cpu_seconds(proc) - cpu
            peaks.append(peak_megabytes(proc))
            figures = [seconds, seconds / count * 1e6, cpu / count * 1e6, peaks[-1]]
            figures += [hits[int(share * (len(hits) - 1))] for share in (0.5, 0.99, 1)]
            print(f"| {count:,} | {name} |", *(f"{each:.1f} |" for each in figures), flush=True)


def test_memory_does_not_follow_the_size_of_the_table(tmp_path, long):
    counts, size = ((100_000, 1_000_000), 1000) if long else ((1500, 6000), 8000)
    print("\n| Items | Step | s | µs/item | CPU µs/item | Peak RSS, MB | Hit p50, ms | p99 | max |")
    print("|---" * 9 + "|")
    peaks = []
    for count in counts:
        peaks.append(measure(tmp_path / "run", count, size, with_commands=long))
        shutil.rmtree(tmp_path / "run")
    assert peaks[1] - peaks[0] < ALLOWED_GROWTH_MB
