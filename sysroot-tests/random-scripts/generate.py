"""Makes a random link from a seed: objects, a script that GNU ld should accept, and options."""

import random
from dataclasses import dataclass

from elf_files import (
    ALLOC,
    EXECUTE,
    INIT_ARRAY,
    NOBITS,
    NOTE,
    PROGBITS,
    SHN_ABS,
    SHN_COMMON,
    TLS,
    WRITE,
    Isa,
    Object,
    Section,
    Symbol,
)

# Each family of input sections, with its type and flags.
FAMILIES = {
    ".text": (PROGBITS, ALLOC | EXECUTE),
    ".boot": (PROGBITS, ALLOC | EXECUTE),
    ".rodata": (PROGBITS, ALLOC),
    "table": (PROGBITS, ALLOC),
    ".note.x": (NOTE, ALLOC),
    ".tdata": (PROGBITS, ALLOC | WRITE | TLS),
    ".tbss": (NOBITS, ALLOC | WRITE | TLS),
    ".init_array": (INIT_ARRAY, ALLOC | WRITE),
    ".data": (PROGBITS, ALLOC | WRITE),
    ".vars": (PROGBITS, ALLOC | WRITE),
    ".bss": (NOBITS, ALLOC | WRITE),
    ".heap": (NOBITS, ALLOC | WRITE),
    ".info": (PROGBITS, 0),
}
# Each goes before the family that it names.
DATA_SEGMENT = [
    (".tdata", "DATA_SEGMENT_ALIGN(CONSTANT(MAXPAGESIZE), CONSTANT(COMMONPAGESIZE))"),
    (".data", "DATA_SEGMENT_RELRO_END(0, .)"),
    (".info", "DATA_SEGMENT_END(.)"),
]
SORTS = ["SORT", "SORT_BY_ALIGNMENT", "SORT_NONE", "SORT_BY_INIT_PRIORITY", "REVERSE"]
OPERATORS = "+ + + - - * & | ^ < <= > >= == != && ||".split()
OPTIONS = [
    "-n",
    "-N",
    "--gc-sections",
    "--sort-section=name",
    "--sort-section=alignment",
    "--sort-common",
    "--unique=.data.*",
    "-zmax-page-size=0x2000",
    "-zseparate-code",
    "-znoseparate-code",
    "-znorelro",
    "--defsym=given=0x1234",
    "--section-start=.boot=0x7000000",
]


@dataclass
class Case:
    objects: dict[str, Object]  # those whose names begin with "m" go in an archive
    script: list[str]
    options: list[str]


class Generator:
    def __init__(self, seed: int, isa: Isa) -> None:
        self.random = random.Random(seed)
        self.isa = isa
        self.families = [name for name in FAMILIES if name == ".text" or self.chance(0.55)]
        self.files = ["a.o", *(name for name in ("b.o", "c.o", "m1.o", "m2.o") if self.chance(0.5))]
        self.regions = ["rom", "ram"] if self.chance(0.35) else []
        self.has_phdrs = self.chance(0.2)
        self.describes_tls = self.chance(0.7)
        self.options = [option for option in OPTIONS if self.chance(0.04)]
        self.has_entry = "--gc-sections" in self.options or self.chance(0.8)
        self.outputs: list[str] = []  # described so far
        self.later_outputs: list[str] = []
        self.symbols = ["constant"]  # that an expression may read by now
        self.assigned: list[str] = []
        self.lines: list[str] = []
        self.next_address = 0x100000

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def alignment(self) -> int:
        return 1 << self.random.choice([0, 0, 1, 2, 2, 3, 3, 4, 5, 6, 8, 12])

    def number(self) -> str:
        value = self.random.randrange(1 << self.random.choice([2, 4, 8]))
        return self.pick(str(value), hex(value), f"0{value:o}", f"{value % 3}K")

    def fresh_address(self) -> str:
        self.next_address += 0x100000
        return hex(self.next_address + self.random.choice([0, 0, 0, 0x40, 0x123, 0x1000]))

    # ---- Objects ----

    def input_section(self, family: str) -> Section:
        kind, flags = FAMILIES[family]
        size = self.random.choice([0, 1, 3, 4, 8, 13, 16, 40, 100, 5000])
        size = max(size, 1) if flags & TLS else size
        name = family + self.pick("", "", ".a", ".b", ".c", ".10", ".9")
        if kind == NOTE:
            return Section(name, kind, flags, 4, bytes(12))
        if kind == INIT_ARRAY:
            return Section(name, kind, flags, self.isa.word_size, self.random.randbytes(8))
        return Section(name, kind, flags, self.alignment(), self.random.randbytes(size))

    def object(self, name: str) -> Object:
        result = Object()
        if name == "a.o":
            result.sections.append(Section(".text", PROGBITS, ALLOC | EXECUTE, 4, b"\1\2\3\4"))
            result.symbols += [Symbol("_start", 1), Symbol("constant", SHN_ABS, 0x30)]
        families = [self.pick(*self.families) for _ in range(self.random.randrange(1, 9))]
        if name == "a.o":
            families[:0] = [family for family in self.families if FAMILIES[family][1] & TLS]
        for family in families:
            section = self.input_section(family)
            if any(other.name == section.name for other in result.sections):
                continue
            result.sections.append(section)
            index = len(result.sections)
            offset = self.random.randint(0, len(section.data))
            kind = 6 if section.flags & TLS else 0
            result.symbols.append(Symbol(f"{name[:-2]}_{index}", index, offset, 0, kind))
        if self.chance(0.25):
            # Unless they are sorted, GNU ld has a file's commons in the order of a hash table.
            count = 3 if "--sort-common" in self.options else 1
            for alignment in self.random.sample([1, 2, 4, 8, 16], count):
                size = self.random.randrange(1, 50)
                common = Symbol(f"{name[:-2]}_common{alignment}", SHN_COMMON, alignment, size, 1)
                result.symbols.append(common)
        return result

    def add_references(self, source: Object) -> None:
        for section in source.sections:
            if section.type == PROGBITS and len(section.data) >= 8 and self.chance(0.4):
                section.data = bytes(8) + section.data[8:]
                section.refers_to = self.pick("_start", *self.assigned)
                if all(symbol.name != section.refers_to for symbol in source.symbols):
                    source.symbols.append(Symbol(section.refers_to, 0))

    # ---- Expressions ----

    def operand(self) -> str:
        choices = [self.number(), self.number(), ".", ".", self.pick(*self.symbols), "_start"]
        choices.append(f"DEFINED({self.pick('given', 'constant', 's2', 's5')})")
        choices.append(f"CONSTANT({self.pick('MAXPAGESIZE', 'COMMONPAGESIZE')})")
        if self.outputs:
            function = self.pick("ADDR", "LOADADDR", "SIZEOF", "ALIGNOF")
            choices += [f"{function}({self.pick(*self.outputs, *self.later_outputs)})"] * 3
        if self.regions:
            choices.append(f"{self.pick('ORIGIN', 'LENGTH')}({self.pick(*self.regions)})")
        return self.pick(*choices)

    def expression(self, depth: int = 2) -> str:
        if not depth or self.chance(0.3):
            return self.operand()
        a, b = self.expression(depth - 1), self.expression(depth - 1)
        if self.chance(0.5):
            return self.pick("({} {} {})", "{} {} {}").format(a, self.pick(*OPERATORS), b)
        return self.pick(
            f"({a} {self.pick('/', '%', '<<', '>>')} {self.random.randrange(1, 9)})",
            f"{self.pick('-', '~', '!', 'ABSOLUTE', 'ABSOLUTE', 'LOG2CEIL')}({a})",
            f"{self.pick('MIN', 'MAX')}({a}, {b})",
            f"ALIGN({a}, {self.alignment()})",
            f"ALIGN({self.alignment()})",
            f"({self.operand()} ? {a} : {b})",
        )

    def assignment(self) -> str:
        value = "." if self.chance(0.4) else self.expression()
        if len(self.symbols) > 1 and self.chance(0.1):
            return f"{self.pick(*self.symbols[1:])} {self.pick('=', '+=', '-=', '|=')} {value};"
        name = f"s{len(self.assigned)}"
        self.assigned.append(name)
        wrapper = self.pick("", "", "", "", "HIDDEN", "PROVIDE", "PROVIDE_HIDDEN")
        if not wrapper.startswith("PROVIDE"):
            self.symbols.append(name)
        return f"{wrapper}({name} = {value});" if wrapper else f"{name} = {value};"

    def advance(self) -> str:
        return self.pick(
            f". = ALIGN({self.alignment()});",
            f". = ALIGN({self.alignment()});",
            f". = ALIGN(., {self.alignment()});",
            f". += {self.number()};",
            f". = . + {self.number()};",
            f". = ABSOLUTE(.) + {self.number()};",
        )

    # ---- Output sections ----

    def pattern(self, family: str) -> str:
        glob = family + self.pick("", "*", "*", "*", ".*", ".?", ".[ab]", ".c")
        if self.chance(0.1):
            glob = f"EXCLUDE_FILE({self.pick('*b.o', 'a.o', '*m?.o')}) {glob}"
        elif self.chance(0.05):
            glob = f"SORT_BY_NAME(SORT_BY_ALIGNMENT({glob}))"
        elif self.chance(0.25):
            glob = f"{self.pick(*SORTS)}({glob})"
        return glob

    def inputs(self, family: str) -> str:
        if FAMILIES[family][0] == NOBITS and family != ".tbss" and self.chance(0.3):
            return "*(COMMON)"
        files = "*"
        if self.chance(0.2):
            files = self.pick("a.o", "*b.o", "[a-c].o", "*lib.a:", "*lib.a:m1.o", "SORT(*)")
        patterns = [self.pattern(family) for _ in range(self.random.randint(1, 2))]
        text = f"{files}({' '.join(patterns)})"
        if self.chance(0.05):
            flags = self.pick("SHF_WRITE", "!SHF_WRITE", "SHF_ALLOC")
            text = f"INPUT_SECTION_FLAGS({flags}) {text}"
        return f"KEEP({text})" if self.chance(0.3) else text

    def fill(self) -> str:
        return self.pick("0x90", "0x1234", "0xdeadbeef", "0x0102030405", "7", "0x11 + 1")

    def body(self, family: str) -> None:
        is_plain = FAMILIES[family][0] == PROGBITS and not FAMILIES[family][1] & TLS
        for _ in range(self.random.choice([0, 1, 1, 2, 3, 4, 6])):
            roll = self.random.random()
            if roll < 0.45:
                line = self.inputs(family)
            elif roll < 0.5 and is_plain:
                line = self.inputs(self.pick(".text", ".rodata", ".data", ".bss"))
                if "--sort-common" in self.options:  # GNU ld does not fill gaps between commons
                    line = line.replace("COMMON", ".bss")
            elif roll < 0.72:
                line = self.assignment()
            elif roll < 0.88 or not is_plain:
                line = self.advance()
            elif roll < 0.96 or self.lines[-1].endswith("{"):
                line = f"{self.pick('BYTE', 'SHORT', 'LONG', 'QUAD')}({self.expression(1)})"
            else:
                line = f"FILL({self.fill()})"
            self.lines.append(f"    {line}")
        if FAMILIES[family][1] & TLS:
            self.lines.append(f"    KEEP(*({family}*))")

    def heading(self, name: str, family: str) -> str:
        parts = [name]
        is_movable = not FAMILIES[family][1] & TLS
        if not FAMILIES[family][1]:
            parts.append(self.pick("", "0", "0 (INFO)"))
        elif is_movable and not self.regions and self.chance(0.15):
            parts.append(self.pick(self.fresh_address(), f"ALIGN({self.alignment()})", ". + 8"))
        if is_movable and FAMILIES[family][1] and family != ".init_array" and self.chance(0.1):
            parts.append(self.pick("(NOLOAD)", "(NOLOAD)", "(READONLY)", "(COPY)"))
        parts.append(":")
        if is_movable and not self.regions and not self.has_phdrs and self.chance(0.12):
            parts.append(f"AT({self.fresh_address()} + 0x10000000)")
        if self.chance(0.2):
            parts.append(f"ALIGN({self.alignment()})")
        elif self.regions and self.chance(0.1):
            parts.append("ALIGN_WITH_INPUT")
        if self.chance(0.07):
            parts.append(f"SUBALIGN({self.alignment()})")
        elif is_movable and name not in self.later_outputs and self.chance(0.3):
            parts.append(self.pick("ONLY_IF_RO", "ONLY_IF_RW"))
        return " ".join(parts)

    def trailer(self, family: str) -> str:
        flags = FAMILIES[family][1]
        parts = []
        if flags and self.regions and self.chance(0.85):
            ram = ">ram" if self.has_phdrs or self.chance(0.5) else ">ram AT>rom"
            parts.append(ram if flags & WRITE else ">rom")
        if flags and self.has_phdrs and (not self.outputs or self.chance(0.8)):
            parts.append(":data" if flags & WRITE else ":text")
        if self.chance(0.12):
            parts.append(f"={self.fill()}")
        return " ".join(parts)

    def output(self, name: str, family: str) -> None:
        heading = self.heading(name, family)
        self.lines.append(f"  {heading} {{")
        if "ONLY_IF" in heading:
            self.lines.append(f"    *({self.pattern(family)})")
        else:
            self.body(family)
        # Padding that appears only in its trial pass would make GNU ld keep an empty section.
        if "ONLY_IF" not in heading and any("SUBALIGN" in line for line in self.lines):
            self.lines.append("    . += 1;")
        if self.lines[-1].startswith("    ."):  # GNU ld forgets to fill a gap before an orphan
            self.lines.append('    ASSERT(1, "holds");')
        self.lines.append(f"  }} {self.trailer(family)}")
        if name in self.later_outputs:
            self.outputs.append(name)

    def overlay(self) -> None:
        self.lines.append(f"  OVERLAY {self.fresh_address()} : AT({self.fresh_address()}) {{")
        for name in ("ov1", "ov2", "ov3")[: self.random.randint(2, 3)]:
            inputs = self.inputs(self.pick(".text", ".data"))
            self.lines.append(f"    {name} {{ {inputs} LONG(1) }}")
        self.lines += ["  }", f"  . = {self.fresh_address()};"]

    def between_outputs(self) -> None:
        for _ in range(self.random.choice([0, 0, 0, 1, 1, 2, 3])):
            roll = self.random.random()
            if roll < 0.55:
                self.lines.append(f"  {self.assignment()}")
            elif roll < 0.9:
                self.lines.append(f"  {self.advance()}")
            else:
                self.lines.append(f"  . = {self.fresh_address()};")

    def insertion(self) -> None:
        """Adds one section to the built-in script."""
        self.regions, self.has_phdrs = [], False
        family, neighbour = self.random.choice([("table", ".rodata"), (".vars", ".data")])
        self.lines += ["SECTIONS {", f"  {family} : {{"]
        self.lines += [f"    *({self.pattern(family)})", f"    {self.assignment()}", "  }"]
        self.lines.append(f"}} INSERT {self.pick('BEFORE', 'AFTER')} {neighbour}")

    def is_described(self, family: str) -> bool:
        if FAMILIES[family][1] & TLS:
            return family in self.families and self.describes_tls
        return self.chance(0.75 if family in self.families else 0.15)

    def script(self) -> None:
        if self.regions:
            self.lines.append("MEMORY { rom (rx) : o = 0x10000, l = 1M")
            self.lines.append("         ram (w!x) : o = 0x20000000, l = 1M }")
        if self.has_phdrs:
            self.lines.append("PHDRS { text PT_LOAD; data PT_LOAD FLAGS(6); }")
        self.lines += ["ENTRY(_start)" if self.has_entry else "", "SECTIONS {"]
        if self.chance(0.7):
            start = self.pick("0x10000", "0x8123", "0x40000 + SIZEOF_HEADERS")
            self.lines.append(f"  . = {start};")
        if self.chance(0.1):
            self.lines.append(f"  /DISCARD/ : {{ *({self.pick('.text', '.data', 'table')}.b) }}")

        plan = [
            (family if self.chance(0.8) or FAMILIES[family][1] & TLS else f".out{index}", family)
            for index, family in enumerate(FAMILIES)
            if self.is_described(family)
        ]
        self.later_outputs = [
            name for name, family in plan if not FAMILIES[family][1] & TLS and self.chance(0.8)
        ]
        marks = list(DATA_SEGMENT) if not self.regions and self.chance(0.15) else []
        for name, family in plan:
            if family != ".tbss":
                self.between_outputs()
            while marks and list(FAMILIES).index(marks[0][0]) <= list(FAMILIES).index(family):
                self.lines.append(f"  . = {marks.pop(0)[1]};")
            if family == ".vars" and not self.regions and not self.has_phdrs and self.chance(0.2):
                self.overlay()
            self.output(name, family)
        self.lines += [f"  . = {mark};" for _, mark in marks]
        self.between_outputs()
        # GNU ld makes some of these even if they stay empty, and they disturb orphans.
        self.lines.append("  /DISCARD/ : { *(.got* .igot* .iplt .rel*) }")
        self.lines.append("}")


def generate(seed: int, isa: Isa) -> Case:
    generator = Generator(seed, isa)
    objects = {name: generator.object(name) for name in generator.files}
    if generator.chance(0.1):
        generator.insertion()
    else:
        generator.script()
    for source in objects.values():
        generator.add_references(source)
    return Case(objects, generator.lines, generator.options)
