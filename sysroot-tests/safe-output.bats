#!/usr/bin/env bats
# The output appears whole or not at all, and nothing else is harmed. None of this depends on the ISA.

load lib/xld
load lib/define

setup() {
  xld_setup
  compile_program start.S
  define main.o main 5
  mkdir out
}

# Makes big.o, with this many megabytes of data.
big_object() {
  compile big.s <<<".data; .fill $1 << 20, 1, 1; .section .note.GNU-stack, \"\""
}

assert_old_output_or_none() {
  output=$(ls -A out)
  [[ -z $output || ($output == app && $(head -c 9 out/app) == old) ]] || fail "left behind: $output"
}

@test "a failed link leaves the old output or none" {
  define ref.o main 0 -DCALLS=absent
  echo old >out/app
  xld_fails "undefined reference to .absent'" ld -o out/app start.o ref.o
  assert_old_output_or_none
}

@test "so does an error found while the output is being written" {
  compile far.s <<<'.data; .long far; .section .note.GNU-stack, ""'
  echo old >out/app
  xld_fails 'relocation truncated to fit' ld -o out/app start.o main.o far.o --defsym far=0x100000000
  assert_old_output_or_none
}

@test "a link killed at any moment leaves the old output, none, or the whole new one" {
  local signal delay
  big_object 64
  link_xld ld -o whole start.o main.o big.o
  for signal in KILL INT TERM; do
    for delay in 0.002 0.005 0.01 0.02 0.04; do
      echo old >out/app
      timeout -s "$signal" "$delay" "$XLD" -o out/app start.o main.o big.o || true
      if cmp -s whole out/app; then rm out/app; fi
      assert_old_output_or_none
    done
  done
}

@test "a file-size limit is an error" {
  big_object 2
  ulimit -f 1024
  xld_fails 'out/app.*[Ff]ile too large' ld -o out/app start.o main.o big.o
  assert_old_output_or_none
}

@test "a full disk is an error" {
  big_object 2
  # shellcheck disable=SC2016
  run unshare --map-root-user --mount sh -c \
    'mount -t tmpfs -o size=1m full out && "$@"; echo "status $?, left [$(ls -A out)]"' \
    sh "$XLD" -o out/app start.o main.o big.o
  assert_match 'out/app.*No space left'
  assert_match '^status 1, left \[\]$'
}

@test "an output that cannot be created is an error" {
  both_fail 'absent/app' ld -o absent/app start.o main.o
  both_fail 'out' ld -o out start.o main.o
  [[ -d out ]]
}

@test "a running program can be replaced" {
  local line
  compile echo.c <<<$'#include <unistd.h>\nint main(void) { char c; while (read(0, &c, 1) > 0) write(1, &c, 1); }'
  link_xld cc -o app echo.o
  coproc ./app 3>&-
  echo before >&"${COPROC[1]}"
  read -r -t 30 line <&"${COPROC[0]}"
  link_xld ld -o app start.o main.o
  echo after >&"${COPROC[1]}"
  read -r -t 30 line <&"${COPROC[0]}"
  kill "$COPROC_PID"
  assert_equal "$line" after
  STATUS=5 run_xld app
}

@test "another name of the old output keeps its contents" {
  echo old >kept
  ln kept hard
  ln -s kept soft
  link_xld ld -o hard start.o main.o
  link_xld ld -o soft start.o main.o
  assert_equal "$(head -c 9 kept)" old
  STATUS=5 run_xld hard
  STATUS=5 run_xld soft
}

@test "an output that is not a regular file is written to, not replaced" {
  link_xld ld -o app start.o main.o
  mkfifo pipe
  timeout 30 cat pipe >received 3>&- &
  link_xld ld -o pipe start.o main.o
  wait $!
  [[ -p pipe ]]
  cmp app received
}

@test "an output that is also an input is refused" {
  cp main.o saved.o
  ln -s main.o alias.o
  both_fail 'main\.o' ld -o main.o start.o main.o
  xld_fails '(main|alias)\.o' ld -o main.o start.o alias.o
  cmp main.o saved.o
}

@test "permissions follow the umask" {
  umask 027
  link_both ld -o app start.o main.o
  link_both ld -r -o part.o main.o
  assert_same stat -c %a app part.o
  assert_equal "$output" $'750\n640'
}

@test "truncated inputs are errors that name the file" {
  local file
  define ref.o main 0 -DCALLS=foo
  define foo.a foo 1
  define foo.so foo 1
  for file in foo.o foo.a foo.so; do
    for size in 20 70 $(($(stat -c %s $file) / 2)) $(($(stat -c %s $file) - 9)); do
      head -c "$size" $file >"cut-$file"
      xld_fails "cut-$file" ld -o out/app start.o ref.o "cut-$file"
    done
  done
}

@test "10,000 inputs link with few file descriptors" {
  compile byte.s <<<'.section bytes, "a"; .byte 1; .section .note.GNU-stack, ""'
  python3 -c '
data = open("byte.o", "rb").read()
for i in range(10000): open(f"out/{i}.o", "wb").write(data)'
  ulimit -n 64
  link_xld ld -o app start.o main.o out/*.o
  assert_true "$(section_size app bytes) == 10000"
  STATUS=5 run_xld app
}

# The link waits at a pipe, after it has opened big.o, until big.o has been cut to this size.
shrinking_input() {
  big_object 1
  mkfifo later
  {
    truncate -s "$1" big.o
    echo 'INPUT(main.o)'
  } >later 3>&- &
  xld_fails 'big\.o' ld --threads=1 -o out/app start.o big.o later
  assert_old_output_or_none
}
on_isas x86_64 "an input that loses most of its pages during the link is an error" shrinking_input 4096
on_isas x86_64 "so is one that loses a byte" shrinking_input -1
