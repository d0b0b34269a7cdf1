#!/usr/bin/env bats
# Reading scripts: files as people save them, the spelling of expressions, errors and limits.

load lib/xld
load lib/define

setup() {
  xld_setup
  define main.o main 5
}

# saved_variously FILE ARGUMENT...: the link gives the same bytes however FILE was saved.
saved_variously() {
  local variant
  link_both ld -o clean "${@:2}"
  mv "$1" original
  for variant in 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/ /\t/g' 's,$, /* 链接 caf\xe9 " */,' \
    's/$/ # größe/' 's/^/\f/'; do
    sed "$variant" original | head -c -1 >"$1"
    link_xld ld -o variant "${@:2}"
    cmp clean variant || fail "differs after: $variant"
  done
}

@test "a linker script may have CRLF, a BOM, tabs, any comments and no final newline" {
  mkdir 'a dir'
  mv main.o 'a dir/ü.o'
  cat >link.ld <<'END'
ENTRY(main)
MEMORY {
  rom (rx) : ORIGIN = 0x10000, LENGTH = 64K
}
SECTIONS {
  .text : { KEEP(*(.text .text.*)) LONG(7) } >rom
  end = ALIGN(16);
}
END
  saved_variously link.ld -T link.ld 'a dir/ü.o'
  printf 'INPUT("a dir/ü.o")\r\n' >inputs.ld
  link_xld ld -o named -T link.ld inputs.ld
  cmp clean named
}

@test "so may a version script" {
  printf '%s\n' 'V1 {' ' global: main; extern "C++" { ns::*; };' ' local: *;' '};' 'V2 { } V1;' >map
  saved_variously map -shared -h lib.so --version-script map main.o
  assert_match 'main@@V1' "$(readelf --dyn-syms -W clean)"
}

@test "so may a dynamic list" {
  printf '%s\n' '{' ' main;' '};' >list
  saved_variously list -pie -e main --dynamic-list list main.o
  assert_match ' main$' "$(readelf --dyn-syms -W clean)"
}

@test "numbers, operators and names are spelled as for GNU ld" {
  cat >values.ld <<'END'
n1 = 0x1f; n2 = 1Fh; n3 = 017; n4 = 17o; n5 = 101b; n6 = 12d; n7 = 4K; n8 = 0x2M; n9 = $ff;
p1 = 1 + 2 * 3 << 1; p2 = 1 | 2 ^ 3 & 4; p3 = 1 < 2 == 1; p4 = 0 ? 1 : 0 ? 2 : 3;
p5 = -7 / 2; p6 = -7 % 2; p7 = ~0 >> 60; p8 = !0 + !5; p9 = 1 || 0 && 0; p10 = 10 - 3 - 2;
c = 1; c += 4; c <<= 2; c |= 3; c -= 1; c *= 3; c /= 2; c &= 0xfe; c ^= 1; c >>= 1;
f1 = MAX(1, 2); f2 = MIN(3, 4); f3 = LOG2CEIL(1025); f4 = ALIGN(13, 8); f5 = DEFINED(c);
"with space" = 9; a.b$c = "with space" + 1;
END
  link_both ld -o app -e main main.o values.ld --defsym 'd=(n1+1)*2'
  absolute_symbols() { nm app | grep ' A '; }
  assert_same absolute_symbols
  assert_match '^0+40 A d$'
}

@test "an error shows the file, the line, the column and the text" {
  printf 'SECTIONS {\r\n  .text : { *(.text) }\r\n  größe = 1 +* 2;\r\n}\r\n' >bad.ld
  echo 'INCLUDE bad.ld' >outer.ld
  both_fail 'syntax error' ld -T outer.ld main.o
  assert_equal "${output#*: }" 'bad.ld:3:14: error: syntax error: expected an expression
    größe = 1 +* 2;
               ^'
}

# refused OPTION TEXT REGEX
refused() {
  printf %s "$2" >bad.ld
  both_fail "bad\\.ld:1:[0-9]+: .*$3" ld -shared "$1" bad.ld main.o
}

@test "each kind of mistake in a script is named" {
  refused -T 'SECTIONS { .text : { *(.text) }' "expected \`}' before the end of the file"
  refused -T '/* open' 'EOF in comment'
  refused -T 'INPUT("main.o' 'string does not end'
  refused -T 'INCLUDE absent.ld' 'cannot open linker script file absent.ld'
  refused -T 'a = 1' "expected \`;'"
  refused -T 'a = 1 / 0;' 'by zero'
  refused -T 'a = CONSTANT(PI);' "unknown constant \`PI'"
  refused -T 'PHDRS { a PT_ODD; }' "unknown phdr type \`PT_ODD'"
  refused -T 'REGION_ALIAS(a, b)' "memory region \`b' for alias \`a' does not exist"
  refused --version-script 'V1 { a; } V0;' "unable to find version dependency \`V0'"
  refused --version-script 'V1 { a; }; V1 { b; };' "duplicate version tag \`V1'"
  refused --version-script '{ a; }; V1 { b; };' 'anonymous version tag cannot be combined'
  refused --version-script 'V1 { a b };' "expected \`;'"
  refused --dynamic-list '{ extern "Ada" { a; }; };' "unknown language \`Ada'"
  refused --no-as-needed 'Not a script.' 'file format not recognized; treating as linker script'
}

# repeated COUNT TEXT
repeated() {
  yes -- "$2" | head -n "$1" | tr -d '\n'
}

@test "expressions and includes nest up to their limits, and no further" {
  echo "a = $(repeated 3000 '(1 + ')main$(repeated 3000 ')');" >deep.ld
  link_xld ld -o app -e main main.o deep.ld
  assert_true "$(symbol_address app a) == $(symbol_address app main) + 3000"
  for opener in '(' - 'ABSOLUTE(' 'main + ' 'main ? 1 : '; do
    echo "a = $(repeated 100000 "$opener")" >deep.ld
    xld_fails 'deep\.ld:1:[0-9]+: error: expression nested too deeply \(the limit is 4000\)' \
      ld main.o deep.ld
  done
  echo 'INCLUDE self.ld' >self.ld
  xld_fails 'self\.ld:.*nested too deeply \(the limit is 100\)' ld main.o -T self.ld
  echo 'INPUT(again.ld)' >again.ld
  xld_fails 'again\.ld' ld main.o again.ld
  for ((i = 0; i < 40; i++)); do echo "INCLUDE i$((i + 1)) INCLUDE i$((i + 1))" >"i$i"; done
  : >i40
  xld_fails 'too many INCLUDE commands' ld main.o -T i0
}

@test "scripts with 100,000 statements or names link" {
  seq 100000 | sed 's/.*/s& = &;/' >symbols.ld
  seq 100000 | sed 's/.*/s&;/; 1s/^/V { global: /; $s/$/ local: *; };/' >map
  link_xld ld -shared -o lib.so main.o symbols.ld --version-script map
  assert_equal "$(readelf --dyn-syms -W lib.so | grep -c ' s[0-9]*@@V$')" 100000
}
