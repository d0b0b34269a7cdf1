# shellcheck shell=bash disable=SC2034,SC2154
# Linux boots to BusyBox's shell, which runs programs on musl and on glibc, all from one linker.
packages=(cpio)
oracle_isas=()
rebuild_tree=1

build() {
    local musl glibc loader
    musl=$(tree_of musl)/sysroot
    glibc=$(tree_of glibc)
    install -D "$(tree_of busybox)/busybox" root/bin/busybox
    ln -sf busybox root/bin/sh
    loader=$(echo "$musl"/lib/ld-musl-*.so.1)
    install -D "$loader" "root$loader"
    install -D "$glibc/elf/ld.so" root/glibc/ld.so
    install "$glibc/libc.so" root/glibc/libc.so.6
    "$triple-strip" -S root/glibc/*
    "$triple-gcc" -O2 -o root/bin/program "$files/bare-metal.c"
    install /dev/stdin root/init <<'END'
#!/bin/sh
echo "shell: $((6 * 7)) on $(busybox uname -s)"
echo "glibc: $(/glibc/ld.so --library-path /glibc /bin/program)"
echo "shell: done"
exec /bin/sh
END
    (cd root && find . | cpio --quiet -o -H newc) >root.cpio
}

observe() {
    local kernel
    kernel=$(tree_of linux)
    boot_linux "$kernel" root.cpio 'shell: done'
    grep -a 'shell: 42 on Linux' console
    grep -a 'glibc: data 7, bss 0, tls 9, constructor 1' console
}
