#!/usr/bin/env python3
"""Edits a generated program at random and relinks it after each edit.

usage: random_edits.py BIN_DIRECTORY TRIPLE SEED EDITS RUNNER...

Each relink must equal a clean link, byte for byte, and the program must print what the generator
computes. Edits that keep a file's symbols and references must mostly take the fast path.
"""

import collections
import pathlib
import random
import re
import subprocess
import sys
from typing import Any

# What a function does next: a kind, and a number or a string.
Step = tuple[str, Any]

MASK = 0xFFFFFFFF
EDITS_PER_PROGRAM = 50
# Compiler flags, link flags, and where the generated files go.
STYLES = [
    ("-O0 -g -fPIE", "-pie", "objects"),
    ("-O1 -g -fPIE -ffunction-sections -fdata-sections", "-pie -Wl,--gc-sections", "archive"),
    ("-O0 -g -fPIC", "-pie", "library"),
    ("-O1 -fno-pie", "-static -Wl,--gc-sections", "objects"),
    ("-O1 -g -fPIC -fvisibility=protected", "-pie -Wl,-z,pack-relative-relocs", "library"),
    ("-O0 -gdwarf-4 -fno-pie", "-no-pie -rdynamic", "archive"),
]
PRELUDE = """
template <unsigned N> __attribute__((noinline)) unsigned scale(unsigned x) { return x * N + 1; }
__attribute__((noipa)) static unsigned sum(const char *s) {
  unsigned total = 0;
  while (*s) total += *s++;
  return total;
}
"""


def run(*command: str) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{' '.join(command)}\n{result.stdout}{result.stderr}")
    return result.stdout


class Program:
    """A function calls only those with smaller numbers, and at most one, so all of them end soon."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.serial = 0
        self.files: dict[int, None] = {}
        self.functions: dict[int, tuple[int, list[Step]]] = {}
        self.data: dict[int, tuple[int, list[int]]] = {}
        self.roots: list[int] = []
        for _ in range(4):
            self.add_file()

    def number(self) -> int:
        self.serial += 1
        return self.serial

    def arithmetic(self) -> Step:
        return ("multiply", self.rng.randrange(0x1001, 0x7000) | 1)

    def add_file(self) -> None:
        file = self.number()
        self.files[file] = None
        self.add_data(file)
        for _ in range(3):
            self.add_function(file)

    def add_data(self, file: int | None = None) -> None:
        values = [self.rng.randrange(1, 999) for _ in range(self.rng.randrange(1, 9))]
        self.data[self.number()] = (file or self.rng.choice(list(self.files)), values)

    def add_function(self, file: int | None = None) -> None:
        rng = self.rng
        body = [self.arithmetic(), ("string", f"text {self.serial}")]
        body += [("data", rng.choice(list(self.data))), ("template", rng.randrange(3, 7))]
        if self.functions:
            body.append((rng.choice(["call", "pointer"]), rng.choice(list(self.functions))))
        number = self.number()
        self.functions[number] = (file or rng.choice(list(self.files)), body)
        if not self.roots or rng.random() < 0.7:
            self.roots.append(number)

    def body(self) -> list[Step]:
        return self.rng.choice(list(self.functions.values()))[1]

    def forget(self, gone: list[int]) -> None:
        for table in (self.functions, self.data):
            for number in gone:
                table.pop(number, None)
        for _, body in self.functions.values():
            body[:] = [s for s in body if s[0] not in ("call", "pointer", "data") or s[1] not in gone]
        self.roots = [root for root in self.roots if root not in gone]

    def change_constant(self) -> None:
        self.body()[0] = self.arithmetic()

    def grow(self) -> None:
        self.body().extend(self.arithmetic() for _ in range(self.rng.randrange(1, 4)))

    def shrink(self) -> None:
        body = self.body()
        body[1:] = [s for s in body[1:] if s[0] != "multiply"]

    def reorder(self) -> None:
        body = self.body()
        body[2:] = self.rng.sample(body[2:], len(body) - 2)

    def change_string(self) -> None:
        self.body()[1] = ("string", "edited " * self.rng.randrange(1, 5))

    def change_data(self) -> None:
        values = self.rng.choice(list(self.data.values()))[1]
        values[:] = [self.rng.randrange(1, 999) for _ in range(self.rng.randrange(1, 9))]

    def use_template(self) -> None:
        self.body().append(("template", self.rng.randrange(3, 12)))

    def drop_template(self) -> None:
        body = self.body()
        body[:] = [s for s in body if s[0] != "template"]

    def remove_function(self) -> None:
        if len(self.functions) > 6:
            self.forget([self.rng.choice(list(self.functions))])

    def remove_data(self) -> None:
        if len(self.data) > 3:
            self.forget([self.rng.choice(list(self.data))])

    def remove_file(self) -> None:
        file = self.rng.choice(list(self.files))
        gone = [n for table in (self.functions, self.data) for n in table if table[n][0] == file]
        if set(self.functions) - set(gone) and set(self.data) - set(gone):
            self.forget(gone)
            del self.files[file]

    def change_liveness(self) -> None:
        self.roots = sorted(set(self.roots) ^ {self.rng.choice(list(self.functions))})

    def evaluate(self, number: int, x: int) -> int:
        for kind, operand in self.functions[number][1]:
            if kind == "multiply":
                x = x * operand ^ x >> 7
            elif kind == "string":
                x += sum(operand.encode())
            elif kind == "data":
                x += self.data[operand][1][0]
            elif kind == "template":
                x = x * operand + 1
            else:
                x = self.evaluate(operand, x)
            x &= MASK
        return x

    def source(self, file: int) -> str:
        forms = {
            "multiply": "x = x * {}u ^ x >> 7;",
            "string": 'x += sum("{}");',
            "data": "x += d{}[0];",
            "template": "x = scale<{}>(x);",
            "call": "x = f{}(x);",
            "pointer": "{{ static unsigned (*volatile p)(unsigned) = f{}; x = p(x); }}",
        }
        bodies = {n: body for n, (home, body) in self.functions.items() if home == file}
        used = sorted({s for body in bodies.values() for s in body if isinstance(s[1], int)})
        lines = [PRELUDE]
        lines += [f"extern unsigned d{n}[];" for kind, n in used if kind == "data"]
        lines += [f"unsigned f{n}(unsigned);" for kind, n in used if kind in ("call", "pointer")]
        for number, (home, values) in self.data.items():
            if home == file:
                lines.append(f"unsigned d{number}[] = {{{', '.join(map(str, values))}}};")
        for number, body in bodies.items():
            lines.append(f"__attribute__((noipa)) unsigned f{number}(unsigned x) {{")
            lines += [forms[kind].format(operand) for kind, operand in body] + ["return x; }"]
        return "\n".join(lines) + "\n"

    def main_source(self) -> str:
        declarations = "".join(f"unsigned f{root}(unsigned);\n" for root in self.roots)
        calls = "".join(f"x = f{root}(x);\n" for root in self.roots)
        return (
            f'extern "C" int printf(const char *, ...);\n{declarations}'
            f'int main() {{ unsigned x = 1;\n{calls}printf("%u\\n", x); }}\n'
        )

    def expected(self) -> str:
        x = 1
        for root in self.roots:
            x = self.evaluate(root, x)
        return f"{x}\n"


SMALL_EDITS = ["change_constant", "grow", "shrink", "reorder", "change_string", "change_data"]
OTHER_EDITS = (
    "add_function remove_function add_data remove_data use_template drop_template add_file "
    "remove_file change_liveness"
).split()


class Builder:
    def __init__(self, linker: str, triple: str, style: tuple[str, str, str]) -> None:
        self.triple = triple
        self.driver = [f"{triple}-gcc", f"-B{linker}", "-Wl,--incremental,--time,--build-id"]
        self.compile_flags, self.link_flags, self.packing = style
        self.sources: dict[str, str] = {}

    def compile(self, name: str, source: str) -> str:
        if self.sources.get(name) != source:
            self.sources[name] = source
            pathlib.Path(f"{name}.cc").write_text(source)
            flags = self.compile_flags.replace("protected", "default" if name == "main" else "protected")
            run(f"{self.triple}-g++", "-c", "-fno-exceptions", *flags.split(), f"{name}.cc")
        return f"{name}.o"

    def link(self, output: str, *arguments: str) -> str:
        """Returns the path that the relink took."""
        report = run(*self.driver, "-o", output, *arguments)
        for stale in pathlib.Path("clean").iterdir():
            stale.unlink()
        run(*self.driver, "-o", f"clean/{output}", *arguments)
        path: str = re.findall("^incremental: (.*)", report, re.M)[0]
        if pathlib.Path(output).read_bytes() != pathlib.Path("clean", output).read_bytes():
            sys.exit(f"{output} differs from a clean link after: {path}")
        return path

    def build(self, program: Program) -> str:
        objects = [self.compile(f"f{file}", program.source(file)) for file in program.files]
        main = self.compile("main", program.main_source())
        flags = self.link_flags.split()
        if self.packing == "library":
            path = self.link("libf.so", "-shared", "-Wl,-soname,libf.so", *flags[1:], *objects)
            self.link("app", *flags, main, "libf.so", "-Wl,-rpath,$ORIGIN")
            return path
        if self.packing == "archive":
            pathlib.Path("libf.a").unlink(missing_ok=True)
            run(f"{self.triple}-ar", "rc", "libf.a", *objects)
            objects = ["libf.a"]
        return self.link("app", *flags, main, *objects)


def main() -> None:
    linker, triple, seed, count, *runner = sys.argv[1:]
    pathlib.Path("clean").mkdir(exist_ok=True)
    paths: collections.Counter[str] = collections.Counter()
    small = fast = 0
    for step in range(int(count)):
        if step % EDITS_PER_PROGRAM == 0:
            number = int(seed) + step // EDITS_PER_PROGRAM
            rng = random.Random(number)
            program = Program(rng)
            builder = Builder(linker, triple, STYLES[number % len(STYLES)])
            builder.build(program)
        edit = rng.choice(SMALL_EDITS if rng.random() < 0.75 else OTHER_EDITS)
        getattr(program, edit)()
        path = builder.build(program)
        if run(*runner, "./app") != program.expected():
            sys.exit(f"wrong result in step {step}, {edit}: {path}")
        paths[re.sub(r"\S*\d+\S*", "N", path)] += 1
        small += edit in SMALL_EDITS
        fast += edit in SMALL_EDITS and path.startswith("relinked")
    for path, times in paths.most_common():
        print(f"{times:6} {path}")
    print(f"{count} edits; {fast} of {small} small ones took the fast path")
    sys.exit(fast < 0.7 * small)


if __name__ == "__main__":
    main()
