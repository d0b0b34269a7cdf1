# shellcheck shell=bash
# Running linked programs under QEMU, and looking inside linked files.

# emulate PROGRAM [ARGUMENT...]: the bare command. Libraries are found in the current directory.
emulate() {
  timeout 60 "$QEMU" -L "$SYSROOT" -E LD_LIBRARY_PATH=. "$@"
}

# run_xld PROGRAM [ARGUMENT...]: runs xld's program, which must exit with ${STATUS:-0}.
# Leaves what it printed in $output.
run_xld() {
  local status=0
  output=$(emulate "$@" 2>&1) || status=$?
  ((status == ${STATUS:-0})) || fail "$PWD/$1: exit status $status, not ${STATUS:-0}" "$output"
}

# run_both PROGRAM [ARGUMENT...]: as run_xld, and GNU ld's program does just the same.
run_both() {
  local expected
  expected=$(cd "$GNU" && run_xld "$@" && printf %s "$output") || exit
  run_xld "$@"
  assert_same_text "$output" "$expected" "the output of $1"
}

# assert_same COMMAND...: the command prints the same, and something, in both directories.
assert_same() {
  local expected
  expected=$(cd "$GNU" && "$@") || fail "failed on GNU ld's files: $*"
  [[ $expected ]] || fail "nothing to compare: $*"
  output=$("$@") || fail "failed on xld's files: $*"
  assert_same_text "$output" "$expected" "$*"
}

# describe_elf FILE: what the loader sees in FILE, one fact on a line, less those matching $IGNORE.
describe_elf() {
  readelf -W --file-header --segments --dynamic --dyn-syms --version-info "$1" |
    awk -v ignore="${IGNORE-}" -f "$LIB/describe-elf.awk" | sort -u
}

# elflint_findings FILE: eu-elflint's complaints, without indexes and addresses. Linkers differ
# in which table holds a static program's relocations.
elflint_findings() {
  command -v eu-elflint >/dev/null || fail "eu-elflint is missing"
  eu-elflint --gnu-ld --quiet "$1" 2>&1 |
    sed -E 's/ *\b(0x[0-9a-f]+|[0-9]+)\b/ N/g; /invalid symbol index|type invalid/ s/\.plt/.dyn/' | sort -u
}

# assert_elflint FILE: eu-elflint finds nothing that it does not find in GNU ld's FILE.
assert_elflint() {
  local findings
  findings=$(elflint_findings "$1") || exit
  [[ $findings ]] || return 0
  findings=$(comm -23 - <(elflint_findings "$GNU/$1") <<<"$findings")
  [[ -z $findings ]] || fail "eu-elflint on $1:" "$findings"
}

# gnu_surplus DESCRIPTION: matches the facts that GNU ld's file may have beyond xld's, to no effect.
gnu_surplus() {
  local is_pie=''
  [[ $1 != *'tag FLAGS_1 '*PIE* ]] || is_pie=1
  case $ISA in
  # It lists weak symbols that it has bound to zero, and exports all that a PIE's GOT holds.
  riscv64) echo "^symbol (_ITM_.* UND${is_pie:+|.* (ABS|defined( size [0-9]+)?)})\$" ;;
  # The flag only means something in a library.
  loongarch64) echo "^${is_pie:+tag FLAGS STATIC_TLS}\$" ;;
  *) echo '^$' ;;
  esac
}

# compare_elf FILE...: each file looks to the loader as GNU ld's does, and is as well formed.
compare_elf() {
  local file ours theirs
  for file; do
    ours=$(describe_elf "$file") theirs=$(describe_elf "$GNU/$file")
    [[ $theirs ]] || fail "nothing to compare: $file"
    theirs=$(SURPLUS=$(gnu_surplus "$theirs") awk 'NR == FNR { ours[$0]; next }
      $0 in ours || $0 !~ ENVIRON["SURPLUS"]' <(echo "$ours") - <<<"$theirs")
    assert_same_text "$ours" "$theirs" "describe_elf $file"
    assert_elflint "$file"
  done
}

# symbol_address FILE SYMBOL: prints it as 0x..., without leading zeros.
symbol_address() {
  symbol_column "$1" "$2" 3
}

# symbol_size FILE SYMBOL
symbol_size() {
  symbol_column "$1" "$2" 4
}

symbol_column() {
  tool nm --portability --defined-only "$1" | awk -v name="$2" -v column="$3" '
    $1 == name { print "0x" ($column == "" ? 0 : $column); found = 1; exit }
    END { exit !found }' || fail "$1 does not define $2"
}

# section_address FILE SECTION, section_offset and section_size print 0x... too.
section_address() {
  section_column "$1" "$2" 3
}

section_offset() {
  section_column "$1" "$2" 4
}

section_size() {
  section_column "$1" "$2" 5
}

section_column() {
  readelf -W --sections "$1" | awk -v name="$2" -v column="$3" '
    sub(/^ *\[ *[0-9]+\]/, "") && $1 == name && !found++ {
      sub(/^0+/, "", $column); print "0x" ($column == "" ? 0 : $column)
    }
    END { exit !found }' || fail "$1 has no section $2"
}

# section_bytes FILE SECTION: prints the contents as one string of hexadecimal digits.
section_bytes() {
  local offset size
  offset=$(section_offset "$@") && size=$(section_size "$@") || exit
  od -An -v -tx1 -j "$offset" -N "$size" "$1" | tr -d ' \n'
}

# disassemble FILE [FUNCTION]: prints one instruction on a line, without address or bytes.
disassemble() {
  tool objdump --no-show-raw-insn --no-addresses "--disassemble${2:+=$2}" "$1" |
    sed -nE '/^\t/ { s/[[:space:]]+/ /g; s/^ | $//g; p }' | grep . || fail "$1 has no code ${2-}"
}
