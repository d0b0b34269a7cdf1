#!/usr/bin/env bats
# --incremental: a relink equals a clean link, and harms nothing that can see the old output.
load lib/xld

# write_part FACTOR [STATEMENT]: compiles the file that the tests edit.
write_part() {
  compile part.c -g -O0 -fPIC <<END
int scale(int x) {
  ${2-}
  return x * $1;
}
int after(void) { return 1; }
END
}

start_program() {
  compile main.c -g -fPIC <<'END'
#include <stdio.h>
int scale(int), after(void);
int (*pointer)(void) = after;
int main(int argc, char **argv) {
  if (argc > 1)
    puts("ready"), fflush(stdout), getchar();
  printf("%d\n", scale(after() + pointer()));
}
END
  write_part 21
}

# relink REGEX OUTPUT ARGUMENT...: the link takes that path and gives the bytes of a clean one.
relink() {
  mkdir -p clean
  rm -f clean/*
  link_xld cc -Wl,--incremental,--build-id -o "clean/$2" "${@:3}"
  link_xld cc -Wl,--incremental,--build-id,--time -o "$2" "${@:3}"
  assert_match "^incremental: .*$1"
  cmp "$2" "clean/$2"
}

random_edits() {
  local seed=$1
  [[ $ISA != aarch64 ]] || ((seed += 2))
  [[ $ISA != riscv64 ]] || ((seed += 1))
  [[ $ISA != loongarch64 ]] || ((seed += 3))
  "$LIB/random_edits.py" "$XLD_BUILD/bin" "$TRIPLE" "$seed" "${XLD_RANDOM_EDITS:-12}" \
    "$QEMU" -L "$SYSROOT"
}
each_isa "random edits relink to the bytes of a clean link" random_edits 6

a_function_grows() {
  start_program
  relink 'no state' app main.o part.o
  write_part 22 'x += x / 7 - x / 7 * 1;'
  relink 'relinked 2 of' app main.o part.o
  link_gnu cc -o app main.o part.o
  run_both app
  assert_equal "$output" 44
}
on_isas "$ISAS i386" "a function that grows moves the next, whose users follow" a_function_grows

@test "fillers leave the debug and unwind data well formed, and gdb stops in the edited function" {
  start_program
  relink 'no state' app main.o part.o
  write_part 22 'int added = x; x = added;'
  relink relinked app main.o part.o
  output=$(readelf --debug-dump=info,abbrev,line,frames,Ranges,aranges app 2>&1 >/dev/null)
  assert_equal "$output" ""
  output=$(gdb-multiarch -nx -batch -ex 'break part.c:3' -ex run -ex 'print added' -ex backtrace app)
  assert_match '^[$]1 = 2$'
  assert_match '^#1 .* in main .*main.c:7'
}

@test "a link without a change writes nothing, but leaves the output newer than its inputs" {
  start_program
  relink 'no state' app main.o part.o
  touch part.o
  relink 'relinked 0 of' app main.o part.o
  [[ app -nt part.o ]]
}

@test "an edit that keeps the size and the time of a file is seen" {
  start_program
  relink 'no state' app main.o part.o
  cp -p part.o old.o
  write_part 23
  touch -r old.o part.o
  relink 'relinked [12] of' app main.o part.o
  run_xld app
  assert_equal "$output" 46
}

@test "an object under a new name is relinked, as compilers name temporary files" {
  start_program
  relink 'no state' app main.o part.o
  write_part 23
  mv part.o other.o
  relink 'relinked [12] of' app main.o other.o
}

@test "a build that deletes the output and renames every object is relinked" {
  start_program
  local round paths=('no state' 'no old output' 'relinked 1 of' 'relinked 1 of')
  for round in 0 1 2 3; do
    write_part "2$((2 * round + 101))"
    cp main.o "main$round.o"
    cp part.o "part$round.o"
    rm -f app
    relink "${paths[round]}" app "main$round.o" "part$round.o"
  done
  relink 'relinked 0 of' app main3.o part3.o
  [[ ! -e app.xld-spare ]]
}

@test "any doubt gives a whole link" {
  start_program
  mkdir early late
  tool ar rc late/libpart.a part.o
  local link=(app main.o -Learly -Llate -lpart)
  relink 'no state' "${link[@]}"
  cp late/libpart.a early
  relink 'early/libpart.a takes the place of late/libpart.a' "${link[@]}"
  link+=("-Wl,-z,now")
  relink 'command or the linker changed' "${link[@]}"
  touch app
  relink 'output was touched' "${link[@]}"
  cp -p app stamp
  printf XXXXXXXX | dd of=app bs=1 seek=900 conv=notrunc status=none
  touch -r stamp app
  relink 'output was changed' "${link[@]}"
  rm app
  relink 'no old output' "${link[@]}"
  printf XXXX | dd of=app.xld-state bs=1 seek=16400 conv=notrunc status=none
  relink 'state is damaged' "${link[@]}"
  truncate -s 100 app.xld-state
  relink 'state is damaged' "${link[@]}"
  relink 'relinked 0' "${link[@]}"
  compile main.c -flto <<<'int main(void) { return 0; }'
  relink 'whole link' app -flto main.o
  relink 'uses LTO' app -flto main.o
}

@test "an edit that fails to link reports its error and keeps the old output" {
  start_program
  relink 'no state' app main.o part.o
  write_part 21 'void absent(void); absent();'
  run -1 invoke_xld cc -Wl,--incremental,--build-id -o app main.o part.o
  assert_match "undefined reference to .absent'"
  cmp app clean/app
}

@test "a relink repeats the warnings of the link" {
  start_program
  compile stack.s <<<'.section .note.GNU-stack,"x"'
  relink 'no state' app main.o part.o stack.o
  write_part 23
  relink 'relinked [12] of' app main.o part.o stack.o
  assert_match 'requires executable stack'
}

@test "only an output that nothing else can see is changed in place" {
  start_program
  relink 'no state' app main.o part.o
  local inode
  inode=$(stat -c %i app)
  write_part 23
  relink 'relinked [12] of' app main.o part.o
  assert_equal "$(stat -c %i app)" "$inode"
  ln app second
  write_part 25
  relink 'relinked [12] of' app main.o part.o
  assert_equal "$(./second) $(./app)" "46 50"
}

@test "a running program and a mapped library keep their bytes" {
  start_program
  relink 'no state' libpart.so -shared part.o
  relink 'no state' app main.o ./libpart.so
  coproc ./app wait
  local line answer process=$COPROC_PID
  exec {answer}<&"${COPROC[0]}"
  read -r line <&"$answer"
  write_part 23
  relink 'relinked [12] of' libpart.so -shared part.o
  echo >&"${COPROC[1]}"
  read -r line <&"$answer"
  wait "$process"
  assert_equal "$line $(./app)" "42 46"
}

@test "a relink that is killed leaves a right output or none, and the next link is right" {
  compile_program start.S
  local factor
  for factor in 21 23; do
    compile part.c <<<"char big[1 << 21] = {[0 ... (1 << 21) - 1] = $factor}; int main(void) { return 0; }"
    mv part.o "part$factor.o"
    link_xld ld --incremental --build-id -o "expected$factor" start.o "part$factor.o"
  done
  "$LIB/kill_relinks.py" "$XLD" "${XLD_KILLS:-40}"
}

@test "a size class reaches across a power of two" {
  compile_program start.S
  local size
  for size in 65520 65560; do
    compile part.s <<<".globl main; main: ret; .data; .skip $size"
    link_xld ld --incremental --time -o app start.o part.o
  done
  assert_match '^incremental: relinked'
}

@test "references may change their order" {
  start_program
  write_part 21 'int puts(const char *), putchar(int); puts("a"), putchar(10);'
  relink 'no state' app main.o part.o
  write_part 21 'int puts(const char *), putchar(int); putchar(10), puts("a");'
  relink relinked app main.o part.o
}

@test "a large section of strings stays merged, and a change to it gives a whole link" {
  start_program
  local strings
  strings="static const char *const texts[] = {$(seq -f '"text number %g",' 3000)};"
  compile other.c -O1 -fPIC <<<"$strings const char *other(int i) { return texts[i]; }"
  relink 'no state' app main.o part.o other.o
  compile other.c -O1 -fPIC <<<"$strings const char *other(int i) { return texts[i * 3 + 1]; }"
  relink relinked app main.o part.o other.o
  compile other.c -O1 -fPIC <<<"${strings/number/numbex} const char *other(int i) { return texts[i]; }"
  relink 'other symbols or sections' app main.o part.o other.o
}
