# shellcheck shell=bash disable=SC2034,SC2154
# musl builds, installs, and runs a static and a dynamic program.
sources=(musl)

build() {
    "$src/musl/configure" --target="$triple" --prefix="$PWD/sysroot" \
        --syslibdir="$PWD/sysroot/lib" --enable-wrapper=gcc
    make -j"$jobs" install
    sysroot/bin/musl-gcc -O2 -o dynamic "$files/bare-metal.c"
    sysroot/bin/musl-gcc -O2 -static -o static "$files/bare-metal.c"
}

observe() {
    run_target ./dynamic
    run_target ./static
    grep '^LDFLAGS' config.mak
    exported_symbols lib/libc.so
}
