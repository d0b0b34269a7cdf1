#!/usr/bin/env bats
# References that hand-written code makes without the GOT, outside x86: what each one means.
# shellcheck disable=SC2016 # A dollar sign starts a register's name.
load lib/xld

NOTE='.section .note.GNU-stack,"",@progbits'

# library CODE: makes lib.so, whose `entry` is the code. Its `answer` returns 1, and lies too far
# from the PLT for a short branch.
library() {
  local one
  case $ISA in
  aarch64) one='mov w0, 1; ret' ;;
  riscv64) one='li a0, 1; ret' ;;
  loongarch64) one='li.w $a0, 1; ret' ;;
  esac
  compile lib.s <<END
        .skip 0x120000
        .globl entry, answer
        .type entry, %function
        .type answer, %function
entry:  $1
answer: $one
$NOTE
END
  link_both cc -shared -o lib.so lib.o
}

# reaches STATUS CODE: the code goes to the library's `answer` (1) or the program's (2).
reaches() {
  library "$2"
  compile main.c <<<'int entry(long); int answer(void) { return 2; } int main(void) { return entry(0); }'
  link_both cc -o app main.o lib.so
  STATUS=$1 run_both app
}
OWN="in a library means its own definition"
on_isas riscv64 "a conditional branch $OWN" reaches 1 '.option norvc; beqz a0, answer; call answer'
on_isas riscv64 "a compressed branch $OWN" reaches 1 'c.beqz a0, answer; unimp'
on_isas riscv64 "a PC-relative address $OWN" reaches 1 'lla t0, answer; jr t0'
on_isas aarch64 "a conditional branch $OWN" reaches 1 'cbz x0, answer; bl answer'
on_isas aarch64 "a test of a bit $OWN" reaches 1 'tbz x0, 1, answer; brk 0'
on_isas aarch64 "an offset in data $OWN" reaches 1 \
  'adr x1, 1f; ldrsw x2, [x1]; add x1, x1, x2; br x1; .data; 1: .long answer - .; .text'
on_isas loongarch64 "a function's PC-relative address in a library is its PLT entry" reaches 2 \
  'la.pcrel $t0, answer; jr $t0'
on_isas loongarch64 "so it is in the extreme code model" reaches 2 'la.pcrel $t0, $t1, answer; jr $t0'

exported_ifunc() {
  reaches 1 'lla t0, chosen; jr t0
    .globl chosen; .type chosen, %gnu_indirect_function; chosen: lla a0, answer; ret'
}
on_isas riscv64 "the PC-relative address of an exported IFUNC leads to its choice" exported_ifunc

protected_copy() {
  compile lib.c -fPIC <<<'__attribute__((visibility("protected"))) int value = 7;'
  link_both cc -shared -o lib.so lib.o
  compile main.s <<<$'.globl main\nmain: lw a0, value\nret\n'"$NOTE"
  link_both cc -no-pie -o app main.o lib.so
  assert_match "copy reloc against protected .value. is dangerous"
  STATUS=7 run_both app
}
on_isas riscv64 "a protected variable is copied, with a message" protected_copy

@test "aarch64: adr of an absent weak symbol is its own place in a dynamic program too" {
  use_isa aarch64
  compile main.s <<END
        .globl main
        .weak absent
main:   adr x0, absent
        adr x1, main
        sub x0, x0, x1
        ret
$NOTE
END
  link_both cc -no-pie -o app main.o
  run_both app
}

@test "aarch64: a shared object may use local-exec TLS" {
  use_isa aarch64
  compile lib.c -fPIC -ftls-model=local-exec <<<'__thread int a, b; int *get(void) { return &b; }'
  link_both ld -shared --no-relax -o lib.so lib.o
  assert_same disassemble lib.so get
}
