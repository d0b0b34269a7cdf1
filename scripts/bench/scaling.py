"""Checks that ten times the input costs xld about ten times the time and memory."""

import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path

from report import heading, line, number
from timing import BENCH, Condition, Cost, measure, median, progress

ALLOWED_GROWTH = 12
START = ".text\n.globl _start\n_start:\n"


def assemble(folder: Path, isa: str, lines: Iterable[str]) -> list[str]:
    """Makes input.o, and returns the arguments that link it."""
    subprocess.run([f"{isa}-linux-gnu-gcc", "-c", "-xassembler", "-", "-o", folder / "input.o"],
                   input=START + "\n".join(lines) + "\n", text=True, check=True)
    emulations = {"x86_64": "elf_x86_64", "riscv64": "elf64lriscv"}
    return ["-m", emulations[isa], "input.o"]


def sections(folder: Path, count: int) -> list[str]:
    """A chain of functions, each in its own section."""
    chain = (f'jmp f{i}\n.section .text.f{i},"ax"\nf{i}:' for i in range(count))
    return [*assemble(folder, "x86_64", chain), "--gc-sections"]


def symbols(folder: Path, count: int) -> list[str]:
    """Functions that a library exports and calls."""
    calls = (f".globl function{i}\nfunction{i}: call function{i}@PLT" for i in range(count))
    return [*assemble(folder, "x86_64", calls), "-shared"]


def inputs(folder: Path, count: int) -> list[str]:
    """Objects that each define a symbol and need the next one's."""
    arguments = assemble(folder, "x86_64", [".globl A0000000\nA0000000: jmp B0000000"])
    template = (folder / "input.o").read_bytes()
    for i in range(count):
        renamed = template.replace(b"A0000000", b"f%07d" % i)
        renamed = renamed.replace(b"B0000000", b"f%07d" % ((i + 1) % count))
        (folder / f"{i}.o").write_bytes(renamed.replace(b"_start", b"%06d" % i) if i else renamed)
    return [*arguments[:-1], *(f"{i}.o" for i in range(count))]


def script_rules(folder: Path, count: int) -> list[str]:
    """A script with a pattern and a symbol for each input section."""
    rules = "".join(f"  at{i} = .; *(.part{i} .part{i}.*)\n" for i in range(count))
    (folder / "script").write_text(f"SECTIONS {{ .text : {{ *(.text)\n{rules}}} }}\n")
    parts = (f'.section .part{i}.code,"ax"\nret' for i in range(count))
    return [*assemble(folder, "x86_64", parts), "-T", "script"]


def segments(folder: Path, count: int) -> list[str]:
    """A script with a memory region, a segment and an output section for each input section."""
    numbers = range(count)
    regions = "".join(f"  m{i} : ORIGIN = {i + 1} * 16, LENGTH = 16\n" for i in numbers)
    headers = "".join(f"  p{i} PT_LOAD;\n" for i in numbers)
    outputs = "".join(f"  .part{i} : {{ *(.part{i}) }} >m{i} :p{i}\n" for i in numbers)
    (folder / "script").write_text(
        f"MEMORY {{ {regions} }} PHDRS {{ {headers} }} SECTIONS {{ {outputs} }}\n")
    parts = (f'.section .part{i},"ax"\nret' for i in numbers)
    return [*assemble(folder, "x86_64", parts), "-T", "script", "-n"]


def orphans(folder: Path, count: int) -> list[str]:
    """Sections of several kinds that no rule names."""
    kinds = ['"a"', '"aw"', '"ax"', '"a",@note']
    parts = (f".section .orphan{i},{kinds[i % len(kinds)]}\n.long 0, 0, 0" for i in range(count))
    return assemble(folder, "x86_64", parts)


def relaxation_sites(folder: Path, count: int) -> list[str]:
    """RISC-V calls that shrink, between alignments that follow them."""
    calls = (f".p2align 3\nf{i}: call f{i // 100 * 100}" for i in range(count))
    return assemble(folder, "riscv64", calls)


SERIES: list[tuple[Callable[[Path, int], list[str]], int]] = [
    (sections, 20_000), (symbols, 20_000), (inputs, 2_000), (script_rules, 2_000),
    (segments, 2_000), (orphans, 2_000), (relaxation_sites, 20_000)]


def cost_of(xld: Path, generate: Callable[[Path, int], list[str]], count: int) -> Cost:
    """Generates the input once, and links it."""
    progress(f"scaling: {count} {generate.__name__}")
    folder = BENCH / "scaling" / f"{generate.__name__}-{count}"
    if not (folder / "args").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "args").write_text("\n".join(generate(folder, count)))
    command = [str(xld), "@args", "-o", str(Condition().output("xld"))]
    cost = median([measure(command, folder) for _ in range(7)])
    progress("")
    return cost


def print_scaling(xld: Path) -> None:
    """A line for each kind of growth."""
    print(heading(["Ten times the", "Count", "ms", "10x: ms", "Time", "Memory", "Linear"]))
    for generate, count in SERIES:
        small, large = cost_of(xld, generate, count), cost_of(xld, generate, count * 10)
        growth = [large.wall / small.wall, large.memory / small.memory]
        print(line([generate.__name__.replace("_", " "), f"{count:,}", number(small.wall),
                    number(large.wall), *(f"{factor:.1f}x" for factor in growth),
                    "yes" if max(growth) <= ALLOWED_GROWTH else "NO"]), flush=True)
