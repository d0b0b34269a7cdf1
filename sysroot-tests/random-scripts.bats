#!/usr/bin/env bats
# Seeded random scripts and objects give GNU ld's sections, segments, symbols and flat image.
# XLD_RANDOM_SCRIPTS=10000 sets how many there are in all.
load lib/xld

random_scripts() {
  local targets count first=0 target
  read -ra targets <<<"$ISAS $ISAS_32"
  count=$(((${XLD_RANDOM_SCRIPTS:-240} + ${#targets[@]} - 1) / ${#targets[@]}))
  for target in "${targets[@]}"; do
    [[ $target != "$ISA" ]] || break
    first=$((first + 1000000))
  done
  python3 -B "$TOP/sysroot-tests/random-scripts/compare.py" "$XLD" "$ISA" "$first" "$count"
}
on_isas "$ISAS $ISAS_32" "random scripts give the same result as with GNU ld" random_scripts
