#!/usr/bin/env bats
# --gc-sections: roots, what a live section keeps, and the reports.
load lib/xld

# pieces FILE "NAME [FLAGS [REFERENCE...]]"...: each NAME is a global symbol in a section of its own.
# FLAGS are those of .section, joined without spaces, or - for plain data.
pieces() {
  local piece name flags references section
  compile "$1.s" < <(for piece in "${@:2}"; do
    read -r name flags references <<<"$piece"
    [[ ${flags:--} != - ]] || flags='"aw"'
    section=.data.$name
    [[ $name != *=* ]] || section=${name#*=} name=${name%=*}
    printf '.section %s, %s\n.globl %s\n%s: .dc.a %s\n' "$section" "$flags" "$name" "$name" "${references:-0}"
  done)
}

defined_names() {
  tool nm --defined-only --portability "$1" | awk '$1 !~ /^[_$]/ { print $1 }' | sort | paste -s -d ' '
}

# keeps NAMES ARGUMENT...: with both linkers, these symbols and no others survive.
keeps() {
  link_both ld --gc-sections -o out "${@:2}"
  assert_same defined_names out
  assert_equal "$output" "$1"
}

reachability() {
  pieces a '_start - first' 'first - second' 'dead - also_dead' 'retained "awR" kept' 'kept'
  pieces b 'second - first' 'also_dead - dead' 'named' 'noted' 'note=.note.x "a",%note noted' \
    'constructor' 'list=.init_array "aw" constructor'
  keeps 'constructor first kept list note noted retained second' a.o b.o
  keeps 'constructor first kept list named note noted retained second' -u named a.o b.o
  keeps 'also_dead constructor dead kept list note noted retained' -e dead a.o b.o
}
on_isas "$ISAS $ISAS_32" "only what a root reaches stays" reachability

companions() {
  pieces a '_start - one' 'one "awG",%progbits,pair,comdat' 'two "awG",%progbits,pair,comdat extra' \
    'three "awG",%progbits,unused,comdat' extra dead more less \
    'follower=.meta.a "awo",%progbits,_start more' 'orphan=.meta.b "awo",%progbits,dead less'
  keeps 'extra follower more one two' a.o
}
each_isa "groups and SHF_LINK_ORDER sections live and die together" companions

bounds() {
  pieces a '_start - __start_used' 'first=used' 'dead - __stop_unused' 'other=unused'
  pieces b 'second=used - needed' needed
  keeps 'first needed second' a.o b.o
  pieces c '_start - first, __start_used' 'first=used'
  keeps first -z start-stop-gc c.o b.o
}
each_isa "__start_NAME keeps its sections, unless -z start-stop-gc" bounds

exports() {
  pieces a _start visible wanted 'private'
  pieces library 'user - wanted'
  echo '{ local: private; };' >versions
  link_both ld -shared -o library.so library.o
  keeps 'visible wanted' -shared --version-script versions a.o
  keeps wanted a.o library.so
  keeps 'private visible wanted' -E a.o library.so
  keeps 'visible wanted' --export-dynamic-symbol=visible a.o library.so
  keeps 'private visible wanted' --gc-keep-exported a.o
}
each_isa "exported symbols are roots" exports

@test "a script's KEEP and the symbols that it uses are roots" {
  pieces a _start kept used dead
  echo 'SECTIONS { .data : { KEEP(*(.data.kept)) *(.data.*) } }' >keep.ld
  keeps kept -T keep.ld -e _start a.o
  # GNU ld drops the section and leaves the alias zero.
  echo 'alias = used;' >>keep.ld
  link_xld ld --gc-sections -T keep.ld -e _start a.o
  assert_equal "$(defined_names a.out)" 'alias kept used'
}

@test "a relocatable link needs a root" {
  pieces a 'root - used, __start_table' used dead
  both_fail 'requires a defined symbol root' ld -r --gc-sections a.o
  keeps 'root used' -r -u root a.o
}

exceptions() {
  compile a.cc -g -ffunction-sections -fdata-sections <<'END'
extern "C" int puts(const char *);
struct Live {};
struct Dead {};
__attribute__((noinline)) void raise_it() { throw Live(); }
void unused() { try { raise_it(); } catch (Dead) { puts("dead"); } }
int main() { try { raise_it(); } catch (Live) { puts("caught"); } }
END
  link_both c++ -Wl,--gc-sections -o app a.o
  run_both app
  assert_equal "$output" caught
  refute_match 'unused|Dead' "$(tool nm app)"
  assert_match 'a\.cc:4' "$(tool addr2line -e app "$(symbol_address app _Z8raise_itv)")"
}
each_isa "an exception table lives only through its function" exceptions

unkept_frames() {
  compile a.s <<<$'.globl _start\n_start: .cfi_startproc\nnop\n.cfi_endproc'
  echo 'SECTIONS { .text : { *(.text) } .eh_frame : { *(.eh_frame) } }' >plain.ld
  sed 's/\*(.eh_frame)/KEEP(&)/' plain.ld >keep.ld
  link_both ld --gc-sections --eh-frame-hdr -e _start -T plain.ld a.o
  refute_match eh_frame "$(readelf -W --sections a.out "$GNU/a.out")"
  link_both ld --gc-sections --eh-frame-hdr -e _start -T keep.ld a.o
  assert_same sh -c 'readelf --debug-dump=frames a.out | grep -c " FDE "'
}
each_isa "unwind tables stay only if the script keeps them" unkept_frames

dead_personality() {
  compile a.s <<'END'
  .section .text.dead, "ax"
  .cfi_startproc
  .cfi_personality 0, personality
  nop
  .cfi_endproc
  .text
  .globl _start
_start: .cfi_startproc
  nop
  .cfi_endproc
END
  both_fail "\.eh_frame.*undefined reference to \`personality'" ld a.o
  pieces library personality
  link_both ld -shared -o library.so library.o
  link_both ld --gc-sections a.o library.so
  refute_match personality "$(readelf -W --symbols a.out)"
}
each_isa "a removed function does not need its personality routine" dead_personality

debug_data() {
  compile a.s <<'END'
  .section .text.dead, "ax"
dead: nop
  .text
  .globl _start
_start: nop
  .section .debug_info
  .dc.a dead + 4
  .section .debug_ranges
  .dc.a dead, dead + 4
  .section .debug_line.text.dead
  .byte 3
  .section .debug_line.text
  .byte 4
  .section .plain
  .byte 1
END
  compile b.s <<<$'nop\n.section .debug_info\n.byte 2\n.section .plain\n.byte 2'
  link_both ld --gc-sections -o out a.o b.o
  for section in .debug_info .debug_ranges .debug_line .plain; do
    assert_same section_bytes out $section
  done
}
on_isas "$ISAS $ISAS_32" "debug data stays with its file, and marks what is gone" debug_data

@test "--print-gc-sections names what is removed" {
  pieces a _start dead 'member "awG",%progbits,group,comdat'
  link_both ld --gc-sections --print-gc-sections a.o
  assert_match "removing unused section '\.data\.dead' in file 'a\.o'"
  assert_same_text "$(cut -d : -f 2- <<<"$output")" \
    "$(grep -vF .group <<<"$gnu_output" | cut -d : -f 2-)" messages
}

@test "--why-live prints the shortest chain from a root" {
  pieces a '_start - detour, middle' 'detour - longer' 'longer - goal' 'middle - goal' goal dead
  link_xld ld --gc-sections --why-live=goal --why-live='dea?' a.o
  assert_equal "$output" "\`goal' in a.o:(.data.goal) is live:
  \`goal' in a.o:(.data.goal) is referred to by
  \`middle' in a.o:(.data.middle) is referred to by
  \`_start' in a.o:(.data._start) is the entry point.
\`dead' in a.o:(.data.dead) is removed: no root leads to it"
}

@test "a large graph gives the same bytes on any number of threads" {
  awk 'BEGIN {
    print ".globl _start\n_start: .quad n1"
    for (i = 1; i <= 20000; i++)
      printf ".section .data.%d, \"aw\"\nn%d: .quad n%d, n%d\n", i, i, (i + 1) % 20000 + 1, i * 3 % 20000
  }' | sed 's/n0$/0/' | compile a.s
  link_both ld --gc-sections -o out a.o
  assert_same section_size out .data
  for threads in 1 4; do
    link_xld ld --gc-sections --threads=$threads -o again a.o
    cmp out again
  done
}
