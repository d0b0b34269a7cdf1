#!/usr/bin/env bats
# Merging of strings and constants.
load lib/xld

# count_in FILE SECTION TEXT: how often the text occurs in the section.
count_in() {
  tool objcopy --dump-section "$2=section.bin" "$1" scratch
  grep -aoF -- "$3" section.bin | wc -l
}

no_larger_than_gnu() {
  local size gnu_size
  size=$(section_size "$1" "$2")
  gnu_size=$(section_size "$GNU/$1" "$2")
  assert_true "$size <= $gnu_size"
}

strings_are_shared() {
  compile_program start.S
  compile other.c <<'END'
const char *whole(void) { return "Hello, World!\n"; }
const char *inside(void) { return "Hello, World!\n" + 4; }
END
  compile tails.s <<'END'
        .section .rodata.str1.1, "aMS", %progbits, 1
        .globl tail, empty, greeting
tail:   .asciz "there!\n"
empty:  .asciz ""
greeting: .asciz "Hi there!\n"
END
  compile main.c <<'END'
void put(const char *, long);
const char *whole(void), *inside(void);
extern const char tail[], empty[], greeting[];
int main(void) {
  const char *volatile own = "Hello, World!\n", *volatile end = tail;
  put(inside(), 10), put(tail, 7);
  return (own != whole()) + 2 * (end != greeting + 3) + 4 * *empty;
}
END
  link_both ld -o app start.o main.o other.o tails.o
  run_both app
  assert_equal "$output" $'o, World!\nthere!'
  no_larger_than_gnu app .rodata
}
on_isas "$ISAS $ISAS_32" "equal strings and tails share an address" strings_are_shared

constants_are_shared() {
  for name in a b; do
    compile $name.s <<END
        .section .rodata.cst8, "aM", %progbits, 8
        .balign 8
        .globl ${name}_own, ${name}_common, ${name}_half
${name}_own: .quad '$name'
${name}_common: .long 1
${name}_half: .long 2
        .section .rodata.str4.4, "aMS", %progbits, 4
        .balign 4
        .globl ${name}_wide
        $([[ $name == a ]] && echo '.long 0x100')
${name}_wide: .long 0x200, 0x30000, 0
END
  done
  link_both ld -e 0 -o app a.o b.o
  assert_same section_bytes app .rodata
  for name in common half wide; do
    first=$(symbol_address app a_$name)
    assert_equal "$(symbol_address app b_$name)" "$first"
  done
}
on_isas "$ISAS $ISAS_32" "constants and wide strings are merged" constants_are_shared

@test "a merged string keeps the strictest alignment of its copies" {
  compile a.s <<'END'
        .section .rodata.str1.8, "aMS", @progbits, 1
        .balign 8
        .asciz "x"
loose:  .asciz "twice"
        .balign 8
long:   .asciz "01234567ending"
END
  compile b.s <<'END'
        .section .rodata.str1.8, "aMS", @progbits, 1
        .balign 8
strict: .asciz "twice"
        .balign 8
fits:   .asciz "ending"
        .balign 8
misfit: .asciz "ding"
END
  link_both ld -e 0 -o app a.o b.o
  for name in loose strict long fits misfit; do
    printf -v "$name" %s "$(symbol_address app $name)"
  done
  # shellcheck disable=SC2154 # The loop sets them.
  assert_true "$loose == $strict && $strict % 8 == 0 && $fits == $long + 8 && $misfit % 8 == 0"
  no_larger_than_gnu app .rodata
}

@test "debug strings share tails at -O2 only, and -r merges nothing" {
  for name in int 'long int'; do
    compile "$name.s" <<END
        .section .debug_str, "MS", @progbits, 1
        .asciz "shared"
.Lname: .asciz "$name"
        .section .debug_names_used, "", @progbits
        .long .Lname
END
  done
  link_xld ld -e 0 -o plain int.o 'long int.o'
  assert_equal "$(section_bytes plain .debug_names_used)" 070000000b000000
  link_both ld -O2 -e 0 -o app int.o 'long int.o'
  assert_same section_bytes app .debug_names_used
  assert_same section_bytes app .debug_str
  link_both ld -r -o partial.o int.o 'long int.o'
  assert_equal "$(count_in partial.o .debug_str shared)" 2
}

@test "a section that cannot be split is linked as it is" {
  compile a.s <<'END'
        .section .unended, "aMS", @progbits, 1
        .ascii "same\0same"
        .section .relocated, "aM", @progbits, 8
here:   .quad here, here + 1
END
  link_xld ld -e 0 -o app a.o
  assert_equal "$(count_in app .unended same)" 2
  assert_equal "$(section_size app .relocated)" 0x10
}

@test "large pools give the right strings and the same bytes on any thread count" {
  # Each string is referred to from its start and from inside. One spans several batches.
  for step in 2 3; do
    awk -v step=$step 'BEGIN {
      print ".section .rodata.str1.1, \"aMS\", @progbits, 1"
      for (i = 0; i < 60000; i += step) {
        printf ".L%d: .asciz \"%s%d\"\n", i, i % 5 ? "a name that is long enough to count " : "", i
        if (i == 30000) print ".fill 600000, 1, 120\n.byte 0"
      }
      print ".section table, \"a\""
      for (i = 0; i < 60000; i += step) printf ".quad .L%d, .L%d + 1\n", i, i
      print ".section .note.GNU-stack"
    }' | compile $step.s
  done
  compile main.c <<'END'
#include <stdio.h>
extern const char *const __start_table[], *const __stop_table[];
int main(void) {
  unsigned sum = 0;
  for (const char *const *entry = __start_table; entry < __stop_table; entry++)
    for (const char *at = *entry; *at; at++)
      sum = sum * 33 + *at;
  printf("%u\n", sum);
}
END
  link_both cc -no-pie -o app main.o 2.o 3.o
  run_both app
  no_larger_than_gnu app .rodata
  for threads in 1 7; do
    link_xld cc -no-pie -Wl,--threads=$threads -o again main.o 2.o 3.o
    cmp app again
  done
}
