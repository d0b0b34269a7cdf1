# shellcheck shell=bash disable=SC2034,SC2154
# The check for each line of packages.txt. The package is configured anew for each linker. Natively
# its tests run, and their results, what configure found and its exports are compared.
read -r _ system reach folder settings < <(grep "^${check//./\\.} " "$here/packages.txt")
read -ra settings <<<"$settings"
packages=(autoconf autoconf-archive automake autopoint cmake gettext libltdl-dev libtool meson
    ninja-build pkgconf)
sources=("$check")
[[ $reach == cross ]] || isas=(x86_64)
oracle_isas=(x86_64)
rebuild_tree=1
use_ccache=1

build_autotools() {
    local top
    top=$(autoreconfigured "$check" autoreconf -fi "$folder")
    "$top/$folder/configure" --build=x86_64-linux-gnu --host="$triple" --disable-static \
        --disable-dependency-tracking "${settings[@]}"
    make -j"$jobs" MAKEINFO=:
}

build_cmake() {
    [[ $isa == x86_64 ]] || settings+=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$isa")
    cp -a "$src/$check" source # some tests write beside their data
    cmake -GNinja -DBUILD_SHARED_LIBS=ON "${settings[@]}" "source/$folder"
    ninja -j"$jobs"
}

build_meson() {
    if [[ $isa != x86_64 ]]; then
        printf '%s\n' '[binaries]' "c='$CC'" "cpp='$CXX'" "ar='$triple-ar'" '[host_machine]' \
            "system='linux'" "cpu_family='$isa'" "cpu='$isa'" "endian='little'" >cross.ini
        settings+=(--cross-file cross.ini)
    fi
    meson setup . "$src/$check/$folder" --buildtype=plain "${settings[@]}"
    ninja -j"$jobs"
}

build() {
    export CC=$triple-gcc CXX=$triple-g++ CFLAGS='-g -O1' CXXFLAGS='-g -O0'
    export LDFLAGS='-Wl,-z,relro -Wl,-z,now'
    "build_$system"
}

# Prints PASS or FAIL for each test.
run_tests() {
    case $system in
    autotools)
        { make -k -j"$jobs" MAKEINFO=: check 2>&1 && echo 'PASS: make check'; } | tee check.log |
            grep -E '^(PASS|FAIL): '
        ;;
    cmake)
        ctest -j"$jobs" | sed -nE -e 's/.*Test +#[0-9]+: ([^ ]+) .* Passed .*/PASS: \1/p' \
            -e 's/.*Test +#[0-9]+: ([^ ]+) .*\*\*\*.*/FAIL: \1/p'
        ;;
    meson) meson test -t 10 -j"$jobs" | meson_results ;;
    esac
}

observe() {
    local library
    [[ $isa == x86_64 ]] || return 0
    find . -name '*config.h' -not -path './source/*' | sort | xargs -r grep -h '^#define' || true
    find . -type f -name 'lib*.so*' -not -name '*.symbols' -not -path '*.p/*' | sort |
        while read -r library; do
            exported_symbols "$library"
        done
    run_tests | sort || true
}
