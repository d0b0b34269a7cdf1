#!/usr/bin/env bats
# Writing in chunks, the build ID, and the report of each pass's time.
load lib/xld

# A section of several chunks is relocated piecewise, which must not depend on the relocations' order.
large_section() {
  local order=$1 word=.quad
  ((WORD_SIZE == 8)) || word=.long
  seq 0 8191 | sed "s/.*/$word table + &; .skip 128 - $WORD_SIZE/" |
    sed '1i .data; .globl table, _start; .balign 8; table: _start:' | compile table.s
  # Two swapped relocations among sorted ones, where no sample of the order looks.
  [[ $order == sorted ]] || python3 - "$(section_offset table.o .rela.data)" <<'END'
import sys
data = bytearray(open("table.o", "rb").read())
a, b = (slice(at, at + 24) for at in (int(sys.argv[1], 0) + 24 * i for i in (100, 7000)))
data[a], data[b] = data[b], data[a]
open("table.o", "wb").write(data)
END
  link_both ld -Tdata=0x10000000 -o app table.o
  tool objcopy -O binary -j .data app data
  tool objcopy -O binary -j .data "$GNU/app" expected
  cmp data expected
  link_xld ld -Tdata=0x10000000 --threads=4 -o again table.o
  cmp app again
}
on_isas "$ISAS i386" "a large section with its relocations in order" large_section sorted
each_isa "a large section with its relocations out of order" large_section unsorted

@test "each chunk of a large section leaves the loader's fields blank" {
  seq 0 8191 | sed '1s/^/.data; .globl table; table:\n/; s/[0-9]\+$/.quad table + &; .skip 120/' |
    compile table.s
  link_both ld -shared -o libtable.so table.o
  tool objcopy -O binary -j .data libtable.so data
  assert_equal "$(tr -d '\0' <data | wc -c)" 0
  output=$(readelf -rW libtable.so)
  assert_equal "$(grep -c ' table + ' <<<"$output")" 8192
}

@test "the build ID changes with any byte of a large output" {
  local byte ids=()
  for byte in 1 2 1; do
    compile big.s <<<".globl _start; _start: .data; .skip 1500000; .byte $byte; .skip 1500000"
    link_xld ld --build-id -o app big.o
    ids+=("$(readelf -n app | grep 'Build ID')")
  done
  assert_equal "${ids[0]}" "${ids[2]}"
  [[ ${ids[0]} != "${ids[1]}" ]]
}

@test "--time and --time-trace report the same passes" {
  compile main.c <<<'int main(void) { return 0; }'
  link_xld cc -Wl,--time,--time-trace=trace.json -o app main.o
  assert_match '^resolve symbols +[0-9.]+ +[0-9.]+ +[0-9.]+$'
  assert_match '^serial share [0-9.]+% on 1 threads$'
  python3 - "$output" <<'END'
import json, sys
events = [event for event in json.load(open("trace.json"))["traceEvents"] if event["ph"] == "X"]
assert [event["name"] for event in events] == [line[:20].strip() for line in sys.argv[1].split("\n")[1:-2]]
assert all(a["ts"] + a["dur"] <= b["ts"] + 1 for a, b in zip(events, events[1:]))
END
}

empty_segment() {
  compile start.s <<<$'.globl _start\n_start: nop'
  link_both ld --emit-relocs -o app start.o
  assert_true "$(section_offset app .data) <= $(stat -c %s app)"
  assert_equal "$(tool nm app 2>&1 >/dev/null)" ''
}
each_isa "an empty section at the start of a segment lies inside the file" empty_segment
