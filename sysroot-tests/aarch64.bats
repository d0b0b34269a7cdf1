#!/usr/bin/env bats
# AArch64's relaxations, branch protection, and variant calling convention.
load lib/xld

setup() {
  xld_setup
  use_isa aarch64
}

mnemonics() {
  disassemble "$@" | awk '{ print $1 }' | paste -s -d ' '
}

# ---- Addresses ----

addresses() {
  compile_program start.S
  compile main.s <<'END'
        .macro function name
        .globl \name
        .type \name, %function
\name:
        .endm
        .macro finish name
        ldr w2, [x1]
        add w0, w0, w2
        ret
        .size \name, . - \name
        .endm
function near_pair
        adrp x1, near
        add x1, x1, :lo12:near
finish near_pair
function far_pair
        adrp x1, far
        add x1, x1, :lo12:far
finish far_pair
function near_slot
        adrp x1, :got:near
        ldr x1, [x1, :got_lo12:near]
finish near_slot
function far_slot
        adrp x1, :got:far
        ldr x1, [x1, :got_lo12:far]
finish far_slot
function split_slot
        adrp x3, :got:near
        mov x2, 0
        ldr x1, [x3, :got_lo12:near]
finish split_slot
main:   .globl main
        mov x9, x30
        mov w0, 0
        .irp name, near_pair, far_pair, near_slot, far_slot, split_slot
        bl \name
        .endr
        ret x9
        .data
        .globl near, far
near:   .word 1
        .skip 1 << 20
far:    .word 10
END
}

@test "aarch64: near addresses take one instruction, and known ones no GOT slot" {
  addresses
  for kind in -no-pie -pie; do
    link_both ld $kind --no-dynamic-linker -o app start.o main.o
    STATUS=23 run_xld app
    assert_equal "$(mnemonics app near_pair)" "nop adr ldr add ret"
    assert_equal "$(mnemonics app far_pair)" "adrp add ldr add ret"
    assert_equal "$(mnemonics app near_slot)" "nop adr ldr add ret"
    assert_equal "$(mnemonics app far_slot)" "adrp add ldr add ret"
    assert_equal "$(mnemonics app split_slot)" "adrp mov add ldr add ret"
    refute_match R_AARCH64 "$(readelf -r app)"
  done
}

@test "aarch64: --no-relax and --emit-relocs keep GNU ld's instructions" {
  addresses
  for option in --no-relax --emit-relocs; do
    link_both ld $option -o app start.o main.o
    STATUS=23 run_both app
    assert_same mnemonics app
  done
}

@test "aarch64: a symbol that another module may define keeps its GOT slot" {
  compile lib.c -fPIC <<<'int value; int *place(void) { return &value; }'
  link_both ld -shared -o lib.so lib.o
  assert_same mnemonics lib.so place
  assert_equal "$output" "adrp ldr ret"
}

@test "aarch64: a call to an absent weak function falls through, and its address is zero" {
  compile_program start.S
  compile main.s <<'END'
        .weak absent
        .globl main
main:   bl absent
        b absent
        adrp x0, :got:absent
        ldr x0, [x0, :got_lo12:absent]
        add x0, x0, 5
        ret
END
  link_both ld -o app start.o main.o
  STATUS=5 run_both app
  assert_match '^nop nop adrp ldr' "$(mnemonics app main)"
}

@test "aarch64: a library may put an exported constant into a small field" {
  compile lib.s <<<$'.data\n.word size\n.short size'
  link_both ld -shared --defsym size=0x1234 -o lib.so lib.o
  assert_same section_bytes lib.so .data
}

# ---- TLS ----

tls() {
  compile lib.c -fPIC <<<'__thread int theirs = 40;'
  compile access.c -fPIC -O2 "$@" <<'END'
extern __thread int theirs, ours;
int *their_place(void) { return &theirs; }
int *our_place(void) { return &ours; }
END
  compile main.c <<'END'
__thread int ours = 2;
int *their_place(void), *our_place(void);
int main(void) { return *their_place() + *our_place() + (our_place() != &ours); }
END
  link_both cc -shared -o lib.so lib.o
  link_both cc -o app main.o access.o lib.so
  STATUS=42 run_both app
  refute_match '^blr? ' "$(disassemble app their_place; disassemble app our_place)"
  output=$(readelf -W -r app | grep TLS)
  assert_match 'TLS_TPREL.* theirs'
  refute_match 'ours|TLSDESC|DTPMOD'
}

@test "aarch64: an executable calls no TLS descriptor" {
  tls -mtls-dialect=desc
  assert_match 'movz movk nop nop' "$(mnemonics app our_place)"
  assert_match 'adrp ldr nop nop' "$(mnemonics app their_place)"
}

@test "aarch64: an executable calls no TLS descriptor in the tiny model" {
  tls -mtls-dialect=desc -mcmodel=tiny
}

@test "aarch64: an executable does not call __tls_get_addr" {
  tls -mtls-dialect=trad
}

@test "aarch64: an executable's own TLS offsets are constants" {
  tls -ftls-model=initial-exec
  refute_match ldr "$(mnemonics app our_place)"
  assert_match 'mrs nop add' "$(mnemonics app main)"
}

# ---- Branch protection ----

features() {
  readelf -n "$1" | sed -n 's/.*AArch64 feature: //p'
}

protected_program() {
  compile main.c -mbranch-protection=standard "$@" <<'END'
int puts(const char *);
int (*volatile indirect)(const char *);
int main(void) { indirect = puts; puts("direct"); indirect("indirect"); return 0; }
END
}

bti() {
  protected_program "$1"
  link_both cc "${@:2}" -o app main.o
  run_both app
  assert_same features app
  assert_match 'BTI, PAC'
  assert_match AARCH64_BTI_PLT "$(readelf -d app)"
  compare_elf app
}

plt_entry() {
  mnemonics "$1" puts@plt
}

@test "aarch64: a PIE runs under BTI" {
  bti -fPIE -pie
  assert_equal "$(plt_entry app)" "adrp ldr add br"
}

@test "aarch64: under BTI a PLT entry that serves as an address has a landing pad" {
  bti -fno-pie -no-pie
  assert_same plt_entry app
  assert_match '^bti adrp'
}

@test "aarch64: -z pac-plt authenticates the slot before the jump" {
  protected_program
  link_both cc -no-pie -Wl,-z,pac-plt -o app main.o
  assert_same plt_entry app
  assert_match 'autia1716 br'
  assert_match AARCH64_PAC_PLT "$(readelf -d app)"
  # glibc does not sign the slots, so this runs only on a processor that does not check them.
  QEMU_CPU=cortex-a72 run_both app
}

# marked NAME BITS: makes NAME.o with these feature bits, where BTI is 1, PAC 2 and GCS 4.
marked() {
  compile "$1.s" <<END
        .section .note.gnu.property, "a"
        .balign 8
        .word 4, 16, 5
        .asciz "GNU"
        .word 0xc0000000, 4, $2, 0
END
}

@test "aarch64: one object without a feature turns it off" {
  marked all 7
  marked some 5
  compile none.s </dev/null
  link_both ld -shared -o lib.so all.o some.o
  assert_same features lib.so
  assert_equal "$output" "BTI, GCS"
  link_both ld -shared -o lib.so all.o none.o
  assert_equal "$(features lib.so)" ""
}

@test "aarch64: -z force-bti marks the output and names the unmarked objects" {
  marked good 1
  compile bad.s <<<nop
  link_both ld -shared -z force-bti -o lib.so good.o bad.o
  assert_match 'warning: bad.o: BTI is required by -z force-bti'
  refute_match good.o
  assert_same features lib.so
  link_both ld -shared -z force-bti -z bti-report=none -o lib.so good.o bad.o
  assert_equal "$output" ""
  both_fail 'error: bad.o: BTI' ld -shared -z force-bti -z bti-report=error -o no.so good.o bad.o
}

@test "aarch64: -z gcs decides on the guarded control stack" {
  marked good 5
  marked bad 1
  link_both ld -shared -z gcs=never -o lib.so good.o
  assert_same features lib.so
  assert_equal "$output" BTI
  link_both ld -shared -z gcs=always -o forced.so good.o bad.o
  assert_match 'warning: bad.o: GCS is required by -z gcs'
  assert_same features forced.so
  assert_equal "$output" "BTI, GCS"
  both_fail 'error: bad.o: GCS' ld -shared -z gcs=always -z gcs-report=error -o no.so bad.o
  xld_fails 'error: lib.so: GCS' ld -shared -z gcs=always -z gcs-report-dynamic=error -o no.so good.o lib.so
}

# ---- Variant calling conventions ----

@test "aarch64: lazy binding keeps the registers of a variant-PCS function" {
  compile lib.s <<'END'
        .globl twice
        .type twice, %function
        .variant_pcs twice
twice:  add w0, w9, w9
        ret
END
  compile main.s <<'END'
        .globl main
main:   mov w9, 21
        b twice
END
  link_both cc -shared -o lib.so lib.o
  link_both cc -Wl,-z,lazy -o app main.o lib.so
  STATUS=42 run_both app
  assert_match AARCH64_VARIANT_PCS "$(readelf -d app)"
  assert_match 'VARIANT_PCS.* twice' "$(readelf -W --dyn-syms app)"
  compare_elf app lib.so
}

# ---- Without an operating system ----

layout() {
  tool nm "$1" | awk '$3 !~ /^\$/ { print $1, $3 }'
  readelf -W -l "$1" | grep -E 'LOAD|RELRO'
}

@test "aarch64: the bare-metal emulation has GNU ld's layout and stack" {
  compile_program start.S
  compile main.s <<<$'.globl main\nmain: mov w0, 3\nret\n.data\n.xword _stack, __data_start\n.bss\n.skip 8'
  EMULATION=aarch64elf link_both ld -o app start.o main.o
  STATUS=3 run_both app
  assert_same layout app
}

# ---- Size ----

loadable_bytes() {
  readelf -W -l "$1" | awk '$1 == "LOAD" { printf "%s + ", $5 } END { print 0 }'
}

@test "aarch64: a static program has no more loadable bytes than GNU ld's" {
  compile main.c <<<'int printf(const char *, ...); int main(int count) { printf("%d", count); }'
  link_both cc -static -o app main.o
  run_both app
  assert_true "$(loadable_bytes app) <= $(loadable_bytes "$GNU/app")"
}
