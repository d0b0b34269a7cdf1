# shellcheck shell=bash
# Making and trying installed copies of xld.

# ship TARGET [VARIABLE=VALUE...]: runs make in the checkout, on a copy of the xld under test.
# With no objects to depend on, that copy is up to date.
ship() {
  mkdir -p "$BATS_TEST_TMPDIR/build"
  cp "$XLD" "$BATS_TEST_TMPDIR/build"
  make -s -C "$TOP" "BUILD=$BATS_TEST_TMPDIR/build" OBJECTS= "$@"
}

# assert_installed_xld_works PREFIX: it cross-links a program, which runs.
assert_installed_xld_works() {
  use_isa aarch64
  compile hello.c <<<$'#include <stdio.h>\nint main(void) { puts("hello"); }'
  tool gcc "-B$1/libexec/xld" -o hello hello.o
  assert_linked_by_xld hello
  run_xld hello
  assert_equal "$output" hello
}
