#!/usr/bin/env bats
# make install, deb and dist. slow/builds.bats builds from the tarball and from a clone.

load lib/xld
load lib/shipping

@test "an installed tree can be moved, and keeps ld out of the search path" {
  ship install "DESTDIR=$PWD/stage one" PREFIX=/opt/xld
  mv "stage one/opt/xld" "moved here"
  assert_equal "$(ls "moved here/bin")" $'ld.xld\nxld'
  assert_match '^\.TH ' "$(<"moved here/share/man/man1/xld.1")"
  bash -n "moved here/share/bash-completion/completions/xld"
  assert_installed_xld_works "$PWD/moved here"
}

@test "each way of choosing the installed linker works" {
  ship install "PREFIX=$PWD/prefix"
  compile main.c <<<'int main(void) { return 0; }'
  gcc -Bprefix/libexec/xld -fuse-ld=bfd -o by-bfd-name main.o
  COMPILER_PATH=prefix/libexec/xld gcc -o by-variable main.o
  clang-19 --ld-path=prefix/bin/xld -o by-path main.o
  PATH=$PWD/prefix/bin:$PATH clang-19 -fuse-ld=xld -o by-name main.o
  for program in by-*; do
    assert_linked_by_xld "$program"
  done
}

@test "uninstall removes every file that install made" {
  ship install "PREFIX=$PWD/prefix"
  ship uninstall "PREFIX=$PWD/prefix"
  assert_equal "$(find prefix ! -type d)" ''
}

@test "the Debian package holds a working linker and names its dependencies" {
  ship deb
  assert_match 'libc6' "$(dpkg-deb --field ../build/xld_*.deb Depends)"
  dpkg-deb --extract ../build/xld_*.deb root
  [[ ! -e root/usr/bin/ld && -s root/usr/share/man/man1/xld.1.gz ]]
  assert_installed_xld_works "$PWD/root/usr"
}

@test "the tarball holds the sources and nothing built" {
  ship dist
  tar -xf ../build/xld-*.tar.gz
  diff -r "$TOP/toolchain" xld-*/toolchain
  [[ $(ls -d xld-*/*) != */build* ]]
  make -s -n -C xld-*/ install >/dev/null
}
