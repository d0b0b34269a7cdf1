# shellcheck shell=bash
# For the tests of RISC-V and LoongArch relaxation, which use no C library.

# assemble NAME [FLAG...] <SOURCE: makes NAME.o. `function NAME` ... `end NAME` define a function.
assemble() {
  compile "$1.S" "${@:2}" < <(
    printf '%s\n' '.macro function name' '.globl \name' '.type \name, %function' '\name:' '.endm'
    printf '%s\n' '.macro end name' 'ret' '.size \name, . - \name' '.endm'
    printf '%s\n' '.section .note.GNU-stack, "", %progbits' '.text'
    cat
  )
}

# checker CONDITION...: makes start.o and a main.o that exits with the number of the first false C
# condition. A name before "(" is a function that returns long, and one after "&" is a variable.
checker() {
  local condition number=0
  compile_program start.S -fno-pie
  compile main.c -fno-pie -fno-builtin "${CHECKER_FLAGS[@]}" < <(
    grep -oE '\w+\(' <<<"$*" | sed 's/.*/long &);/'
    grep -oE '&\w+' <<<"$*" | sed 's/&\(.*\)/extern char \1;/'
    echo 'int main(void) {'
    for condition; do
      echo "if (!(${condition//&/(long)\&})) return $((++number));"
    done
    echo 'return 0; }'
  )
}

# assert_code FILE FUNCTION MNEMONICS: the function's instructions, without aliases or the last one.
assert_code() {
  local code
  code=$(tool objdump -M no-aliases --no-show-raw-insn --disassemble="$2" "$1" |
    awk '/^ *[0-9a-f]+:/ { printf "%s%s", space, last; space = last ? " " : ""; last = $2 }')
  assert_equal "$2: $code" "$2: $3"
}

# assert_no_larger FILE: xld's code is no larger than GNU ld's.
assert_no_larger() {
  local ours theirs
  ours=$(section_size "$1" .text) theirs=$(section_size "$GNU/$1" .text)
  assert_true "$ours <= $theirs"
}
