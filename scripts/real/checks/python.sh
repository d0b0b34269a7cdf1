# shellcheck shell=bash disable=SC2034,SC2154
# CPython as a shared library with its extension modules, and the tests that use them most.
packages=(libffi-dev pkgconf)
sources=(python3.13)
isas=(x86_64)

build() {
    [[ -f Makefile ]] || "$src/python3.13/configure" --enable-shared --without-ensurepip \
        --without-static-libpython OPT=-O0
    make -j"$jobs"
}

observe() {
    LD_LIBRARY_PATH=$PWD ./python -m test test_{ctypes,struct,math,zlib,json,array,thread} \
        test_{importlib.extension,unicodedata,cmath} | grep -E '^(Total tests|Result):'
    exported_symbols libpython3.13.so
}
