# shellcheck shell=bash disable=SC2034,SC2154
# glibc builds and runs, with the same exports as under GNU ld.
packages=(bison gawk gettext python3)
sources=(glibc)

configure_glibc() {
    "$src/glibc/configure" --prefix=/usr --host="$triple" --build=x86_64-linux-gnu \
        --disable-werror --disable-nscd --without-selinux CC="$triple-gcc" CXX="$triple-g++" \
        CFLAGS=-O1 MAKEINFO=:
}

build() {
    [[ -f Makefile ]] || configure_glibc
    # The tree keeps its first configuration, so the probes of this linker run beside it.
    mkdir -p probe
    (cd probe && configure_glibc)
    make -j"$jobs" "$(glibc_relr_setting .)"
}

observe() {
    local library
    run_built() {
        run_target elf/ld.so --library-path . "$@"
    }
    run_built ./libc.so | sed -n 1p
    mkdir -p gconv
    echo "module INTERNAL UTF-16BE// $PWD/iconvdata/UTF-16 1" >gconv/gconv-modules
    printf 'caf\303\251\n' |
        GCONV_PATH=gconv run_built iconv/iconv_prog -f UTF-8 -t UTF-16BE | od -An -tx1
    run_target elf/ldconfig --version | sed -n 1p
    grep -hv '^#[^d]' probe/config.{make,h} | grep -v ^have-dt-relr
    for library in elf/ld.so libc.so */lib*.so; do
        exported_symbols "$library"
    done
}
