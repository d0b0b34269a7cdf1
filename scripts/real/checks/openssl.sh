# shellcheck shell=bash disable=SC2034,SC2154
# OpenSSL's libraries, providers and engines, with the tests that load them.
sources=(openssl)
isas=(x86_64)

build() {
    [[ -f Makefile ]] || "$src/openssl/Configure" linux-x86_64 shared no-docs CFLAGS=-O0
    make -j"$jobs" build_sw
}

observe() {
    local tests='test_abort test_sanity test_symbol_presence test_shlibload test_provider*'
    tests+=' test_engine test_threads test_enc test_dgst test_x509 test_sslapi test_evp_extra'
    make run_tests TESTS="$tests" HARNESS_JOBS="$jobs" | grep -E '^([0-9]+-test.* ok|Result:)' |
        sed 's/\.\.* ok/ ok/' | sort
    exported_symbols libcrypto.so
    exported_symbols libssl.so
}
