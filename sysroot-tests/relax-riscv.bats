#!/usr/bin/env bats
# Each relaxation of RISC-V, its header flags and its attributes.
load lib/xld
load lib/relax

BOTH="riscv64 rv32"
# shellcheck disable=SC2034 # checker uses it
CHECKER_FLAGS=(-mcmodel=medany)

calls() {
  assemble a <<'END'
function seven
  li a0, 7
end seven
function near_tail
  tail seven
end near_tail
function near_call
  mv t2, ra
  call seven
  mv ra, t2
end near_call
  .option push
  .option norelax
function unmarked
  tail seven
end unmarked
  .option pop
  .skip 0x1000
function middle_tail
  tail seven
end middle_tail
function zero_call
  call 0x100 + origin
end zero_call
  .skip 0x100000
function far_tail
  tail seven
end far_tail
END
  assemble plain -march="rv$((WORD_SIZE * 8))g" <<<$'function plain\ntail next\nend plain\nnext: tail seven'
  checker 'near_tail() + near_call() + unmarked() + middle_tail() + far_tail() + plain() == 42'
  local inputs=(--defsym=origin=0 -Ttext=0x400000 start.o main.o plain.o a.o) short=jal
  link_both ld -o app "${inputs[@]}"
  run_both app
  assert_no_larger app
  [[ $ISA == riscv64 ]] || short=c.jal
  assert_code app near_tail c.j
  assert_code app near_call "c.mv $short c.mv"
  assert_code app unmarked 'auipc jalr'
  assert_code app middle_tail jal
  assert_code app zero_call jalr
  assert_code app far_tail 'auipc jalr'
  assert_code app plain jal

  link_both ld --no-relax -o app "${inputs[@]}"
  run_both app
  assert_code app near_tail 'auipc jalr'
  assert_same section_size app .text
}
on_isas "$BOTH" "calls take their shortest form, unless --no-relax" calls

addresses() {
  assemble a <<'END'
  .macro absolute name, symbol
function \name
  lui a0, %hi(\symbol)
  addi a0, a0, %lo(\symbol)
end \name
  .endm
  absolute zero_page, low
  absolute compressed, middle
  absolute full, high
function by_lui
  lui a1, %hi(small)
  li a0, 5
  sw a0, %lo(small)(a1)
  lw a0, %lo(small)(a1)
end by_lui
function by_auipc
  j 2f
1:lw a0, %pcrel_lo(2f)(a1)
  ret
2:auipc a1, %pcrel_hi(small)
  li a0, 6
  sw a0, %pcrel_lo(2b)(a1)
  j 1b
end by_auipc
function beyond_gp
  lla a0, distant
end beyond_gp
function missing
  lla a0, absent
end missing
  .weak absent
  .globl low, middle, high, distant
  .set low, 0x7ff
  .set middle, 0x1f7ff
  .set high, 0x1f800
  .section .sdata, "aw"
  .skip 0x100
small: .word 0
  .bss
  .skip 0x2000
distant: .word 0
END
  checker 'zero_page() == 0x7ff' 'compressed() == 0x1f7ff' 'full() == 0x1f800' 'by_lui() == 5' \
    'by_auipc() == 6' 'beyond_gp() == &distant' 'missing() == 0'
  link_both ld -o app start.o main.o a.o
  run_both app
  assert_no_larger app
  assert_code app zero_page addi
  assert_code app compressed 'c.lui addi'
  assert_code app full 'lui addi'
  assert_code app by_lui 'c.li sw lw'
  assert_code app by_auipc 'c.j lw c.jr c.li sw c.j'
  assert_code app beyond_gp 'auipc addi'
  assert_code app missing addi

  link_both ld --no-relax-gp -o app start.o main.o a.o
  run_both app
  assert_code app by_lui 'c.lui c.li sw lw'
  assert_code app zero_page addi

  # Tag 16 with value 2: x3 holds the shadow stack.
  assemble reserved <<<'.attribute 16, 2'
  link_xld ld -o app start.o main.o a.o reserved.o
  assert_code app by_lui 'c.lui c.li sw lw'
}
on_isas "$BOTH" "addresses start from zero or gp, unless --no-relax-gp" addresses

bare_program() {
  assemble a <<<$'function _start\nlw a0, status\nli a7, 93\necall\n.data\nstatus: .word 42'
  link_both ld -o app a.o
  STATUS=42 run_both app
}
on_isas "$BOTH" "a program that never sets gp does not come to use it" bare_program

shared_lui() {
  assemble a <<'END'
function both_halves
  lui a1, %hi(pair)
  lw a0, %lo(pair)(a1)
  lw a1, %lo(pair + 4)(a1)
  add a0, a0, a1
end both_halves
  .data
  .balign 8
  .skip 0x1000
  .globl pair
pair: .word 1, 2
  .size pair, 8
END
  checker 'both_halves() == 3'
  echo 'ENTRY(_start) SECTIONS { .text 0x100000 : { *(.text*) } .data 0x200000 : { *(.data) }
    __global_pointer$ = pair - 0x7fc; }' >edge.ld
  link_both ld -T edge.ld -o app start.o main.o a.o
  run_both app
  assert_code app both_halves 'lui lw lw c.add'
}
on_isas "$BOTH" "lui stays if gp reaches only a part of its object" shared_lui

got_loads() {
  assemble a <<'END'
  .macro load name, symbol
function \name
  .reloc ., R_RISCV_GOT_HI20, \symbol
  .reloc ., R_RISCV_RELAX
1:auipc a0, 0
#if __riscv_xlen == 64
  ld a0, %pcrel_lo(1b)(a0)
#else
  lw a0, %pcrel_lo(1b)(a0)
#endif
end \name
  .endm
  load of_code, main
  load of_small, small
  load of_tiny, tiny
  load of_constant, constant
  load of_large, large
  load of_absent, absent
  .weak absent
  .section .sdata, "aw"
  .globl small
small: .word 0
END
  assemble values <<<$'.globl tiny, constant, large\ntiny = -32\nconstant = 32\nlarge = 0x800'
  checker 'of_code() != 0' 'of_small() == &small' 'of_tiny() == -32' 'of_constant() == 32' \
    'of_large() == 0x800' 'of_absent() == 0'
  local load=ld
  [[ $ISA == riscv64 ]] || load=lw
  link_both ld -o app start.o main.o a.o values.o
  run_both app
  assert_code app of_code 'auipc addi'
  assert_code app of_small addi
  assert_code app of_tiny c.li
  assert_code app of_constant addi
  assert_code app of_large "auipc $load"
  assert_code app of_absent c.li

  link_both ld -shared -o library.so a.o
  assert_code library.so of_small "auipc $load"

  # A kernel may run elsewhere than it is linked, and then the GOT and the PC give other addresses.
  link_both ld -Ttext=0x400000 -o app start.o main.o a.o values.o
  run_both app
  assert_code app of_code "auipc $load"
}
on_isas "$BOTH" "loads from the GOT become direct" got_loads

thread_locals() {
  assemble a <<'END'
  .macro variable name
function exec_\name
  lui a0, %tprel_hi(\name)
  add a0, a0, tp, %tprel_add(\name)
  addi a0, a0, %tprel_lo(\name)
  sub a0, a0, tp
end exec_\name
function desc_\name
1:auipc a1, %tlsdesc_hi(\name)
  lw a2, %tlsdesc_load_lo(1b)(a1)
  addi a0, a1, %tlsdesc_add_lo(1b)
  jalr t0, a2, %tlsdesc_call(1b)
end desc_\name
  .endm
  variable near
  variable far
  .section .tbss, "awT", %nobits
  .skip 0x7ff
near: .skip 1
far: .skip 1
END
  checker 'exec_near() == 0x7ff' 'desc_near() == 0x7ff' 'exec_far() == 0x800' 'desc_far() == 0x800'
  link_xld ld -o app start.o main.o a.o
  run_xld app
  assert_code app exec_near 'addi sub'
  assert_code app exec_far 'lui add addi sub'
  assert_code app desc_near addi
  assert_code app desc_far 'lui addi'

  link_xld ld --no-relax -o app start.o main.o a.o
  run_xld app
  assert_code app desc_near 'lui addi addi addi'
}
on_isas "$BOTH" "local-exec TLS and descriptors shrink" thread_locals

@test "riscv64: a descriptor of a library's variable becomes initial-exec" {
  use_isa riscv64
  compile library.c -fPIC <<<'__thread int shared = 42;'
  assemble a <<'END'
function main
1:auipc a1, %tlsdesc_hi(shared)
  ld a2, %tlsdesc_load_lo(1b)(a1)
  addi a0, a1, %tlsdesc_add_lo(1b)
  jalr t0, a2, %tlsdesc_call(1b)
  add a0, a0, tp
  lw a0, (a0)
end main
END
  link_xld cc -shared -o library.so library.o
  link_xld cc -o app a.o library.so
  STATUS=42 run_xld app
  assert_code app main 'auipc ld c.add c.lw'
}

@test "riscv64: firmware above 2 GiB reaches missing weak symbols" {
  use_isa riscv64
  assemble a <<'END'
function missing
  lla a0, absent
  beqz a0, 1f
  call absent
1:
end missing
  .weak absent
END
  checker 'missing() == 0'
  link_both ld --no-relax -Ttext=0xa0000000 -o app start.o main.o a.o
  run_both app
  assert_code app missing 'lui addi c.beqz lui jalr'
}

@test "riscv64: code above 2 GiB reaches a GOT near zero" {
  use_isa riscv64
  assemble a <<'END'
function _start
1:auipc a1, %got_pcrel_hi(answer)
  ld a0, %pcrel_lo(1b)(a1)
  lw a0, (a0)
  li a7, 93
  ecall
  .data
answer: .word 42
END
  echo 'ENTRY(_start) SECTIONS { .got 0x20000 : { *(.got) } .data : { *(.data) }
    .text 0x900000000 : { *(.text) } }' >far.ld
  link_both ld -T far.ld -o app a.o
  STATUS=42 run_both app
}

@test "riscv64: the loader can find a program's gp, and a library has none" {
  use_isa riscv64
  compile main.c -fno-pie <<<'int main(void) { return 0; }'
  link_both cc -shared -o library.so main.o
  refute_match '__global_pointer|_BEGIN__' "$(tool nm library.so)"
  link_both cc -no-pie -o app main.o
  assert_match '__global_pointer\$' "$(readelf -W --dyn-syms app)"
  compare_elf app
}

@test "riscv64: a low part without its high part is an error" {
  use_isa riscv64
  assemble a <<<$'function _start\nlabel: nop\naddi a0, a0, %pcrel_lo(label)\nend _start'
  both_fail '%pcrel_lo missing matching %pcrel_hi' ld -o app a.o
}

@test "riscv64: flags and attributes are merged" {
  use_isa riscv64
  assemble a -march=rv64imafd_zba_svinval <<<$'.attribute stack_align, 16\nfunction _start\nend _start'
  assemble b -march=rv64gc_ztso_zve32x_xtheadba <<<$'.attribute unaligned_access, 1\nnop'
  assemble data -march=rv64ifd <<<$'.data\n.word 1'
  link_both ld -o app data.o a.o b.o
  assert_same readelf -A app
  assert_match 'rv64i.*_c2p0_.*zba.*svinval.*xtheadba'
  assert_match 'Flags: .*RVC, TSO, double-float' "$(readelf -h app)"
  assert_match RISCV_ATTRIBUT "$(readelf -l app)"
}

@test "riscv64: a mismatch names both files" {
  use_isa riscv64
  assemble a <<<$'.attribute stack_align, 16\n.attribute 14, 1\nfunction _start\nend _start'
  assemble soft -mabi=lp64 <<<nop
  assemble stack <<<'.attribute stack_align, 4'
  assemble atomic <<<'.attribute 14, 3'
  both_fail "soft\.o: can't link soft-float modules with double-float modules.* a\.o" ld -o app a.o soft.o
  both_fail 'stack\.o: .*stack alignment is 4.* a\.o is 16' ld -o app a.o stack.o
  xld_fails 'atomic\.o: .*atomic ABI is 3.* a\.o is 1' ld -o app a.o atomic.o
  link_both ld --no-warn-mismatch -o app a.o soft.o
}
