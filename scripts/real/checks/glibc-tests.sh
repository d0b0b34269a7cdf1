# shellcheck shell=bash disable=SC2034,SC2154
# glibc's tests of its dynamic loader: each that passes under GNU ld must pass.
isas=(x86_64 riscv64)

build() {
    local glibc settings
    glibc=$(tree_of glibc)
    settings=("$(glibc_relr_setting "$glibc")")
    if [[ ! -f .copied ]]; then
        cp -a "$glibc/." .
        linked_files "$glibc/../links" | sed "s|^$glibc/||" | xargs -d '\n' rm -f
        rm -f support/support_paths.* # it has the name of the tree
        touch .copied
    fi
    make -j"$jobs" "${settings[@]}"
    [[ $isa == x86_64 ]] || settings+=(test-wrapper="$files/qemu-wrapper $isa")
    find elf -name '*.out' -delete -o -name '*.test-result' -delete
    rm -rf testroot.root # or a second run takes a test's leftovers for libraries to check
    # The exit status tells only whether every test passed.
    TIMEOUTFACTOR=10 make -k -j"$jobs" "${settings[@]}" elf/tests || true
}

observe() {
    # On RISC-V only xld's build has the tests of packed relocations, so only a failure is a fact.
    find elf -name '*.test-result' -exec head -qn 1 {} + | sort |
        awk -v isa="$isa" '!(isa == "riscv64" && /^PASS: .*relr([0-9]|-pie)?$/)'
}
