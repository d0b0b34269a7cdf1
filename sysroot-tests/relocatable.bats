#!/usr/bin/env bats
# -r and --emit-relocs.
load lib/xld

ALL="$ISAS $ISAS_32"

# Two objects with local data, strings, tables of pointers and debug information.
two_objects() {
  compile_program start.S
  local name
  for name in first second; do
    compile $name.c -g -fno-pie -DNAME=$name "$@" <<'END'
#define TEXT(name) #name
#define STRING(name) TEXT(name)
void put(const char *, long);
static const char *volatile words[] = {"shared ", STRING(NAME) "    "};
static volatile int turn = 1;
__attribute__((noinline)) static void say(int i) { put(words[i], 7); }
void NAME(void) { say(0); say(turn); }
END
  done
  compile main.c -fno-pie <<<'void first(void), second(void); int main(void) { first(); second(); }'
}
WORDS='shared first  shared second '

# relocations FILE: section, offset, type and target of each.
relocations() {
  readelf -rW "$1" | awk '/^Relocation/ { name = $3 } /R_/ { $2 = ""; print name, $0 }' | sort
}

relinking() {
  two_objects
  link_both ld -r -o part.o first.o second.o
  link_both ld -r -o all.o part.o main.o
  assert_elflint all.o
  link_both ld -o app start.o all.o
  run_both app
  assert_equal "$output" "$WORDS"
  # GNU ld must be able to finish what xld began.
  tool ld.bfd -m "$EMULATION" -o mixed start.o all.o
  run_xld mixed
  assert_equal "$output" "$WORDS"
  address=$(symbol_address mixed second)
  assert_match 'second\.c:7' "$(tool addr2line -e mixed "$address")"
}
on_isas "$ALL" "-r output links again, with either linker" relinking

same_records() {
  two_objects -g0
  link_both ld -r -o part.o first.o second.o main.o
  assert_same relocations part.o
  assert_same section_bytes part.o .text
}
on_isas "x86_64 i386 aarch64" "-r writes GNU ld's relocations and addends" same_records

stripping() {
  two_objects
  link_both ld -r -x -S -o part.o first.o second.o
  refute_match '\.debug_' "$(readelf -SW part.o)"
  link_both ld -o app start.o main.o part.o
  run_both app
  assert_equal "$output" "$WORDS"
}
on_isas "$ALL" "-r -x -S keeps the local symbols that relocations need" stripping

scripted() {
  two_objects -ffunction-sections -fdata-sections
  cat >part.ld <<'END'
SECTIONS {
  .text 0 : { *(.text.second) *(.text .text.*) }
  .data 0 : { LONG(1) data_start = .; *(.data .data.* .sdata .sdata.*) }
  /DISCARD/ : { *(.eh_frame) }
}
END
  link_both ld -r -T part.ld -o part.o first.o second.o
  refute_match '\.text\.|\.eh_frame' "$(readelf -SW part.o)"
  assert_same symbol_address part.o data_start
  link_both ld -o app start.o main.o part.o
  run_both app
  assert_equal "$output" "$WORDS"
}
on_isas "$ALL" "-r follows a script" scripted

groups() {
  readelf -gW "$1" | sed -E 's/\[ *[0-9]+\]//g' | sort
}

grouped() {
  compile_program start.S
  for name in a b c; do
    compile $name.cc -g -O0 -fno-pie -fno-exceptions -DNAME=$name <<'END'
inline int next() { static int count; return ++count; }
struct Counter { int value; Counter() : value(next()) {} };
struct Other { Other() {} };
extern "C" int NAME() { Other other; return Counter().value; }
END
  done
  compile main.c <<<'int a(void), b(void), c(void); int main(void) { a(); b(); return c(); }'
  link_both ld -r -o part.o a.o b.o
  assert_same groups part.o
  assert_match 'COMDAT group .*_Z4nextv'
  assert_elflint part.o
  link_both ld -o app start.o main.o c.o part.o
  STATUS=3 run_both app
  tool ld.bfd -m "$EMULATION" -o mixed start.o main.o part.o c.o
  STATUS=3 run_xld mixed

  link_both ld -r --force-group-allocation -o flat.o a.o b.o
  assert_match 'no section groups' "$(readelf -g flat.o)"
}
on_isas "$ALL" "-r keeps one copy of each group" grouped

# sections FILE: all but their offsets, and the sections that only one linker writes.
sections() {
  readelf -SW "$1" | awk 'sub(/^ *\[ *[0-9]+\]/, "") && $1 ~ /text|data|bss|group/ { print $1, $2, $5, $NF }'
}

@test "-r keeps GNU ld's order among sections of their own and joined ones" {
  for name in a b; do
    compile $name.s <<END
        .macro piece name, flags:vararg
        .section \name, \flags
        .balign 4
        .long . + 1
        .endm
        piece .text.$name.first, "ax"
        piece .text.shared, "ax"
        piece .text.$name.grouped, "axG", @progbits, $name, comdat
        piece .data.$name, "aw"
        piece .text.$name.last, "ax"
        piece .rodata.$name, "aG", @progbits, $name, comdat
        .section .bss.$name, "aw", @nobits
        .skip 12
END
  done
  link_both ld -r -z noexecstack -o part.o a.o b.o
  assert_same sections part.o
  assert_same relocations part.o
  assert_same groups part.o
}

@test "-r writes more sections than the ELF header can count" {
  compile_program start.S
  compile many.s <<'END'
        .macro step
        .section .text.\@, "axG", @progbits, group\@, comdat
        add $one, %eax
        .endm
        .section .text.first, "ax"
        .globl main
main:   xor %eax, %eax
        .rept 22000
        step
        .endr
        .section .text.last, "ax"
last:   ret
END
  link_xld ld -r -z noexecstack -o part.o many.o
  assert_match '^ *[0-9]+: 0+ +0 NOTYPE +LOCAL +DEFAULT +6[6-9][0-9]{3} last$' "$(readelf -sW part.o)"
  link_xld ld -z noexecstack --defsym one=1 -o app start.o part.o
  STATUS=$((22000 % 256)) run_xld app
}

@test "exceptions cross a partial link" {
  for name in a b; do
    compile $name.cc -O0 -DNAME=$name <<'END'
inline int fail(int n) { throw n; }
int NAME(int n) { try { return fail(n); } catch (int caught) { return caught + 1; } }
END
  done
  compile main.cc <<<'int a(int), b(int); int main() { return a(b(1)); }'
  link_both ld -r -o part.o a.o b.o
  link_both c++ -o app main.o part.o
  STATUS=3 run_both app
}

@test "-r refuses a reference into a group that lost" {
  for name in a b; do
    compile $name.s <<<$'.section .data.shared, "awG", @progbits, shared, comdat\ninside: .long 1\n.data\n.quad inside'
  done
  both_fail 'referenced in section .\.data. of b\.o: defined in discarded' ld -r -o part.o a.o b.o
}

@test "-r leaves common symbols common, unless -d" {
  compile common.c -fcommon <<<'long tentative[3];'
  link_both ld -r -o part.o common.o
  assert_same tool nm part.o
  assert_match ' C tentative'
  link_both ld -r -d -o part.o common.o
  assert_same tool nm part.o
  assert_match ' B tentative'
}

alignment() {
  compile_program start.S
  compile calls.c -O0 -mrelax <<'END'
extern const int table[];
static int value = 1;
static int *address(void) { return &value; }
int main(void) { return *address() + table[0] + (long)table % 64; }
END
  compile table.s -Wa,-mno-relax <<<$'.text\n.balign 64\n.globl table\ntable: .long 4'
  link_xld ld -r -z noexecstack -o part.o calls.o table.o
  link_xld ld -o app start.o part.o
  STATUS=5 run_xld app
  tool ld.bfd -m "$EMULATION" -o mixed start.o part.o
  STATUS=5 run_xld mixed
}
on_isas "riscv64 rv32 loongarch64" "-r keeps alignment valid under later shrinking" alignment

# Each call or data relocation must sit on the bytes that the final code has for it.
emitted() {
  two_objects
  link_both ld --emit-relocs -o app start.o main.o first.o second.o
  run_both app
  assert_equal "$output" "$WORDS"
  assert_elflint app
  output=$(tool objdump -dr --no-show-raw-insn --disassemble=main app)
  for callee in first second; do
    assert_match "R_[A-Z0-9_]+\s+$callee" "$(grep -A1 "<$callee>" <<<"$output")"
  done
  assert_match '\.rela?\.debug_info' "$(readelf -SW app)"
  assert_match 'second\.c:7' "$(tool addr2line -e app "$(symbol_address app second)")"
}
on_isas "$ALL" "--emit-relocs describes the final code" emitted

@test "x86_64: --emit-relocs gives a relaxed instruction its new type" {
  compile got.s <<'END'
        .globl _start
_start: mov value@GOTPCREL(%rip), %rax
        .data
value:  .quad value + 2
END
  link_both ld -z noexecstack --emit-relocs -o app got.o
  assert_same relocations app
  assert_match 'R_X86_64_32S .* value \+ 0'
}

@test "-r refuses a relocation outside its section" {
  compile bad.s <<<'.quad elsewhere'
  offset=$(section_offset bad.o .rela.text)
  printf '\x40' | dd of=bad.o bs=1 seek=$((offset)) conv=notrunc status=none
  xld_fails 'bad\.o' ld -r -o part.o bad.o
}
