#!/usr/bin/env bats
# Wrapping, warnings, tracing, the symbol table, and the notes that the linker writes.
load lib/xld

wrapping() {
  compile real.c -fPIC <<'END'
int value(void) { return 1; }
int inside(void) { return value(); }
END
  compile main.c <<'END'
int value(void), inside(void), __real_value(void), __real_atoi(const char *), atoi(const char *);
int __wrap_value(void) { return __real_value() + 10; }
int __wrap_atoi(const char *text) { return __real_atoi(text) * 2; }
int main(void) { return value() + inside() + atoi("50"); }
END
  tool ar rc libreal.a real.o
  link_both cc -Wl,--wrap=value,--wrap=atoi,--wrap=absent -o app main.o libreal.a
  STATUS=112 run_both app
  compare_elf app
}
on_isas "$ISAS i386" "--wrap redirects undefined references" wrapping

@test "a wrapped symbol needs its wrapper" {
  compile main.s <<<$'.globl _start\n_start: call value'
  compile value.s <<<$'.globl value\nvalue: ret'
  both_fail "undefined reference to .__wrap_value'" ld --wrap value -o app main.o value.o
}

warning_sections() {
  compile old.s <<'END'
        .data
        .globl risky, quiet
risky:
quiet:  .long 0
        .section .gnu.warning.risky
        .asciz "risky is risky"
        .section .gnu.warning.quiet
        .asciz "nobody uses this"
        .section .gnu.warning
        .asciz "this file is old"
END
  compile user.s <<<$'.data\n.dc.a risky'
  link_both ld -e 0 -o app user.o old.o
  assert_match 'user.o.*warning: risky is risky'
  assert_match 'warning: this file is old'
  refute_match nobody
  both_fail 'risky is risky' ld --fatal-warnings -e 0 -o fatal user.o old.o
  link_both ld -shared -o libold.so old.o
  link_both ld -e 0 -o app user.o libold.so
  assert_equal "$(grep -c 'is risky' <<<"$output")" "$(grep -c 'is risky' <<<"$gnu_output")"
}
on_isas "$ISAS $ISAS_32" ".gnu.warning sections warn those who use a symbol" warning_sections

@test "--trace-symbol names who refers to and who defines a symbol" {
  compile user.s <<<$'.data\n.quad traced, other'
  compile owner.s <<<$'.globl traced, other\ntraced: other: ret'
  tool ar rc lib.a owner.o
  link_both ld -e 0 -y traced -o app user.o lib.a
  assert_equal "$(cut -d ' ' -f 2- <<<"$output")" "$(cut -d ' ' -f 2- <<<"$gnu_output")"
  assert_match 'lib.a\(owner.o\): definition of traced'
}

package_metadata() {
  compile empty.s </dev/null
  link_both ld -e 0 '--package-metadata={"name":"a%20b"%[comma]"version":"1"}' -o app empty.o
  assert_same section_bytes app .note.package
  assert_match 'Packaging Metadata: \{"name":"a b","version":"1"\}' "$(readelf -n app)"
  assert_match ' NOTE ' "$(readelf -l app)"
}
on_isas "$ISAS $ISAS_32" "--package-metadata writes a note" package_metadata

stack_permissions() {
  compile plain.s -Wa,--noexecstack <<<nop
  compile asking.s -Wa,--execstack <<<nop
  compile silent.s <<<nop
  while read -ra arguments; do
    link_both ld -e 0 -o app plain.o "${arguments[@]}"
    assert_equal "$(grep -c 'executable stack' <<<"$output")" \
      "$(grep -c 'executable stack' <<<"$gnu_output")"
    assert_same sh -c 'readelf -Wl app | grep GNU_STACK'
  done <<'END'
-z stack-size=0x12000
asking.o
silent.o
asking.o -z noexecstack
asking.o --no-warn-execstack
-z execstack
-z execstack --warn-execstack
END
  both_fail 'asking.o.*executable stack' ld --error-execstack -e 0 -o refused asking.o
}
on_isas "$ISAS i386" "the stack is executable, with a warning, only on request" stack_permissions

list_symbols() {
  readelf -W --syms "$1" | awk '/\.symtab/ { on = 1 }
    on && $8 ~ /^(\.L)?my/ { print $3, $4, $5, $6, $8 }' | sort
  readelf -WS "$1" | grep -c '\.symtab ' || true
}

symbol_table() {
  compile a.s -Wa,-L <<'END'
        .data
        .globl my_global, my_hidden
        .weak my_weak, my_absent
        .hidden my_hidden
        .comm my_common, 24, 8
        .type my_global, %object
        .size my_global, 4
my_global: my_hidden: my_weak: my_local: .Lmy_label:
        .dc.a my_absent
END
  printf 'my_local\nmy_weak\n' >kept
  for option in --discard-none -X -x -s -r --retain-symbols-file=kept; do
    link_both ld -e 0 $option -o app a.o
    assert_same list_symbols app
  done
  link_both ld -shared -X -o lib.so a.o
  assert_same list_symbols lib.so
}
on_isas "$ISAS $ISAS_32" "options choose what the symbol table keeps" symbol_table

@test "a definition in an excluded section defines nothing" {
  compile kept.s <<<$'.globl _start\n_start: ret'
  compile excluded.s <<<$'.section .text.other, "axe"\n.globl _start\n_start: nop'
  link_both ld -o app excluded.o kept.o
  assert_same disassemble app _start
}

@test "a table that follows a discarded section is discarded too" {
  compile a.s <<'END'
        .section .exit, "ax"
gone:   ret
        .text
stays:  ret
        .section sites, "ao", @progbits, gone
        .quad gone
        .section sites, "ao", @progbits, stays
        .quad stays
END
  echo 'SECTIONS { .text : { *(.text) } /DISCARD/ : { *(.exit) } }' >script
  link_both ld -T script -o app a.o
  assert_same section_size app sites
  assert_equal "$output" 0x8
}

@test "a provided bound keeps its section, and PROVIDE_HIDDEN hides an object's definition" {
  compile a.s <<<$'.section my_list, "aw"\n.quad 1\n.data\n.globl my_root, my_own\nmy_root: my_own: .quad __start_my_list'
  echo 'SECTIONS { PROVIDE(__start_my_list = .); my_list : { *(my_list) } PROVIDE_HIDDEN(my_own = .); }' >script
  link_both ld --gc-sections -e my_root -T script -o app a.o
  assert_same section_size app my_list
  assert_same list_symbols app
}

@test "a common symbol is as large as in a library that is only needed indirectly" {
  compile inner.s <<<'.comm my_common, 32, 8'
  compile outer.s <<<$'.data\n.quad my_common'
  compile main.s <<<'.comm my_common, 4, 4'
  link_both ld -shared -o libinner.so inner.o
  link_both ld -shared -o libouter.so outer.o libinner.so
  link_both ld -e 0 -rpath-link . -o app main.o libouter.so
  assert_same symbol_size app my_common
}
