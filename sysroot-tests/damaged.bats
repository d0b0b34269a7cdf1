#!/usr/bin/env bats
# An input with one bad field is an error that names the file and the fault.

load lib/xld
load lib/define

setup() {
  xld_setup
  compile_program fuzz.c -fPIC -ftls-model=initial-exec
}

# refuses REGEX PLACE OFFSET WIDTH VALUE [OPTION...]: damages a copy of $SOUND as damage.py does.
refuses() {
  cp "${SOUND:-fuzz.o}" hurt
  "$PROGRAMS/damage.py" hurt "${@:2:4}"
  xld_fails "hurt.*$1" ld -shared -o out.so -u foo hurt "${@:6}"
}

@test "an object's section table" {
  refuses 'name of section' header:.text 0 4 0xffffff
  refuses 'past the end' header:.text 24 8 -8
  refuses 'past the end' header:.text 32 8 0x100000
  refuses 'impossible size or alignment' header:.data 48 8 0x8000000000000000
  refuses 'impossible size or alignment' header:.bss 32 8 -1
  refuses 'should be a string table' header:.symtab 40 4 1
  refuses 'more local symbols' header:.symtab 44 4 9999
  refuses 'section that does not exist' header:.rela.text 44 4 9999
  refuses 'bad size' header:.rela.text 32 8 25
}

@test "an object's symbols and relocations" {
  refuses 'name lies outside' .symtab $((24 * 8)) 4 0xffffff
  refuses 'section that does not exist' .symtab $((24 * 8 + 6)) 2 999
  refuses 'outside' .rela.text 0 8 -2
  refuses 'relocation' .rela.text 8 4 200
  refuses 'symbol' .rela.text 12 4 9999
  refuses 'symbol that does not exist' .rela.eh_frame 12 4 9999
}

@test "a shared library's tables" {
  echo 'V1 { *; };' >version.map
  define foo.o foo 1
  link_xld ld -shared -soname foo.so --version-script version.map -o foo.so foo.o
  SOUND=foo.so
  refuses 'outside the dynamic string table' .dynamic 8 8 0xffffff
  refuses 'version record' .gnu.version_d 12 4 0xffffff
  refuses 'fewer symbol versions' header:.gnu.version 32 8 2
}
