#!/usr/bin/env bats
# Building xld itself in the other ways that it supports. Each test compiles all of it.

load ../lib/xld
load ../lib/shipping

# build_xld DIRECTORY ARGUMENT...: any compiler warning is an error.
build_xld() {
  make -s -C "$1" "BUILD=$PWD/build" 'CFLAGS=-O0 -Werror' "${@:2}"
}

# assert_links_the_same COMMAND...: another xld makes the very bytes of the one under test.
assert_links_the_same() {
  local arguments
  use_isa riscv64
  compile hello.c -g <<<$'#include <stdio.h>\nint main(void) { puts("hello"); }'
  read -ra arguments < <(tool gcc -### -static -fno-use-linker-plugin hello.o 2>&1 |
    sed -n 's/"//g; s/^ [^ ]*collect2 //p')
  "$XLD" "${arguments[@]}" -o expected
  "$@" "${arguments[@]}" --threads=2 -o actual
  cmp expected actual
}

@test "the tarball builds with Clang and zlib, and installs" {
  ship dist
  tar -xf ../build/xld-*.tar.gz
  build_xld xld-*/ CC=clang-19 DEFLATE=zlib install "PREFIX=$PWD/prefix"
  rm -r xld-*/ build
  assert_installed_xld_works "$PWD/prefix"
  assert_links_the_same prefix/bin/xld
  prefix/bin/xld -r --compress-debug-sections=zlib -o packed.o hello.o hello.o -z muldefs
  assert_match ZLIB "$(readelf --section-details packed.o)"
  prefix/bin/xld -r -o ours.o packed.o
  "$XLD" -r -o theirs.o packed.o
  cmp ours.o theirs.o
}

@test "a clone builds on musl with MINIMAL=1 and installs" {
  git clone -q "file://$TOP" clone
  build_xld clone CC=musl-gcc 'CPPFLAGS=-idirafter /usr/include' MINIMAL=1 install "PREFIX=$PWD/prefix"
  rm -rf clone build
  assert_match ld-musl "$(readelf -l prefix/bin/xld)"
  assert_installed_xld_works "$PWD/prefix"
  assert_links_the_same prefix/bin/xld
  run -1 prefix/bin/xld -r -o part.o hello.o --compress-debug-sections=zstd
  assert_match MINIMAL
}

cross_built() {
  build_xld "$TOP" "CC=$TRIPLE-gcc" "LDFLAGS=-B$XLD_BUILD/bin" MINIMAL=1
  assert_linked_by_xld build/xld
  assert_links_the_same "$QEMU" -L "$SYSROOT" build/xld
}
each_isa "xld, cross-built and linked by xld, gives the same bytes" cross_built
