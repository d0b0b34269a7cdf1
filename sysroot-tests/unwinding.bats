#!/usr/bin/env bats
# .eh_frame, its search table, and SFrame.
load lib/xld

SFRAME_ISAS="x86_64 aarch64"

# The entries of .eh_frame_hdr are FDEs' start addresses, in rising order.
check_search_table() {
  local table frames start offset size
  start=$(section_address "$1" .eh_frame_hdr)
  offset=$(section_offset "$1" .eh_frame_hdr)
  size=$(section_size "$1" .eh_frame_hdr)
  table=$(od -An -v -td4 -w8 -j $((offset + 12)) -N $((size - 12)) "$1" |
    while read -r distance _; do echo $((start + distance)); done)
  frames=$(readelf --debug-dump=frames "$1" | sed -nE 's/.* FDE .*pc=0*([0-9a-f]+)\.\..*/\1/p' |
    while read -r address; do echo $((16#$address)); done | sort -n)
  assert_equal "$table" "$frames"
}

frames_follow_functions() {
  for name in a b; do
    compile $name.c -ffunction-sections -fasynchronous-unwind-tables -fno-inline <<END
int backtrace(void **, int), depth_a(void);
int unused_$name(int x) { return x + 1; }
#if '$name' == 'a'
int depth_a(void) { void *frames[20]; return backtrace(frames, 20); }
#else
__attribute__((cold)) int depth_b(void) { return depth_a() + 10; }
int main(void) { return depth_b() - depth_a(); }
#endif
END
  done
  link_both cc -Wl,--gc-sections -o app a.o b.o
  STATUS=11 run_both app
  check_search_table app
  assert_same sh -c 'readelf --debug-dump=frames app | grep -c " FDE "'
  cies=$(readelf --debug-dump=frames app | grep -c ' CIE$')
  gnu_cies=$(readelf --debug-dump=frames "$GNU/app" | grep -c ' CIE$')
  assert_true "$cies <= $gnu_cies"
}
on_isas "$ISAS i386" "unwind records are collected, shared and indexed" frames_follow_functions

# sframe_rows FILE: each function's name and rows, with offsets from its start.
sframe_rows() {
  local -A names
  local address name start word rest
  while read -r address _ name; do names[$((16#$address))]=$name; done < <(tool nm --defined-only "$1")
  while read -r word rest; do
    if [[ $word == func && $rest =~ pc\ =\ (0x[0-9a-f]+) ]]; then
      start=$((BASH_REMATCH[1]))
      echo "${names[$start]-PLT}"
    elif [[ $word =~ ^[0-9a-f]{16}$ ]]; then
      echo "  $((16#$word < start ? 16#$word : 16#$word - start)) $rest"
    fi
  done < <(tool readelf --sframe "$1")
}

compile_with_sframe() {
  compile "$1.c" -O2 -fno-toplevel-reorder -fPIC -ffunction-sections -Wa,--gsframe <<END
int outside(char *);
int used_$1(void) { char room[300]; return outside(room) + 1; }
__attribute__((cold)) int cold_$1(void) { return outside(0) + 2; }
__attribute__((visibility("hidden"))) int unused_$1(void) { return outside(0) + 3; }
END
}

sframe_is_merged() {
  compile_with_sframe a
  compile_with_sframe b
  link_both ld -shared -o lib.so a.o b.o
  assert_same sframe_rows lib.so
  assert_equal "$(grep '^[a-z]' <<<"$output" | xargs)" 'cold_a cold_b used_a unused_a used_b unused_b'
  assert_match 'FDE_SORTED' "$(tool readelf --sframe lib.so)"
  address=$(section_address lib.so .sframe)
  assert_match "GNU_SFRAME +\S+ 0x0*${address#0x} " "$(readelf -Wl lib.so)"

  link_xld ld -r -o both.o a.o b.o
  link_xld ld -shared --gc-sections -o lib.so both.o
  assert_equal "$(sframe_rows lib.so | grep '^[a-z]' | xargs)" 'cold_a cold_b used_a used_b'
  link_xld ld -shared --icf=all -o lib.so a.o b.o
  assert_equal "$(sframe_rows lib.so | grep -c '^[a-z]')" 3
}
on_isas "$SFRAME_ISAS" "SFrame is merged, sorted and collected with its functions" sframe_is_merged

@test "SFrame version 3 is merged with version 2" {
  compile_with_sframe a
  compile new.s -Wa,--noexecstack <<'END'
        .globl newer
newer:  ret
        .section .sframe, "a"
        .short 0xdee2
        .byte 3, 4, 3, 0, -8, 0
        .long 1, 1, 8, 0, 16
        .quad newer - .
        .long 1, 0
        .short 1
        .byte 0, 0, 0, 0, 3, 8
END
  link_xld ld -shared --no-ld-generated-unwind-info -o lib.so a.o new.o
  table=$(section_bytes lib.so .sframe)
  assert_equal "${table:0:24}" e2de03050300f80004000000
  # The last entry counts from its own place.
  field=$((28 + 3 * 16))
  distance=$(od -An -td8 -N8 -j $(($(section_offset lib.so .sframe) + field)) lib.so)
  start=$(section_address lib.so .sframe)
  newer=$(symbol_address lib.so newer)
  assert_true "$start + $field + $distance == $newer"
  assert_match '0100000000000308$' "$table"
}

@test "a damaged SFrame table is an error that names the file" {
  compile bad.s <<'END'
        .section .sframe, "a"
        .short 0xdee2
        .byte 2, 0, 3, 0, -8, 0
        .long 1000, 0, 0, 0, 0
END
  xld_fails 'bad.o.*\.sframe' ld -shared -o lib.so bad.o
}
