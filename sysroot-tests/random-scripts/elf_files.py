"""Writes small ELF objects and archives, and reads linked files, without starting any tool."""

import mmap
import struct
from dataclasses import dataclass, field

PROGBITS, SYMTAB, STRTAB, RELA, NOTE, NOBITS, REL, INIT_ARRAY = 1, 2, 3, 4, 7, 8, 9, 14
WRITE, ALLOC, EXECUTE, TLS = 1, 2, 4, 0x400
SHN_ABS, SHN_COMMON = 0xFFF1, 0xFFF2
PT_LOAD = 1

Data = bytes | mmap.mmap


@dataclass(frozen=True)
class Isa:
    triple: str
    emulation: str
    machine: int
    flags: int
    word_size: int
    word_relocation: int
    relocation_section: int = RELA


ISAS = {
    "x86_64": Isa("x86_64-linux-gnu", "elf_x86_64", 62, 0, 8, 1),
    "aarch64": Isa("aarch64-linux-gnu", "aarch64linux", 183, 0, 8, 257),
    "riscv64": Isa("riscv64-linux-gnu", "elf64lriscv", 243, 5, 8, 2),
    "loongarch64": Isa("loongarch64-linux-gnu", "elf64loongarch", 258, 0x43, 8, 2),
    "i386": Isa("x86_64-linux-gnu", "elf_i386", 3, 0, 4, 1, REL),
    "rv32": Isa("riscv64-linux-gnu", "elf32lriscv", 243, 5, 4, 1),
}


@dataclass
class Section:
    name: str
    type: int
    flags: int
    alignment: int
    data: bytes
    address: int = 0
    load_address: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    entry_size: int = 0
    refers_to: str = ""  # the symbol whose address goes in the first word


@dataclass
class Symbol:
    name: str
    section: int  # 1 for the first, 0 if undefined
    value: int = 0
    size: int = 0
    type: int = 0


@dataclass
class Object:
    sections: list[Section] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)


def layout(isa: Isa, fields: str) -> struct.Struct:
    """A record in which W stands for a word."""
    return struct.Struct("<" + fields.replace("W", "Q" if isa.word_size == 8 else "I"))


HEADER = "16sHHIWWWIHHHHHH"
SECTION_HEADER = "IIWWWWIIWW"


def add_string(table: bytearray, text: str) -> int:
    table += text.encode() + b"\0"
    return len(table) - len(text) - 1


def pack_symbol(isa: Isa, name: int, symbol: Symbol) -> bytes:
    info = 0x10 | symbol.type
    if isa.word_size == 8:
        return struct.pack("<IBBHQQ", name, info, 0, symbol.section, symbol.value, symbol.size)
    return struct.pack("<IIIBBH", name, symbol.value, symbol.size, info, 0, symbol.section)


def table_sections(isa: Isa, source: Object, strings: bytearray) -> list[Section]:
    """The symbol table and the relocations, which follow the object's own sections."""
    word = isa.word_size
    table_index = len(source.sections) + 1
    records = [pack_symbol(isa, add_string(strings, s.name), s) for s in source.symbols]
    size = 24 if word == 8 else 16
    table = Section(".symtab", SYMTAB, 0, word, bytes(size) + b"".join(records))
    table.info, table.entry_size = 1, size
    tables = [table]
    names = [symbol.name for symbol in source.symbols]
    for index, section in enumerate(source.sections, 1):
        if not section.refers_to:
            continue
        info = (names.index(section.refers_to) + 1) << (32 if word == 8 else 8)
        has_addend = isa.relocation_section == RELA
        record = layout(isa, "WW").pack(0, info | isa.word_relocation) + bytes(word * has_addend)
        name = (".rela" if has_addend else ".rel") + section.name
        relocations = Section(name, isa.relocation_section, 0, word, record)
        relocations.link, relocations.info, relocations.entry_size = table_index, index, len(record)
        tables.append(relocations)
    table.link = table_index + len(tables)
    return tables


def pack_object(isa: Isa, source: Object) -> bytes:
    strings = bytearray(1)
    string_table = Section(".strtab", STRTAB, 0, 1, b"")
    sections = [*source.sections, *table_sections(isa, source, strings), string_table]
    names = [add_string(strings, section.name) for section in sections]
    string_table.data = bytes(strings)

    header, record = layout(isa, HEADER), layout(isa, SECTION_HEADER)
    body = bytearray(64)
    headers = bytearray(record.size)
    for name, s in zip(names, sections):
        place = (name, s.type, s.flags, 0, len(body), len(s.data))
        headers += record.pack(*place, s.link, s.info, s.alignment, s.entry_size)
        body += s.data + bytes(-len(s.data) % 8)
    identity = (b"\x7fELF" + bytes([isa.word_size // 4, 1, 1]), 1, isa.machine, 1)
    tables = (header.size, 0, 0, record.size, len(sections) + 1, len(sections))
    header.pack_into(body, 0, *identity, 0, 0, len(body), isa.flags, *tables)
    return bytes(body + headers)


def pack_archive(members: dict[str, bytes]) -> bytes:
    archive = b"!<arch>\n"
    for name, data in members.items():
        archive += f"{name + '/':<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode()
        archive += data + b"\n" * (len(data) % 2)
    return archive


@dataclass
class Segment:
    type: int
    flags: int
    offset: int
    address: int
    load_address: int
    file_size: int
    memory_size: int


@dataclass
class Program:
    entry: int
    sections: list[Section]
    segments: list[Segment]
    symbols: dict[str, tuple[int, str]]  # the value and the section's name


def read_segments(isa: Isa, data: Data, start: int, count: int) -> list[Segment]:
    record = layout(isa, "IIWWWWWW")
    segments = []
    for fields in record.iter_unpack(data[start : start + count * record.size]):
        order = range(7) if isa.word_size == 8 else (0, 6, 1, 2, 3, 4, 5)
        segments.append(Segment(*(fields[i] for i in order)))
    return segments


def string_at(table: bytes, offset: int) -> str:
    return table[offset : table.index(0, offset)].decode()


def read_symbols(isa: Isa, sections: list[Section]) -> dict[str, tuple[int, str]]:
    record, wanted = ("<IBBHQQ", (0, 3, 4)) if isa.word_size == 8 else ("<IIIBBH", (0, 5, 1))
    symbols = {}
    for table in (section for section in sections if section.type == SYMTAB):
        for fields in struct.iter_unpack(record, table.data):
            name, index, value = (fields[i] for i in wanted)
            if name and index:
                home = "*ABS*" if index == SHN_ABS else sections[index].name
                symbols[string_at(sections[table.link].data, name)] = (value, home)
    return symbols


def find_load_address(section: Section, offset: int, segments: list[Segment]) -> int:
    for segment in (segment for segment in segments if segment.type == PT_LOAD):
        if not section.size:  # it may seem to lie in either of two segments
            break
        distance = section.address - segment.address
        room = segment.memory_size if section.type == NOBITS else segment.file_size
        if 0 <= distance <= room - section.size and (
            section.type == NOBITS or offset - segment.offset == distance
        ):
            return segment.load_address + distance
    return section.address


def read_program(isa: Isa, data: Data) -> Program:
    header = layout(isa, HEADER).unpack_from(data)
    segments = read_segments(isa, data, header[5], header[10])
    record = layout(isa, SECTION_HEADER)
    records = list(record.iter_unpack(data[header[6] : header[6] + header[12] * record.size]))
    names_offset, names_size = records[header[13]][4:6]
    names = data[names_offset : names_offset + names_size]
    sections = []
    for name, kind, flags, address, offset, size, link, _, alignment, _ in records:
        contents = b"" if kind == NOBITS else data[offset : offset + size]
        section = Section(string_at(names, name), kind, flags, alignment, contents, address)
        section.size, section.link = size, link
        section.load_address = find_load_address(section, offset, segments)
        sections.append(section)
    return Program(header[4], sections, segments, read_symbols(isa, sections))
