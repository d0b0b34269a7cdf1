#!/usr/bin/env bats
# Options that no other file tests, each against what GNU ld makes of it.

load lib/xld
load lib/define

loader_flags() {
  define foo.o foo 1
  for keyword in now origin global initfirst interpose loadfltr nodefaultlib nodelete nodlopen \
    nodump globalaudit unique; do
    link_both ld -shared -o "$keyword.so" foo.o -z "$keyword"
    assert_same sh -c "readelf -d $keyword.so | grep FLAGS"
  done
}
each_isa "keywords set the loader's flags" loader_flags

loader_names() {
  define foo.o foo 1
  link_both ld -shared -o lib.so foo.o -F libf.so -f liba.so -f libb.so --audit one.so \
    --audit two.so --audit one.so -P dep.so -init foo -fini foo -R . -rpath /r --disable-new-dtags \
    --hash-style=both -Bgroup -z now
  assert_same sh -c "readelf -d lib.so | grep -E '\[|FLAGS|BIND_NOW' | sort"
  compare_elf lib.so
  link_both ld -shared -o spare.so foo.o --spare-dynamic-tags=9
  link_both ld -shared -o tight.so foo.o --spare-dynamic-tags=0
  assert_true "$(section_size spare.so .dynamic) - $(section_size tight.so .dynamic) == 9 * 16"
}
each_isa "filters, audit libraries, run paths and spare tags" loader_names

unresolved() {
  compile_program start.S
  define main.o main 0 -DCALLS=foo
  define libfoo.so foo 1 -DCALLS=absent
  define libok.so foo 1
  define extra.o extra 0 -DCALLS=missing
  local in_library=(start.o main.o libfoo.so) in_object=(start.o main.o extra.o libok.so)
  both_fail absent ld "${in_library[@]}"
  both_fail absent ld "${in_library[@]}" --unresolved-symbols=ignore-in-object-files
  both_fail missing ld "${in_object[@]}" --unresolved-symbols=ignore-in-shared-libs
  both_fail absent ld -shared main.o libfoo.so --no-allow-shlib-undefined
  both_fail missing ld -shared extra.o -z defs
  both_fail missing ld -shared extra.o -Bgroup
  link_both ld -o 1 "${in_library[@]}" --allow-shlib-undefined
  link_both ld -o 2 "${in_library[@]}" --unresolved-symbols=ignore-in-shared-libs
  link_both ld -o 5 -shared extra.o -z defs -z undefs
  # GNU ld for LoongArch cannot aim a branch at a symbol that stays undefined.
  [[ $ISA != loongarch64 ]] || link_both() { link_xld "$@"; }
  link_both ld -o 3 "${in_object[@]}" --unresolved-symbols=ignore-all
  link_both ld -o 4 "${in_object[@]}" --ignore-unresolved-symbol missing
  link_both ld -o 6 "${in_object[@]}" --warn-unresolved-symbols
  assert_match "warning: .*undefined reference to \`missing'"
  both_fail missing ld "${in_object[@]}" --warn-unresolved-symbols --fatal-warnings
  link_both ld -o 7 "${in_object[@]}" --warn-unresolved-symbols --fatal-warnings -w
  assert_equal "$output" ''
}
each_isa "which undefined symbols are reported" unresolved

@test "--warn-common warns where GNU ld does" {
  compile small.c -fcommon <<<'char shared[4];'
  compile large.c -fcommon <<<'char shared[8];'
  compile defined.c <<<'char shared[8] = {1};'
  link_both ld -shared -o quiet.so small.o large.o defined.o --fatal-warnings
  both_fail "large.o: common of \`shared' overriding smaller common" \
    ld -shared small.o large.o --warn-common --fatal-warnings
  both_fail "defined.o: definition of \`shared' overriding common" \
    ld -shared small.o defined.o --warn-common --fatal-warnings
}

@test "inputs can be remapped or dropped" {
  define_usual_inputs
  compile_program start.S
  printf '# comment\r\n1.a 2.a\r\n\r\nabsent*=/dev/null' >remaps
  link_both ld -o by-option '--remap-inputs=1.*=2.a' start.o ref.o 1.a
  STATUS=2 run_both by-option
  link_xld ld -o by-file --remap-inputs-file remaps start.o ref.o absent.o 1.a
  cmp by-option by-file
}

@test "notes carry the given build ID and package metadata" {
  define foo.o foo 1
  link_both ld -shared -o lib.so foo.o --build-id=0x01-02:aB04 \
    '--package-metadata=%[lbrace]%[quot]a%22:"b%[space]c"%[comma]"d":"9%"%[rbrace]'
  assert_same section_bytes lib.so .note.gnu.build-id
  assert_same section_bytes lib.so .note.package
}

@test "an object that names no machine needs --accept-unknown-input-arch" {
  echo data >blob
  objcopy -I binary -O elf64-little blob blob.o
  both_fail 'blob\.o' ld -shared blob.o
  link_both ld -shared -o lib.so blob.o --accept-unknown-input-arch
  assert_same section_bytes lib.so .data
}

@test "-A, --print-output-format and --force-exe-suffix" {
  echo data >blob
  "$XLD" -A riscv:rv32 -r -b binary blob -o blob.o
  assert_match 'elf32-littleriscv' "$(riscv64-linux-gnu-objdump -f blob.o)"
  assert_equal "$("$XLD" -m aarch64elf --print-output-format)" elf64-littleaarch64
  define main.o main 0
  link_both ld -e main -o app main.o --force-exe-suffix
  assert_same ls app.exe
}

@test "an output format that cannot be written is an error" {
  define main.o main 0
  both_fail 'target bogus not found' ld -e main main.o --oformat=bogus
  xld_fails 'elf32-i386 conflicts with the emulation' ld -shared main.o --oformat=elf32-i386
  echo 'OUTPUT_FORMAT("elf32-littlearm")' >arm.ld
  both_fail 'target elf32-littlearm not found' ld -e main main.o -T arm.ld
}

@test "--unique leaves a section its bounds, and -z mark-plt asks for a glibc that can load it" {
  compile main.c <<'END'
#include <stdio.h>
__attribute__((section("list"))) int item = 7;
extern int __start_list[];
int main(void) { printf("%d\n", __start_list[0]); }
END
  link_both cc -o app main.o -Wl,--unique,-z,mark-plt
  run_both app
  assert_match 'Name: GLIBC_2\.36' "$(readelf -V app)"
}

@test "the stack's size and permissions, and their warnings" {
  define main.o main 0
  stack() { readelf -lW app | awk '/GNU_STACK/ { print $6, $7 }'; }
  link_both ld -e main -o app main.o -z stack-size=0x20000 -z execstack --no-warn-execstack
  assert_same stack
  assert_equal "$output" '0x020000 RWE'
  compile exec.s <<<'.section .note.GNU-stack, "x"'
  both_fail 'exec\.o.*executable stack' ld -e main main.o exec.o --error-execstack
  link_both ld -e main -o app main.o -z execstack --warn-execstack-objects --fatal-warnings
  both_fail 'RWX' ld -e main main.o -N -z noexecstack --error-rwx-segments
}

@test "symbols can be stripped, discarded or listed" {
  compile main.s -Wa,-L <<<$'.globl _start, other\n_start: nop\nother: nop\nnear: nop\n.Ltemp: nop'
  echo other >retained
  for option in -x -X --discard-none --retain-symbols-file=retained; do
    link_both ld -o app main.o "$option"
    assert_same sh -c 'nm -j app'
  done
  link_both ld -o stripped main.o -s
  refute_match symtab "$(readelf -S stripped)"
  link_both ld -r -o partial.o main.o -s
  assert_same nm partial.o
  link_both ld -o bare main.o -z nosectionheader
  assert_same readelf -S bare
}

@test "--wrap, -R FILE, --require-defined, -z muldefs and --noinhibit-exec" {
  define_usual_inputs
  compile_program start.S
  define wrapper.o __wrap_foo 10 -DCALLS=__real_foo
  link_both ld -o wrapped start.o ref.o wrapper.o 1.a --wrap foo
  STATUS=11 run_both wrapped
  link_both ld -o first start.o ref.o 2.o 1.o -z muldefs
  STATUS=2 run_both first
  link_both ld -o rom -e foo -Ttext=0x7000 1.o
  link_both ld -o caller start.o ref.o -R rom
  assert_same sh -c 'nm caller | grep foo'
  both_fail absent ld start.o ref.o 1.a --require-defined=absent
  link_both ld -o anyway start.o ref.o --noinhibit-exec
  assert_linked_by_xld anyway
}

@test "-t and -y say which inputs are read and which mention a symbol" {
  define_usual_inputs
  link_both ld -shared -o lib.so ref.o 1.a -t
  assert_same_text "$output" "$gnu_output" -t
  link_both ld -shared -o lib.so ref.o 1.a -t -t
  assert_same_text "$output" "$gnu_output" '-t -t'
  link_both ld -shared -o lib.so ref.o 1.a -y foo
  assert_same_text "$(cut -d' ' -f2- <<<"$output")" "$(cut -d' ' -f2- <<<"$gnu_output")" -y
}
