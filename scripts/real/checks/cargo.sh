# shellcheck shell=bash disable=SC2034,SC2154
# A Cargo project with build scripts and a procedural macro passes its tests.
packages=(cargo librust-thiserror-dev)
isas=(x86_64)
oracle_isas=()
rebuild_tree=1

build() {
    cp "$files"/cargo/* .
    use_debian_crates
    cargo test --offline -j"$jobs" --no-run
}

observe() {
    cargo test --offline --lib | grep -o 'ok\. 2 passed'
}
