# shellcheck shell=bash
# Assertions. Each ends the test with a message that shows what was found.

# fail LINE...
fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
  [[ $1 == "$2" ]] || fail "expected: $2" "but got:  $1"
}

# assert_true EXPRESSION: a shell arithmetic expression, such as "$end - $start == 0x10".
assert_true() {
  (($1)) || fail "not true: $1"
}

# assert_match REGEX [TEXT]: a line of TEXT, by default $output, matches the extended regex.
assert_match() {
  grep -aqE -- "$1" <<<"${2-$output}" || fail "no line matches: $1" "${2-$output}"
}

# refute_match REGEX [TEXT]
refute_match() {
  local status=0
  grep -aE -- "$1" <<<"${2-$output}" >&2 || status=$?
  ((status == 1)) || fail "no line should match: $1"
}

# assert_same_text XLD_TEXT GNU_TEXT WHAT
assert_same_text() {
  [[ $1 == "$2" ]] ||
    fail "$3 differs:" "$(diff -u --label 'GNU ld' --label xld <(echo "$2") <(echo "$1"))"
}
