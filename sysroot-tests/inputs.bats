#!/usr/bin/env bats
# Finding and reading inputs: archives, libraries, library scripts and the options between them.

load lib/xld
load lib/define

thin_archive() {
  mkdir -p "objects dir" lib
  define_usual_inputs
  mv 2.o "objects dir"
  tool ar rcsT lib/libthin.a "objects dir/2.o"
  exits_with 2 ref.o -Llib -lthin
  rm "objects dir/2.o"
  xld_fails '2\.o' cc -o broken ref.o -Llib -lthin
}
each_isa "a thin archive names its members relative to itself" thin_archive

wide_index() {
  define_usual_inputs
  python3 - <<'END'
import struct
def member(name, body):
    header = b"%-16s%-12d%-6d%-6d%-8d%-10d`\n" % (name, 0, 0, 0, 644, len(body))
    return header + body + b"\n" * (len(body) % 2)
index = member(b"/SYM64/", struct.pack(">QQ8s", 1, 8 + 60 + 24, b"foo"))
open("wide.a", "wb").write(b"!<arch>\n" + index + member(b"2.o/", open("2.o", "rb").read()))
END
  exits_with 2 ref.o wide.a
}
each_isa "an archive with a 64-bit index" wide_index

no_index() {
  define_usual_inputs
  tool ar rcS plain.a 2.o
  exits_with 2 ref.o -Wl,--whole-archive plain.a -Wl,--no-whole-archive
  # GNU ld refuses to search it.
  link_xld cc -o searched ref.o plain.a
  STATUS=2 run_xld searched
}
each_isa "an archive without an index" no_index

odd_archives() {
  define ref.o main 0 -DCALLS=foo
  mkdir a b
  define a/a-member-with-a-long-name.o foo 1 -DCALLS=bar
  define b/a-member-with-a-long-name.o bar 2
  printf odd >notes.txt
  tool ar qcs odd.a notes.txt a/*.o b/*.o
  tool ar rcs empty.a
  exits_with 3 ref.o empty.a odd.a
}
each_isa "empty archives, long and repeated member names, members that are not objects" odd_archives

whole_archive() {
  define_usual_inputs
  define extra.a extra 0
  define unwanted.a unwanted 0
  exits_with 1 ref.o -Wl,--whole-archive extra.a -Wl,--no-whole-archive unwanted.a 1.a
  output=$(tool nm app)
  assert_match ' T extra$'
  refute_match unwanted
}
each_isa "--whole-archive takes every member, until it is turned off" whole_archive

many_sections() {
  compile_program start.S
  compile many.s < <(awk 'BEGIN {
    for (i = 0; i < 66000; i++) printf ".section .data.n%d, \"aw\"\nn%d: .byte %d\n", i, i, i % 251
    print ".globl n65999, n65300\n.section .note.GNU-stack, \"\"" }')
  compile main.c <<<'extern unsigned char n65999, n65300; int main(void) { return n65999 - n65300; }'
  link_both ld -o app start.o main.o many.o
  STATUS=$((65999 % 251 - 65300 % 251)) run_both app
  assert_true "$(symbol_address app n65998) - $(symbol_address app n0) == 65998"
}
on_isas "$ISAS $ISAS_32" "an object with more than 65,535 sections" many_sections

library_search() {
  mkdir first second
  define ref.o main 0 -DCALLS=foo
  define first/libfoo.a foo 1
  define second/libfoo.a foo 2
  define second/libfoo.so foo 3
  exits_with 1 ref.o -lfoo -Lfirst -Lsecond
  exits_with 3 ref.o -Lsecond -Lfirst -lfoo -Wl,-rpath,second
  exits_with 2 ref.o -Lsecond -Wl,-Bstatic -lfoo -Wl,-Bdynamic
  exits_with 2 ref.o -Lsecond -l:libfoo.a
  both_fail 'cannot find -labsent' cc -o none ref.o -labsent
}
each_isa "-l takes the first directory, and there a shared library before an archive" library_search

push_state() {
  define ref.o main 0 -DCALLS=foo
  define libfoo.a foo 1
  define libfoo.so foo 2
  define libdropped.so dropped 0
  define libkept.so kept 0
  exits_with 1 ref.o -L. -Wl,--push-state,--as-needed,--push-state,-Bstatic -lfoo \
    -Wl,--pop-state -ldropped -Wl,--pop-state -lkept
  needs libkept.so
  both_fail 'state' ld --pop-state -o none ref.o
}
each_isa "--push-state and --pop-state nest" push_state

library_script() {
  mkdir lib
  define ref.o main 0 -DCALLS=foo
  define lib/libfirst.a bar 1
  define lib/libsecond.a foo 2 -DCALLS=bar
  define lib/unused.so unused 0
  echo '/* Like libc.so */ GROUP ( libfirst.a , -lsecond AS_NEEDED ( unused.so ) )' >lib/libfoo.so
  exits_with 3 ref.o -Llib -lfoo
  needs ""
}
each_isa "a library may be a script with GROUP and AS_NEEDED" library_script

sysroot() {
  mkdir -p root/opt/lib root/usr/lib
  compile_program start.S
  define ref.o main 0 -DCALLS=foo
  define root/opt/lib/libreal.a foo 4
  echo 'INPUT(/opt/lib/libreal.a)' >root/usr/lib/libscript.a
  local search
  # shellcheck disable=SC2016 # $SYSROOT is the linker's.
  for search in '-L=/opt/lib -lreal' '-L$SYSROOT/opt/lib -lreal' =/opt/lib/libreal.a -lscript; do
    # shellcheck disable=SC2086
    link_both ld --sysroot=root -o app start.o ref.o $search
    STATUS=4 run_both app
  done
}
each_isa "= paths, built-in directories and scripts resolve under --sysroot" sysroot

rpath_link() {
  mkdir deep
  define main.o main 0 -DCALLS=middle
  define ref.o main 0 -DCALLS=foo
  define middle.o middle 10 -DCALLS=foo
  define deep/libdeep.so foo 3
  link_both cc -shared -o libmiddle.so middle.o -Ldeep -ldeep
  both_fail "undefined reference to .foo'" cc -o app main.o libmiddle.so
  both_fail "foo'" cc -o app ref.o -Wl,--no-as-needed libmiddle.so -Wl,-rpath-link,deep
  link_both cc -o app main.o libmiddle.so -Wl,-rpath-link,deep
  needs libmiddle.so
  STATUS=13 run_both -E LD_LIBRARY_PATH=.:deep app
}
each_isa "-rpath-link finds a library's own dependency, which the program may not use" rpath_link

wrong_isa() {
  local isa=$ISA foreign=aarch64
  [[ $isa != aarch64 ]] || foreign=riscv64
  mkdir foreign native
  use_isa "$foreign"
  define foreign/libfoo.a foo 1
  define foreign/libfoo.so foo 1
  use_isa "$isa"
  define ref.o main 0 -DCALLS=foo
  define native/libfoo.a foo 2
  exits_with 2 ref.o -Lforeign -Lnative -lfoo
  both_fail 'foreign/libfoo\.so' cc -o none ref.o foreign/libfoo.so
  both_fail 'foreign/libfoo\.o' cc -o none ref.o foreign/libfoo.o
}
on_isas "$ISAS i386" "a library of another ISA is skipped in a search, and an error by name" wrong_isa

response_files() {
  define_usual_inputs
  compile_program start.S
  mv 2.a "with space.a"
  printf '%s\r\n' 'start.o ref.o' '@inner' >outer
  printf '%s' '"with space.a" 1.a' >inner
  link_both ld -o app @outer
  STATUS=2 run_both app
}
each_isa "response files nest, quote, and may have CRLF" response_files

target_from_inputs() {
  compile_program start.S
  define main.o main 5
  "$XLD" -o by-object start.o main.o
  "$XLD" "--target=$TRIPLE" -o by-option start.o main.o
  ln -s "$XLD" "$ISA-poky-linux-ld"
  "./$ISA-poky-linux-ld" -o by-name start.o main.o
  STATUS=5 run_xld by-object
  assert_linked_by_xld by-object
  cmp by-object by-option
  cmp by-object by-name
}
each_isa "the target comes from the first object, --target or the program's name" target_from_inputs
