# shellcheck shell=bash disable=SC2034,SC2154
# glibc's tests of its dynamic loader: each that passes under GNU ld must pass.
isas=(x86_64 riscv64)

build() {
    local glibc wrapper=()
    if [[ ! -f .copied ]]; then
        glibc=$(tree_of glibc)
        cp -a "$glibc/." .
        linked_files "$glibc/../links" | sed "s|^$glibc/||" | xargs -d '\n' rm -f
        rm -f support/support_paths.* # it has the name of the tree
        touch .copied
    fi
    make -j"$jobs"
    [[ $isa == x86_64 ]] || wrapper=(test-wrapper="$files/qemu-wrapper $isa")
    find elf -name '*.out' -delete -o -name '*.test-result' -delete
    # The exit status tells only whether every test passed.
    TIMEOUTFACTOR=10 make -k -j"$jobs" "${wrapper[@]}" elf/tests || true
}

observe() {
    find elf -name '*.test-result' -exec head -qn 1 {} + | sort
}
