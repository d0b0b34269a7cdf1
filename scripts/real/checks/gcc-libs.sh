# shellcheck shell=bash disable=SC2034,SC2154
# GCC's own libgcc and libstdc++, built by Debian's cross compiler, export the same symbols.
packages=(gcc-14-source flex libgmp-dev libmpc-dev libmpfr-dev)
isas=(riscv64)

# libgcc needs a few generated headers from the compiler's tree, but not the compiler.
configure_gcc_tree() {
    "$src/gcc/configure" --target="$triple" --enable-languages=c --disable-{bootstrap,multilib,nls} \
        --with-sysroot=/ --with-native-system-header-dir="/usr/$triple/include" \
        --disable-fixincludes {C,CXX}FLAGS{,_FOR_BUILD}=-O0 MAKEINFO=:
    make -j"$jobs" configure-gcc all-build-libiberty all-build-libcpp
    make -j"$jobs" -C gcc -o specs -o xgcc \
        libgcc.mvars tconfig.h tm.h options.h insn-{constants,modes}.h version.h
    mkdir -p gcc/include
    touch .configured
}

# library NAME OPTION...: configures and builds one of GCC's target libraries.
library() {
    mkdir -p "$triple/$1"
    (
        cd "$triple/$1" || exit
        [[ -f Makefile ]] || "$src/gcc/$1/configure" --host="$triple" --build=x86_64-linux-gnu \
            --with-target-subdir="$triple" --disable-multilib --enable-shared {C,CXX}FLAGS=-O1 "${@:2}"
        make -j"$jobs"
    )
}

build() {
    unpack_source gcc /usr/src/gcc-14/gcc-14*.tar.xz
    [[ -f .configured ]] || configure_gcc_tree
    library libgcc --disable-gcov
    rm -f "$triple/libstdc++-v3/src/libstdc++.la" # make knows the library only by this file
    library libstdc++-v3 --disable-libstdcxx-{pch,backtrace,filesystem-ts}
    "$triple-g++" -o program "$repository/scripts/bench/files/library-user.cc"
}

observe() {
    local libraries=("$triple/libgcc/libgcc_s.so.1" "$triple/libstdc++-v3/src/.libs/libstdc++.so.6")
    LD_LIBRARY_PATH=${libraries[0]%/*}:${libraries[1]%/*} run_target ./program | grep -x hello
    exported_symbols "${libraries[0]}"
    exported_symbols "${libraries[1]}"
}
