// Identical code folding.
#include "reduce/reduce.h"

void fold_identical_sections(Link *link) {
  if (link->options.icf != ICF_NONE)
    fatal("--icf is not implemented");
}
