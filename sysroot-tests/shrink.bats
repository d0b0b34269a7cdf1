#!/usr/bin/env bats
# What follows when bytes are deleted: alignment, symbols, differences, unwind and debug data.
# shellcheck disable=SC2016 # Registers start with a dollar sign.
load lib/xld
load lib/relax

SHRINKING="riscv64 rv32 loongarch64"

# Sets JUMP to a jump of eight bytes that can shrink, and SHORT to its least size.
set_jump() {
  JUMP=tail SHORT=2
  [[ $ISA != loongarch64 ]] || JUMP='tail36 $t0,' SHORT=4
}

alignment() {
  set_jump
  assemble a <<END
function falls_through
  $JUMP 1f
1:.balign 8
  nop
  .balign 64
  .globl aligned
aligned:
end falls_through
END
  checker 'falls_through() * 0 == 0' '&aligned % 64 == 0'
  for option in --relax --no-relax; do
    link_both ld $option -o app start.o main.o a.o
    run_both app
    assert_same symbol_size app falls_through
  done
}
on_isas "$SHRINKING" "padding is trimmed to whole instructions, with or without relaxation" alignment

differences() {
  set_jump
  assemble a <<END
function _start
first: $JUMP _start
  .rept 19
  $JUMP _start
  .endr
last:
end _start
  .data
  .byte last - first
  .2byte last - first
  .4byte last - first
  .8byte last - first
  .uleb128 last - first
END
  link_both ld -o app a.o
  assert_same symbol_size app _start
  assert_true "$output == 21 * $SHORT"
  assert_same section_bytes app .data
  local size
  printf -v size %02x $((20 * SHORT))
  assert_match "^$size${size}00${size}000000${size}00000000000000.*00$"
}
on_isas "$SHRINKING" "sizes and differences of labels follow" differences

# Prints each FDE's start and each source line's address relative to its function.
debug_positions() {
  local name
  for name in first second; do
    tool addr2line -s -e app "$(symbol_address app $name)"
    printf '%x\n' $(($(symbol_address app $name) + $(symbol_size app $name)))
  done
  readelf --debug-dump=decodedline,frames-interp app | grep -E '^(a\.c|[0-9a-f]{8,16} [a-z$])'
}

debug_data() {
  compile a.c -g -O2 -fasynchronous-unwind-tables <<'END'
int second(int);
__attribute__((noinline)) int first(int n) {
  for (int i = 0; i < 3; i++)
    n += second(n);
  return n;
}
__attribute__((noinline)) int second(int n) {
  return n > 9 ? n : first(n + 1) + first(n + 2);
}
END
  link_both ld -e first -Ttext=0x10000 -o app a.o
  assert_true "$(section_size app .text) < $(section_size a.o .text)"
  assert_same debug_positions
  assert_same section_bytes app .debug_loclists
}
on_isas "$SHRINKING" "line numbers, locations and unwind rows follow" debug_data

absolute_in_library() {
  assemble a <<<$'.data\n.4byte size'
  assemble b <<<$'.globl size\nsize = 0x1234'
  link_both ld -shared -o library.so a.o b.o
  assert_same section_bytes library.so .data
}
on_isas "riscv64 loongarch64" "a library's narrow field takes an absolute symbol" absolute_in_library

# Each jump reaches only once the next one has shrunk.
@test "riscv64: shrinking goes on until nothing more shrinks" {
  use_isa riscv64
  assemble a <<'END'
function _start
  tail 1f
  .skip 2024
  tail 2f
  .skip 8
1:.skip 2018
  tail 3f
  .skip 6
2:.skip 1000
3:
end _start
END
  link_xld ld -o app a.o
  assert_equal "$(tool objdump -d -M no-aliases app | grep -c 'c\.j\s')" 3
}

# Deleting the first jump's bytes moves the second away from a goal that alignment holds in place.
@test "riscv64: a jump that falls out of reach grows back" {
  use_isa riscv64
  assemble a <<'END'
  .balign 2048
function _start
  tail 1f
1:tail goal
  .section .goal, "ax"
goal: li a0, 0
  li a7, 93
  ecall
END
  link_both ld -Ttext=0x10000 --section-start=.goal=0x10804 -o app a.o
  run_both app
  assert_match 'jal.*<goal>' "$(tool objdump -d -M no-aliases app)"
}

# Seeded programs in which every jump is needed to reach the exit, at distances near the limits.
random_jumps() {
  local seed
  set_jump
  for seed in 1 2 3; do
    awk -v seed=$seed -v jump="$JUMP" 'BEGIN {
      srand(seed)
      count = 400
      for (i = 0; i < count; i++) { j = int(rand() * 30); j = j > i ? 0 : i - j; order[i] = order[j]; order[j] = i }
      for (i = 0; i < count; i++) {
        if (rand() < 0.1) printf ".section .text.%d, \"ax\"\n", i
        if (rand() < 0.2) printf ".p2align %d\n", 3 + rand() * 5
        printf "step%d: %s step%d\n.skip %d\n", order[i], jump, order[i] + 1, 4 * int(rand() * 60)
      }
      printf "function walk\n%s step0\nstep%d: end_of_walk: ret\n", jump, count
    }' | assemble a
    checker 'walk() * 0 == 0'
    link_both ld -o app start.o main.o a.o
    run_both app
    assert_no_larger app
  done
}
on_isas "$SHRINKING" "random chains of jumps and padding still run" random_jumps
