#!/usr/bin/env bats
# Options of lld and mold that GNU ld lacks.

load lib/xld
load lib/define

# Makes main.o, which prints the letters of the constructors in a.o, b.o and c.o as they run.
constructors() {
  for name in a b c; do
    compile "$name.c" <<<"int putchar(int);
      __attribute__((constructor)) static void say(void) { putchar('$name'); }"
  done
  compile main.c <<<'int main(void) { return 0; }'
}

shuffled() {
  constructors
  link_xld cc -o reversed main.o a.o b.o c.o -Wl,--reverse-sections
  run_xld reversed
  assert_equal "$output" cba
  for name in 1 1again 2; do
    link_xld cc -o "$name" main.o a.o b.o c.o "-Wl,--shuffle-sections=${name%again}"
    run_xld "$name"
    assert_equal "$(grep -o . <<<"$output" | sort | tr -d '\n')" abc
  done
  cmp 1 1again
  run -1 cmp 1 2
}
each_isa "sections can be reversed, or shuffled by a seed" shuffled

hardened() {
  constructors
  link_xld cc -o app main.o a.o -Wl,--execute-only,-z,rodynamic,--spare-program-headers=3
  run_xld app
  assert_equal "$output" a
  output=$(readelf -lW --dynamic app)
  assert_match '^ *LOAD .*[0-9a-f]   E 0x'
  refute_match 'R E|\(DEBUG\)'
  assert_match '^ *DYNAMIC .* R   0x'
  assert_equal "$(grep -c '^ *NULL ' <<<"$output")" 3
}
each_isa "execute-only code, a read-only .dynamic and spare program headers" hardened

separate_pages() {
  local offset size end=0
  constructors
  link_xld cc -o app main.o a.o -Wl,-z,separate-loadable-segments,-z,max-page-size=0x10000
  run_xld app
  assert_equal "$output" a
  while read -r _ offset _ _ size _; do
    assert_true "$offset >> 16 >= ($end + 0xffff) >> 16"
    end=$((offset + size))
  done < <(readelf -lW app | grep '^ *LOAD')
  assert_true "$end > 0x30000"
}
each_isa "-z separate-loadable-segments lets no two segments share a page" separate_pages

sections() {
  compile main.s <<'END'
.globl _start
_start: .byte 1
.section .text.hot.f, "ax"; .byte 2
.section .text.g, "ax"; .byte 3
.section .one, "a"; .byte 4
.section .two, "a"; .byte 5
END
}

@test "-z keep-text-section-prefix and --relocatable-merge-sections choose output sections" {
  sections
  link_xld ld -o app main.o -z keep-text-section-prefix
  assert_equal "$(section_bytes app .text.hot) $(section_bytes app .text)" '02 0103'
  link_xld ld -r -o merged.o main.o --relocatable-merge-sections
  assert_equal "$(section_bytes merged.o .text)" 010203
}

@test "a section can be aligned or discarded by name" {
  sections
  link_xld ld -o app main.o --section-align=.two=0x10000 --discard-section=.one \
    --discard-section=.two --no-discard-section=.two
  assert_true "$(section_address app .two) % 0x10000 == 0"
  refute_match '\.one' "$(readelf -S app)"
}

@test "--start-lib, --undefined-glob and --print-dependencies" {
  define_usual_inputs
  define unused.o unused 0
  define extra.o extra_1 0
  link_xld ld -shared -o lib.so ref.o --start-lib unused.o 2.o 1.o extra.o --end-lib \
    '--undefined-glob=extra_*' --print-dependencies
  assert_equal "$output" $'ref.o\t2.o\tfoo'
  assert_equal "$(nm -Dj lib.so | xargs)" 'extra_1 foo main'
}

@test "a random build ID is a version 4 UUID" {
  sections
  link_xld ld -o app main.o --build-id=uuid
  assert_match 'Build ID: [0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}$' "$(readelf -n app)"
}
