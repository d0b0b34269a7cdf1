#!/usr/bin/env bats
# Debug data on its way through the linker: compression, the GDB index, and STABS. Also CREL input.
load lib/xld

# Makes start.o, main.o and square.o, with debug data; the program exits with 49.
two_units() {
  compile_program start.S
  compile main.c -O0 -g "$@" <<'END'
struct point { int x, y; } origin = {7, 0};
int square(int);
int main(void) { return square(origin.x); }
END
  compile square.c -O0 -g "$@" <<'END'
static int unused_helper(void) { return 1; }
int unused(void) { return unused_helper(); }
int square(int side) {
  return side * side;
}
END
  OBJECTS=(start.o main.o square.o)
}

debug() {
  gdb-multiarch -nx -batch -iex 'set debuginfod enabled off' "$@" 2>&1
}

# ---- Compression ----

# Enough for several shards, each with relocations, and a section that cannot shrink. The ballast
# is for objcopy, which distrusts a section that inflates to ten times the size of its file.
bulk() {
  compile bulk.s <<'END'
        .section .debug_bulk, "", %progbits
        .rept 3000
        .dc.a main + \+
        .fill 100, 4, \+
        .endr
        .section .debug_tiny, "", %progbits
        .byte 1
        .section .note.GNU-stack, "", %progbits
        .section .ballast, "", %progbits
        .skip 200000
END
}

compressed_output() {
  two_units
  bulk
  link_xld ld -o plain "${OBJECTS[@]}" bulk.o
  tool objcopy --decompress-debug-sections plain
  for method in zlib zlib-gnu zstd; do
    link_both ld --compress-debug-sections=$method -o app "${OBJECTS[@]}" bulk.o
    STATUS=49 run_xld app
    assert_same compression_of app bulk
    assert_same compression_of app tiny
    assert_true "$(stat -c %s app) * 5 < $(stat -c %s plain)"
    link_xld ld --threads=3 --compress-debug-sections=$method -o again "${OBJECTS[@]}" bulk.o
    cmp app again
    tool objcopy --decompress-debug-sections app
    cmp app plain
  done
}

compression_of() {
  readelf -W --section-details "$1" | grep -A4 "debug_$2$" | grep -oE "\.z?debug_$2|ZLIB|ZSTD"
}
on_isas "$ISAS $ISAS_32" "compressed debug sections inflate to the plain ones" compressed_output

compressed_input() {
  two_units
  link_xld ld -o plain "${OBJECTS[@]}"
  for method in zlib zlib-gnu zstd; do
    tool objcopy --compress-debug-sections=$method main.o packed.o
    assert_match 'ZLIB|ZSTD|zdebug' "$(readelf --section-details packed.o)"
    link_xld ld -o app start.o packed.o square.o
    cmp app plain
  done
}
on_isas "$ISAS $ISAS_32" "compressed input gives the same output" compressed_input

@test "GDB reads compressed debug sections, also after a partial link" {
  two_units -g3 -gdwarf-4 -fdebug-types-section # both put debug sections in groups
  for method in zlib zstd zlib-gnu; do
    link_xld ld -r --compress-debug-sections=$method -o all.o "${OBJECTS[@]}"
    assert_match '^(ZLIB|ZSTD|\.zdebug_info)$' "$(compression_of all.o info)"
    link_both ld -O2 --emit-relocs --compress-debug-sections=$method -o app all.o
    for program in app "$GNU/app"; do
      output=$(debug "$program" -ex 'list square' -ex 'macro expand __STDC__' -ex 'ptype origin')
      assert_match 'return side \* side'
      assert_match 'expands to: 1'
      assert_match 'int y;'
    done
  done
}

@test "a damaged compressed section is an error that names its file" {
  two_units -gz=zlib
  printf garbage | dd of=main.o bs=1 conv=notrunc status=none \
    seek=$(($(section_offset main.o .debug_info) + 30))
  xld_fails 'main\.o: .*\.debug_info' ld -o app "${OBJECTS[@]}"
}

crel() {
  COMPILER=clang two_units
  link_xld ld -o plain "${OBJECTS[@]}"
  COMPILER=clang two_units -Wa,--crel,--allow-experimental-crel
  assert_match '\.crel\.text' "$(readelf -W -S main.o)"
  link_xld ld -o app "${OBJECTS[@]}"
  STATUS=49 run_xld app
  cmp app plain
}
each_isa "CREL relocations give the same output as RELA" crel

# ---- The GDB index ----

# assert_indexed FUNCTION UNIT: the index gives the function's name and all its code to the unit.
assert_indexed() {
  local index address size low high unit
  index=$(readelf --debug-dump=gdb_index app 2>&1)
  refute_match Warning "$index"
  assert_match "\] $1: +$2 \[global, function\]" "$index"
  address=$(symbol_address app "$1") size=$(symbol_size app "$1")
  while read -r low high unit; do
    ((0x$low <= address && address + size <= 0x$high && unit == $2)) && return
  done < <(grep -E '^[0-9a-f]+ [0-9a-f]+ [0-9]+$' <<<"$index")
  fail "no range of unit $2 holds $1" "$index"
}

gdb_index() {
  for variant in gcc/4 gcc/5 clang/5; do
    COMPILER=${variant%/*} two_units -ggnu-pubnames -gdwarf-${variant#*/} -ffunction-sections
    link_xld ld --gdb-index --gc-sections -o app "${OBJECTS[@]}"
    assert_indexed main 0
    assert_indexed square 1
  done
  STATUS=49 run_xld app
  refute_match gnu_pubnames "$(readelf -W -S app)"
}
on_isas "$ISAS i386" "the GDB index leads from names and addresses to their units" gdb_index

@test "GDB uses the index, with split and compressed debug data too" {
  for flag in -ggnu-pubnames -gsplit-dwarf; do
    two_units $flag
    link_xld ld --gdb-index --compress-debug-sections=zlib -o app "${OBJECTS[@]}"
    output=$(debug app -ex 'maint print objfiles' -ex 'ptype struct point' -ex 'info line square')
    assert_match '^\.gdb_index: version'
    assert_match 'int y;'
    assert_match 'Line 3 of ".*square.c"'
  done
}

unlisted_names() {
  two_units
  COMPILER=$1 compile shapes.cc -g -O0 -fno-exceptions "${@:2}" <<'END'
namespace shapes {
enum Corner { SHARP = 4 };
enum class Fill { SOLID = 5 };
template <class T> struct Box { T side; T area(); static T count; };
template <class T> T Box<T>::area() { return side * side; }
template <class T> T Box<T>::count = 6;
template struct Box<int>;
namespace { int hidden = 7; }
int use(Corner corner, Fill fill) { return hidden + corner + int(fill); }
}
END
  link_xld ld --gdb-index -o app "${OBJECTS[@]}" shapes.o
  assert_match '^\.gdb_index: version' "$(debug app -ex 'maint print objfiles')"
  # Each question gets a GDB of its own, which has read no unit yet.
  assert_match 'int y;' "$(debug app -ex 'ptype struct point')"
  assert_match '= 4$' "$(debug app -ex 'set language c++' -ex 'print (int) shapes::SHARP')"
  assert_match '= 6$' "$(debug app -ex 'set language c++' -ex 'print shapes::Box<int>::count')"
  assert_match 'Line 5 of "shapes.cc"' "$(debug app -ex 'info line shapes::Box<int>::area')"
  assert_match 'T side;|int side;' "$(debug app -ex 'set language c++' -ex 'ptype shapes::Box<int>')"
  output=$(readelf --debug-dump=gdb_index app)
  assert_match 'shapes::Fill::SOLID:'
  assert_match 'shapes::\(anonymous namespace\)::hidden:'
  refute_match 'corner|side'
}
on_isas riscv64 "the index has the names of a GCC unit that lists none" unlisted_names gcc
on_isas i386 "the index has the names of a Clang unit that lists none" unlisted_names clang
on_isas x86_64 "the index has DWARF 4 type units" unlisted_names gcc -gdwarf-4 -fdebug-types-section
on_isas aarch64 "the index has DWARF 5 type units" unlisted_names gcc -fdebug-types-section

# ---- STABS ----

# stabs_unit NAME: makes NAME.o with the function NAME, and a header that every unit has.
stabs_unit() {
  compile "$1.s" <<END
        .stabs "$1.c", 100, 0, 0, 0
        .stabs "common.h", 130, 0, 0, 0
        .stabs "size_t:t(1,1)=(0,1)", 128, 0, 0, 0
        .stabn 162, 0, 0, 0
        .section .text.$1, "ax"
        .globl $1
        .stabs "$1:F(0,1)", 36, 0, 0, $1
        .stabs "argument:p(0,1)", 160, 0, 0, 8
$1:     .stabn 68, 0, 5, 0
        nop
        .stabs "", 36, 0, 0, 4
END
}

list_stabs() {
  tool objdump --stabs "$1" | awk '$1 ~ /^[0-9]+$/ { print $2, $3, $4, $5, $7 }'
}

stabs() {
  for name in first second third; do stabs_unit $name; done
  echo 'SECTIONS { .text 0x10000 : { *(.text*) } .stab : { *(.stab) } }' >script.ld
  sed 's/\*(.stab)/KEEP(&)/' script.ld >keep.ld
  for option in --no-gc-sections --gc-sections --traditional-format; do
    link_both ld $option -T script.ld -e first -u third -o app first.o second.o third.o
    assert_same list_stabs app
    # GNU ld keeps the names of the entries that it drops.
    [[ $option == --gc-sections ]] || assert_same section_bytes app .stabstr
  done
  link_both ld --gc-sections -T keep.ld -e first -o app first.o second.o third.o
  assert_same list_stabs app
  assert_match second:F
  assert_equal "$(tool objdump --stabs app | grep -c ' EXCL ')" 2
}
on_isas "$ISAS i386" "STABS merge as with GNU ld" stabs
