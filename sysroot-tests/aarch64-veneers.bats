#!/usr/bin/env bats
# Code that the linker adds on AArch64: thunks for far branches, and cures for Cortex-A53 errata.
load lib/xld

setup() {
  xld_setup
  use_isa aarch64
  compile_program start.S
}

veneers() {
  tool nm "$1" | awk '/veneer/ { print $3 }' | sort | paste -s -d ' '
}

# Makes far.o, whose main reaches .far by a call and comes back by a jump, and exits with 42.
far_calls() {
  compile far.s <<'END'
        .globl main, far, back
        .type far, %function
        .type back, %function
main:   str x30, [sp, -16]!
        mov w0, 10
        bl far
        bl far
        ldr x30, [sp], 16
        ret
back:   add w0, w0, 1
        ret
        .section .far, "ax"
        .balign 4
far:    add w0, w0, 15
        b back
END
}

@test "aarch64: branches beyond 128 MiB share one thunk for each goal" {
  far_calls
  link_both ld --section-start=.far=0x20000000 -o app start.o far.o
  STATUS=42 run_both app
  assert_same veneers app
  assert_equal "$output" "__back_veneer __far_veneer"
  assert_equal "$(symbol_size app __far_veneer)" 0xc
}

@test "aarch64: a thunk reaches beyond 4 GiB, wherever the program is loaded" {
  far_calls
  link_both ld -pie --no-dynamic-linker --section-start=.far=0x180000000 -o app start.o far.o
  STATUS=42 run_both app
  assert_match '^movk x17' "$(disassemble app __far_veneer)"
}

@test "aarch64: a branch that just reaches gets no thunk" {
  compile edge.s <<<$'.globl main, far\n.type far, %function\nmain: b far\n.section .far, "ax"\nfar: mov w0, 7\nret'
  link_both ld -Ttext=0x500000 --section-start=.far=0x84ffffc -o app edge.o start.o
  STATUS=7 run_both app
  assert_equal "$(veneers app)" ""
  link_both ld -Ttext=0x500000 --section-start=.far=0x8500000 -o app edge.o start.o
  STATUS=7 run_both app
  assert_equal "$(veneers app)" __far_veneer
}

@test "aarch64: a thunk leads to an absolute address" {
  far_calls
  compile rom.s <<<$'.globl main\nmain: mov w0, 26\nb rom'
  tool objcopy --localize-symbol main far.o
  link_both ld --section-start=.far=0x20000000 --defsym rom=0x20000000 -o app start.o rom.o far.o
  STATUS=42 run_both app
}

@test "aarch64: one section of 280 MiB gets thunks between its inputs, also to the PLT" {
  compile first.c <<'END'
int puts(const char *), middle(void), last(void);
int first(void) { return puts("first"); }
int main(void) { middle(); last(); return 0; }
END
  compile middle.c <<<'int puts(const char *), last(void); int middle(void) { puts("middle"); return last(); }'
  compile last.c <<<'int puts(const char *), first(void); int last(void) { puts("last"); return first(); }'
  # The gaps come from a script, so no file holds them but the output.
  cat >gaps.ld <<'END'
SECTIONS { .big : { first.o(.text) . += 140M; middle.o(.text) . += 140M; last.o(.text) } }
INSERT AFTER .fini;
END
  link_xld cc -Wl,-T,gaps.ld -o app first.o middle.o last.o
  run_xld app
  assert_equal "$(paste -s -d ' ' <<<"$output")" "middle last first last first"
  assert_match '__puts_veneer __puts_veneer' "$(veneers app)"
}

@test "aarch64: under BTI a thunk enters a function without a landing pad through one" {
  compile bti.c -mbranch-protection=standard -O2 <<'END'
__attribute__((section(".far"), noipa)) static int far(int x) { return x + 1; }
asm(".section .far, \"ax\"\n.type bare, %function\nbare: add w0, w0, 2\nret\n.text");
int bare(int);
void _start(void) {
  register int status asm("w0") = bare(far(39));
  asm volatile("mov x8, 93\nsvc 0" : : "r"(status));
}
END
  link_both ld --section-start=.far=0x20000000 -o app bti.o
  assert_match 'AArch64 feature: BTI' "$(readelf -n app)"
  STATUS=42 run_both app
  assert_match '^bti c' "$(disassemble app __.far_bti_veneer)"
}

@test "aarch64: --stub-group-size keeps thunks that close to their callers" {
  far_calls
  compile other.s <<<$'.skip 0x10000\nbl far'
  local options=(--section-start=.far=0x20000000 -o app start.o far.o other.o)
  link_both ld "${options[@]}"
  assert_same veneers app
  link_both ld --stub-group-size=0x1000 "${options[@]}"
  STATUS=42 run_both app
  assert_equal "$(veneers app)" "__back_veneer __far_veneer __far_veneer"
}

@test "aarch64: a conditional branch gets no thunk" {
  compile far.s <<<$'.globl main, far\nmain: cbz x0, far\n.section .far, "ax"\nfar: ret'
  both_fail 'relocation truncated to fit: R_AARCH64_CONDBR19' \
    ld --section-start=.far=0x20000000 -o app start.o far.o
}

# faulty_page OFFSET [INSTRUCTION]: main loads 42 through an ADRP at that offset in its page.
faulty_page() {
  compile page.s <<END
        .globl main
        .balign 4096
        .fill $1 / 4, 4, 0xd503201f
main:   adrp x1, answer
        str xzr, [sp, -16]
        ${2-}
        ldr w0, [x1, :lo12:answer]
        ret
        .data
        .balign 8
        .word 0
answer: .word 42
END
}

mnemonics() {
  disassemble "$1" main | awk '{ print $1 }' | paste -s -d ' '
}

@test "aarch64: erratum 843419 turns the ADRP of a near page into ADR" {
  for offset in 0xff8 0xffc; do
    faulty_page $offset
    link_both ld --fix-cortex-a53-843419 -o app page.o start.o
    STATUS=42 run_both app
    assert_match '^adr stur ldr ret' "$(mnemonics app)"
    assert_match '^adr stur ldr ret' "$(mnemonics "$GNU/app")"
    assert_equal "$(veneers app)" ""
  done
}

@test "aarch64: erratum 843419 moves the last access to a veneer if the page is far" {
  for between in "" "add x2, x2, 1"; do
    faulty_page 0xffc "$between"
    link_both ld --fix-cortex-a53-843419 -Tdata=0x4000000 -o app page.o start.o
    STATUS=42 run_both app
    assert_match '^adrp stur (add )?b ret' "$(mnemonics app)"
    assert_match '^adrp stur (add )?b ret' "$(mnemonics "$GNU/app")"
    assert_match '^ldr w0, \[x1, #4\]' "$(disassemble app __erratum_843419_veneer_0)"
  done
  link_xld ld --fix-cortex-a53-843419=adrp -o app page.o start.o
  STATUS=42 run_xld app
  assert_equal "$(veneers app)" __erratum_843419_veneer_0
  xld_fails 'erratum 843419 cannot be avoided with ADR' \
    ld --fix-cortex-a53-843419=adr -Tdata=0x4000000 -o strict page.o start.o
}

@test "aarch64: erratum 843419 leaves other offsets, data, and links without the option alone" {
  faulty_page 0xff4
  link_xld ld --fix-cortex-a53-843419 -o app page.o start.o
  assert_match '^adrp stur ldr ret' "$(mnemonics app)"
  faulty_page 0xff8
  link_xld ld -o app page.o start.o
  assert_match '^adrp stur ldr ret' "$(mnemonics app)"
  compile table.s <<'END'
        .section .table, "ax"
        .balign 4096
        .fill 0xff8 / 4, 4, 0
        .word 0x90000001, 0xf81f03ff, 0xb9400020
END
  link_both ld --fix-cortex-a53-843419 -o app page.o start.o table.o
  assert_same section_bytes app .table
}

@test "aarch64: erratum 835769 parts a multiply-accumulate from the access before it" {
  compile multiply.s <<'END'
        .globl main
main:   mov x1, 5
        mov x2, 2
        str x1, [sp, -16]!
        madd x0, x1, x2, x2     // 12, after a store
        ldr x3, [sp]
        madd x0, x3, x2, x0     // 22; safe, as it waits for the load
        ldr x4, [sp]
        mul x5, x1, x2          // safe, as it accumulates nothing
        ldr x4, [sp], 16
        smaddl x0, w5, w2, x0   // 42, after a load that it does not need
        ret
END
  link_both ld --fix-cortex-a53-835769 -o app multiply.o start.o
  STATUS=42 run_both app
  assert_match '^mov mov str b ldr madd ldr mul ldr b ret' "$(mnemonics app)"
  assert_match '^mov mov str b ldr madd ldr mul ldr b ret' "$(mnemonics "$GNU/app")"
  link_xld ld -o app multiply.o start.o
  assert_equal "$(veneers app)" ""
}

@test "aarch64: thunks and both errata settle together, the same on any number of threads" {
  far_calls
  tool objcopy --localize-symbol main far.o
  for ((i = 0; i < 40; i++)); do
    cat <<END
        .section .text.$i, "ax"
        .balign 4
        .rept 1021 + $i % 3
        adrp x1, step
        str xzr, [sp, -16]
        ldr x2, [x1, :lo12:step]
        madd x19, x20, x20, x19
        .endr
        bl far
END
  done >body.s
  compile many.s <<END
        .section .text.start, "ax"
        .balign 4
        .globl main
main:   mov x21, x30
        mov x19, 0
        mov x20, 1
        mov w0, 0
        .include "body.s"
        .section .text.end, "ax"
        .balign 4
        add x0, x0, x19
        and x0, x0, 255
        ret x21
        .data
        .balign 8
step:   .xword 1
END
  local options=(--fix-cortex-a53-843419 --fix-cortex-a53-835769 -Tdata=0x4000000
    --section-start=.far=0x20000000 start.o many.o far.o)
  link_xld ld --threads=1 -o app "${options[@]}"
  STATUS=$(((40 * 16 + 40 * 1021 + 39) % 256)) run_xld app
  link_xld ld --threads=4 -o again "${options[@]}"
  cmp app again
  output=$(tool objdump -d --no-show-raw-insn app | grep -A2 -P 'ff[8c]:\tadrp')
  assert_match adrp
  refute_match 'ldr'
}
