#!/usr/bin/env bats
# What the loader reads: hash tables, packed relocations, copies and dynamic tags.
load lib/xld

# comparisons FILE: for each hash table, the chain steps that finding every symbol takes.
comparisons() {
  readelf --histogram "$1" |
    awk '/^Histogram/ { n++ } $1 ~ /^[0-9]+$/ { steps[n] += $2 * $1 * ($1 + 1) / 2 }
         END { for (i = 1; i <= n; i++) print steps[i] }'
}

hash_tables() {
  seq 0 2999 | awk 'BEGIN { print ".data" }
    { printf ".globl name%d\n.type name%d, %%object\nname%d: .long %d\n", $1, $1, $1, $1 }' |
    compile lib.s -Wa,--noexecstack
  compile main.c <<'END'
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
  void *library = dlopen("lib.so", RTLD_NOW);
  for (int i = 0; i < 6000; i++) {
    char name[16];
    sprintf(name, "name%d", i);
    int *found = dlsym(library, name);
    if (i < 3000 ? !found || *found != i : !!found)
      return 1;
  }
}
END
  link_xld cc -o app main.o
  for style in sysv gnu both; do
    link_both ld -shared --hash-style=$style -o lib.so lib.o
    run_xld app
    compare_elf lib.so
    while read -r ours theirs; do
      assert_true "$ours > 0 && $ours <= $theirs"
    done < <(paste <(comparisons lib.so) <(comparisons "$GNU/lib.so"))
  done
}
on_isas "$ISAS i386" "each hash style finds every symbol, in no more steps" hash_tables

packed_relocations() {
  compile main.c -fPIE <<'END'
static char bytes[300];
#define TEN(i) bytes + i, bytes + i + 1, bytes + i + 2, bytes + i + 3, bytes + i + 4, \
               bytes + i + 5, bytes + i + 6, bytes + i + 7, bytes + i + 8, bytes + i + 9
#define FIFTY(i) TEN(i), TEN(i + 10), TEN(i + 20), TEN(i + 30), TEN(i + 40)
char *dense[] = {FIFTY(0), FIFTY(50), FIFTY(100)};
char *sparse[400] = {[0] = bytes, [63] = bytes + 63, [64] = bytes + 64, [299] = bytes + 299};
struct __attribute__((packed)) { char pad; char *odd; } unaligned = {0, bytes + 7};
int main(void) {
  for (int i = 0; i < 400; i++)
    if ((i < 150 && dense[i] != bytes + i) ||
        sparse[i] != (i == 0 || i == 63 || i == 64 || i == 299 ? bytes + i : 0))
      return 1;
  return unaligned.odd != bytes + 7;
}
END
  for mode in -static-pie -pie; do
    link_xld cc $mode -Wl,-z,pack-relative-relocs -o app main.o
    run_xld app
    assert_equal "$(readelf -Wr app | grep -c '_RELATIVE')" 1
  done
  size=$(section_size app .relr.dyn)
  assert_true "$size <= 20 * $WORD_SIZE"
  assert_match GLIBC_ABI_DT_RELR "$(readelf -V app)"
  # GNU ld ignores the option on RISC-V.
  if [[ $ISA != riscv64 ]]; then
    link_gnu cc -pie -Wl,-z,pack-relative-relocs -o app main.o
    compare_elf app
  fi
}
on_isas "$ISAS i386" "relative relocations are packed" packed_relocations

packed_with_private_import() {
  compile lib.c -fPIC <<'END'
void __libc_fatal(const char *);
static char text[] = "stop";
char *pointer = text;
void stop(void) { __libc_fatal(pointer); }
END
  link_xld cc -shared -nostartfiles -Wl,-z,pack-relative-relocs -o lib.so lib.o
  run readelf -V lib.so
  assert_match GLIBC_PRIVATE
  assert_match GLIBC_ABI_DT_RELR
}
on_isas "$ISAS" "packing needs its version beside GLIBC_PRIVATE too" packed_with_private_import

copied_variables() {
  compile lib.c -fPIC <<'END'
_Alignas(64) int variable = 1;
extern int alias __attribute__((weak, alias("variable")));
const int constant = 5;
int through_alias(void) { return alias; }
END
  compile main.c -fno-pie <<'END'
extern int variable, through_alias(void);
extern const int constant;
int main(void) { variable = 30; return through_alias() + constant; }
END
  link_both cc -shared -o lib.so lib.o
  link_both cc -no-pie -o app main.o lib.so
  STATUS=35 run_both app
  compare_elf app
  variable=$(symbol_address app variable)
  constant=$(symbol_address app constant)
  relro=$(section_address app .data.rel.ro)
  assert_true "$variable % 64 == 0 && $constant == $relro"
}
# LoongArch has no copy relocations.
on_isas "x86_64 aarch64 riscv64 i386" "a copied variable takes its aliases along" copied_variables

data_stays_writable() {
  compile lib.c -fPIC <<<'static int count = 5; int next(void) { return ++count; }'
  compile main.c <<<'int next(void); int main(void) { return next(); }'
  link_both ld -shared -z relro -o lib.so lib.o
  link_both cc -o app main.o lib.so
  STATUS=6 run_both app
}
on_isas "$ISAS i386" "RELRO leaves out the data of a library that has no PLT" data_stays_writable

@test "options become dynamic tags" {
  compile lib.s <<<$'.globl begin, end\nbegin: end: ret'
  while read -ra options; do
    link_both ld -shared "${options[@]}" -o lib.so lib.o
    compare_elf lib.so
  done <<'END'
-z now -z origin -z nodelete -z nodlopen -z initfirst -z interpose -z global -z nodefaultlib
-z now --disable-new-dtags -rpath /a -rpath /b
-rpath /a -soname name -init begin -fini end -Bsymbolic
-F libfiltered.so -z loadfltr --audit a.so --depaudit b.so -z unique
-f libone.so -f libtwo.so -z nodump -Bgroup
END
}

@test "a symbol shares its string with a run path of the same text" {
  compile lib.c -fPIC <<<'int same_text;'
  link_both ld -shared -rpath same_text -o lib.so lib.o
  assert_equal "$(readelf -p .dynstr lib.so | grep -c same_text)" 1
  compare_elf lib.so
}
