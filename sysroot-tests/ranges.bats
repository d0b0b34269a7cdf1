#!/usr/bin/env bats
# Every checked relocation of every table, at both limits of its range and just beyond them.
load lib/xld

ranges() {
  local table=$ISA/relocs
  [[ $ISA != i386 ]] || table=x86_64/relocs32
  [[ $ISA != rv32 ]] || table=riscv64/relocs32
  output=$("$LIB/ranges.py" "$XLD_BUILD/gen/$table.tsv" "$EMULATION" "$XLD" "$TRIPLE-ld.bfd") ||
    fail "$output"
  assert_match '^[1-9][0-9]* relocations, [1-9][0-9]* also by GNU ld, [1-9][0-9]* fields compared$'
}
on_isas "$ISAS $ISAS_32" "each relocation reaches as far as with GNU ld, and no further" ranges
