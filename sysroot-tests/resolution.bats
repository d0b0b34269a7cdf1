#!/usr/bin/env bats
# Which definition wins. Other linkers answer most of these differently; xld answers as GNU ld.

load lib/xld
load lib/define

archive_too_early() {
  define_usual_inputs
  both_fail "undefined reference to .foo'" cc -o app 1.a ref.o
  exits_with 2 1.a ref.o 2.a
  define def.so foo 3
  exits_with 3 1.a ref.o def.so
  link_both cc -shared -o out.so 1.a ref.o
  assert_match '^symbol foo .* UND$' "$(describe_elf out.so)"
  compare_elf out.so
}
each_isa "an archive serves only the references before it" archive_too_early

group_order() {
  define_usual_inputs
  tool ar rcs ref.a ref.o
  exits_with 2 -Wl,--start-group 1.a ref.a 2.a -Wl,--end-group
  exits_with 1 -Wl,--start-group 1.a ref.a -Wl,--end-group 2.a
}
each_isa "a group is searched onward before it is searched again" group_order

weak_and_strong() {
  define_usual_inputs
  define weak.a foo 5 -DATTRIBUTE=weak
  define other-weak.o foo 6 -DATTRIBUTE=weak
  define def.so foo 3
  exits_with 5 ref.o weak.a 1.a
  exits_with 1 ref.o weak.o 1.o
  exits_with 6 ref.o other-weak.o weak.o
  exits_with 5 ref.o def.so weak.o
}
each_isa "a weak definition stops extraction, loses to a strong one and beats a library" \
  weak_and_strong

weak_reference() {
  define 1.a foo 1
  compile main.c -fPIC <<<'int foo(void) __attribute__((weak)); int main(void) { return foo ? foo() : 9; }'
  exits_with 9 main.o 1.a
  exits_with 1 main.o -Wl,-u,foo 1.a
}
each_isa "a weak reference extracts nothing, and -u does" weak_reference

duplicates() {
  define_usual_inputs
  both_fail "multiple definition of .foo'" cc -o app ref.o 1.a 2.o
  assert_match '1\.a\(1\.o\)'
  assert_match '2\.o'
  exits_with 1 ref.o 1.a 2.o -Wl,--allow-multiple-definition
}
each_isa "an extracted member collides with a later object" duplicates

# comdat_member NAME VALUE FLAG...: NAME.o defines NAME, and `shared` = VALUE in a COMDAT group.
comdat_member() {
  compile "$1.cc" -fPIC "${@:3}" <<END
inline volatile int shared = $2;
extern "C" int first(), second();
extern "C" int $1() { return RESULT; }
END
}

extraction_order() {
  define ref.o main 0 -DCALLS=second
  comdat_member first 11 -DRESULT=shared
  comdat_member second 22 '-DRESULT=shared - shared + first()'
  tool ar rcs both.a first.o second.o
  exits_with 22 ref.o both.a
  assert_true "$(symbol_address app second) < $(symbol_address app first)"
}
each_isa "members are placed, and COMDAT groups won, in order of extraction" extraction_order

as_needed_unreferenced() {
  define_usual_inputs
  define def.so foo 3
  tool ar rcs ref.a ref.o
  exits_with 1 -Wl,--as-needed def.so ref.a 1.a
  needs ""
}
each_isa "an as-needed library that nothing has needed yet is forgotten" as_needed_unreferenced

as_needed_weak() {
  define def.so foo 3
  compile main.c -fPIC <<<'int foo(void) __attribute__((weak)); int main(void) { return foo ? foo() : 9; }'
  exits_with 9 main.o -Wl,--as-needed def.so
  needs ""
}
each_isa "a weak reference does not keep an as-needed library" as_needed_weak

as_needed_collected() {
  define main.o main 4
  define dead.o dead 0 -DCALLS=foo
  define def.so foo 3
  exits_with 4 -Wl,--gc-sections,--as-needed main.o dead.o def.so
  needs def.so
}
each_isa "a reference from a collected section keeps an as-needed library" as_needed_collected

as_needed_by_library() {
  define main.o main 0 -DCALLS=middle
  define middle.so middle 10 -DCALLS=foo
  define def.so foo 3
  exits_with 13 main.o -Wl,--as-needed middle.so def.so
  needs "middle.so def.so"
  link_both cc -shared -o listing.so middle.o def.so
  exits_with 13 main.o -Wl,--as-needed listing.so def.so
  needs listing.so
}
each_isa "an as-needed library is kept for a library that does not list it" as_needed_by_library

common_symbols() {
  compile main.c -fcommon <<<'int value; int main(void) { return value; }'
  compile data.c <<<'int value = 7;'
  compile weak.c <<<'__attribute__((weak)) int value = 8;'
  compile large.c -fcommon <<<'_Alignas(256) int value[100];'
  tool ar rcs data.a data.o
  exits_with 7 main.o data.a
  exits_with 0 weak.o main.o
  exits_with 0 main.o large.o
  assert_true "$(symbol_size app value) == 400 && $(symbol_address app value) % 256 == 0"
}
each_isa "a common symbol extracts data, beats a weak definition and takes the largest size" \
  common_symbols

versioned_member() {
  compile main.c -fPIC <<<'int old(void); __asm__(".symver old, foo@V1"); int main(void) { return old(); }'
  compile def.c -fPIC <<<'__attribute__((symver("foo@@V1"))) int impl(void) { return 6; }'
  tool ar rcs def.a def.o
  exits_with 6 main.o def.a
}
each_isa "foo@V1 extracts the member that defines foo@@V1" versioned_member

visibility() {
  define_usual_inputs
  define def.so foo 3
  compile hidden.c -fPIC <<<'__attribute__((visibility("hidden"))) int foo(void); int bar(void) { return foo(); }'
  link_both cc -shared -o out.so 1.o hidden.o
  refute_match '^symbol foo ' "$(describe_elf out.so)"
  compare_elf out.so
  both_fail "foo'" cc -o app ref.o hidden.o def.so
}
each_isa "one hidden reference hides a definition, and no library can satisfy it" visibility

unique_symbols() {
  compile lib.cc -fPIC <<<'inline int counter; extern "C" int bump() { return ++counter; }'
  compile main.c <<'END'
#include <dlfcn.h>
static int bump_in(const char *path) { return ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "bump"))(); }
int main(void) { bump_in("./a.so"); return bump_in("./b.so"); }
END
  link_both cc -shared -o a.so lib.o
  link_both cc -shared -o b.so lib.o
  exits_with 2 main.o
  compare_elf a.so
}
each_isa "a unique symbol is one object in two separately loaded libraries" unique_symbols

common_and_library() {
  compile lib.c -fPIC <<'END'
int set = 7, wide[4];
int last(void) { return wide[3] = 100; }
END
  compile main.c -fcommon <<'END'
int set, wide[1], last(void);
int main(void) { last(); return set; }
END
  link_both cc -shared -o lib.so lib.o
  link_both cc -o app main.o lib.so
  STATUS=7 run_both app
  assert_same symbol_size app wide
  assert_equal "$output" 0x10
}
each_isa "a common symbol yields to a library's value, or grows to its size" common_and_library

@test "a definition that does not suit a common symbol draws GNU ld's warnings" {
  compile common.s <<<'.comm table, 8, 64'
  compile defined.s <<<$'.data\n.balign 4\n.globl table\ntable: .long 1\n.size table, 4'
  link_both ld -r -z noexecstack -o part.o common.o defined.o
  for messages in "$output" "$gnu_output"; do
    assert_match 'alignment 4 of normal symbol .table. in defined.o is smaller than 64' "$messages"
    assert_match 'size of symbol .table. changed from 8 in common.o to 4 in defined.o' "$messages"
  done
  link_both ld -r -z noexecstack -o part.o defined.o common.o
  assert_match 'alignment 4 of normal symbol'
}

demand_alone() {
  define main.o main 0
  define libfoo.so foo 1
  exits_with 0 main.o -Wl,-u,foo,--as-needed libfoo.so
  needs ''
  define bar.o bar 2
  link_both cc -shared -Wl,-u,absent -o libbar.so bar.o
  compare_elf libbar.so
  exits_with 0 main.o libbar.so
}
each_isa "-u keeps no --as-needed library, and makes no import of a missing symbol" demand_alone

@test "a library's undefined symbol is no error if an object names it and does not use it" {
  define libfoo.so foo 1 -DCALLS=absent
  compile main.c <<<'__asm__(".globl absent"); int main(void) { return 0; }'
  exits_with 0 main.o libfoo.so
}
