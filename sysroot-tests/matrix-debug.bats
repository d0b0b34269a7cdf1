#!/usr/bin/env bats
# Everyday programs: debugging them, stripping them, and getting the same bytes every time.

load lib/xld

backtrace() {
  local line guest
  COMPILER=$1
  compile_program backtrace.c -g -O0 -fPIE -ffunction-sections
  link_xld cc "$2" -Wl,--gc-sections -o app backtrace.o
  line=$(grep -n BREAK "$PROGRAMS/backtrace.c" | cut -d : -f 1)
  emulate -g gdb.socket app >/dev/null 3>&- &
  guest=$!
  timeout 30 sh -c 'until [ -S gdb.socket ]; do sleep 0.02; done'
  output=$(timeout 60 gdb-multiarch -nx -batch -iex 'set debuginfod enabled off' \
    -iex 'set auto-solib-add off' -ex "set sysroot $SYSROOT" -ex 'target remote gdb.socket' \
    -ex "break backtrace.c:$line" -ex continue -ex backtrace -ex 'print depth' -ex continue app 2>&1)
  assert_match "^#0 +inner \(value=42\) at .*backtrace.c:$line$"
  assert_match '^#1 .* in outer \(value=21\) at .*backtrace.c:15$'
  assert_match '^#2 .* in main \(\) at .*backtrace.c:19$'
  assert_match '^[$]1 = 3$'
  wait "$guest"
}
each_isa "gdb stops at a line of a PIE from GCC and prints a backtrace" backtrace gcc -pie
each_isa "gdb does the same in a static program from Clang" backtrace clang -static

streams() {
  compile_program demo.cc -g
  link_both c++ "$1" -o app demo.o
  run_both app
  assert_equal "$output" "Hello from $ISA"
  compare_elf app
}
each_isa "a PIE uses iostream and std::thread" streams -pie
each_isa "a static program uses iostream and std::thread" streams -static

same_bytes() {
  local threads
  compile_program demo.cc -g
  for threads in 1 2 16; do
    link_xld c++ "$@" "-Wl,--threads=$threads" -o "app$threads" demo.o
  done
  cmp app1 app2
  cmp app1 app16
  run_xld app16
}
each_isa "1, 2 and 16 threads give the same static program" same_bytes -static
each_isa "1, 2 and 16 threads give the same collected PIE" same_bytes \
  -static-libstdc++ -Wl,--gc-sections,--export-dynamic

stripping() {
  compile_program backtrace.c -g -O0 -fPIE -ffunction-sections
  link_both cc -Wl,-S -o no-debug backtrace.o
  link_both cc -s -o no-symbols backtrace.o
  run_both no-debug
  run_both no-symbols
  output=$(readelf -W --sections no-debug)
  assert_match ' \.symtab '
  refute_match ' \.debug_'
  refute_match ' \.(symtab|strtab|debug_)' "$(readelf -W --sections no-symbols)"
}
each_isa "-S drops debug data, and -s symbols too" stripping

stripped_later() {
  compile_program demo.cc -g
  link_xld c++ -o app demo.o
  assert_equal "$(tool strip -o stripped app 2>&1)" ""
  run_xld stripped
  eu-strip -f app.debug app
  run_xld app
}
each_isa "strip and eu-strip leave a working program" stripped_later

freestanding() {
  compile_program start.S
  compile main.c -O0 "$1" <<'END'
void put(const char *bytes, long count);
static const char *words[] = {"bare ", "metal"};
int status = 40, zeroed;
int main(void) { put(words[0], 5); put(words[1], 5); return status + zeroed + 2; }
END
  link_both cc -nostdlib -static -o app start.o main.o
  STATUS=42 run_both app
  assert_equal "$output" "bare metal"
  # GNU ld makes a RELRO segment with nothing to protect, which on AArch64 covers writable data.
  [[ $ISA == x86_64 ]] || IGNORE=GNU_RELRO
  compare_elf app
}
on_isas "$ISAS $ISAS_32" "a program without a C library" freestanding -fno-pie
on_isas "$ISAS $ISAS_32" "the same from position-independent code" freestanding -fPIC
