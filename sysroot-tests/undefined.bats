#!/usr/bin/env bats
# Undefined symbols: when they are an error, where they are said to be, and the likely cause.
load lib/xld

# refers FILE SYMBOL...: makes FILE.o, whose data holds the symbols' addresses.
refers() {
  compile "$1.s" < <(printf '%s\n' '.globl _start' _start: .data; printf '.dc.a %s\n' "${@:2}")
}

# defines FILE SYMBOL...
defines() {
  compile "$1.s" < <(for name in "${@:2}"; do printf '.globl %s\n%s: .long 0\n' "$name" "$name"; done)
}

source_lines() {
  local flags
  for flags in -gdwarf-{3,5} '-g -gdwarf64 -gz -ffunction-sections'; do
    [[ $WORD_SIZE == 8 ]] || flags=${flags/-gdwarf64/}
    # shellcheck disable=SC2086 # Several flags.
    compile a.c $flags -fno-pie <<'END'
void missing(int), other(void);
void _start(void) { other(); other(); }
void caller(void) {
  other();
  missing(1);
  other();
  missing(2);
  other();
}
END
    both_fail "a\.o: in function \`caller':$" ld -S --defsym=other=_start a.o
    assert_match "a\.c:5:\(\.text[.a-z]*\+0x[0-9a-f]+\): undefined reference to \`missing'"
    assert_match "a\.c:7:.*undefined reference to \`missing'"
    assert_equal "$(grep -c 'undefined reference' <<<"$output")" 2
  done
}
on_isas "$ISAS $ISAS_32" "an undefined reference shows its function and line" source_lines

clang_source_lines() {
  COMPILER=clang source_lines
}
on_isas "x86_64 riscv64" "the same with Clang's line tables" clang_source_lines

@test "references to one symbol make one message, and --warn-once shows only the first" {
  refers a missing missing missing missing missing missing missing
  both_fail "a\.o:\(\.data\+0x20\): undefined reference to \`missing'" ld a.o
  assert_match "a\.o: 2 more undefined references to \`missing' follow"
  both_fail 'undefined reference' ld --warn-once a.o
  assert_equal "$(grep -c 'undefined reference' <<<"$output")" 1
  assert_match 'error: undefined symbol: [a-z]+$' "${output%%$'\n'*}"
}

@test "options decide whether an undefined symbol is an error" {
  refers a missing
  link_both ld -shared a.o
  both_fail 'undefined reference' ld -shared -z defs a.o
  both_fail 'undefined reference' ld -shared --no-undefined a.o
  both_fail 'undefined reference' ld --unresolved-symbols=ignore-in-shared-libs a.o
  link_both ld --unresolved-symbols=ignore-all a.o
  link_both ld --unresolved-symbols=ignore-in-object-files a.o
  link_both ld --ignore-unresolved-symbol missing a.o
  link_both ld --warn-unresolved-symbols a.o
  assert_match "a\.o:\(\.data\+0x0\): warning: undefined reference to \`missing'"
  both_fail 'undefined reference' ld -o fatal --warn-unresolved-symbols --fatal-warnings a.o
}

@test "a hidden reference is an error in any output" {
  compile a.s <<<$'.hidden missing\n.data\n.quad missing'
  defines library missing
  link_both ld -shared -o library.so library.o
  both_fail "hidden symbol \`missing' isn't defined" ld -shared a.o library.so
  both_fail "hidden symbol \`missing' isn't defined" ld --unresolved-symbols=ignore-all a.o
}

@test "only references that reach the output count" {
  compile a.s <<<$'.globl _start\n_start: ret\n.section .text.dead, "ax"\ncall missing'
  compile b.s <<<$'.section .debug_info\n.quad absent'
  both_fail "undefined reference to \`missing'" ld a.o
  both_fail "\(\.debug_info\+0x0\): undefined reference to \`absent'" ld --defsym=missing=0 a.o b.o
  link_both ld --gc-sections a.o b.o
}

@test "--require-defined pulls a symbol in or fails" {
  refers a 0
  defines b present
  tool ar rc libb.a b.o
  both_fail "required symbol \`absent' not defined" ld --require-defined=absent a.o libb.a
  link_both ld --require-defined=present --gc-sections a.o libb.a
  symbol_address a.out present
}

@test "--error-handling-script is told what is missing" {
  refers a missing
  printf '#!/bin/sh\necho "script: $*"\n' >script
  chmod +x script
  xld_fails '^script: undefined-symbol missing$' ld --error-handling-script=./script a.o
  xld_fails '^script: missing-lib -?l?none$' ld --error-handling-script=./script a.o -lnone
}

@test "a reference to a discarded section is an error, except from debug data" {
  compile a.s <<<$'.section .gone, "ax"\n.globl gone\ngone: ret\n.section .debug_info\n.quad gone'
  refers b gone
  echo 'SECTIONS { .text : { *(.text) } /DISCARD/ : { *(.gone) } }' >discard.ld
  both_fail "\`gone' referenced in section \`\.data' of b\.o: defined in discarded section \`\.gone' of a\.o" \
    ld -T discard.ld a.o b.o
  link_both ld -T discard.ld a.o
}

attached_warning() {
  compile risky.s <<<$'.data\n.globl risky\n.type risky, %object\nrisky: .dc.a risky
    .section .gnu.warning.risky\n.string "think twice"'
  refers a risky risky
  refers b 0
  link_both ld -shared -o risky.so risky.o
  for input in risky.o risky.so; do
    link_both ld a.o $input
    assert_equal "$(grep -c 'a\.o:(\.data+0x0): warning: think twice$' <<<"$output")" 1
    refute_match '\.gnu\.warning' "$(readelf -W --sections a.out)"
    link_both ld b.o $input
    assert_equal "$output" ''
  done
}
each_isa "the first use of a symbol prints its .gnu.warning" attached_warning

@test "hint: an archive or an --as-needed library came too early" {
  refers a wanted
  defines early wanted
  tool ar rc libearly.a early.o
  link_both ld -shared -o early.so early.o
  both_fail 'hint: libearly\.a defines it, but that archive comes before the reference' ld libearly.a a.o
  both_fail 'hint: early\.so defines it, but came before .* --as-needed' ld --as-needed early.so a.o
}

@test "hint: a near spelling" {
  defines b compute_total
  for name in compute_totl compute_totall compute_totel compute_toatl Compute_Total; do
    refers a $name
    xld_fails "hint: did you mean \`compute_total'\? b\.o defines that" ld a.o b.o
  done
  refers a compute_sum
  xld_fails 'undefined reference' ld a.o b.o
  refute_match hint
}

@test "hint: C and C++ linkage, another signature, a missing vtable" {
  refers a _Z5plaini mangled _ZN5space3addEl _ZTV5Shape
  defines b plain _Z7mangledv _ZN5space3addEPKc
  both_fail "undefined reference to \`plain\(int\)'" ld a.o b.o
  assert_match "hint: b\.o defines \`plain' with C linkage; declare it extern \"C\""
  assert_match "hint: b\.o defines \`mangled\(\)' with C\+\+ linkage; define it extern \"C\""
  assert_match "hint: b\.o defines \`space::add\(char const\*\)', which has another signature"
  assert_match "hint: a class's vtable comes with its first virtual function"
}

@test "hint: a static, hidden or differently versioned definition" {
  compile a.s <<<$'.symver newer, current@V2\n.data\n.quad private, concealed, retired, newer'
  compile b.s <<<'private: ret'
  compile library.s <<<$'.globl concealed, old, current\nconcealed: old: current: ret\n.symver old, retired@V1'
  echo 'V1 { global: current; retired; local: *; };' >versions
  link_both ld -shared --version-script versions -o library.so library.o
  both_fail 'hint: b\.o defines it, but as a local \(static\) symbol' ld a.o b.o library.so
  assert_match 'hint: library\.so defines it, but hides it'
  assert_match 'hint: library\.so defines it only with version V1, which is not the default'
  assert_match 'hint: library\.so defines it with version V1$'
}

@test "hint: a library that is reached only indirectly" {
  refers a deep
  defines inner deep
  defines outer shallow
  link_both ld -shared -o libinner.so inner.o
  link_both ld -shared -o libouter.so outer.o libinner.so
  both_fail 'DSO missing from command line: .*libinner\.so .* only a dependency of libouter\.so' \
    ld -rpath-link . a.o libouter.so
}

@test "hint: a library that was skipped for its ISA" {
  mkdir foreign native
  use_isa aarch64
  defines other wanted
  tool ar rc foreign/libthing.a other.o
  use_isa x86_64
  defines own unrelated
  tool ar rc native/libthing.a own.o
  refers a wanted
  both_fail 'hint: foreign/libthing\.a defines it, but was skipped because it is for another ISA' \
    ld a.o -Lforeign -Lnative -lthing
}
