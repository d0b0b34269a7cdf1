# shellcheck shell=bash
# Tiny inputs for tests of which definition a link chooses.

# define FILE NAME VALUE [FLAG...]: makes FILE (.o, .a or .so) with the function NAME, which
# returns VALUE. -DCALLS=OTHER adds what OTHER returns; -DATTRIBUTE=weak makes it weak.
define() {
  local object=${1%.*}.o
  compile_program define.c -fPIC "-DNAME=$2" "-DVALUE=$3" "${@:4}"
  mv define.o "$object"
  case $1 in
  *.a) tool ar rcs "$1" "$object" ;;
  *.so) tool ld.bfd -m "$EMULATION" -shared -soname "${1##*/}" -o "$1" "$object" ;;
  esac
}

# Makes ref.o, whose main returns foo(), and 1.a and 2.a, whose foo returns 1 and 2.
define_usual_inputs() {
  define ref.o main 0 -DCALLS=foo
  define 1.a foo 1
  define 2.a foo 2
}

# exits_with STATUS ARGUMENT...: with both linkers, the program linked so exits with STATUS.
exits_with() {
  link_both cc -o app -Wl,--no-as-needed "${@:2}"
  STATUS=$1 run_both app
}

# needs "LIBRARY...": app needs just these, besides the C library, with both linkers.
needs() {
  assert_same needed_by app
  assert_equal "$output" "${1:+$1 }libc.so.6"
}

needed_by() {
  readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | paste -s -d ' '
}
