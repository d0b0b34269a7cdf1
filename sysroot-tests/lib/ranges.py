#!/usr/bin/env python3
"""Links each relocation of a generated table at both limits of its range, and just beyond them.

Usage: ranges.py TABLE.tsv EMULATION XLD GNU_LD

xld must accept the limits and refuse the rest, and write the same bytes as GNU ld. GNU ld must
refuse the rest too, or be seen to truncate it.
Where GNU ld cannot link a relocation, its bytes for another with the same field stand in.
The objects are made here, as an assembler does not know every relocation.
"""

import re
import struct
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PAGE = 4096
MASK = 2**64 - 1
CODE_SIZE = 16
TLS_SIZE = 16
SLOTS = {"GOT", "GOT_OR_TLSGD", "GOTTP", "TLSGD", "TLSLD", "TLSDESC"}
THREAD_LOCAL = {"GOTTP", "TLSGD", "TLSLD", "TLSDESC", "TP", "DTP"}

# The probes at which GNU ld 2.44 draws the limit elsewhere than the psABI.
GNU_DEPARTURES = r"R_AARCH64_(ABS\d+|TLS.._MOVW_D?TPREL_G\d) lowest|R_LARCH_CALL36 (lowest|above)"


@dataclass(frozen=True)
class Isa:
    machine: int
    flags: int
    word_size: int
    tls_start: int  # the offset of the first variable from the thread pointer
    has_addends: bool = True


ISAS = {
    "elf_x86_64": Isa(62, 0, 8, -TLS_SIZE),
    "elf_i386": Isa(3, 0, 4, -TLS_SIZE, has_addends=False),
    "aarch64linux": Isa(183, 0, 8, 16),
    "elf64lriscv": Isa(243, 5, 8, 0),
    "elf32lriscv": Isa(243, 5, 4, 0),
    "elf64loongarch": Isa(258, 0x43, 8, 0),
}


class Row:
    def __init__(self, line: str) -> None:
        self.name, number, value, self.field, _, low, high, alignment, _ = line.split("\t")
        self.number = int(number)
        self.source = re.findall(r"(\w+)\+A", value)[0]
        self.counts_from_got = "-GOTBASE" in value or "got_page" in value
        self.from_page = "page(" in value
        self.is_relative = not self.counts_from_got and (
            self.from_page or value.endswith("-P") or value.startswith("relative(")
        )
        step = PAGE if self.from_page and self.is_relative else int(alignment)
        lowest, highest = int(low), int(high) // step * step
        # A value of mixed bits shows a field whose parts are in the wrong order.
        mixed = highest * 5 // 7 // step * step
        self.inside = {"lowest": lowest, "highest": highest, "mixed": mixed}
        self.outside = {"below": lowest - step, "above": highest + step}
        if int(alignment) > 1:
            self.outside["misaligned"] = highest + 1


@dataclass
class Setup:
    """What a probe may vary."""

    place: int
    symbol: int = 0  # counts from the start of its section
    addend: int = 0


@dataclass
class Result:
    messages: str
    code: bytes | None = None  # None if the link failed
    slot: int = 0
    got_base: int = 0


Results = dict[str, Result]


def make_object(isa: Isa, row: Row, setup: Setup) -> bytes:
    wide = isa.word_size == 8
    word, mask = ("Q", MASK) if wide else ("I", 2**32 - 1)

    def symbol(name: int, info: int, section: int, value: int) -> bytes:
        if wide:
            return struct.pack("<IBBHQQ", name, info, 0, section, value & mask, 0)
        return struct.pack("<IIIBBH", name, value & mask, 0, info, 0, section)

    # A branch to a label of its own section gets no thunk, so its range shows.
    goal = (0x16, 2) if row.source in THREAD_LOCAL else (0x10, 1)
    # GNU ld does not wrap a 32-bit section's offsets around, so there the goal is absolute.
    absolute_goal = symbol(1, 0x10, 0xFFF1, setup.place + setup.symbol)
    symbols = symbol(0, 0, 0, 0) + (symbol(1, *goal, setup.symbol) if wide else absolute_goal)
    if row.counts_from_got or row.source == "GOTBASE":
        symbols += symbol(6, 0x10, 0, 0)
    index = 2 if row.source == "GOTBASE" else 1
    reloc = struct.pack(f"<2{word}", 0, index << (32 if wide else 8) | row.number)
    if isa.has_addends:
        reloc += struct.pack(f"<{word}", setup.addend & mask)
    # Name, type, flags, link, info, entry size, contents.
    sections = [
        (".text", 1, 0x6, 0, 0, 0, bytes(CODE_SIZE)),
        (".tdata", 1, 0x403, 0, 0, 0, bytes(TLS_SIZE)),
        (".symtab", 2, 0, 6, 1, 24 if wide else 16, symbols),
        (".rela.text" if isa.has_addends else ".rel.text", 4 if isa.has_addends else 9)
        + (0x40, 3, 1, len(reloc), reloc),
        (".note.GNU-stack", 1, 0, 0, 0, 0, b""),
    ]
    names = b"\0goal\0_GLOBAL_OFFSET_TABLE_\0.strtab\0"
    names += b"".join(section[0].encode() + b"\0" for section in sections)
    sections.append((".strtab", 3, 0, 0, 0, 0, names))

    header = struct.Struct(f"<16sHHI3{word}I6H")
    entry = struct.Struct(f"<II4{word}II2{word}")
    table, contents = bytes(entry.size), b""
    for name, kind, flags, link, info, entry_size, data in sections:
        offset = header.size + (len(sections) + 1) * entry.size + len(contents)
        start = names.index(b"\0" + name.encode() + b"\0") + 1
        table += entry.pack(start, kind, flags, 0, offset, len(data), link, info, 1, entry_size)
        contents += data + bytes(-len(data) % 8)
    identity = b"\x7fELF" + bytes([isa.word_size // 4, 1, 1])
    sizes = (header.size, 0, 0, entry.size, len(sections) + 1, len(sections))
    head = header.pack(identity, 1, isa.machine, 1, 0, 0, header.size, isa.flags, *sizes)
    return head + table + contents


def read_output(isa: Isa, image: bytes, result: Result) -> None:
    """Finds the relocated code, and in 64-bit files the symbol's slot and the GOT's base."""
    word = "Q" if isa.word_size == 8 else "I"
    table, size, count = struct.unpack_from(f"<{word}10x2H", image, 24 + 2 * isa.word_size)
    sections = [struct.unpack_from(f"<II4{word}I", image, table + i * size) for i in range(count)]
    slots = []
    for _, kind, flags, _, offset, length, link in sections:
        data = image[offset : offset + length]
        if kind == 1 and flags & 4 and length == CODE_SIZE:
            result.code = data
        elif kind == 4 and word == "Q":
            slots += [place for place, info, _ in struct.iter_unpack("<3Q", data) if info]
        elif kind == 2 and word == "Q":
            for name, value in struct.iter_unpack("<I4xQ8x", data):
                if image.startswith(b"_GLOBAL_OFFSET_TABLE_\0", sections[link][4] + name):
                    result.got_base = value
    result.slot = min(slots, default=0)


class Linker:
    def __init__(self, program: str, emulation: str) -> None:
        self.command = [program, "-m", emulation, "--no-relax", "-e0", "-Tprobe.ld", "-oprobe"]
        self.isa = ISAS[emulation]
        # So high that no address is near zero, which would allow other instructions.
        self.base = 1 << (44 if self.isa.word_size == 8 else 28)

    def link(self, row: Row, setup: Setup) -> Result:
        Path("probe.o").write_bytes(make_object(self.isa, row, setup))
        Path("probe.ld").write_text(
            f"SECTIONS {{ .text {setup.place:#x} : {{ *(.text) }} . = {self.base:#x};"
            " .got : { *(.got) } .got.plt : { *(.got.plt) } .plt : { *(.plt) }"
            " .tdata : { *(.tdata) } .dynsym : { *(.dynsym) } }"
        )
        # In a shared object slots stay as they are, and a relocation tells where each is.
        shared = ["-shared"] if row.source in SLOTS | {"DTP"} else []
        run = subprocess.run([*self.command, *shared, "probe.o"], capture_output=True, check=False)
        result = Result(run.stderr.decode())
        if run.returncode == 0:
            read_output(self.isa, Path("probe").read_bytes(), result)
        return result

    def near_link(self, row: Row) -> Result:
        """A link well inside the range, which shows where this linker puts things."""
        near = Setup(self.base - 4 * PAGE)
        if row.source in SLOTS | {"GOTBASE"}:
            return self.link(row, near)
        return self.link(row, self.setup_for(row, 0, Result("")))

    def setup_for(self, row: Row, value: int, near: Result) -> Setup:
        place = self.base - 4 * PAGE
        if row.source in SLOTS and row.counts_from_got:
            start = near.got_base & -PAGE if row.from_page else near.got_base
            return Setup(place, addend=value - (near.slot - start))
        if row.source in SLOTS:
            # Some ISAs round an address to the nearest page, but not one this close to its start.
            return Setup((near.slot & -PAGE if row.from_page else near.slot) - value)
        if row.source == "GOTBASE":
            return Setup(place, addend=value - (near.got_base - place))
        if row.source == "SIZE":
            return Setup(place, addend=value)
        if row.source in THREAD_LOCAL:
            return Setup(place, value - (self.isa.tls_start if row.source == "TP" else 0))
        if row.counts_from_got:
            return Setup(place, value + (near.got_base or self.base) - place)
        return Setup(place, value if row.is_relative else value - place)

    def probe(self, row: Row) -> Results:
        near = self.near_link(row)
        if near.code is None or "unsupported" in near.messages:
            return {}
        values = row.inside | row.outside
        return {key: self.link(row, self.setup_for(row, values[key], near)) for key in values}

    def wraps(self, row: Row, value: int, result: Result) -> bool:
        """Whether the linker wrote for the value just what it writes for a different one."""
        near = self.near_link(row)
        span = row.outside["above"] - row.inside["lowest"]
        others = [value + span, value - span, value + span // 2, value - span // 2, value - 1]
        others = [v for v in others if row.inside["lowest"] <= v <= row.inside["highest"]]
        return any(self.link(row, self.setup_for(row, v, near)).code == result.code for v in others)


def ask_gnu_ld(gnu_ld: Linker, row: Row) -> Results:
    # Only an addend moves a slot away from the GOT's base, and GNU ld drops it.
    if row.source in SLOTS and row.counts_from_got:
        return {}
    results = gnu_ld.probe(row).items()
    return {k: v for k, v in results if not re.fullmatch(GNU_DEPARTURES, f"{row.name} {k}")}


def check_verdicts(row: Row, ours: Results, gnu: Results, gnu_ld: Linker) -> list[str]:
    faults = [] if ours else ["xld cannot link it"]
    for key, result in ours.items():
        if (result.code is not None) != (key in row.inside):
            faults.append(f"xld misjudges the {key} value: {result.messages}")
        elif result.code is None and row.name not in result.messages:
            faults.append(f"the error for the {key} value does not name it: {result.messages}")
    for key, result in gnu.items():
        if result.code is None and key in row.inside:
            faults.append(f"GNU ld refuses the {key} value: {result.messages}")
        if result.code and key in row.outside and not gnu_ld.wraps(row, row.outside[key], result):
            faults.append(f"GNU ld finds room for the {key} value")
    return faults


def main() -> None:
    table, emulation, xld_path, gnu_path = sys.argv[1:]
    rows = [Row(line) for line in Path(table).read_text().splitlines() if line[0] != "#"]
    xld, gnu_ld = Linker(xld_path, emulation), Linker(gnu_path, emulation)
    ours = {row: xld.probe(row) for row in rows}
    gnu = {row: ask_gnu_ld(gnu_ld, row) for row in rows}
    faults: list[tuple[Row, str]] = []
    for row in rows:
        faults += [(row, fault) for fault in check_verdicts(row, ours[row], gnu[row], gnu_ld)]

    def codes(results: Results, row: Row) -> dict[tuple[str, int], bytes]:
        linked = {key: result.code for key, result in results.items() if key in row.inside}
        return {(row.field, row.inside[key]): code for key, code in linked.items() if code}

    by_field = {key: code for row in rows for key, code in codes(gnu[row], row).items()}
    compared = 0
    for row in rows:
        expected = by_field | codes(gnu[row], row)
        for key, code in codes(ours[row], row).items():
            compared += key in expected
            if expected.get(key, code) != code:
                faults.append((row, f"{key[1]:#x} gives {code.hex()}, not {expected[key].hex()}"))
    for row, fault in faults:
        print(f"{row.name}: {fault}")
    known = sum(bool(results) for results in gnu.values())
    print(f"{len(rows)} relocations, {known} also by GNU ld, {compared} fields compared")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
