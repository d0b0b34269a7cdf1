// Looks for the reason why a symbol is undefined. Only a failing link pays for any of this.
#include "reduce/hints.h"

// Each search reads every name in the link, so only the first few messages get one.
enum { MAX_SEARCHES = 20 };

// Whether one insertion, deletion, change or swap turns one name into the other.
static bool is_near(const char *a, size_t a_size, const char *b, size_t b_size) {
  for (; a_size && b_size && *a == *b; a_size--, b_size--)
    a++, b++;
  for (; a_size && b_size && a[a_size - 1] == b[b_size - 1]; a_size--)
    b_size--;
  if (a_size == 2 && b_size == 2)
    return a[0] == b[1] && a[1] == b[0];
  return MAX(a_size, b_size) == 1;
}

void add_hints(Link *link, Hints *hints, const Symbol *symbol, Buffer *message) {
  if (hints->searches++ >= MAX_SEARCHES)
    return;
  const Symbol *best = NULL;
  for (u32 id = 0, limit = symbol_id_limit(link); id < limit; id++) {
    const Symbol *other = &link->symbols[id];
    if (other->state >= SYMBOL_SHARED &&
        is_near(symbol->name, symbol->name_size, other->name, other->name_size) &&
        (!best || strcmp(other->name, best->name) < 0))
      best = other;
  }
  if (best)
    buffer_printf(message, "\n  did you mean `%s'?", display_name(best->name));
}
