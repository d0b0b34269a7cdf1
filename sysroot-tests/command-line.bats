#!/usr/bin/env bats
# The command line: what build systems probe, GNU ld's spellings, response files, and defaults.

load lib/xld
load lib/define

BANNER='GNU ld (compatible; really xld) 2.44'

# Makes start.o and main.o, a program that exits with 5.
small_program() {
  compile_program start.S
  define main.o main 5
}

# same_link "ARGUMENT..." OTHER...: each list of arguments gives the bytes that the first gives.
same_link() {
  local arguments words
  for arguments; do
    read -ra words <<<"$arguments"
    link_both ld "${words[@]}" -o out
    [[ -e first ]] || cp out first
    cmp first out || fail "'$arguments' differs from '$1'"
  done
  rm first
}

@test "the version has the shape that kernels, C libraries and libtool parse" {
  output=$("$XLD" --version -o never absent.o --no-such-option)
  assert_equal "${output%%$'\n'*}" "$BANNER"
  assert_match '^xld [0-9]+\.[0-9]+\.[0-9]+, .*not part of GNU binutils'
  assert_equal "$("$XLD" -v)" "$BANNER"
  output=$("$XLD" -V)
  assert_match '^  Supported emulations:$'
  for name in elf_x86_64 elf_i386 aarch64linux aarch64elf elf64lriscv elf32lriscv_ilp32 \
    elf64loongarch; do
    assert_match "^   $name\$"
  done
}

@test "--help has the words that libtool, GCC and CMake search for" {
  output=$("$XLD" --help)
  for words in ': supported targets:.* elf' no-whole-archive -Bstatic -Bdynamic no-demangle \
    eh-frame-hdr -pie as-needed --push-state --pop-state build-id sysroot '-z now' '-z relro' \
    --dependency-file '--compress-debug-sections.*\<zlib-gabi\>.*\<zstd\>'; do
    assert_match "$words"
  done
}

@test "an option probe passes only if every option is known" {
  "$XLD" -m aarch64elf --fix-cortex-a53-843419 --no-warn-rwx-segments -z noexecstack -v
  xld_fails "unrecognized option '--no-such-option'" ld --no-such-option -v
  both_fail "unrecognized option '--no-relax-gp'" ld --no-relax-gp -v
  both_fail 'unrecognised emulation mode: elf_vax' ld -m elf_vax -v
  both_fail 'no input files' ld --gc-sections
}

@test "an unknown keyword, or another ISA's, draws the warning that glibc searches for" {
  small_program
  link_both ld -o app start.o main.o -z no-such-keyword -zforce-bti
  assert_match 'warning: -z no-such-keyword ignored$'
  assert_match 'warning: -z force-bti ignored$'
  both_fail 'no-such-keyword ignored' ld -o fatal start.o main.o --fatal-warnings -z no-such-keyword
}

# GNU ld's --help goes on to other targets' options, which begin at the first foreign emulation.
every_gnu_option() {
  local name keywords status
  output=$(tool ld.bfd --help | sed -E '/^(i386pe|armelf)/,$d' | grep '^  -' | sed 's/^  //; s/  .*//')
  for name in $(grep -oE '(^|, )--?[A-Za-z][-A-Za-z0-9_]+' <<<"$output" | tr -d ', ' | sort -u); do
    [[ $(invoke_xld ld "$name" 2>&1) != *'unrecognized option'* ]] || fail "$name is unknown"
  done
  keywords=$(sed -nE 's/^-z ([-a-z0-9]+)([[ ].*)?$/\1/p' <<<"$output" | sort -u)
  for name in $keywords; do
    status=$(invoke_xld ld -z "$name" -v 2>&1)
    assert_equal "$status" "$BANNER"
  done
}
each_isa "every option and keyword that GNU ld lists is known" every_gnu_option

@test "what cannot be done is refused with a reason, and is not promised by --help" {
  xld_fails '^[^ ]*: error: -EB is not supported: every target is little-endian' ld -EB -v
  xld_fails '--split-by-file is not supported: .*COFF' ld --split-by-file -v
  xld_fails '-c is not supported: .*use -T' ld -c old.mri
  refute_match 'mri-script|split-by' "$("$XLD" --help)"
}

@test "one dash or two, = or a space, and abbreviations mean the same" {
  small_program
  same_link '-shared -soname libx.so main.o' '--shared --soname=libx.so main.o' \
    '-Bshareable -hlibx.so main.o' '-G -h libx.so main.o' '--share --sona libx.so main.o'
  same_link '-e main -Ttext 0x8000 main.o' '-emain -Ttext=8000 main.o' \
    '--entry=main --Ttext 0x8000 main.o' '-entry main -Ttext 0x1000 -Ttext 0x8000 main.o'
  tool ar rcs libibrary.a main.o
  same_link 'start.o libibrary.a' 'start.o -L. -library' 'start.o -L . -l ibrary' \
    'start.o --library-path=. --library=:libibrary.a' 'start.o -( libibrary.a -)'
  "$XLD" -omagic start.o main.o
  assert_linked_by_xld magic
}

@test "mistakes on the command line are errors that say what is wrong" {
  small_program
  both_fail "'--no-w' is ambiguous" ld main.o --no-w
  both_fail "'--soname' is missing its argument" ld main.o --soname
  both_fail "'--gc-sections=yes' takes no argument" ld main.o --gc-sections=yes
  both_fail "invalid argument 'md4'; expected sysv\|gnu\|both" ld main.o --hash-style=md4
  both_fail "invalid argument '0xg'; expected a hexadecimal number" ld main.o -Ttext=0xg
  both_fail 'must be a power of 2' ld main.o -z max-page-size=3000
  both_fail 'common page size .* > maximum' ld main.o -z max-page-size=4096 -z common-page-size=8192
  xld_fails 'expected at most 1000000' ld -shared main.o --spare-dynamic-tags=4000000000
  both_fail 'group ended before it began' ld main.o --end-group
  both_fail 'no state pushed' ld main.o --pop-state
  both_fail '-r and -shared may not be used together' ld main.o -shared -r
  both_fail '-F may not be used without -shared' ld main.o -F libx.so
  link_both ld -o app start.o --start-group main.o
  assert_match 'missing --end-group'
}

@test "response files may be saved in any usual way" {
  small_program
  cp main.o 'größe "1".o'
  printf '%s\n' start.o "'größe \"1\".o'" >clean
  printf '\xef\xbb\xbf\tstart.o\r\n\r\n"größe \\"1\\".o"\r\n' >windows
  printf '%s' '@empty start.o größe\ \"1\".o' >terse
  : >empty
  for file in clean windows terse; do
    link_xld ld -o "$file.out" "@$file"
    cmp clean.out "$file.out"
  done
  link_xld ld -o piped.out @<(cat clean)
  cmp clean.out piped.out
  both_fail 'cannot find @absent' ld -o app @absent
  both_fail 'cannot read response file \.' ld -o app @.
  xld_fails 'main\.o: .*NUL' ld -o app @main.o
}

@test "response files that include themselves, or multiply, are refused" {
  echo @loop >loop
  xld_fails 'loop: response files nest more than 100 deep' ld @loop
  for ((i = 0; i < 40; i++)); do echo "@r$((i + 1)) @r$((i + 1))" >"r$i"; done
  : >r40
  xld_fails 'more than 100000 response files' ld @r0
}

@test "250,000 arguments are no trouble" {
  small_program
  seq 50000 | sed 's,.*,-rpath /r& -u main -L/l&,' >many
  link_xld ld -o libmany.so -shared main.o @many
  assert_match '\[/r1:/r2:.*:/r50000\]' "$(readelf -dW libmany.so)"
}

@test "the environment gives the emulation and the run path" {
  small_program
  echo data >blob
  LDEMULATION=aarch64linux "$XLD" -r -b binary blob -o blob.o
  assert_match AArch64 "$(readelf -h blob.o)"
  LD_RUN_PATH=/a:/b link_both ld -shared -o environment.so main.o
  LD_RUN_PATH=/a:/b link_both ld -shared -o option.so main.o -rpath /c -rpath /d -rpath /c
  compare_elf environment.so option.so
  assert_match 'RUNPATH.*\[/a:/b\]' "$(readelf -d environment.so)"
  assert_match 'RUNPATH.*\[/c:/d\]' "$(readelf -d option.so)"
  LD_RUN_PATH='' link_xld ld -shared -o empty.so main.o
  refute_match PATH "$(readelf -d empty.so)"
}

@test "the first object gives the target even if a script names it" {
  use_isa riscv64
  small_program
  echo 'INPUT(start.o main.o)' >inputs.ld
  "$XLD" -o app inputs.ld
  STATUS=5 run_xld app
  "$XLD" -r -o partial.o -T inputs.ld
  assert_match RISC-V "$(readelf -h partial.o)"
}

@test "a toolchain sets its defaults in files beside the binary, and can be moved" {
  small_program
  mkdir -p old/bin old/etc/xld old/root/own
  cp "$XLD" old/bin/xld
  ln -s xld old/bin/x86_64-poky-linux-ld
  tool ld.bfd -shared -soname libmain.so -o old/root/own/libmain.so main.o
  # shellcheck disable=SC2016 # xld expands it
  printf '%s\r\n' "# It's a comment" '--sysroot=${PREFIX}/root --default-library-path==/own' \
    '--hash-style=sysv --disable-new-dtags' >old/etc/xld/xld.conf
  echo --interp-size=4096 >old/etc/xld/x86_64-poky-linux.conf
  mv old 'new place'
  'new place/bin/x86_64-poky-linux-ld' -o app start.o -lmain -rpath /x
  output=$(readelf -d app)
  assert_match 'NEEDED.*libmain.so'
  assert_match '\(HASH\)'
  assert_match '\(RPATH\)'
  assert_equal "$(section_size app .interp)" 0x1000
  'new place/bin/xld' -o app start.o -lmain --hash-style=gnu
  assert_match GNU_HASH "$(readelf -d app)"
  assert_true "$(section_size app .interp) < 0x40"
  assert_equal "$('new place/bin/xld' --print-sysroot)" "$(pwd -P)/new place/root"
  assert_equal "$(XLD_DEFAULTS='' 'new place/bin/xld' --print-sysroot)" ''
  echo --sysroot=/elsewhere >chosen
  assert_equal "$(XLD_DEFAULTS=chosen "$XLD" --print-sysroot)" /elsewhere
  XLD_DEFAULTS=absent xld_fails 'cannot read default options from absent' ld -v
}

@test "the host's directories can be poisoned" {
  small_program
  link_xld ld -o app start.o main.o --poison-system-directories -L/usr/lib -L=/lib -L/opt/lib
  assert_equal "${output#*: }" \
    'warning: library search path "/usr/lib" is unsafe for cross-compilation'
  xld_fails 'error: .*"/lib64" is unsafe' ld -o refused start.o main.o -L/lib64 \
    --error-poison-system-directories
  link_xld ld -o app start.o main.o -L/lib --error-poison-system-directories \
    --no-poison-system-directories
  assert_equal "$output" ''
}

@test "the manual page and the completion come from the option table" {
  output=$("$XLD" --print-manual)
  assert_match '^\.B .*\\-\\-gc\\-sections$'
  assert_match '^\.B .*\\-z relro$'
  # shellcheck source=/dev/null
  source <("$XLD" --print-completion)
  _xld xld --gc-s xld
  assert_equal "${COMPREPLY[*]}" --gc-sections
  _xld xld norelr -z
  assert_equal "${COMPREPLY[*]}" norelro
  _xld xld elf64loo -m
  assert_equal "${COMPREPLY[*]}" elf64loongarch
}
