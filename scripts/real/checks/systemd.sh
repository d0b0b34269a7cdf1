# shellcheck shell=bash disable=SC2034,SC2154
# systemd's core, libraries and boot loader, with the unit tests of its base libraries.
packages=(gperf libcap-dev libcrypt-dev libmount-dev meson pkgconf python3-jinja2 python3-pyelftools)
sources=(systemd)
isas=(x86_64)
unit_tests=(test-{alloc-util,hashmap,strv,json,sigbus,static-destruct,bus-error,id128,libudev-sym}
    test-{libsystemd-sym,dlopen-so,unit-name})

build() {
    [[ -f build.ninja ]] || meson setup . "$src/systemd" --buildtype=plain --auto-features=disabled \
        -Dbootloader=enabled -Dmode=release -Dtranslations=false
    ninja -j"$jobs" systemd systemctl libsystemd libudev src/boot/systemd-bootx64.efi "${unit_tests[@]}"
}

observe() {
    ./systemd --version
    ./systemctl --version
    { meson test --no-rebuild -t 10 "${unit_tests[@]}" || true; } | meson_results
    exported_symbols libsystemd.so.0
    exported_symbols libudev.so.1
}
