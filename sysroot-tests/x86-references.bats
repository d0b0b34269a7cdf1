#!/usr/bin/env bats
# References that code makes without the GOT, on x86-64 and i386: which are kept, and which refused.
# shellcheck disable=SC2016 # A dollar sign starts an immediate operand.
load lib/xld

X86="x86_64 i386"
NOTE='.section .note.GNU-stack,"",@progbits'

# user CODE: makes user.o.
user() {
  compile user.s <<<$'.globl _start\n_start:\n'"$1"$'\n'"$NOTE"
}

reloc_types() {
  echo "types: $(readelf -rW "$1" | grep -oE 'R_[A-Z0-9_]+' | sort | paste -s)"
}

null_in_text() {
  user $'.weak absent\n.dc.a absent'
  link_both ld -pie -z text -o app user.o
  assert_same reloc_types app
}
on_isas "$X86" "an undefined weak address in a PIE's code is zero" null_in_text

@test "x86_64: code that may be moved cannot reach an undefined weak symbol from %rip" {
  user $'.weak absent\nlea absent(%rip), %rax'
  both_fail "against .absent. can not be used when making a PIE" ld -pie -o app user.o
  user $'.weak absent\n.hidden absent\nlea absent(%rip), %rax'
  both_fail "against .absent. can not be used when making a shared" ld -shared -o lib.so user.o
}

protected_function() {
  compile lib.c -fPIC <<<'__attribute__((visibility("protected"))) void f(void) {}'
  link_both ld -shared -o lib.so lib.o
  user 'mov $f, %eax'
  both_fail 'non-canonical reference' ld -o app user.o lib.so
}
on_isas "$X86" "a library's protected function gets no second address" protected_function

@test "i386: an offset from the GOT means the library's own definition" {
  use_isa i386
  user $'lea value@GOTOFF(%ebx), %eax\n.data\n.globl value\nvalue: .long 1'
  link_both ld -shared -o lib.so user.o
  distance=$(($(symbol_address lib.so value) - $(symbol_address lib.so _GLOBAL_OFFSET_TABLE_)))
  assert_equal "$(disassemble lib.so)" "lea $(printf 0x%x $distance)(%ebx),%eax"
}

@test "i386: a call that is not position-independent does not use a PIE's PLT" {
  use_isa i386
  compile main.s <<END
        .globl main
main:   xor %ebx, %ebx
        push \$7
        call _exit
$NOTE
END
  link_both cc -pie -Wl,-z,notext -o app main.o
  STATUS=7 run_both app
  user $'call chosen\n.type chosen, @gnu_indirect_function\nchosen: ret'
  both_fail 'non-PIC .*IFUNC' ld -shared -o lib.so user.o
}

sizes() {
  compile lib.c -fPIC <<<'char table[5];'
  link_both ld -shared -o lib.so lib.o
  compile main.s <<<$'.globl main\nmain: mov $table@SIZE, %eax\nret\n'"$NOTE"
  link_both cc -no-pie -Wl,-z,notext,--no-as-needed -o app main.o lib.so
  compile lib.c -fPIC <<<'char table[9];'
  link_both ld -shared -o lib.so lib.o
  STATUS=9 run_both app
}
on_isas "$X86" "the size of a library's variable is the one at run time" sizes

@test "x86_64: a large common symbol stays behind the GOT" {
  user $'mov far@GOTPCREL(%rip), %rax\n.largecomm far, 8, 8'
  link_both ld -pie -o app user.o
  assert_match '^mov .*\(%rip\),%rax' "$(disassemble app)"
}

@test "x86_64: a program whose GOT operands are all relaxed has no GOT" {
  user 'mov _start@GOTPCREL(%rip), %rax'
  link_both ld -o app user.o
  refute_match '\.got' "$(readelf -SW app)"
}

header() {
  readelf -hlW "$1" | grep -E 'Class|Machine|Entry|LOAD'
}

@test "a 32-bit file can hold 64-bit code, and a script's format wins over -m" {
  user $'movabs $value, %rax\n.data\nvalue: .quad _start'
  link_both ld --oformat elf32-i386 -o app user.o
  assert_same header app
  assert_match ELF32
  assert_same section_bytes app .text
  assert_same symbol_address app _start
  xld_fails 'only as a static executable' ld --oformat elf32-i386 -pie -o pie user.o

  use_isa i386
  user 'ret'
  use_isa x86_64
  echo 'OUTPUT_FORMAT(elf32-i386) OUTPUT_ARCH(i386) SECTIONS { .text 0x100000 : { *(.text) } }' >app.ld
  link_both ld -T app.ld -o app user.o
  assert_same header app
}

@test "x86_64: a copy of large data keeps its alignment" {
  compile lib.s <<END
        .section .lrodata, "al"
        .byte 1
        .section .ldata, "awl"
        .balign 16
        .globl flag, vector
        .type flag, @object; .size flag, 1
        .type vector, @object; .size vector, 16
vector: .skip 16
flag:   .byte 1
$NOTE
END
  link_xld ld -shared -o lib.so lib.o
  user $'mov flag, %al\nmovaps vector, %xmm0'
  link_xld ld -o app user.o lib.so
  assert_equal $(($(symbol_address app vector) % 16)) 0
}

@test "x86_64: a static PIE finds main in a large section" {
  compile main.s <<<$'.section .ltext, "axl"\n.globl main\nmain: mov $5, %eax\nret\n'"$NOTE"
  link_xld cc -static-pie -o app main.o
  STATUS=5 run_xld app
}
