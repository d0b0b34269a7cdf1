#!/usr/bin/env bats
# Expressions, and the symbols that scripts and layout define.
load lib/xld
load lib/layout

sections_of_values() {
  assemble_usual
  same_script a.o <<'END'
SECTIONS {
  outside = 0x20;
  .text 0x1000 : { *(.text) inside = 0x20; copied = outside; fixed = ABSOLUTE(0x20); . = 0x40; }
  after = .;
  distance = after - _start;
}
END
  assert_symbols outside=0x20 inside=0x1020 copied=0x1020 fixed=0x20 after=0x1040 distance=0x40
  assert_match ' A distance$'
  assert_match ' T after$'
}
on_isas "$ISAS $ISAS_32" "a number is an offset inside a section and an address outside" \
  sections_of_values

forward_references() {
  assemble_usual
  same_script a.o <<'END'
early = late + SIZEOF(.data);
SECTIONS {
  .text 0x1000 : { *(.text) . += SIZEOF(.rodata); }
  .rodata : { *(.rodata) }
  .data 0x3000 : { *(.data) }
  late = .;
  ASSERT(early == 0x3018, "too soon")
}
END
  assert_symbols early=0x3018 constant=0x1015
}
each_isa "expressions may look ahead" forward_references

bounds() {
  assemble_usual
  assemble b <<'END'
  .section hooks, "a"; first: .fill 24
  .data; .dc.a __start_hooks, __stop_hooks, __ehdr_start, etext, edata, end, __executable_start
END
  same_layout a.o b.o
  local first base
  first=$(symbol_address app first) && base=$(symbol_address app __executable_start)
  assert_symbols "__start_hooks=$first" "__stop_hooks=$first + 24" "__ehdr_start=$base"
}
on_isas "$ISAS $ISAS_32" "the built-in script defines the bounds of the image" bounds

@test "every operator and function has its value" {
  assemble_usual
  same_script a.o <<'END'
a = 7 + 6 * 5 - 9 / 2 % 3; b = 1 << 4 | 3 & ~1 ^ 8; c = -8 / 2; d = 2K + 1M + 010 + 10h;
e = (1 < 2) + (2 <= 2) + (3 > 4) + (1 != 1) + !0 + (0 || 5) + (1 && 0);
f = MAX(3, MIN(9, 5)) + LOG2CEIL(0x101) + ALIGN(10, 6); g = DEFINED(a) && !DEFINED(z) ? 1 : 2;
h = 3; h += 5; h *= 4; h >>= 1; h |= 1; h &= 0x1f; h -= 2; h /= 3;
i = CONSTANT(MAXPAGESIZE) + ALIGNOF(.bss) + SEGMENT_START("x", 2);
SECTIONS { .text 0x1000 : { *(.text) } .bss : { *(.bss) } }
END
  assert_symbols a=36 b=26 c=-4 d=0x100818 e=4 f=26 g=1 h=5 i=0x1012
}

@test "PROVIDE defines only what is wanted and missing" {
  assemble_usual
  assemble b <<<'.data; .quad wanted, chained'
  same_script a.o b.o <<'END'
PROVIDE(link = 3); PROVIDE(wanted = 1); PROVIDE(unwanted = absent); PROVIDE(_start = 2);
PROVIDE_HIDDEN(chained = link + 1);
SECTIONS { .text 0x1000 : { *(.text) } }
END
  assert_symbols wanted=1 chained=4 _start=0x1000
  refute_match unwanted
}

@test "an assignment replaces an object's definition, and may build on it" {
  assemble_usual
  same_script a.o --defsym=given=_start+2 <<'END'
SECTIONS { .text 0x1000 : { *(.text) } .data 0x2000 : { *(.data) } constant = 5; }
END
  assert_symbols constant=5 given=0x1002
}

@test "a faulty expression is an error at its place" {
  assemble_usual
  script_fails "script:1:5: error: undefined symbol \`absent' referenced" a.o <<<'x = absent;'
  script_fails "undefined section \`.absent' referenced" a.o <<<'x = ADDR(.absent);'
  script_fails 'script:1:[0-9]+: error: / by zero' a.o <<<'x = 1 / (_start - _start);'
  script_fails 'script:1:1: error: too large' a.o <<<'ASSERT(_start > 5, "too large")'
  script_fails 'forward reference address expression for section \.text' a.o <<'END'
SECTIONS { .text ADDR(.data) + 64 : { *(.text) } .data : { *(.data) } }
END
}

@test "a script that never settles is an error, not a hang" {
  assemble_usual
  echo 'SECTIONS { .text : { *(.text) . += SIZEOF(.text); } }' >script
  xld_fails "does not settle: \`.text' keeps changing" ld -o app -T script a.o
}

@test "a section's own bounds win over PROVIDE" {
  assemble_usual
  assemble b <<<'.section hooks, "a"; .balign 64; .quad __start_hooks'
  same_script a.o b.o <<'END'
SECTIONS { .text 0x1000 : { *(.text) } PROVIDE(__start_hooks = .); hooks : { *(hooks) } }
END
  assert_symbols __start_hooks=0x1040
}
