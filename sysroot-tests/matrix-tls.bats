#!/usr/bin/env bats
# Every TLS model and dialect, within and across a library, in every output mode.

load lib/xld
load lib/matrix

# access NAME MODEL TARGET FLAG...: makes NAME.o, which reaches TARGET in that model.
access() {
  # Link-time optimisation refuses a variable that is declared with two models.
  compile_program tls/access.c -fno-lto "-DNAME=$1" "-DMODEL=\"$2\"" "-DTARGET=$3" "${@:4}"
  mv access.o "$1.o"
}

tls_models() {
  COMPILER=$1
  use_mode "$3"
  local pic=(-fPIC "-mtls-dialect=$2")
  access program_gd global-dynamic in_program "${pic[@]}"
  access program_gd_import global-dynamic in_library "${pic[@]}"
  access program_ld local-dynamic in_program "${pic[@]}"
  access program_ie initial-exec in_program "${pic[@]}"
  access program_ie_import initial-exec in_library "${PROGRAM_FLAGS[@]}"
  access program_le local-exec in_program "${PROGRAM_FLAGS[@]}"
  access library_gd global-dynamic in_library "${pic[@]}"
  access library_gd_import global-dynamic in_program "${pic[@]}"
  access library_ld local-dynamic hidden_in_library "${pic[@]}"
  access library_ie initial-exec in_library "${pic[@]}"
  compile_program tls/library.c -fPIC
  compile_program tls/main.c "${PROGRAM_FLAGS[@]}"
  # The AArch64 ABI asks for this flag too, but GNU ld does not set it there.
  [[ $ISA != aarch64 ]] || IGNORE='^tag FLAGS STATIC_TLS$'
  link_with_library cc "$(echo library*.o)" main.o program_*.o
  run_both app
  assert_equal "$output" "ok ok "
}

for mode in $MODES; do
  on_isas "x86_64 i386" "traditional TLS, $mode" tls_models gcc gnu "$mode"
  on_isas "x86_64 i386" "TLS descriptors, $mode" tls_models gcc gnu2 "$mode"
  on_isas "aarch64 riscv64 loongarch64" "traditional TLS, $mode" tls_models gcc trad "$mode"
  # glibc 2.41 has no TLS descriptors on RISC-V.
  on_isas "aarch64 loongarch64" "TLS descriptors, $mode" tls_models gcc desc "$mode"
done
