"""Times --incremental after an edit, against the whole link of the fastest peer."""

import filecmp
import re
import shutil
import subprocess
from pathlib import Path

from report import heading, line, number
from timing import (BENCH, HERE, PEERS, Condition, LinkFailed, Result, Row, measure, median,
                    prepare, progress, time_row)

EDITS = {"small": "a function in a small file", "large": "a function in a large file",
         "added": "a new function", "none": "nothing"}
CASES = [("clang", "small"), ("gmock-x86_64", "small"), ("gmock-riscv64", "small"),
         ("ripgrep", "small"), ("gmock-x86_64", "large"), ("gmock-x86_64", "added"),
         ("clang", "none")]
RELINKS = 7


def switch_to(folder: Path, variant: str) -> None:
    """Writes the variant's objects anew, as a compiler would."""
    for source in (folder / variant).iterdir():
        target = folder / "edited" / source.name
        target.unlink(missing_ok=True)
        shutil.copyfile(source, target)


def remove(output: Path) -> None:
    """Deletes an output and its state."""
    for path in (output, output.with_name(f"{output.name}.xld-state")):
        path.unlink(missing_ok=True)


def relink_cells(row: Row, edit: str, peer: float | None) -> list[str]:
    """The figures of one case. Fails unless the last relink works and equals a clean link."""
    folder = BENCH / "edits" / f"{row.name}.{edit}"
    prepare(folder, HERE / "edits", row.name, edit)
    progress(f"relinking {row.name}: {EDITS[edit]}")
    output, clean = Condition().output("relinked"), Condition().output("clean")

    def command(path: Path, *options: str) -> list[str]:
        return [str(row.xld), "@1.args", *options, "-o", str(path)]

    def whole(path: Path, *options: str) -> float:
        remove(path)
        return measure(command(path, *options), folder).wall

    switch_to(folder, "before")
    pairs = [(whole(clean), whole(output, "--incremental")) for _ in range(3)]
    first = sorted(incremental / ordinary for ordinary, incremental in pairs)[1]
    growth = output.stat().st_size / clean.stat().st_size - 1
    costs = []
    for turn in range(RELINKS):
        switch_to(folder, "before" if turn % 2 else "after")
        costs.append(measure(command(output, "--incremental"), folder))
    switch_to(folder, "before" if RELINKS % 2 else "after")
    told = subprocess.run(command(output, "--incremental", "--time"), cwd=folder, check=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    whole(clean, "--incremental")
    if not filecmp.cmp(output, clean, shallow=False):
        raise LinkFailed(f"the relink of {row.name} differs from a clean link")
    row.check(output)
    remove(output)
    remove(clean)
    progress("")
    wall = median(costs).wall
    path = re.search(r"incremental: (.*)", told)
    return [number(peer), number(wall), number(peer / wall if peer else None), f"{first:.2f}x",
            f"{growth:+.1%}", path[1] if path else "-"]


def print_relinks(rows: list[Row], known: list[Result], linkers: list[str]) -> None:
    """A line for each case whose row is among `rows`."""
    by_name = {row.name: row for row in rows}
    results = {result.row: result for result in known}
    peers = [name for name in linkers if name in PEERS]
    print(heading(["Row: edit", "Best peer ms", "Relink ms", "Lead", "First link", "Size", "Path"]))
    for name, edit in CASES:
        if name in by_name:
            if name not in results:
                results[name] = time_row(by_name[name], peers, Condition(), 0, check=True)
            costs = results[name].costs
            best = min((costs[peer].wall for peer in peers if peer in costs), default=None)
            print(line([f"{name}: {EDITS[edit]}", *relink_cells(by_name[name], edit, best)]))
