#!/usr/bin/env bats
# The PLTs of x86-64 and i386, their unwind data, and x86's GNU properties.
load lib/xld

X86="x86_64 i386"

caller() {
  compile main.c "$@" <<'END'
int puts(const char *), putchar(int);
int (*volatile kept)(int);
int main(void) { kept = putchar; puts("lazy"); putchar('x'); return 0; }
END
}

mnemonics() {
  tool objdump -d --no-show-raw-insn -j "$2" "$1" | awk -F '\t' 'NF > 1 { print $2 }' |
    awk '/^(endbr|push|jmp)/ { print $1 }' | paste -s -d ' '
}

plain_plt() {
  caller "$1"
  for binding in lazy now; do
    link_both cc "$2" -Wl,-z,$binding -o app main.o
    run_both app
    assert_equal "$output" $'lazy\nx'
  done
  assert_same mnemonics app .plt
  compare_elf app
}
on_isas "$X86" "calls go through the PLT of a PIE" plain_plt -fPIE -pie
on_isas "$X86" "calls go through the PLT at a fixed address" plain_plt -fno-pie -no-pie

ibt_plt() {
  caller -fcf-protection
  link_both cc -Wl,-z,ibtplt -o app main.o
  run_both app
  for section in .plt .plt.sec .plt.got; do
    assert_same mnemonics app $section
    assert_match endbr
  done
}
on_isas "$X86" "under IBT every PLT entry starts with endbr" ibt_plt

plt_frame() {
  readelf --debug-dump=frames "$1" | grep -B4 def_cfa_expression | grep -m1 -B4 'DW_OP_shl' |
    sed 's/ to [0-9a-f]*$//'
}

unwinding() {
  caller
  for keyword in lazy ibtplt; do
    link_both cc -Wl,-z,$keyword -o app main.o
    assert_same plt_frame app
  done
}
on_isas "$X86" "the PLT has GNU ld's unwind data" unwinding

@test "x86_64: -z mark-plt describes the PLT to the loader" {
  caller
  link_both cc -Wl,-z,mark-plt -o app main.o
  run_both app
  address=$(section_address app .plt)
  assert_match "X86_64_PLT\) +$address\$" "$(readelf -d app)"
  assert_match "JUMP_SLOT.* puts@[^ ]* \+ $(printf %x $((address + 16)))\$" "$(readelf -rW app)"
  compare_elf app
}

properties() {
  readelf -nW "$1" | sed -n 's/.*Properties: *//p'
}

property_inputs() {
  compile full.c -fcf-protection=full -Wa,-mx86-used-note=yes <<<'volatile float x; void _start(void) { x *= x; }'
  compile branch.c -fcf-protection=branch -march=x86-64-v2 -mneeded <<<'void f(void) {}'
  compile none.c -fcf-protection=none <<<'void g(void) {}'
}

merging() {
  property_inputs
  link_both ld -o app full.o branch.o
  assert_same properties app
  assert_match 'x86 feature: IBT, x86 ISA needed: .*x86-64-v2'
  refute_match 'SHSTK|used'
  link_both ld -r -o part.o full.o branch.o none.o
  assert_same properties part.o
  refute_match IBT
  link_both ld -z ibt -z shstk -z x86-64-v3 -o app full.o none.o
  assert_same properties app
  assert_match 'IBT, SHSTK.*x86-64-v3'
}
on_isas "$X86" "properties merge, and options force them" merging

@test "x86_64: missing properties are reported on request" {
  property_inputs
  both_fail 'branch.o: missing SHSTK property' ld -z cet-report=error -o app full.o branch.o
  link_both ld -z cet-report=warning -o app full.o none.o
  assert_match 'none.o: missing IBT and SHSTK properties'
  link_both ld -z lam-report=warning -o app full.o
  assert_match 'full.o: missing LAM_U57 property'
  link_both ld -z lam-u48 -z lam-report=error -z ibt -z shstk -z cet-report=error -o app full.o none.o
  assert_same properties app
  assert_match 'LAM_U48, LAM_U57'
  link_both ld -z isa-level-report=all -o app full.o branch.o
  assert_match 'branch.o: x86 ISA needed: x86-64-baseline, x86-64-v2'
  assert_match 'full.o: x86 ISA used: x86-64-baseline'
}

gaps() {
  compile_program start.S
  compile first.s <<<$'.section .init,"ax"\n.globl main\nmain: push $9'
  compile second.s <<<$'.section .init,"ax"\n.balign 64\n.byte 0x58\nret'
  link_both ld -z noexecstack -o app start.o first.o second.o
  STATUS=9 run_both app
  assert_same section_bytes app .init
}
on_isas "$X86" "a gap in code is filled with nops" gaps

i386_program() {
  compile main.c -fPIE -fexceptions <<'END'
#include <pthread.h>
#include <stdio.h>
static int seven(void) { return 7; }
static void *choose(void) { return seven; }
int chosen(void) __attribute__((ifunc("choose")));
static __thread int mine = 1;
static void say(int *number) { printf("%d ", *number); }
static void *work(void *unused) {
  __attribute__((cleanup(say))) int number = mine += chosen();
  pthread_exit(unused);
}
int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  pthread_join(thread, NULL);
  fprintf(stdout, "%d\n", mine);
}
END
  link_both cc "$1" -o app main.o
  run_both app
  assert_equal "$output" '8 1'
  compare_elf app
}
for mode in -static -static-pie -no-pie -pie; do
  on_isas i386 "threads, unwinding and IFUNC work with $mode" i386_program $mode
done
