#!/usr/bin/env bats
# Every GOT and TLS rewrite of x86-64 and i386: the new instructions, and that they work.
# shellcheck disable=SC2016 # A dollar sign starts an immediate operand.
load lib/xld

# code FILE FUNCTION: its instructions, without the numbers that depend on the layout.
code() {
  disassemble "$1" "$2" | sed -E 's/ #.*//; s/-?0x[0-9a-f]{3,}/N/g; s/-?0x[0-9a-f]+\(%(rip|ebx)/N(%\1/'
}

# check A B: assembly that makes main fail unless the operands are equal.
CHECK='.macro check a, b; cmp \a, \b; jne failed; .endm'
FAILED=$'failed: ud2\n.section .note.GNU-stack,"",@progbits'

got_users_64() {
  compile_program start.S
  compile got.s <<END
$CHECK
        .globl main
        .type main, @function
main:   lea value(%rip), %rsi
        mov value@GOTPCREL(%rip), %rax;   check %rax, %rsi
        mov value@GOTPCREL(%rip), %r9;    check %r9, %rsi
        mov value@GOTPCREL(%rip), %ecx;   check %ecx, %esi
        xor %r10d, %r10d
        add value@GOTPCREL(%rip), %r10;   check %r10, %rsi
        sub value@GOTPCREL(%rip), %r10;   check \$0, %r10
        cmp value@GOTPCREL(%rip), %rsi;   jne failed
        test %rsi, value@GOTPCREL(%rip);  jz failed
        mov absent@GOTPCREL(%rip), %rdx;  check \$0, %rdx
        mov value@GOTPCREL+4(%rip), %ecx
        call *zero@GOTPCREL(%rip)
        jmp *zero@GOTPCREL(%rip)
        nop
        .size main, . - main
zero:   xor %eax, %eax
        ret
$FAILED
        .weak absent
        .data
value:  .quad 1
END
}

@test "x86_64: GOT operands become immediates and direct branches at a fixed address" {
  got_users_64
  link_both ld -o app start.o got.o
  run_both app
  assert_same code app main
  assert_match '^mov \$N,%r9$'
  assert_match '^add \$N,%r10$'
  assert_match '^test \$N,%rsi$'
  assert_match '^addr32 call <zero>$'
  assert_match '^jmp <zero>$'
}

@test "x86_64: GOT loads become lea in a PIE" {
  got_users_64
  link_both ld -pie -dynamic-linker /lib64/ld-linux-x86-64.so.2 -o app start.o got.o
  run_both app
  assert_same code app main
  assert_match '^lea N\(%rip\),%r9$'
  assert_match '^add N\(%rip\),%r10$'
}

@test "x86_64: --no-relax keeps the GOT, and -z call-nop chooses the padding" {
  got_users_64
  link_both ld --no-relax -o app start.o got.o
  run_both app
  output=$(code app main)
  assert_match '^mov N\(%rip\),%r9$'
  assert_match '^call \*N\(%rip\)$'
  for padding in suffix-nop prefix-0x2e; do
    link_both ld -z call-nop=$padding -o app start.o got.o
    run_both app
    assert_same code app main
    refute_match addr32
  done
}

@test "x86_64: an image above 4 GiB gets no 32-bit immediates" {
  got_users_64
  link_xld ld -Ttext-segment=0x200000000 -o app start.o got.o
  run_xld app
  assert_match '^lea N\(%rip\),%r9$' "$(code app main)"
}

@test "x86_64: large data and large absolute values stay behind the GOT" {
  compile_program start.S
  compile far.s <<END
$CHECK
        .globl main
main:   mov beyond@GOTPCREL(%rip), %rax
        movabs \$beyond, %rcx;  check %rax, %rcx
        mov huge@GOTPCREL(%rip), %rax
        shr \$32, %rax;  check \$5, %rax
        xor %eax, %eax
        ret
$FAILED
        .section .lbss, "awl", @nobits
        .skip 0x90000000
beyond: .skip 8
END
  compile huge.s <<<$'.globl huge\nhuge = 0x500000000'
  link_xld ld -z noexecstack -o app start.o far.o huge.o
  run_xld app
}

@test "x86_64: APX instructions are relaxed" {
  compile apx.s <<'END'
        .globl _start
        .type _start, @function
_start: mov value@GOTPCREL(%rip), %r31
        add value@GOTPCREL(%rip), %r20d
        test %r25, value@GOTPCREL(%rip)
        mov local@GOTTPOFF(%rip), %r16
        add local@GOTTPOFF(%rip), %r28
        add %r8, local@GOTTPOFF(%rip), %r16
        add local@GOTTPOFF(%rip), %r27, %r12
        {nf} add local@GOTTPOFF(%rip), %r16
        lea local@TLSDESC(%rip), %r26
        .size _start, . - _start
        .data
value:  .quad 0
        .section .tbss, "awT", @nobits
local:  .skip 8
END
  link_both ld -z noexecstack -o app apx.o
  assert_same code app _start
  refute_match rip
  link_both ld -z noexecstack -pie -o app apx.o
  assert_same code app _start
  assert_match '^lea N\(%rip\),%r31$'
}

@test "i386: GOT operands are relaxed with and without a base register" {
  use_isa i386
  compile_program start.S
  compile got.S <<END
$CHECK
        .globl main
        .type main, @function
main:   call 1f
1:      pop %ebx
        add \$_GLOBAL_OFFSET_TABLE_ + (. - 1b), %ebx
        lea value@GOTOFF(%ebx), %esi
        mov value@GOT(%ebx), %ecx;  check %ecx, %esi
        sub value@GOT(%ebx), %ecx;  check \$0, %ecx
        push value@GOT(%ebx); pop %ecx;  check %ecx, %esi
#ifdef ABSOLUTE
        mov value@GOT, %edx;  check %edx, %esi
        push value@GOT; pop %ecx;  check %ecx, %esi
#endif
        call *zero@GOT(%ebx)
        jmp *zero@GOT(%ebx)
        nop
        .size main, . - main
zero:   xor %eax, %eax
        ret
$FAILED
        .data
value:  .long 1
END
  link_both ld -pie -dynamic-linker /lib/ld-linux.so.2 -o app start.o got.o
  run_both app
  assert_same code app main
  assert_match '^lea N\(%ebx\),%ecx$'
  assert_match '^addr32 call|^addr16 call'

  tool gcc -m32 -DABSOLUTE -c got.S
  link_both ld -o app start.o got.o
  run_both app
  assert_same code app main
  assert_match '^sub \$N,%ecx$'
  both_fail 'without (a )?base register' ld -shared -o lib.so got.o
}

# tls_access FLAG...: position-independent accesses, linked into a library and into programs.
tls_access() {
  compile lib.c -fPIC "$@" <<'END'
__thread int theirs = 40;
static __thread int one = 1, two = 2;
int from_library(void) { return one++ + two++ + theirs; }
END
  compile access.c -fPIC -fno-asynchronous-unwind-tables "$@" <<'END'
extern __thread int theirs;
__thread int ours = 300;
static __thread int one = 1000, two = 20000;
int *address(void) { return &ours; }
int module(void) { return one++ + two++; }
int other(void) { return theirs++; }
END
  compile main.c <<'END'
int printf(const char *, ...), *address(void), module(void), other(void), from_library(void);
int main(void) {
  int sum = *address() + module() + other();
  printf("%d %d %d\n", sum, module(), from_library());
}
END
  link_both cc -shared -o libtls.so lib.o
  link_both cc -o app main.o access.o libtls.so
  run_both app
  assert_equal "$output" '21340 21002 44'
  for function in address module other; do
    output=$(code app $function)
    assert_match '%[fg]s:'
    refute_match 'call \*|tls_get_addr'
  done
  assert_match '(add|mov) N\(%(rip|e..)\)|0x[0-9a-f]+\(%e..\)'
  assert_equal "$(readelf -rW app | grep -cE 'TPOFF|DTPMOD|DESC')" 1
}
on_isas "x86_64 i386" "general and local dynamic TLS is relaxed" tls_access
on_isas "x86_64 i386" "dynamic TLS without a PLT is relaxed" tls_access -fno-plt
on_isas "x86_64 i386" "TLS descriptors are relaxed" tls_access -mtls-dialect=gnu2
on_isas "x86_64 i386" "initial-exec TLS is relaxed" tls_access -ftls-model=initial-exec
on_isas x86_64 "TLS in the large model is relaxed" tls_access -mcmodel=large

@test "x86_64: initial exec is relaxed in every register" {
  {
    printf '.globl _start\n.type _start, @function\n_start:\n'
    for register in rax rsp rbp r8 r12 r13; do
      printf '%s local@GOTTPOFF(%%rip), %%%s\n' mov $register add $register
    done
    printf '.size _start, . - _start\n.section .tbss,"awT",@nobits\nlocal: .skip 8\n'
  } | compile ie.s
  link_both ld -z noexecstack -o app ie.o
  assert_same disassemble app _start
  refute_match rip
}

@test "i386: TLS in code that is not position-independent works in a program and a library" {
  use_isa i386
  compile access.c -fno-pic <<<'extern __thread int x; int get(void) { return x; }'
  compile main.c <<<'__thread int x = 7; int get(void); int main(void) { return get(); }'
  link_both cc -static -o app main.o access.o
  STATUS=7 run_both app
  refute_match '^mov N,' "$(code app get)"
  link_both cc -shared -Wl,-z,notext -o libget.so access.o
  link_both cc -o app main.o libget.so
  STATUS=7 run_both app
}

@test "x86_64: a TLS sequence that the ABI does not allow is refused" {
  compile bad.s <<'END'
        .globl _start
_start: lea local@TLSLD(%rip), %rdi
        nop
        .section .tbss, "awT", @nobits
local:  .skip 8
END
  both_fail 'TLS transition' ld -z noexecstack -o app bad.o
}

@test "x86_64: an obsolete relocation is refused by name" {
  compile old.s <<<$'.globl _start\n_start: .long elsewhere - .\n.weak elsewhere'
  # Type 39 in place of R_X86_64_PC32.
  offset=$(section_offset old.o .rela.text)
  printf '\x27' | dd of=old.o bs=1 seek=$((offset + 8)) conv=notrunc status=none
  xld_fails R_X86_64_PC32_BND ld -o app old.o
}

@test "a static PIE starts even under --no-relax" {
  compile main.c -fPIE <<<'int main(void) { return 0; }'
  link_xld cc -static-pie -Wl,--no-relax -o app main.o
  run_xld app
}
