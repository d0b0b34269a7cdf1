# shellcheck shell=bash
# Compiling for the current ISA, and linking with xld and GNU ld.
#
# The link functions take a driver, `cc`, `c++` or `ld`, and then its arguments.
# They leave the linker's messages in $output.

# $XLD_TEST_FLAGS applies to compiler drivers. Its `--` options go to xld alone.
EXTRA_CFLAGS=() EXTRA_XLD_FLAGS=()
for flag in ${XLD_TEST_FLAGS-}; do
  if [[ $flag == --* ]]; then EXTRA_XLD_FLAGS+=("-Wl,$flag"); else EXTRA_CFLAGS+=("$flag"); fi
done

# tool NAME ARGUMENT...: runs the current ISA's ar, objcopy, nm, readelf, ...
tool() {
  "$TRIPLE-$1" "${@:2}"
}

# set_driver cc|c++: sets the array `driver` to the command of $COMPILER.
set_driver() {
  local clang_target=--target=$TRIPLE
  [[ $ISA != rv32 ]] || clang_target=--target=riscv32-linux-gnu
  case $COMPILER/$1 in
  gcc/cc) driver=("$TRIPLE-gcc") ;;
  gcc/c++) driver=("$TRIPLE-g++") ;;
  clang/cc) driver=(clang-19 "$clang_target" -Qunused-arguments) ;;
  clang/c++) driver=(clang++-19 "$clang_target" -Qunused-arguments) ;;
  *) fail "unknown compiler or driver: $COMPILER $1" ;;
  esac
  driver+=("${ISA_FLAGS[@]}" "${EXTRA_CFLAGS[@]}")
}

# compile NAME.EXT [FLAG...] <SOURCE: saves standard input (.c, .cc, .s, .S) and makes NAME.o.
compile() {
  local driver
  cat >"$1"
  set_driver cc
  "${driver[@]}" -O1 -c -o "${1%.*}.o" "$@"
}

# compile_program FILE [FLAG...]: makes NAME.o from programs/FILE. The same compilation is done
# only once in a run, however many tests ask for it.
compile_program() {
  local driver name=${1##*/} key cached
  set_driver cc
  key="${driver[*]} $*"
  cached=$BATS_RUN_TMPDIR/${key//[ \/]/_}.o
  if [[ ! -e $cached ]]; then
    "${driver[@]}" -O1 -c -o "$cached.$BASHPID" "$PROGRAMS/$1" "${@:2}"
    mv "$cached.$BASHPID" "$cached"
  fi
  cp "$cached" "${name%.*}.o"
}

# invoke_xld DRIVER ARGUMENT...: the bare command, for use with Bats's `run`.
invoke_xld() {
  local driver
  if [[ $1 == ld ]]; then
    "$XLD" -m "$EMULATION" "${@:2}"
  else
    set_driver "$1"
    [[ $COMPILER == gcc ]] || driver+=("--ld-path=$XLD_BUILD/bin/ld")
    "${driver[@]}" -B"$XLD_BUILD/bin" "${EXTRA_XLD_FLAGS[@]}" "${@:2}"
  fi
}

# invoke_gnu DRIVER ARGUMENT...: the same with GNU ld.
invoke_gnu() {
  local driver=("$TRIPLE-ld.bfd" -m "$EMULATION") link_output
  set_link_output "$@"
  echo "$link_output" >>"$GNU.outputs"
  [[ $1 == ld ]] || set_driver "$1"
  env -C "$GNU" "${driver[@]}" "${@:2}"
}

# Copies new inputs to $GNU. Touching GNU ld's own outputs keeps xld's from replacing them.
share_inputs() {
  [[ ! -e $GNU.outputs ]] || env -C "$GNU" xargs -a "$GNU.outputs" -d '\n' touch -c --
  cp -au . "$GNU"
}

# set_link_output ARGUMENT...: sets `link_output` to the file that the arguments name.
set_link_output() {
  link_output=a.out
  [[ " ${*@Q} " =~ .*\ \'-o\'\ \'([^\']*)\' ]] && link_output=${BASH_REMATCH[1]}
  return 0
}

# assert_linked_by_xld FILE
assert_linked_by_xld() {
  assert_match '\]  xld [0-9]' "$(readelf -p .comment "$1" 2>&1)"
}

# link_xld DRIVER ARGUMENT...: links with xld alone.
link_xld() {
  local link_output
  output=$(invoke_xld "$@" 2>&1) || fail "xld failed: $*" "$output"
  # A compiler driver falls back to the system's linker without a word. Where the output has no
  # mark to show (-r, or UNMARKED=1 for a script that discards .comment), ask the driver.
  if [[ $1 == ld ]]; then
    return
  elif [[ " $* " == *" -r "* || -n ${UNMARKED-} ]]; then
    [[ $(invoke_xld "$1" -print-prog-name=ld) -ef $XLD ]] || fail "the driver does not use xld"
  else
    set_link_output "$@"
    assert_linked_by_xld "$link_output"
  fi
}

# link_gnu DRIVER ARGUMENT...: links with GNU ld alone, in $GNU. Messages go to $gnu_output.
link_gnu() {
  share_inputs
  gnu_output=$(invoke_gnu "$@" 2>&1) || fail "GNU ld failed: $*" "$gnu_output"
}

# link_both DRIVER ARGUMENT...: both linkers succeed, and xld warns only if GNU ld does.
link_both() {
  share_inputs
  link_xld "$@"
  gnu_output=$(invoke_gnu "$@" 2>&1) || fail "GNU ld failed: $*" "$gnu_output"
  [[ $output != *warning:* || $gnu_output == *warning:* ]] || fail "only xld warns:" "$output"
}

# xld_fails REGEX DRIVER ARGUMENT...: xld reports a matching error and creates no output.
xld_fails() {
  local link_output existed='' status=0
  set_link_output "${@:3}"
  [[ ! -e $link_output ]] || existed=1
  output=$(invoke_xld "${@:2}" 2>&1) || status=$?
  ((status == 1)) || fail "xld's exit status is $status, not 1: ${*:2}" "$output"
  refute_match 'terminated with signal|failed due to signal|Sanitizer|runtime error'
  assert_match "$1"
  [[ $existed || ! -e $link_output ]] || fail "the failed link left $link_output"
}

# both_fail REGEX DRIVER ARGUMENT...: as xld_fails, and GNU ld fails too, in any words.
both_fail() {
  share_inputs
  xld_fails "$@"
  if gnu_output=$(invoke_gnu "${@:2}" 2>&1); then
    fail "GNU ld accepts this link: ${*:2}" "$gnu_output"
  fi
}
