#!/usr/bin/env bats
# The built-in script, the options that move sections, and the link map.
load lib/xld
load lib/layout

built_in() {
  assemble_usual
  local options
  for options in "" -n -N -zseparate-code -znoseparate-code -zmax-page-size=0x200000 \
    "-zseparate-code --rosegment" -Ttext-segment=0x7000000 "-N -Ttext=0x7c00" \
    "-Ttext=0x1000000 -Tdata=0x2000000 -Tbss=0x3000000" --section-start=.rodata=0x5000000; do
    # shellcheck disable=SC2086
    same_layout a.o $options
  done
  assert_symbols constant=0x5000000
}
on_isas "$ISAS $ISAS_32" "the built-in script gives GNU ld's addresses under each option" built_in

printed_script() {
  assemble_usual
  link_xld ld -o expected a.o "$@"
  invoke_xld ld --verbose "$@" | sed -n '/^=====/,/^=====/{//!p}' >script
  link_xld ld -o app a.o -T script "$@"
  cmp app expected
}
each_isa "the script that --verbose prints gives the same program" printed_script
each_isa "the script that --verbose prints gives the same library" printed_script -shared -znow

@test "--sort-section and --sort-common order by name or alignment" {
  assemble_usual
  assemble b <<'END'
  .section .data.z, "aw"; .balign 2; z: .byte 0
  .section .data.y, "aw"; .balign 32; y: .byte 0
  .section .data.x, "aw"; x: .byte 0
  .comm small, 1, 1; .comm large, 16, 16; .comm medium, 4, 4
END
  same_layout a.o b.o --sort-section=name --sort-common
  assert_order x y z large medium small
  same_layout a.o b.o --sort-section=alignment --sort-common=ascending
  assert_order y z x small medium large
}

@test "--symbol-ordering-file puts the listed symbols' sections first" {
  assemble a <<'END'
  .globl _start
  .section .text.a, "ax"; _start: .byte 0
  .section .text.b, "ax"; second: .byte 0
  .section .text.c, "ax"; first: .byte 0
END
  printf 'first\r\nsecond\r\nabsent\r\n' >order
  link_xld ld -o app a.o --symbol-ordering-file=order
  assert_match "warning: order: no section defines \`absent'"
  assert_order first second _start
}

@test "--section-ordering-file adds descriptions at the start of a section" {
  assemble_usual
  assemble b <<<'.section .text.early, "ax"; early: .fill 4'
  echo '.text : { *(.text.early) }' >order
  same_layout a.o b.o --section-ordering-file order
  assert_order early _start
}

@test "--unique and --orphan-handling decide what becomes of orphans" {
  assemble_usual
  assemble b <<<'.section .extra, "a"; .byte 1'
  same_layout a.o b.o b.o --unique=.extra
  assert_equal "$(grep -c '\.extra' <<<"$output")" 2
  same_layout a.o b.o --orphan-handling=discard
  refute_match '\.extra'
  link_both ld -o app a.o b.o --orphan-handling=warn
  assert_match "warning: orphan section \`.extra' from \`b.o' being placed in section \`.extra'"
  both_fail "unplaced orphan section \`.extra' from \`b.o'" ld -o failed a.o b.o \
    --orphan-handling=error
}

# The map with long names joined to their lines, less what either linker makes by itself.
comparable_map() {
  sed -E '/^ ?\.\S+$/ { N; s/\n +0x/ 0x/ }' map |
    grep -vE '^ ?\.(i?got|i?plt|rela?|comment|riscv|note)|^(LOAD|Merging|$)| 0x0 |_GLOBAL_OFFSET'
}

link_map() {
  assemble_usual
  assemble user <<<'.data; .dc.a wanted; .comm shared, 8, 8; .section .junk, "a"; .byte 1'
  assemble member <<'END'
  .section .data.with.a.long.name, "aw"; .balign 64; .globl wanted; wanted: .byte 1
END
  tool ar rcs lib.a member.o
  cat >script <<'END'
MEMORY { rom (rx) : o = 0x1000, l = 4K  ram (w!x) : o = 0x20000, l = 1K }
SECTIONS {
  .text : { *(.text) *(.rodata) . = ALIGN(8); LONG(_start + 1) PROVIDE(unused = .); } >rom =0x90
  .data : { *(SORT(.data*)) data_end = .; } >ram AT>rom
  .bss : { *(.bss) *(COMMON) } >ram
  /DISCARD/ : { *(.junk) }
}
END
  link_both ld -o app -T script a.o user.o lib.a -Map=map --cref
  assert_same comparable_map
  assert_match '^lib\.a\(member\.o\) +user\.o \(wanted\)$'
}
on_isas "$ISAS $ISAS_32" "the map and the cross references are GNU ld's" link_map

@test "the map goes to standard output, into a directory, or beside the output" {
  assemble_usual
  link_xld ld -o app a.o -M
  assert_match '^ \.text +0x0+401000 +0x10 a\.o$'
  mkdir maps
  link_xld ld -o app a.o -Map=maps
  link_xld ld -o app a.o -Map=%.txt
  cmp maps/app.map app.txt
  assert_match '^OUTPUT\(app elf64-x86-64\)$' "$(<app.txt)"
}

spills() {
  assemble a <<'END'
  .globl _start
  .section .data.1, "aw"; _start: .fill 8
  .section .data.2, "aw"; second: .fill 16
  .section .data.3, "aw"; third: .fill 4
END
  same_script a.o --enable-non-contiguous-regions <<'END'
MEMORY { small : o = 0x1000, l = 20  large : o = 0x2000, l = 64 }
SECTIONS { .near : { *(.data.*) } >small  .far : { *(.data.*) } >large }
END
  assert_symbols _start=0x1000 second=0x2000 third=0x2010
  link_both ld -o app -T script a.o --enable-non-contiguous-regions{,-warnings}
  assert_match "section \`.data.2' from \`a.o' \(assigned to .near, but additional match: .far\)"
  both_fail "region \`small' overflowed by 8 bytes" ld -o failed -T script a.o
}
each_isa "--enable-non-contiguous-regions moves on what does not fit" spills
