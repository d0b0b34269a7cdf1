"""Turns results into Markdown tables and a chart."""

import math
import statistics
from html import escape

from timing import PEERS, Condition, Result

TITLES = {"gnu": "GNU ld", "lld": "lld", "mold": "mold", "wild": "Wild", "xld": "xld"}


def line(cells: list[str]) -> str:
    """One line of a table, padded to be read on a terminal too."""
    return "| " + " | ".join([cells[0].ljust(20), *(cell.rjust(7) for cell in cells[1:])]) + " |"


def heading(cells: list[str]) -> str:
    """The first two lines of a table."""
    rule = ["-" * 20, *("-" * max(6, len(cell) - 1) + ":" for cell in cells[1:])]
    return f"\n{line(cells)}\n{line(rule)}"


def number(value: float | None) -> str:
    """Three significant digits, or more before the point."""
    if value is None:
        return "-"
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def mean_ratio(results: list[Result], measure: str) -> float | None:
    """The geometric mean, over the rows that have a ratio."""
    ratios = [ratio for result in results if (ratio := result.ratio(measure))]
    return statistics.geometric_mean(ratios) if ratios else None


def time_heading(linkers: list[str]) -> str:
    """Heads the lines of `time_line`."""
    return heading(["Wall ms", *(TITLES[linker] for linker in linkers), "Lead", "Floor", "× floor",
                    "CPU ms", "Lead", "MiB", "Lead", "Serial", "Out MiB"])


def time_line(result: Result, linkers: list[str]) -> str:
    """Every linker's wall time, then xld's other figures. A lead is the best peer over xld."""
    walls = [number(result.costs[name].wall) if name in result.costs else "cannot"
             for name in linkers]
    own = result.costs.get("xld")
    serial = "-" if result.serial_share is None else f"{result.serial_share:.0f}%"
    return line([result.row, *walls, number(result.ratio("wall")), number(result.floor),
                 number(own.wall / result.floor if own and result.floor else None),
                 number(own.cpu if own else None), number(result.ratio("cpu")),
                 number(own.memory if own else None), number(result.ratio("memory")),
                 serial, number(result.output_bytes / 2**20)])


def time_footing(results: list[Result], linkers: list[str]) -> str:
    """The means, and why each linker could not do a row."""
    wall, cpu, memory = (number(mean_ratio(results, name)) for name in ("wall", "cpu", "memory"))
    blanks = [""] * len(linkers)
    means = line(["Geometric mean", *blanks, wall, "", "", "", cpu, "", memory, "", ""])
    reasons = [f"- {TITLES[linker]} cannot do {result.row}: `{reason.replace('`', chr(39))}`"
               for result in results for linker, reason in result.failures.items()]
    return "\n".join([means, "", *reasons])


def conditions_table(runs: dict[Condition, list[Result]]) -> str:
    """xld's lead in wall time under each condition."""
    lines = [heading(["Lead", *map(str, runs)])]
    for results in zip(*runs.values()):
        lines.append(line([results[0].row, *(number(result.ratio("wall")) for result in results)]))
    means = [number(mean_ratio(results, "wall")) for results in runs.values()]
    return "\n".join([*lines, line(["Geometric mean", *means])])


def chart(results: list[Result]) -> str:
    """An SVG chart of each peer's wall time as a multiple of xld's, on a logarithmic scale."""
    colours = {"lld": "#0072b2", "mold": "#d55e00", "wild": "#009e73", "gnu": "#888888"}
    rows = [result for result in results if "xld" in result.costs]
    top, step = 64, 19
    bottom = top + step * len(rows)

    def position(ratio: float) -> float:
        return round(220 + 66 * min(max(math.log2(ratio), -1), 8), 1)

    def mark(linker: str, x: float, y: float) -> str:
        shapes = {"lld": "m-4-4h8v8h-8z", "mold": "m0-5 5 9h-10z", "wild": "m0-6 6 6-6 6-6-6z",
                  "gnu": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0"}
        return f'<path d="M{x} {y}{shapes[linker]}" fill="{colours[linker]}"/>'

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {bottom + 30}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             '<text x="12" y="22" font-size="15">Link time as a multiple of xld\'s '
             '(right of the black line, xld is faster)</text>']
    for index, linker in enumerate([*PEERS, "gnu"]):
        parts += [mark(linker, 226 + 90 * index, 42),
                  f'<text x="{237 + 90 * index}" y="46">{TITLES[linker]}</text>']
    for power in range(-1, 9):
        x = position(2.0**power)
        parts += [f'<path d="M{x} {top - 8}V{bottom}" stroke="{"#ddd" if power else "black"}"/>',
                  f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{2.0**power:g}×</text>']
    for index, result in enumerate(rows):
        y = top + step * index + 4
        parts += [f'<text x="12" y="{y + 4}">{escape(result.row)}</text>',
                  f'<path d="M154 {y}H748" stroke="#f0f0f0"/>']
        parts += [mark(linker, position(cost.wall / result.costs["xld"].wall), y)
                  for linker, cost in result.costs.items() if linker != "xld"]
    return "\n".join([*parts, "</svg>\n"])
