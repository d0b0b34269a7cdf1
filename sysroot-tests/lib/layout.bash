# shellcheck shell=bash
# For tests of where things go: inputs without instructions, which suit every ISA.

# assemble NAME <SOURCE: makes NAME.o, without starting a compiler.
assemble() {
  local flags=()
  case $ISA in
  i386) flags=(--32) ;;
  rv32) flags=(-march=rv32gc -mabi=ilp32d) ;;
  esac
  tool as "${flags[@]}" -o "$1.o"
}

# Makes a.o, with _start in 16 bytes of .text, 5 of .rodata, 12 of .data and 32 of .bss.
assemble_usual() {
  assemble a <<'END'
  .globl _start, constant, variable, zeros
  .text
_start: .fill 16, 1, 0x11
  .section .rodata
constant: .fill 5, 1, 0x22
  .data
  .balign 4
variable: .fill 12, 1, 0x33
  .bss
  .balign 16
zeros: .zero 32
END
}

# describe_layout FILE: each allocated section's size, addresses and flags, the loadable segments,
# and the symbols.
describe_layout() {
  tool objdump -hw "$1" | awk '/ALLOC/ { $1 = $6 = ""; print }'
  readelf -lW "$1" 2>&1 | awk '$1 == "LOAD" { $2 = ""; print }'
  tool nm "$1"
}

# same_layout ARGUMENT...: both linkers make `app` from the arguments, with the same layout.
same_layout() {
  link_both ld -o app "$@"
  assert_same describe_layout app
}

# same_script ARGUMENT... <SCRIPT
same_script() {
  cat >script
  same_layout -T script "$@"
}

# script_fails REGEX ARGUMENT... <SCRIPT
script_fails() {
  cat >script
  both_fail "$1" ld -o failed -T script "${@:2}"
}

# assert_symbols NAME=VALUE...: the symbols of xld's `app` have these values.
assert_symbols() {
  local pair value
  for pair; do
    value=$(symbol_address app "${pair%=*}")
    ((value == ${pair#*=})) || fail "${pair%=*} is $value, not ${pair#*=}"
  done
}

# assert_order SYMBOL...: in xld's `app` their addresses rise.
assert_order() {
  local found
  found=$(tool nm -n app | awk '{ print $NF }' | grep -Fx "${@/#/-e}" | paste -s -d ' ')
  assert_equal "$found" "$*"
}
