# shellcheck shell=bash
# The axes of the test matrix: ISA, compiler, code model and output mode.

MODES="static static-pie no-pie pie"
declare -gA CODE_MODELS=(
  [x86_64]="small medium large"
  [aarch64]="small tiny large"
  [riscv64]="medlow medany large"
  [loongarch64]="normal medium extreme"
  [i386]="32"
)

# is_supported ISA COMPILER MODEL MODE: false for what the compilers cannot make.
is_supported() {
  case $1/$2/$3/$4 in
  riscv64/clang/large/* | i386/clang/*) return 1 ;;
  # Clang has no TLS in this model.
  aarch64/clang/large/*) return 1 ;;
  aarch64/*/large/*pie | riscv64/*/large/*pie) [[ $4 == no-pie ]] ;;
  # GCC puts addresses in the code's literal pools, and a static PIE may not have them there.
  aarch64/gcc/tiny/static-pie) return 1 ;;
  esac
}

# each_configuration COMPILER DESCRIPTION FUNCTION: one test per ISA, code model and mode.
each_configuration() {
  local isa model mode
  for isa in $ISAS i386; do
    for model in ${CODE_MODELS[$isa]}; do
      for mode in $MODES; do
        is_supported "$isa" "$1" "$model" "$mode" || continue
        on_isas "$isa" "$2, $1, $model model, $mode" with_configuration "$1" "$model" "$mode" "$3"
      done
    done
  done
}

# with_configuration COMPILER MODEL MODE FUNCTION
with_configuration() {
  COMPILER=$1
  use_mode "$3"
  [[ $ISA != i386 ]] || set -- "$1" '' "${@:3}"
  PROGRAM_FLAGS+=(${2:+"-mcmodel=$2"})
  # These large models have no position-independent form.
  [[ $2 == large && $ISA != x86_64 ]] || LIBRARY_FLAGS+=(${2:+"-mcmodel=$2"})
  # GNU ld refuses this model's references to IFUNCs. The programs check themselves.
  [[ $ISA/$2 != x86_64/large || $3 != *pie || $3 == no-pie ]] || without_gnu_ld
  "$4"
}

# shellcheck disable=SC2317 # The tests call these.
without_gnu_ld() {
  link_both() { link_xld "$@"; }
  run_both() { run_xld "$@"; }
  compare_elf() { :; }
}

# use_mode MODE: sets the flags with which a program and its library are compiled.
use_mode() {
  MODE=$1 PROGRAM_FLAGS=(-fPIE) LIBRARY_FLAGS=(-fPIC)
  [[ $MODE != static && $MODE != no-pie ]] || PROGRAM_FLAGS=(-fno-pie)
}

# link_with_library DRIVER "LIBRARY_OBJECT..." ARGUMENT...: links `app` in $MODE with both linkers
# and compares the files. The library's objects are linked in, or else become library.so.
link_with_library() {
  local library
  read -ra library <<<"$2"
  if [[ $MODE != static* ]]; then
    link_both "$1" -shared -o library.so "${library[@]}"
    compare_elf library.so
    library=(library.so)
  fi
  link_both "$1" "-$MODE" -o app "${@:3}" "${library[@]}" -lm
  compare_elf app
}

c_program() {
  compile_program c/main.c "${PROGRAM_FLAGS[@]}"
  compile_program c/library.c "${LIBRARY_FLAGS[@]}"
  if [[ $MODE == static* ]]; then
    compile_program c/loader.c -fPIC -DSTATIC
    link_with_library cc library.o main.o loader.o
    run_both app
    assert_equal "$output" "symbols library ifunc threads fini last"
  else
    compile_program c/loader.c -fPIC
    compile_program c/plugin.c "${LIBRARY_FLAGS[@]}"
    link_with_library cc library.o main.o loader.o
    link_both cc -shared -o plugin.so plugin.o library.so
    run_both app
    assert_equal "$output" "symbols library ifunc threads dlopen fini last"
  fi
}

cxx_program() {
  # GNU ld gives this text relocation its tag, but not the flag that says the same.
  [[ $ISA/$MODE != loongarch64/no-pie ]] || IGNORE='^tag FLAGS TEXTREL$'
  compile_program cxx/main.cc "${PROGRAM_FLAGS[@]}"
  compile_program cxx/library.cc "${LIBRARY_FLAGS[@]}"
  link_with_library c++ library.o main.o
  run_both app
  assert_equal "$output" "first second exceptions types threads"
}
