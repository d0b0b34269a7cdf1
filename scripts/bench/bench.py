#!/usr/bin/env python3
"""Times xld against GNU ld, lld, mold and Wild. docs/performance.md has the method."""

import argparse
import contextlib
import fnmatch
import io
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import report
from relinks import print_relinks
from scaling import print_scaling
from sizes import print_sizes
from timing import CACHE, HERE, LINKERS, PEERS, Condition, LinkFailed, Result, Row, time_row

PARTS = ["times", "conditions", "threads", "relinks", "sizes", "scaling"]
CONDITIONS = [Condition(fresh=True), Condition(tmpfs=True), Condition(tmpfs=True, fresh=True),
              Condition(threads=1), Condition(threads=2)]


def row_names(kind: str) -> list[str]:
    """The `timed` or the `sized` rows."""
    return subprocess.check_output([HERE / "workloads", kind], text=True).split()


def parse_arguments() -> argparse.Namespace:
    """Reads the command line, and expands lists."""
    names = list(dict.fromkeys(row_names("timed") + row_names("sized")))
    parser = argparse.ArgumentParser(description=__doc__, epilog="rows: " + " ".join(names))
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a row, a glob, or a kind such as `static`")
    add("--xld", type=Path, default=HERE.parents[1] / "build/xld", help="the linker to time")
    add("-l", "--linkers", default=",".join(LINKERS), help="some of %(default)s")
    add("-p", "--parts", help=f"some of {','.join(PARTS)} (default: all, or times if ROW is given)")
    add("-s", "--seconds", type=float, default=1.5, help="time per row; at least five rounds run")
    add("--tmpfs", action="store_true", help="times: write to /dev/shm")
    add("--fresh", action="store_true", help="times: delete the output before each link")
    add("--threads", type=int, default=0, help="times: threads for each linker")
    add("--no-check", action="store_true", help="do not run the outputs")
    add("--document", type=Path, help="put each part in this page, and the chart beside it")
    options = parser.parse_args()
    options.xld = options.xld.resolve()
    options.linkers = options.linkers.split(",")
    options.parts = (options.parts or ("times" if options.rows else ",".join(PARTS))).split(",")
    if unknown := set(options.linkers) - set(LINKERS) | set(options.parts) - set(PARTS):
        parser.error(f"unknown linker or part: {', '.join(sorted(unknown))}")
    if "xld" in options.linkers and not options.xld.exists():
        parser.error(f"{options.xld} is missing; run make")
    chosen: set[str] = set()
    for pattern in options.rows or ["*"]:
        found = fnmatch.filter(names, pattern) + fnmatch.filter(names, f"{pattern}-*")
        if not found:
            parser.error(f"no row matches {pattern}")
        chosen.update(found)
    options.rows = chosen
    return options


class Tee(io.StringIO):
    """Keeps what is written, and shows it too."""

    def write(self, text: str) -> int:
        print(text, end="", file=sys.__stdout__, flush=True)
        return super().write(text)


@contextlib.contextmanager
def documented(part: str, page: Path | None) -> Iterator[None]:
    """Puts what is printed meanwhile between the part's two marks in the page."""
    with contextlib.redirect_stdout(Tee()) as printed:
        yield
    if page:
        start, end = f"<!-- {part} -->", f"<!-- end of {part} -->"
        before, _, rest = page.read_text().partition(start)
        _, found, after = rest.partition(end)
        if not found:
            sys.exit(f"{page} lacks {start} or {end}")
        page.write_text(f"{before}{start}\n{printed.getvalue().strip()}\n\n{end}{after}")


def installed(linkers: list[str]) -> list[str]:
    """Prints the machine and the peers' versions, and leaves out a peer that is missing."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores.\n")
    present = []
    for linker in linkers:
        if linker in PEERS:
            program = CACHE / "peers/bin" / PEERS[linker]
            if not program.exists():
                print(f"- {report.TITLES[linker]} is not installed, and is left out")
                continue
            print("-", subprocess.check_output([program, "--version"], text=True).strip())
        present.append(linker)
    return present


def main_condition(options: argparse.Namespace) -> Condition:
    """The condition of the main table."""
    return Condition(options.tmpfs, options.fresh, options.threads)


def print_times(rows: list[Row], options: argparse.Namespace) -> list[Result]:
    """The main table, a line at a time."""
    condition = main_condition(options)
    print(f"\nOutput: {condition}. A lead is the best peer's figure over xld's.")
    print(report.time_heading(options.linkers))
    results = []
    for row in rows:
        results.append(time_row(row, options.linkers, condition, options.seconds,
                                not options.no_check, explain=True))
        print(report.time_line(results[-1], options.linkers), flush=True)
    print(report.time_footing(results, options.linkers))
    if options.document:
        options.document.with_suffix(".svg").write_text(report.chart(results))
    return results


def print_conditions(rows: list[Row], known: list[Result], options: argparse.Namespace) -> None:
    """The other conditions, without GNU ld or the peers that the main table shows far behind."""
    def contenders(row: Row) -> list[str]:
        result = next((result for result in known if result.row == row.name), None)
        if not result:
            return [name for name in options.linkers if name != "gnu"]
        walls = {name: cost.wall for name, cost in result.costs.items() if name in PEERS}
        return [name for name, wall in walls.items() if wall < 1.4 * min(walls.values())] + ["xld"]

    def timed(row: Row, condition: Condition) -> Result:
        return time_row(row, contenders(row), condition, options.seconds / 8, not options.no_check)

    # On two cores the main table is that of two threads already.
    reusable = known and len(os.sched_getaffinity(0)) == 2 and main_condition(options) == Condition()
    print(report.conditions_table({
        condition: known if reusable and condition == Condition(threads=2)
        else [timed(row, condition) for row in rows] for condition in CONDITIONS}))


def print_threads(rows: list[Row]) -> None:
    """xld on one thread and on two, in turns."""
    print(report.heading(["xld, wall ms", "1 thread", "2 threads", "Gain"]))
    for row in rows:
        turns = [[row.link("xld", Condition(threads=count)).wall for count in (1, 2)]
                 for _ in range(10)]
        one, two = map(statistics.median, zip(*turns[1:]))
        print(report.line([row.name, *map(report.number, (one, two, one / two))]))


def run(options: argparse.Namespace) -> bool:
    """Prints the chosen parts. True if xld did every timed row."""
    def rows(kind: str, *parts: str) -> list[Row]:
        wanted = set(parts) & set(options.parts)
        names = [name for name in row_names(kind) if wanted and name in options.rows]
        return [Row(name, options.xld) for name in names]

    timed = rows("timed", "times", "conditions", "threads", "relinks")
    sized = rows("sized", "sizes")
    with documented("machine", options.document):
        options.linkers = installed(options.linkers)
    results = []
    if "times" in options.parts:
        with documented("times", options.document):
            results = print_times(timed, options)
    if "conditions" in options.parts:
        with documented("conditions", options.document):
            print_conditions(timed, results, options)
    if "threads" in options.parts and "xld" in options.linkers:
        with documented("threads", options.document):
            print_threads(timed)
    if "relinks" in options.parts and "xld" in options.linkers:
        with documented("relinks", options.document):
            print_relinks(timed, results, options.linkers)
    if sized:
        with documented("sizes", options.document):
            print_sizes(sized, options.linkers)
    if "scaling" in options.parts and "xld" in options.linkers:
        with documented("scaling", options.document):
            print_scaling(options.xld)
    return not any("xld" in result.failures for result in results)


def main() -> None:
    """Runs the benchmark, and removes its outputs."""
    options = parse_arguments()
    try:
        sys.exit(0 if run(options) else 1)
    except LinkFailed as failure:
        sys.exit(f"a link failed: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        for tmpfs in (False, True):
            shutil.rmtree(Condition(tmpfs).output("xld").parent)


if __name__ == "__main__":
    main()
