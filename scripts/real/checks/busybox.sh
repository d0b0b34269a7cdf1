# shellcheck shell=bash disable=SC2034,SC2154
# BusyBox on the musl that the same linker linked.
sources=(busybox)
use_ccache=1

build() {
    local musl name
    musl=$(tree_of musl)/sysroot
    mkdir -p kernel-headers
    for name in linux asm asm-generic mtd; do
        ln -sfT "$(find /usr/{"$triple"/include,include/"$triple",include}/$name -maxdepth 0 \
            2>/dev/null | sed -n 1p)" kernel-headers/$name
    done
    local command=(make -j"$jobs" -C "$src/busybox" O="$PWD" CROSS_COMPILE="$triple-"
        CC="$triple-gcc -specs $musl/lib/musl-gcc.specs -isystem $PWD/kernel-headers")
    export KCONFIG_NOTIMESTAMP=1
    if [[ ! -f .config ]]; then
        "${command[@]}" defconfig
        # These do not compile with musl, this kernel's headers or this compiler on every ISA.
        sed -i -E 's/^(CONFIG_(TC|SYSLOGD|SHA[0-9]*_HWACCEL))=y/# \1 is not set/' .config
    fi
    "${command[@]}" busybox busybox.links
}

observe() {
    run_target ./busybox --list | wc -l
    echo 'b a' | run_target ./busybox awk '{ print toupper("a"), NF, sqrt(49) }' | grep -x 'A 2 7'
    echo hello | run_target ./busybox gzip | run_target ./busybox zcat | grep -x hello
}
