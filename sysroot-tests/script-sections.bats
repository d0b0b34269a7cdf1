#!/usr/bin/env bats
# What SECTIONS, MEMORY and PHDRS do to addresses and contents.
load lib/xld
load lib/layout

firmware() {
  assemble_usual
  same_script a.o --print-memory-usage <<'END'
MEMORY { flash (rx) : ORIGIN = 0x8000, LENGTH = 4K  ram (w) : ORIGIN = 0x20000000, LENGTH = 1M }
REGION_ALIAS("code", flash)
SECTIONS {
  .text : { *(.text) } >code
  .data : { data_start = .; *(.data) } >ram AT>flash
  .bss (NOLOAD) : { *(.bss) } >ram
  data_source = LOADADDR(.data);
  stack = ORIGIN(ram) + LENGTH(ram);
}
END
  assert_symbols constant=0x8010 data_source=0x8015 data_start=0x20000000 stack=0x20100000
  link_both ld -o app -T script a.o --print-memory-usage
  assert_equal "$output" "$gnu_output"
}
on_isas "$ISAS $ISAS_32" "regions give run and load addresses, and their usage is printed" firmware

overlays() {
  assemble_usual
  same_script a.o <<'END'
SECTIONS {
  .text 0x1000 : { *(.text) }
  OVERLAY 0x4000 : AT(0x2000) { one { *(.rodata) } two { *(.data) } }
  after = .;
  size = __load_stop_two - __load_start_two;
  second = __load_start_two;
  /DISCARD/ : { *(.got* .igot* .iplt .rel*) }
}
END
  assert_symbols constant=0x4000 variable=0x4000 after=0x400c size=12 second=0x2005
}
each_isa "an overlay's sections share an address and are loaded in a row" overlays

headers() {
  assemble_usual
  same_script a.o <<'END'
PHDRS { table PT_PHDR PHDRS; text PT_LOAD FILEHDR PHDRS; data PT_LOAD AT(0x900000) FLAGS(7); }
SECTIONS {
  . = 0x100000 + SIZEOF_HEADERS;
  .text : { *(.text) } :text
  .rodata : { *(.rodata) }
  .data 0x200000 : { *(.data) *(.bss) } :data
}
END
  assert_match 'LOAD +0x0*200000 0x0*900000 .* RWE'
}
each_isa "PHDRS makes the segments, and a section inherits those of the one before" headers

contents() {
  assemble_usual
  same_script a.o <<'END'
SECTIONS {
  .text 0x1000 : { *(.text) }
  .table : {
    BYTE(1) . = ALIGN(4); SHORT(0x302) FILL(0xaabbcc) . += 4; LONG(_start) QUAD(-2) ASCIZ "hi"
  } =0xee
}
END
  assert_same section_bytes app .table
  assert_equal "$output" 01eeeeee0203aabbccaa00100000feffffffffffffff686900
}
on_isas "$ISAS $ISAS_32" "data statements and fills give the bytes" contents

named_data() {
  assemble_usual
  same_script a.o <<'END'
SECTIONS {
  .text 0x1000 : { *(.text) }
  .init.stub : { BYTE(0) }
  .plt : { BYTE(0) }
  .got : { BYTE(0) }
}
END
  run readelf -SW app
  assert_match '\.init\.stub .* A '
  assert_match '\.plt .* AX '
  assert_match '\.got .* WA '
}
on_isas "$ISAS" "a section of data statements alone has the flags that its name implies" named_data

orphans() {
  assemble_usual
  assemble b <<'END'
  .section .code, "ax"; code: .fill 4
  .section .fixed, "a"; fixed: .fill 4
  .section .more, "aw"; more: .fill 4
  .section .blank, "aw", %nobits; blank: .zero 4
END
  same_script a.o b.o <<'END'
SECTIONS {
  .text 0x1000 : { *(.text) }
  text_end = .;
  . = ALIGN(0x10000);
  .data : { *(.data) }
  .bss : { *(.bss) }
}
END
  assert_order _start code constant fixed variable more zeros blank
}
each_isa "an orphan follows the section that is most like it" orphans

insertion() {
  assemble_usual
  assemble b <<<'.section .hooks, "a"; hook: .fill 4'
  same_script a.o b.o <<<'SECTIONS { .hooks : { KEEP(*(.hooks)) } } INSERT BEFORE .rodata'
  assert_order _start hook constant variable
  script_fails '\.absent not found for insert' a.o <<<'SECTIONS { .x : {} } INSERT AFTER .absent'
}
each_isa "INSERT adds to the built-in script" insertion

@test "sections are sorted by name, alignment and priority" {
  assemble_usual
  assemble b <<'END'
  .section .s.b, "a"; .balign 8; name_b: .byte 0
  .section .s.a, "a"; .balign 2; name_a: .byte 0
  .section .s.c, "a"; .balign 4; name_c: .byte 0
  .section .init_array.100, "aw"; late: .quad 0
  .section .init_array.20, "aw"; early: .quad 0
END
  local sort order
  while read -r sort order; do
    same_script a.o b.o <<END
SECTIONS {
  .text : { *(.text) }
  .s : { *($sort(.s.*)) }
  .init_array : { *(SORT_BY_INIT_PRIORITY(.init_array.*)) }
}
END
    # shellcheck disable=SC2086
    assert_order $order early late
  done <<'END'
SORT_NONE name_b name_a name_c
SORT_BY_NAME name_a name_b name_c
SORT_BY_ALIGNMENT name_b name_c name_a
REVERSE name_c name_b name_a
END
}

@test "patterns choose by file, archive member and flags" {
  assemble_usual
  local name
  for name in loose first second; do
    assemble "$name" <<<".section .x, \"a\"; $name: .byte 1"
  done
  assemble writable <<<'.section .x, "aw"; writable: .byte 1'
  tool ar rc lib.a first.o second.o
  same_script a.o loose.o writable.o --whole-archive lib.a <<'END'
SECTIONS {
  .text : { *(.text) }
  .x : { INPUT_SECTION_FLAGS(SHF_WRITE) *(.x) lib.a:second.o(.x) *(EXCLUDE_FILE(loose.o) .x) *(.x) }
}
END
  assert_order writable second first loose
}

@test "ONLY_IF_RO and ONLY_IF_RW choose between two places" {
  assemble_usual
  same_script a.o <<'END'
SECTIONS {
  .text 0x1000 : { *(.text) }
  .r 0x2000 : ONLY_IF_RO { *(.rodata) }
  .w 0x3000 : ONLY_IF_RO { *(.data) }
  .r 0x4000 : ONLY_IF_RW { *(.rodata) }
  .w 0x5000 : ONLY_IF_RW { *(.data) }
}
END
  assert_symbols constant=0x2000 variable=0x5000
}

@test "KEEP survives garbage collection and /DISCARD/ survives nothing" {
  assemble_usual
  same_script a.o --gc-sections -e _start <<'END'
SECTIONS { .text : { *(.text) } .rodata : { KEEP(*(.rodata)) } /DISCARD/ : { *(.bss) } }
END
  assert_match ' constant$'
  refute_match ' (variable|zeros)$'
}

@test "an overflowing region names the excess and its largest sections" {
  assemble_usual
  script_fails "region \`rom' overflowed by 13 bytes" a.o <<'END'
MEMORY { rom : ORIGIN = 0x1000, LENGTH = 20 }
SECTIONS { .text : { *(.text) *(.data) *(.rodata) } >rom /DISCARD/ : { *(*) } }
END
  assert_match '16  a\.o:\(\.text\)'
}

@test "overlapping sections are an error unless --no-check-sections" {
  assemble_usual
  script_fails 'section \.rodata VMA .* overlaps section \.text' a.o <<'END'
SECTIONS { .text 0x1000 : { *(.text) } .rodata 0x1008 : AT(0x5000) { *(.rodata) } }
END
  same_layout -T script a.o --no-check-sections
}

@test "the location counter cannot move backwards inside a section" {
  assemble_usual
  script_fails 'script:2:[0-9]+: error: cannot move location counter backwards' a.o <<'END'
SECTIONS { .text 0x1000 : { *(.text)
  . = 8; } }
END
}

@test "NOCROSSREFS forbids references both ways and NOCROSSREFS_TO one way" {
  assemble_usual
  assemble b <<<'.section .user, "a"; .quad variable'
  local sections='SECTIONS { .text : { *(.text) } .user : { *(.user) } .data : { *(.data) } }'
  local message="prohibited cross reference from \\.user to \`variable' in \\.data"
  script_fails "$message" a.o b.o <<<"$sections NOCROSSREFS(.user .data)"
  script_fails "$message" a.o b.o <<<"$sections NOCROSSREFS_TO(.data .user)"
  same_script a.o b.o <<<"$sections NOCROSSREFS_TO(.user .data)"
}

@test "KEEP counts even if an earlier description takes the section" {
  assemble_usual
  same_script a.o --gc-sections -e _start <<'END'
SECTIONS { .text : { *(.text) } .data : { *(.data*) KEEP(*(.data)) } }
END
  assert_match ' variable$'
}

@test "adjacent regions get segments of their own, and the entry defaults to .text" {
  assemble_usual
  same_script a.o <<'END'
MEMORY { rom : o = 0x1000, l = 0x20  ram : o = 0x1020, l = 1K }
SECTIONS { .text : { *(.text) *(.rodata) } >rom .data : { *(.data) *(.bss) } >ram }
END
  assert_equal "$(grep -c ^LOAD <<<"$output")" 2
  assert_match 'Entry point address: +0x1000$' "$(readelf -h app)"
}

@test "data statements see the final address of the data segment" {
  assemble_usual
  same_script a.o <<'END'
SECTIONS {
  .text 0x1000 : { *(.text) }
  .table : { LONG(ADDR(.data)) }
  . = DATA_SEGMENT_ALIGN(0x1000, 0x1000);
  . = DATA_SEGMENT_RELRO_END(0, .);
  .data : { *(.data) }
  . = DATA_SEGMENT_END(.);
}
END
  assert_same section_bytes app .table
  assert_equal "$output" 1c200000
}

@test "the headers cannot be in a later loadable segment" {
  assemble_usual
  script_fails 'PHDRS and FILEHDR are not supported when prior PT_LOAD' a.o <<'END'
PHDRS { data PT_LOAD; text PT_LOAD FILEHDR PHDRS; }
SECTIONS { .text 0x800100 : { *(.text) } :text .data : { *(.data) } :data }
END
}

@test "LINKER_VERSION stores the version only if asked to" {
  assemble_usual
  echo 'SECTIONS { .text : { *(.text) } .version : { BYTE(0) LINKER_VERSION } }' >script
  link_xld ld -o app -T script a.o
  refute_match 'GNU ld' "$(readelf -p .version app)"
  link_xld ld -o app -T script a.o --enable-linker-version
  assert_match 'GNU ld \(compatible; really xld\)' "$(readelf -p .version app)"
}

relocations_apart() {
  compile data.s <<'END'
  .globl _start
_start:
  .data
  .balign 8
  .quad _start, _start + 1
  .section .data.runtime, "aw"
  .balign 8
  .quad _start + 2
END
  cat >apart.ld <<'END'
SECTIONS {
  .text : { *(.text) }
  .data : { *(.data) *(.data.runtime) }
  .runtime_rel : { runtime_start = .; *(.rel*.runtime) runtime_stop = .; }
  .rela.dyn : { *(.rela*) }
}
END
  link_both ld -shared -Bsymbolic -T apart.ld -o app data.o
  assert_same section_size app .runtime_rel
  assert_same section_size app .rela.dyn
  output=$(readelf -rW app | grep -A2 runtime_rel)
  assert_match "RELATIVE +$(printf %x $(($(symbol_address app _start) + 2)))\$"
  output=$(readelf -dW app)
  assert_match 'RELASZ. +72 '
}
each_isa "a script puts one section's dynamic relocations apart" relocations_apart
