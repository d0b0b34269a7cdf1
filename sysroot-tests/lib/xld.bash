# shellcheck shell=bash
# The library that every test file loads, with `load lib/xld`. docs/testing.md describes it.
#
# A test runs in an empty directory, where it writes its inputs and xld writes its outputs.
# GNU ld runs the same command in a copy of that directory, $GNU. So `app` is xld's program and
# `$GNU/app` is GNU ld's, and each is linked against its own linker's libraries.

bats_require_minimum_version 1.11.0

LIB=${BASH_SOURCE[0]%/*}
TOP=${LIB%/sysroot-tests/*}
PROGRAMS=$TOP/sysroot-tests/programs
XLD_BUILD=${XLD_BUILD:-build}
[[ $XLD_BUILD == /* ]] || XLD_BUILD=$TOP/$XLD_BUILD
XLD=$XLD_BUILD/xld

ISAS="x86_64 aarch64 riscv64 loongarch64"
ISAS_32="i386 rv32"
COMPILER=gcc

# shellcheck source=sysroot-tests/lib/assert.bash
source "$LIB/assert.bash"
# shellcheck source=sysroot-tests/lib/build.bash
source "$LIB/build.bash"
# shellcheck source=sysroot-tests/lib/inspect.bash
source "$LIB/inspect.bash"

# A file that defines its own setup() calls this first.
xld_setup() {
  [[ -x $XLD ]] || fail "$XLD is not built"
  export LC_ALL=C
  GNU=$BATS_TEST_TMPDIR/gnu
  mkdir "$BATS_TEST_TMPDIR/xld" "$GNU"
  cd "$BATS_TEST_TMPDIR/xld" || return
  use_isa x86_64
}

setup() {
  xld_setup
}

# use_isa ISA: makes all that follows work on ISA.
use_isa() {
  ISA=$1 TRIPLE=$1-linux-gnu QEMU=qemu-$1 ISA_FLAGS=() WORD_SIZE=8
  SYSROOT=/usr/$TRIPLE
  case $ISA in
  x86_64) EMULATION=elf_x86_64 SYSROOT=/ ;;
  aarch64) EMULATION=aarch64linux ;;
  riscv64) EMULATION=elf64lriscv ;;
  loongarch64) EMULATION=elf64loongarch ;;
  i386) EMULATION=elf_i386 SYSROOT=/ TRIPLE=x86_64-linux-gnu ISA_FLAGS=(-m32) WORD_SIZE=4 ;;
  rv32)
    EMULATION=elf32lriscv SYSROOT=/ TRIPLE=riscv64-linux-gnu QEMU=qemu-riscv32 WORD_SIZE=4
    ISA_FLAGS=(-march=rv32gc -mabi=ilp32d)
    ;;
  *) fail "unknown ISA: $ISA" ;;
  esac
}

# on_isas "ISA..." DESCRIPTION FUNCTION [ARGUMENT...]: declares one test for each ISA named.
on_isas() {
  local isa
  for isa in $1; do
    bats_test_function --description "$isa: $2" -- with_isa "$isa" "${@:3}"
  done
}

# each_isa DESCRIPTION FUNCTION [ARGUMENT...]: declares one test for each 64-bit ISA.
each_isa() {
  on_isas "$ISAS" "$@"
}

# with_isa ISA COMMAND...
with_isa() {
  use_isa "$1"
  "${@:2}"
}
