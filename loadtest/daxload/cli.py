"""The `daxload` command.

It exits with 0 when all went well, 1 when a threshold was missed, and 2 when something could not
be measured.
"""

import contextlib
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

import msgspec
import tomli_w

from daxload import planning
from daxload.benchmark import run_benchmark
from daxload.endpoint import is_aws, leads_to_aws
from daxload.errors import LoadError
from daxload.measurement import Pace
from daxload.options import declare_compare, declare_run
from daxload.peers.cores import Cores, choose_cores
from daxload.reports.page import html_page
from daxload.reports.text import markdown, print_report
from daxload.results import Report
from daxload.scenarios import load_scenario, shipped
from daxload.thresholds import Thresholds
from daxload.trial import Driver
from daxpy.cli.commands import add_command, ending_at_broken_pipe

_STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")  # No system has all three.


def main() -> None:
    # These signals unwind the stack as Ctrl-C does, so that tables are deleted and servers stopped.
    for signum in signal.Signals:
        if signum.name in _STOP_SIGNALS and signal.getsignal(signum) is signal.SIG_DFL:
            signal.signal(signum, lambda signum, _: sys.exit(128 + signum))
    execute(sys.argv[1:])


def execute(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("daxload", description="Load-test daxpy or any DynamoDB endpoint.")
    commands = parser.add_subparsers(title="commands", required=True)
    declare_run(add_command(commands, "run", _run))
    declare_compare(add_command(commands, "compare", _compare))
    add_command(commands, "scenarios", _scenarios).add_argument("name", nargs="?", metavar="NAME")
    options = parser.parse_args(arguments)
    try:
        with ending_at_broken_pipe():
            status = options.run(options)
        sys.exit(status)
    except LoadError as error:
        print(f"daxload: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(options: Namespace) -> int:
    """Measure one endpoint. By default, cache hits on a daxpy that is started for the purpose."""
    report = _measure(options, options.endpoint[-1:], options.origin, compare=False)
    thresholds = Thresholds(*(getattr(options, name) for name in Thresholds._fields))
    return _exit_status(report, thresholds, incomplete=bool(report.omissions))


def _compare(options: Namespace) -> int:
    """Measure several endpoints in alternating rounds, and report ratios. By default, the standard
    scenarios on daxpy and those of its peers that are installed."""
    report = _measure(options, options.endpoint, None, compare=True)
    return _exit_status(report, Thresholds(), any(each.failed for each in report.omissions))


def _scenarios(options: Namespace) -> None:
    """List the shipped scenarios, or print one as TOML, as a start for your own."""
    if options.name is None:
        width = max(map(len, shipped()))
        for name, fields in shipped().items():
            print(f"{name:{width}}  {fields['description']}")
    else:
        fields = msgspec.to_builtins(load_scenario(options.name))
        given = {k: v for k, v in fields.items() if k != "name" and v not in (None, ())}
        print(tomli_w.dumps(given), end="")


def _measure(options: Namespace, endpoints: list[str], origin: str | None, compare: bool) -> Report:
    scenarios = planning.load_scenarios(
        options.scenario or (planning.STANDARD_SCENARIOS if compare else ["hits"]),
        keys=options.keys,
        item_size=options.item_size,
        connections=options.connections,
        distribution=options.distribution,
    )
    programs = planning.parse_programs(options.program)
    pace = Pace(options.duration, options.warmup, options.rate)
    method = planning.choose_method(scenarios, pace, Driver(options.driver), programs)
    consent = partial(_ask, options.yes, "is an AWS endpoint")
    targets = planning.parse_targets(endpoints, origin, options.region, consent)
    trials, skipped = planning.plan_trials(scenarios, targets, programs, compare=compare)
    for target in targets:
        if target.endpoint and not (origin and is_aws(origin)) and leads_to_aws(target.endpoint):
            _ask(options.yes, "is a proxy in front of AWS", target.endpoint.url)
    for reason in dict.fromkeys(omission.reason for omission in skipped):
        print(f"daxload: going on without a peer: {reason}", file=sys.stderr)
    cores = choose_cores(options.same_core) if options.pin else Cores()
    report = run_benchmark(trials, method, options.rounds if compare else 1, programs, cores)
    report.omissions += skipped
    _publish(report, options)
    return report


def _ask(already_agreed: bool, finding: str, url: str) -> None:
    if already_agreed:
        return
    question = (
        f"{url} {finding}. daxload will create a table there and load it as hard as it "
        "is told to, and AWS will bill every request. Go on? [y/N]: "
    )
    print(question, end="", file=sys.stderr, flush=True)
    with contextlib.suppress(EOFError, KeyboardInterrupt):  # no answer means no
        if input().strip().lower() in ("y", "yes"):
            return
    raise LoadError("nothing was loaded; --yes skips the question")


def _publish(report: Report, options: Namespace) -> None:
    if not report.results:
        raise LoadError("; ".join(dict.fromkeys(each.reason for each in report.omissions)))
    print_report(report)
    outputs = (options.json, _json), (options.html, html_page), (options.markdown, markdown)
    for path, render in outputs:
        if path is not None:
            try:
                path.write_text(render(report), encoding="utf-8")
            except OSError as error:
                raise LoadError(f"cannot write {path}: {error.strerror}") from None


def _json(report: Report) -> str:
    return msgspec.json.encode(report).decode() + "\n"


def _exit_status(report: Report, thresholds: Thresholds, incomplete: bool) -> int:
    breaches = [breach for result in report.results for breach in thresholds.breaches(result)]
    for breach in breaches:
        print(f"daxload: {breach}", file=sys.stderr)
    return 2 if incomplete else 1 if breaches else 0
