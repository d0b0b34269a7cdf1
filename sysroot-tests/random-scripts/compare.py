#!/usr/bin/env python3
"""Links random scripts with xld and GNU ld, and fails on any difference in the results."""

import argparse
import difflib
import mmap
import re
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from elf_files import (
    ALLOC,
    ISAS,
    NOBITS,
    PT_LOAD,
    STRTAB,
    SYMTAB,
    Data,
    Isa,
    Program,
    pack_archive,
    pack_object,
    read_program,
)
from generate import Case, generate

LARGEST_IMAGE = 1 << 20
REFUSED = ["refused"]
# With these GNU ld says that the script makes no sense, though it may still write a file.
UNSOUND = re.compile("not adjacent|can't be allocated|adjusted to|not in segment|internal error")
UNLOADED = [".info", ".out12"]  # moving the location counter allocates them, but does not load them
UNUSED_SYMBOLS = ["_TLS_MODULE_BASE_"]  # GNU ld defines them even if nothing refers to them


def write_inputs(case: Case, isa: Isa, directory: Path) -> list[str]:
    """Returns the arguments of the link."""
    (directory / "script").write_text("\n".join(case.script) + "\n")
    arguments = ["-m", isa.emulation, "-T", "script", *case.options]
    members = {}
    for name, source in case.objects.items():
        if name.startswith("m"):
            members[name] = pack_object(isa, source)
        else:
            (directory / name).write_bytes(pack_object(isa, source))
            arguments.append(name)
    if members:
        (directory / "lib.a").write_bytes(pack_archive(members))
        arguments += ["--whole-archive", "lib.a"]
    return arguments


def link(linker: str, arguments: list[str], output: Path) -> Data | None:
    command = [linker, *arguments, "-o", output.name]
    result = subprocess.run(command, cwd=output.parent, capture_output=True, timeout=60)
    output.with_suffix(".log").write_bytes(" ".join(command).encode() + b"\n" + result.stderr)
    if result.returncode not in (0, 1):
        raise RuntimeError(f"{linker} ended with status {result.returncode}")
    if result.returncode:
        return None
    if not output.stat().st_size:
        return b""
    with output.open("rb") as file:  # a segment may span a hole of 500 MB
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def describe(program: Program) -> list[str]:
    facts = [f"entry {program.entry:#x}"]
    for s in program.sections[1:]:
        if s.type not in (SYMTAB, STRTAB) and s.name not in (".comment", ".riscv.attributes"):
            facts.append(
                f"section {s.name} type {s.type} flags {s.flags:#x} at {s.address:#x} "
                f"loaded at {s.load_address:#x} size {s.size:#x} alignment {s.alignment} "
                f"checksum {zlib.crc32(s.data):#x}"
            )
    for p in program.segments:
        facts.append(
            f"segment {p.type:#x} flags {p.flags} at {p.address:#x} loaded at {p.load_address:#x}"
            + (f" size {p.file_size:#x} of {p.memory_size:#x}" if p.type == PT_LOAD else "")
        )
    for name, (value, home) in sorted(program.symbols.items()):
        if name not in UNUSED_SYMBOLS:
            facts.append(f"symbol {name} {value:#x} in {home}")
    return facts


def flat_image(program: Program) -> bytes | None:
    """What `objcopy -O binary` makes of the program, or None if that is large."""
    loaded = [s for s in program.sections if s.flags & ALLOC and s.type != NOBITS and s.size]
    start = min((s.load_address for s in loaded), default=0)
    size = max((s.load_address + s.size for s in loaded), default=0) - start
    if size > LARGEST_IMAGE or any(s.name in UNLOADED for s in loaded):
        return None
    image = bytearray(size)
    for s in loaded:
        image[s.load_address - start : s.load_address - start + s.size] = s.data
    return bytes(image)


def results(case: Case, isa: Isa, xld: str, directory: Path) -> tuple[list[str], list[str]]:
    """What GNU ld and xld make of the case."""
    arguments = write_inputs(case, isa, directory)
    theirs = link(f"{isa.triple}-ld.bfd", arguments, directory / "gnu")
    if UNSOUND.search((directory / "gnu.log").read_text()):
        return REFUSED, REFUSED
    ours = link(xld, arguments, directory / "xld")
    actual = describe(read_program(isa, ours)) if ours else REFUSED
    if not theirs:
        return REFUSED, actual
    program = read_program(isa, theirs)
    image = flat_image(program)
    # A flat file has no headers, which would move everything.
    has_headers = any("SIZEOF_HEADERS" in line or "INSERT" in line for line in case.script)
    if ours and image is not None and not has_headers:
        flat = link(xld, [*arguments, "--oformat=binary"], directory / "flat")
        if flat is None or flat[:] != image:
            actual.append("another flat image")
    return describe(program), actual


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xld", type=Path)
    parser.add_argument("isa", choices=ISAS)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--keep", type=Path, help="a directory for the files of the last link")
    arguments = parser.parse_args()
    isa = ISAS[arguments.isa]
    refused = different = 0
    with tempfile.TemporaryDirectory() as scratch:
        directory = arguments.keep or Path(scratch)
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
            case = generate(seed, isa)
            expected, actual = results(case, isa, str(arguments.xld.absolute()), directory)
            refused += expected == REFUSED
            if expected != actual:
                different += 1
                changes = difflib.unified_diff(expected, actual, "GNU ld", "xld", n=0, lineterm="")
                print(f"seed {seed} differs:", *changes, sep="\n  ")
    print(f"{arguments.count - refused} linked, {refused} refused, {different} different")
    return int(different > 0 or 2 * refused > arguments.count)


if __name__ == "__main__":
    sys.exit(main())
