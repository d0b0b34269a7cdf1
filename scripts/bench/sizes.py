"""Compares how many bytes each linker's output loads."""

import subprocess
from pathlib import Path

from report import TITLES, heading, line
from timing import PEERS, Condition, LinkFailed, Row, progress


def loadable_bytes(program: Path) -> int:
    """The sum of the file sizes of the PT_LOAD segments."""
    headers = subprocess.check_output(["readelf", "-Wl", program], text=True)
    return sum(int(words[4], 16) for words in map(str.split, headers.splitlines())
               if words[:1] == ["LOAD"])


def size_cell(row: Row, linker: str, *options: str) -> str:
    """The size of an output that works."""
    progress(f"{row.name}: sizing {linker}")
    condition = Condition(fresh=True)
    try:
        row.link(linker, condition, *options)
        row.check(condition.output(linker))
    except LinkFailed:
        return "cannot"
    finally:
        progress("")
    return f"{loadable_bytes(condition.output(linker)):,}"


def print_sizes(rows: list[Row], linkers: list[str]) -> None:
    """GNU ld beside xld under the same options, then the peers beside xld with ICF."""
    plain = [name for name in ("gnu", "xld") if name in linkers]
    folding = [name for name in (*PEERS, "xld") if name in linkers]
    print(heading(["Loadable bytes", *(TITLES[name] for name in plain),
                   *(f"{TITLES[name]} ICF" for name in folding)]))
    for row in rows:
        cells = [size_cell(row, name, "--gc-sections") for name in plain]
        cells += [size_cell(row, name, "--gc-sections", "--icf=all") for name in folding]
        print(line([row.name, *cells]), flush=True)
