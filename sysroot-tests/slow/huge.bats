#!/usr/bin/env bats
# An output larger than 4 GiB. It takes that much disk for a moment.

load ../lib/xld

@test "addresses, file offsets and tables beyond 4 GiB are right" {
  local copies
  compile bulk.s <<<'.section bulk, "aw"; .fill 64 << 20, 1, 1; .section .note.GNU-stack, ""'
  compile last.s <<<'.section bulk, "aw"; .globl last; last: .byte 42; .section .note.GNU-stack, ""'
  compile main.c <<<'extern char last; char *volatile far = &last; int main(void) { return *far; }'
  compile_program start.S
  mapfile -t copies < <(yes bulk.o | head -n 65)
  link_xld ld --build-id -o app start.o main.o "${copies[@]}" last.o
  assert_true "$(stat -c %s app) > 1 << 32"
  assert_true "$(symbol_address app last) - $(section_address app bulk) == 65 * (64 << 20)"
  assert_linked_by_xld app
  STATUS=42 run_xld app
  rm app
}
