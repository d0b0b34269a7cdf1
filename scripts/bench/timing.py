"""Replays the links of a row with several linkers in turn, and measures them."""

import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XLD_CACHE") or Path.home() / ".cache/xld")
BENCH = CACHE / "bench"
PEERS = {"lld": "ld.lld", "mold": "ld.mold", "wild": "wild"}
LINKERS = ["gnu", *PEERS, "xld"]
LONGEST_LINK_SECONDS = 300
LEAST_ROUNDS = 5


@dataclass(frozen=True)
class Condition:
    """Where the output goes, whether it is there already, and how many threads link it."""

    tmpfs: bool = False
    fresh: bool = False
    threads: int = 0  # 0 leaves each linker its default

    def __str__(self) -> str:
        threads = f"{self.threads} thr." if self.threads else "all cores"
        place = "tmpfs" if self.tmpfs else "disk"
        return f"{place}, {'fresh' if self.fresh else 'existing'}, {threads}"

    def output(self, linker: str) -> Path:
        """The file that the linker writes."""
        folder = Path("/dev/shm" if self.tmpfs else BENCH) / f"xld-bench-{os.getpid()}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / linker


@dataclass
class Cost:
    """Milliseconds and MiB."""

    wall: float
    cpu: float
    memory: float


@dataclass
class Result:
    """One row under one condition. A linker without a cost has a reason in `failures`."""

    row: str
    costs: dict[str, Cost] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    output_bytes: int = 0
    floor: float | None = None
    serial_share: float | None = None

    def ratio(self, measure: str) -> float | None:
        """The best peer's cost over xld's. GNU ld is the peer where no other can do the row."""
        rivals = [name for name in PEERS if name in self.costs]
        if not rivals and all(name in self.failures for name in PEERS) and "gnu" in self.costs:
            rivals = ["gnu"]
        if not rivals or "xld" not in self.costs:
            return None
        best: float = min(getattr(self.costs[name], measure) for name in rivals)
        own: float = getattr(self.costs["xld"], measure)
        return best / max(own, 1e-3)


class LinkFailed(Exception):
    """A link ended otherwise than with GNU ld, or made something that does not work."""


def progress(text: str) -> None:
    """Shows a passing message, on a terminal."""
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def meter() -> Path:
    """Builds measure.c. Measuring from Python would count Python's memory as the linker's."""
    source, program = HERE / "measure.c", BENCH / "measure"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        BENCH.mkdir(parents=True, exist_ok=True)
        subprocess.run(["gcc", "-O2", "-static", "-D_GNU_SOURCE", "-o", program, source],
                       check=True)
    return program


def measure(command: list[str], folder: Path, should_fail: bool = False) -> Cost:
    """Runs a command once."""
    try:
        done = subprocess.run([str(meter()), *command], cwd=folder, capture_output=True, check=True,
                              text=True, errors="replace", timeout=LONGEST_LINK_SECONDS)
    except subprocess.TimeoutExpired as timeout:
        raise LinkFailed(f"no result in {LONGEST_LINK_SECONDS} s") from timeout
    status, wall, cpu, memory = done.stdout.split()
    if (status != "0") != should_fail:
        lines = done.stderr.splitlines()
        errors = [line for line in lines if "error" in line] or lines or [f"exit status {status}"]
        raise LinkFailed(errors[0].replace(f"{command[0]}: ", "").strip()[:160])
    return Cost(float(wall), float(cpu), int(memory) / 1024)


def median(costs: list[Cost]) -> Cost:
    """Each measure's own median."""
    return Cost(statistics.median(cost.wall for cost in costs),
                statistics.median(cost.cpu for cost in costs),
                statistics.median(cost.memory for cost in costs))


def prepare(folder: Path, *command: str | Path) -> None:
    """Builds the inputs in a folder by a command, unless they are ready."""
    if (folder / "ready").exists():
        return
    log = BENCH / f"scratch/{folder.name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    progress("")
    print(f"building the inputs of {folder.name}, once (log: {log})", file=sys.stderr)
    with log.open("w") as stream:
        if subprocess.run(command, check=False, stdout=stream, stderr=stream).returncode:
            sys.exit(f"cannot build {folder.name}; see {log}")


class Row:
    """A workload whose links are saved as response files; see `workloads`."""

    def __init__(self, name: str, xld: Path) -> None:
        self.name = name
        self.xld = xld
        self.folder = BENCH / "rows" / name
        prepare(self.folder, HERE / "workloads", "prepare", name)
        self.links = sorted(self.folder.glob("*.args"), key=lambda path: int(path.stem))

    def program(self, linker: str) -> Path:
        """The executable of a linker."""
        if linker == "gnu":
            return Path(f"/usr/bin/{self.name.partition('-')[2] or 'x86_64'}-linux-gnu-ld.bfd")
        return self.xld if linker == "xld" else CACHE / "peers/bin" / PEERS[linker]

    def link(self, linker: str, condition: Condition, *options: str) -> Cost:
        """Makes every link of the row once."""
        output = condition.output(linker)
        if condition.threads and linker != "gnu":
            options += (f"--threads={condition.threads}",)
        total = Cost(0, 0, 0)
        for link in self.links:
            if condition.fresh:
                output.unlink(missing_ok=True)
            command = [str(self.program(linker)), f"@{link.name}", *options, "-o", str(output)]
            cost = measure(command, self.folder, link.with_suffix(".fails").exists())
            total = Cost(total.wall + cost.wall, total.cpu + cost.cpu,
                         max(total.memory, cost.memory))
        return total

    def check(self, output: Path) -> None:
        """Runs the output."""
        command = ["timeout", "120", str(HERE / "workloads"), "check", self.name, str(output)]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            raise LinkFailed("the output does not work")

    def check_once(self, linker: str, output: Path) -> None:
        """Runs the output, unless this very linker's has worked before."""
        stamp = self.folder / f"{linker}.works"
        identity = str(self.program(linker).stat().st_mtime_ns)
        if not stamp.exists() or stamp.read_text() != identity:
            self.check(output)
            stamp.write_text(identity)

    def floor(self, output: Path, condition: Condition) -> float:
        """The time to start a program for each link, and to copy the output."""
        copy = condition.output("copy")
        walls = []
        for _ in range(3):
            copy.unlink(missing_ok=True)
            command = ["/usr/bin/cp", "--reflink=never", str(output), str(copy)]
            walls.append(measure(command, self.folder).wall)
        copy.unlink()
        start = min(measure(["/usr/bin/true"], self.folder).wall for _ in range(3))
        return min(walls) + start * (len(self.links) - 1)

    def serial_share(self, condition: Condition) -> float | None:
        """The median percentage that xld's --time reports for the last link."""
        output = str(condition.output("xld"))
        command = [str(self.xld), f"@{self.links[-1].name}", "--time", "-o", output]
        outputs = (subprocess.run(command, cwd=self.folder, capture_output=True, text=True,
                                  check=False).stdout for _ in range(3))
        shares = re.findall(r"serial share\D*([\d.]+)", "".join(outputs))
        return statistics.median(map(float, shares)) if shares else None


def time_row(row: Row, linkers: list[str], condition: Condition, seconds: float,
             check: bool, explain: bool = False) -> Result:
    """Warms up and checks each linker, then lets them take turns for about `seconds`.

    With `explain`, also finds the floor and the serial share."""
    result = Result(row.name)
    samples: dict[str, list[Cost]] = {}
    for linker in linkers:
        progress(f"{row.name} ({condition}): trying {linker}")
        try:
            first = row.link(linker, condition)
            if check:
                row.check_once(linker, condition.output(linker))
        except LinkFailed as failure:
            result.failures[linker] = str(failure)
            continue
        if linker == "gnu" and first.wall > 250 * seconds:
            result.costs[linker] = first  # repeating it would take most of the run
        else:
            samples[linker] = []

    deadline = time.monotonic() + seconds
    order = list(samples)
    rounds = 0
    while order and (rounds < LEAST_ROUNDS or time.monotonic() < deadline):
        rounds += 1
        progress(f"{row.name} ({condition}): round {rounds}")
        for linker in order:
            samples[linker].append(row.link(linker, condition))
        order.append(order.pop(0))
    result.costs.update({linker: median(costs) for linker, costs in samples.items()})

    if explain and result.costs:
        output = condition.output("xld" if "xld" in result.costs else next(iter(result.costs)))
        result.output_bytes = output.stat().st_size
        result.floor = row.floor(output, condition)
    if explain and "xld" in result.costs:
        result.serial_share = row.serial_share(condition)
    for linker in linkers:
        condition.output(linker).unlink(missing_ok=True)
    progress("")
    return result
