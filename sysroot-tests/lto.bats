#!/usr/bin/env bats
# Link-time optimisation through GCC's plugin and LLVMgold.
load lib/xld

# The programs have no C library, which keeps each link short.
BARE=(-O2 -nostdlib -static start.o)

inputs() {
  compile_program start.S
  compile main.c -O2 "$@" <<<'int answer(int); int main(void) { return answer(40); }'
  compile answer.c -O2 "$@" <<'END'
int answer(int base) { return base + 2; }
int unused(void) { return 1; }
END
}

# app exits with 42, and the optimiser has folded answer into main.
is_inlined() {
  STATUS=42 run_both app
  refute_match 'answer' "$(disassemble app main)"
  refute_match ' unused$' "$(tool nm app)"
}

# with_compiler COMPILER FLAG FUNCTION: the function finds the flag in $LTO.
with_compiler() {
  COMPILER=$1 LTO=$2
  "$3"
}

# each_plugin DESCRIPTION FUNCTION
each_plugin() {
  on_isas x86_64 "GCC: $1" with_compiler gcc -flto "$2"
  on_isas x86_64 "LLVM: $1" with_compiler clang -flto "$2"
}

inlining() {
  inputs "$LTO"
  link_both cc "$LTO" -o app "${BARE[@]}" main.o answer.o
  is_inlined
}
on_isas "$ISAS i386" "GCC inlines across files" with_compiler gcc -flto inlining
each_isa "LLVM inlines across files" with_compiler clang -flto inlining
on_isas x86_64 "ThinLTO inlines across files" with_compiler clang -flto=thin inlining

archives() {
  inputs "$LTO"
  compile clash.c "$LTO" <<<'int main(void) { return 1; }'
  local plugin=/usr/lib/llvm-19/lib/LLVMgold.so
  [[ $COMPILER == clang ]] || plugin=$(tool gcc -print-file-name=liblto_plugin.so)
  tool ar rcs --plugin "$plugin" libanswer.a clash.o answer.o
  tool ar rcsT --plugin "$plugin" libthin.a clash.o answer.o
  for archive in libanswer.a libthin.a; do
    link_both cc "$LTO" -o app "${BARE[@]}" main.o $archive
    is_inlined
  done
}
each_plugin "only the members that are needed leave an archive" archives

mixed() {
  inputs "$LTO"
  compile plain.c <<<'int answer(int), unused(void); int main(void) { return answer(4) + unused(); }'
  link_both cc "$LTO" -o app "${BARE[@]}" plain.o answer.o
  STATUS=7 run_both app
}
each_plugin "an ordinary object keeps what it uses" mixed

late_references() {
  compile_program start.S
  compile main.c "$LTO" <<'END'
volatile __int128 big = 84, two = 2;
int main(void) { return big / two; }
END
  link_both cc "$LTO" -o app "${BARE[@]}" main.o -lgcc
  STATUS=42 run_both app
  assert_match ' __divti3$' "$(tool nm app)"
}
each_plugin "the compiled code may need more of an archive" late_references

fat() {
  inputs -flto -ffat-lto-objects
  link_both cc -flto -ffat-lto-objects -o app "${BARE[@]}" main.o answer.o
  is_inlined
  link_both ld -o app start.o main.o answer.o
  STATUS=42 run_both app
  assert_match answer "$(disassemble app main)"
  refute_match '\.gnu\.lto_|\.llvm\.lto' "$(readelf -SW app)"
}
each_plugin "fat objects link with and without the plugin" fat

partial() {
  inputs "$LTO"
  link_both cc "$LTO" -O2 -r -nostdlib -o part.o main.o answer.o
  link_both cc "$LTO" -o app "${BARE[@]}" part.o
  STATUS=42 run_both app
  refute_match answer "$(disassemble app main)"
}
each_plugin "-r optimises, and its output links" partial

# A partial link without the plugin joins IR and machine code in one object.
joined() {
  inputs -flto "$1"
  compile answer.c <<<'int answer(int base) { return base + 2; }'
  link_both ld -r -o part.o main.o answer.o
  cp "$GNU/part.o" by-gnu.o
  for part in part.o by-gnu.o; do
    link_both cc -flto -o app "${BARE[@]}" $part
    STATUS=42 run_both app
  done
}
on_isas x86_64 "-r joins slim IR and machine code" joined -fno-fat-lto-objects
on_isas x86_64 "-r joins fat IR and machine code" joined -ffat-lto-objects

@test "a group that lost to IR stays lost" {
  local shared='int missing(); inline int shared() { if (!OPTIMISED) return missing(); return 42; }'
  compile_program start.S
  compile main.cc -flto -DOPTIMISED=1 <<<"$shared int (*get())(); int main() { return get() == shared ? get()() : 1; }"
  compile get.cc -DOPTIMISED=0 <<<"$shared int (*get())() { return shared; }"
  link_both cc -flto -o app "${BARE[@]}" main.o get.o
  STATUS=42 run_both app
}

wrapped() {
  inputs "$LTO"
  compile wrap.c <<<'int __real_answer(int); int __wrap_answer(int n) { return __real_answer(n) + 1; }'
  tool gcc -O2 -c main.c
  link_both cc "$LTO" -Wl,--wrap=answer -o app "${BARE[@]}" main.o wrap.o answer.o
  STATUS=43 run_both app
  compile wrap.c "$LTO" <<<'int __wrap_answer(int n) { return n + 5; }'
  inputs "$LTO"
  link_both cc "$LTO" -Wl,--wrap=answer -o app "${BARE[@]}" main.o wrap.o
  STATUS=45 run_both app
}
each_plugin "--wrap reaches into and out of the optimised code" wrapped

scripted() {
  inputs "$LTO"
  cat >app.ld <<'END'
ENTRY(_start)
SECTIONS { . = 0x10000; .text : { *(.text*) } alias = unused; }
END
  link_both cc "$LTO" -T app.ld -Wl,--build-id=none -o app "${BARE[@]}" main.o answer.o
  STATUS=42 run_both app
  address=$(symbol_address app unused)
  assert_equal "$(symbol_address app alias)" "$address"
}
each_plugin "a symbol that a script uses is kept" scripted

versioned() {
  inputs "$LTO" -fPIC
  echo 'V1 { global: answer; local: *; };' >lib.map
  link_both cc "$LTO" -O2 -shared -Wl,--version-script=lib.map -o libanswer.so answer.o
  compare_elf libanswer.so
  refute_match ' unused$' "$(tool nm libanswer.so)"
  link_both cc "$LTO" -o app main.o libanswer.so
  STATUS=42 run_both app
}
each_plugin "a version script lets the optimiser drop what it hides" versioned

undefined() {
  inputs "$LTO"
  both_fail "undefined reference to .answer" cc "$LTO" -o app "${BARE[@]}" main.o
  cp answer.o again.o
  both_fail "multiple definition of .answer" cc "$LTO" -o app "${BARE[@]}" main.o answer.o again.o
}
each_plugin "undefined and duplicate symbols are errors" undefined

@test "thinlto-index-only prepares a distributed build" {
  COMPILER=clang
  inputs -flto=thin
  invoke_xld cc -flto=thin -Wl,-plugin-opt=thinlto-index-only=objects.txt \
    -o app "${BARE[@]}" main.o answer.o
  [[ ! -e app ]]
  assert_equal "$(<objects.txt)" $'main.o\nanswer.o'
  for name in main answer; do
    clang-19 -O2 -c -x ir $name.o -fthinlto-index=$name.o.thinlto.bc -o $name.native.o
  done
  link_both ld -o app start.o main.native.o answer.native.o
  is_inlined
}

@test "a plugin that is named twice runs once" {
  inputs -flto
  link_both cc -flto -Wl,-plugin,"$(tool gcc -print-file-name=liblto_plugin.so)" -o app "${BARE[@]}" main.o answer.o
  assert_match 'duplicated plugin'
  is_inlined
}

@test "the optimiser gets the jobserver's tokens back" {
  inputs -flto
  head -c 4M /dev/zero >blob
  mkfifo tokens
  exec 7<>tokens
  printf a >&7
  printf '#!/bin/sh\ndd iflag=nonblock status=none count=1 if=tokens of=found\n' >wrapper
  chmod +x wrapper
  MAKEFLAGS='-j2 --jobserver-auth=fifo:tokens' run -1 invoke_xld ld \
    -plugin "$(tool gcc -print-file-name=liblto_plugin.so)" -plugin-opt=./wrapper \
    -plugin-opt=-fresolution=resolutions start.o main.o answer.o -b binary blob
  assert_equal "$(<found)" a
}

@test "IR without a plugin is an error that says so" {
  inputs -flto
  both_fail 'main\.o.*plugin' ld -o app start.o main.o answer.o
}
