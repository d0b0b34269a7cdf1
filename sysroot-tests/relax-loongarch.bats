#!/usr/bin/env bats
# Each relaxation of LoongArch, its code models and its header flags.
# shellcheck disable=SC2016 # Registers start with a dollar sign.
load lib/xld
load lib/relax

setup() {
  xld_setup
  use_isa loongarch64
}

@test "loongarch64: medium-model calls become branches, unless --no-relax" {
  assemble a <<'END'
function seven
  li.w $a0, 7
end seven
function near_tail
  tail36 $t0, seven
end near_tail
function near_call
  move $t2, $ra
  call36 seven
  move $ra, $t2
end near_call
function far_tail
  tail36 $t0, distant
end far_tail
function old_tail
  pcalau12i $t0, %pc_hi20(seven)
  jirl $zero, $t0, %pc_lo12(seven)
end old_tail
  .section .far, "ax"
distant: tail36 $t0, seven
END
  checker 'near_tail() + near_call() + far_tail() + old_tail() == 28'
  local inputs=(--section-start=.far=0x130000000 start.o main.o a.o)
  link_both ld -o app "${inputs[@]}"
  run_both app
  assert_no_larger app
  assert_code app near_tail b
  assert_code app near_call 'or bl or'
  assert_code app far_tail 'pcaddu18i jirl'

  link_both ld --no-relax -o app "${inputs[@]}"
  run_both app
  assert_code app near_tail 'pcaddu18i jirl'
}

@test "loongarch64: addresses and loads from the GOT become pcaddi" {
  assemble a <<'END'
  .macro variable name
  .globl \name
function local_\name
  la.local $a0, \name
end local_\name
function global_\name
  la.global $a0, \name
end global_\name
  .endm
  variable near
  variable odd
  variable far
function missing
  la.global $a0, absent
end missing
  .weak absent
  .bss
  .balign 4
near: .skip 1
odd: .skip 0x400003
far: .skip 4
END
  checker 'local_near() == &near' 'global_near() == &near' 'local_odd() == &near + 1' \
    'global_odd() == &near + 1' 'local_far() == &far' 'global_far() == &far' 'missing() == 0'
  for placement in -z{norelro,relro} -Ttext=0x400000; do
    link_both ld "$placement" -o app start.o main.o a.o
    run_both app
    assert_no_larger app
    for form in local global; do
      assert_code app ${form}_near pcaddi
      assert_code app ${form}_odd 'pcalau12i addi.d'
      assert_code app ${form}_far 'pcalau12i addi.d'
    done
    assert_code app missing 'pcalau12i ld.d'
  done
}

@test "loongarch64: every TLS model of an executable shrinks to local-exec" {
  assemble a <<'END'
  .macro variable name
function exec_\name
  lu12i.w $a0, %le_hi20_r(\name)
  add.d $a0, $a0, $tp, %le_add_r(\name)
  addi.d $a0, $a0, %le_lo12_r(\name)
  sub.d $a0, $a0, $tp
end exec_\name
function old_\name
  la.tls.le $a0, \name
end old_\name
function initial_\name
  la.tls.ie $a0, \name
end initial_\name
function desc_\name
  la.tls.desc $a0, \name
end desc_\name
function extreme_\name
  la.tls.desc $a0, $t0, \name
end extreme_\name
  .endm
  variable near
  variable far
  .section .tbss, "awT", %nobits
  .skip 0x7ff
near: .skip 0x1001
far: .skip 1
END
  checker {exec,old,initial,desc,extreme}{'_near() == 0x7ff','_far() == 0x1800'}
  link_xld ld -o app start.o main.o a.o
  run_xld app
  assert_code app exec_near 'addi.d sub.d'
  assert_code app exec_far 'lu12i.w add.d addi.d sub.d'
  for model in old initial desc; do
    assert_code app ${model}_near ori
    assert_code app ${model}_far 'lu12i.w ori'
  done

  link_xld ld --no-relax -o app start.o main.o a.o
  run_xld app
  assert_code app initial_near 'pcalau12i ld.d'
}

@test "loongarch64: a library finds its TLS slots with pcaddi, and a program uses initial-exec" {
  assemble library <<'END'
  .macro reader name, load, symbol
function \name
  addi.d $sp, $sp, -16
  st.d $ra, $sp, 0
  \load $a0, \symbol
  .ifc \load, la.tls.desc
  add.d $a0, $a0, $tp
  .else
  bl __tls_get_addr
  .endif
  ld.w $a0, $a0, 0
  ld.d $ra, $sp, 0
  addi.d $sp, $sp, 16
end \name
  .endm
#ifdef PROGRAM
  reader from_program, la.tls.desc, shared
#else
  reader general, la.tls.gd, shared
  reader local, la.tls.ld, own
  reader descriptor, la.tls.desc, shared
  .section .tdata, "awT"
  .globl shared
shared: .word 10
own: .word 12
#endif
END
  compile program.S -DPROGRAM <library.S
  compile main.c <<<'int general(), local(), descriptor(), from_program();
    int main(void) { return general() + local() + descriptor() + from_program(); }'
  link_both cc -shared -o library.so library.o
  link_both cc -o app main.o program.o library.so
  STATUS=42 run_both app
  assert_code library.so general 'addi.d st.d pcaddi bl ld.w ld.d addi.d'
  assert_code library.so local 'addi.d st.d pcaddi bl ld.w ld.d addi.d'
  assert_code library.so descriptor 'addi.d st.d pcaddi ld.d jirl add.d ld.w ld.d addi.d'
  assert_code app from_program 'addi.d st.d pcalau12i ld.d add.d ld.w ld.d addi.d'
}

@test "loongarch64: the extreme model carries between its parts, also across a page" {
  local value skew number=0 values=() conditions=()
  for value in 0x7ff 0x800 0x1a0000800 0x1a00007f8 0xa0000900 0x9000000080000abc -0x800; do
    for skew in 4084 4088 4092 0; do
      values+=("--defsym=value$((++number))=$value") conditions+=("get$number() == (long)$value")
      printf '.p2align 12\n.skip %d\nfunction get%d\nla.pcrel $a0, $t0, value%d\nret\n' \
        $skew $number $number
    done
  done >body
  assemble a -mno-relax <body
  checker "${conditions[@]}"
  link_both ld "${values[@]}" -o app start.o main.o a.o
  run_both app
}

@test "loongarch64: a missing weak symbol is zero in every form, wherever the code is loaded" {
  assemble a <<'END'
function main
  la.pcrel $a0, absent
  la.pcrel $a1, $t0, absent
  or $a0, $a0, $a1
  pcaddi $a1, absent + 40
  xor $a0, $a0, $a1
  srli.d $a1, $a0, 8
  beqz $a1, 1f
  bl absent
1:
end main
  .weak absent
  .hidden absent
END
  link_both cc -o app a.o
  STATUS=40 run_both app
  assert_match '^jirl \$ra, \$zero, 0' "$(disassemble app main)"
}

@test "loongarch64: alignment honours its limit" {
  assemble a <<'END'
  .p2align 5
function _start
  call36 _start
  .p2align 4, , 12
padded: nop
  .p2align 5, , 8
skipped:
end _start
END
  link_both ld -o app a.o
  assert_code app _start 'bl andi andi andi andi'
  assert_same symbol_size app _start
}

@test "loongarch64: a mismatch of ABIs names both files" {
  assemble a <<<$'function _start\nend _start'
  assemble soft -mabi=lp64s -mfpu=none <<<nop
  both_fail "soft\.o: can't link lp64s modules with lp64d modules.* a\.o" ld -o app a.o soft.o
}

@test "loongarch64: stack-machine relocations are refused by name" {
  assemble a <<<$'function _start\n.reloc ., R_LARCH_SOP_PUSH_ABSOLUTE, 1\nend _start'
  xld_fails 'a\.o.*R_LARCH_SOP_PUSH_ABSOLUTE' ld -o app a.o
}
