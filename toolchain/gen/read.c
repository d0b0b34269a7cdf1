// Reads a relocation table and checks that its rows make sense.
#include "gen/table.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
  const char *path;
  u32 number;
  char *words[MAX_WORDS];
  u32 count;
  u32 next;
} Row;

static const Source sources[] = {
    {"S", "SOURCE_S", "site->value", true},
    {"PLT", "SOURCE_PLT", "site_call_address(site)", true},
    {"OWN", "SOURCE_PLT", "site_own_call_address(site)", true},
    {"GOT", "SOURCE_GOT", "site_slot_address(site, SLOT_GOT)", true},
    {"GOT_OR_TLSGD", "SOURCE_GOT_OR_TLSGD",
     "site_slot_address(site, site->traits & TRAIT_TLS ? SLOT_TLS_PAIR : SLOT_GOT)", true},
    {"GOTTP", "SOURCE_GOTTP", "site_slot_address(site, SLOT_TLS_OFFSET)", true},
    {"TLSGD", "SOURCE_TLSGD", "site_slot_address(site, SLOT_TLS_PAIR)", true},
    {"TLSDESC", "SOURCE_TLSDESC", "site_slot_address(site, SLOT_TLS_DESCRIPTOR)", true},
    {"TLSLD", "SOURCE_TLSLD", "site->link->got->address + site->link->tls_module_slot", true},
    {"TP", "SOURCE_TP", "site_tls_offset(site, site->link->tls.thread_pointer)", false},
    {"DTP", "SOURCE_DTP", "site_tls_offset(site, site->link->tls.module_base)", false},
    {"SIZE", "SOURCE_SIZE", "reloc_symbol_size(site->link, site->section->file, site->reloc)",
     false},
    {"GOTBASE", "SOURCE_GOTBASE", "site->link->got_base->address", true},
    {"LABEL", "SOURCE_LABEL", "site->value", false},
};

static const char *const flag_names[][2] = {
    {"low", "RELOC_LOW"},
    {"absolute", "RELOC_ABSOLUTE"},
    {"gotbase", "RELOC_USES_GOT_BASE"},
    {"dynamic", "RELOC_DYNAMIC"},
    {"branch", "RELOC_BRANCH"},
    {"own", "RELOC_OWN"},
    {"thunk", "RELOC_THUNK"},
    {"marker", "RELOC_MARKER"},
    {"align", "RELOC_ALIGN"},
    {"loader", "RELOC_LOADER_ONLY"},
    {"obsolete", "RELOC_OBSOLETE"},
    {"unsupported", "RELOC_UNSUPPORTED"},
};

static _Noreturn void refuse(const Row *row, const char *problem, const char *word) {
  fprintf(stderr, "%s:%u: %s '%s'\n", row->path, row->number, problem, word);
  exit(1);
}

static char *take(Row *row) {
  if (row->next == row->count)
    refuse(row, "the row ends early, after", row->words[row->count - 1]);
  return row->words[row->next++];
}

static i64 to_number(const Row *row, const char *word) {
  char *end = NULL;
  i64 value = strtoll(word, &end, 0);
  if (end == word || *end)
    refuse(row, "not a number:", word);
  return value;
}

// Ends the text at the separator and returns what follows it, or NULL.
static char *split(char *text, char separator) {
  char *place = strchr(text, separator);
  if (!place)
    return NULL;
  *place = 0;
  return place + 1;
}

bool has_flag(const Reloc *reloc, const char *flag) {
  for (u32 i = 0; i < reloc->flag_count; i++)
    if (equal_strings(reloc->flags[i], flag))
      return true;
  return false;
}

bool rule_starts_from(const Rule *rule, const Reloc *reloc) {
  for (u32 i = 0; i < rule->from_count; i++)
    if (rule->from[i] == reloc)
      return true;
  return false;
}

static void add_flag(Reloc *reloc, const char *flag) {
  if (!has_flag(reloc, flag))
    reloc->flags[reloc->flag_count++] = flag;
}

static const char *find_flag(const char *word) {
  for (size_t i = 0; i < LENGTH(flag_names); i++)
    if (equal_strings(word, flag_names[i][0]))
      return flag_names[i][1];
  return NULL;
}

static Reloc *find_reloc(Table *table, const Row *row, const char *name) {
  for (u32 i = 0; i < table->reloc_count; i++)
    if (equal_strings(table->relocs[i].name, name))
      return &table->relocs[i];
  refuse(row, "no earlier relocation is named", name);
}

static void read_bit_range(const Row *row, char *text, u32 *high, u32 *low) {
  const char *rest = split(text, ':');
  *high = (u32)to_number(row, text);
  *low = rest ? (u32)to_number(row, rest) : *high;
  if (*high > 63 || *low > *high)
    refuse(row, "a bad range of bits starts at", text);
}

static Slice read_slice(const Row *row, char *unit, u32 size) {
  char *value = split(unit, '=');
  if (!value)
    refuse(row, "not a mapping:", unit);
  const char *bias = split(value, '+');
  Slice slice = {.bias = bias ? (u64)to_number(row, bias) : 0};
  read_bit_range(row, unit, &slice.unit_high, &slice.unit_low);
  read_bit_range(row, value, &slice.value_high, &slice.value_low);
  if (slice.unit_high - slice.unit_low != slice.value_high - slice.value_low ||
      slice.unit_high >= 8 * size)
    refuse(row, "the two sides do not fit each other in the mapping of bit", unit);
  return slice;
}

static void read_field(Table *table, Row *row) {
  Field *field = &table->fields[table->field_count++];
  field->name = take(row);
  field->size = (u32)to_number(row, take(row));
  while (row->next < row->count) {
    char *word = take(row);
    if (equal_strings(word, "add"))
      field->kind = FIELD_ADD;
    else if (equal_strings(word, "sub"))
      field->kind = FIELD_SUB;
    else if (equal_strings(word, "hook"))
      field->kind = FIELD_HOOK;
    else
      field->slices[field->slice_count++] = read_slice(row, word, field->size);
  }
  if (field->kind != FIELD_HOOK && (field->size < 1 || field->size > 8))
    refuse(row, "a unit has 1 to 8 bytes in", field->name);
}

static const Source *find_source(const Row *row, const char *name) {
  for (size_t i = 0; i < LENGTH(sources); i++)
    if (equal_strings(name, sources[i].name))
      return &sources[i];
  refuse(row, "unknown source", name);
}

static void read_value(Reloc *reloc, const Row *row, char *text) {
  reloc->value_text = strdup(text);
  if (equal_strings(text, "none"))
    return;
  const char *base = split(text, '-');
  char *argument = split(text, '(');
  if (argument) {
    reloc->hook = text;
    text = argument;
    split(text, ')');
  }
  const char *addend = split(text, '+');
  if (addend && !equal_strings(addend, "A"))
    refuse(row, "only A can be added, not", addend);
  reloc->has_addend = addend != NULL;
  // A branch to an import has to go through the PLT.
  bool calls = equal_strings(text, "S") && has_flag(reloc, "RELOC_BRANCH");
  reloc->source = find_source(row, calls ? "PLT" : text);

  if (!base) {
    if (!reloc->hook && reloc->source->is_address)
      add_flag(reloc, "RELOC_ABSOLUTE");
  } else if (equal_strings(base, "P")) {
    reloc->base = "site->place";
  } else if (equal_strings(base, "GP")) {
    reloc->base = "global_pointer_address(site->link)";
  } else if (equal_strings(base, "GOTBASE")) {
    reloc->base = "site->link->got_base->address";
    add_flag(reloc, "RELOC_USES_GOT_BASE");
  } else {
    refuse(row, "cannot subtract", base);
  }
  if (equal_strings(text, "OWN"))
    add_flag(reloc, "RELOC_OWN");
  if (equal_strings(text, "GOTBASE"))
    add_flag(reloc, "RELOC_USES_GOT_BASE");
}

static void read_check(const Table *table, Reloc *reloc, const Row *row, char *text) {
  if (equal_strings(text, "-"))
    return;
  const char *bias_text = split(text, '+');
  i64 bias = bias_text ? to_number(row, bias_text) : 0;
  i64 width = to_number(row, text + 1);
  if (!strchr("sux", text[0]) || width < 1)
    refuse(row, "unknown check", text);
  if (width >= 8LL * table->word_size)
    return;
  reloc->is_checked = true;
  reloc->is_unsigned = text[0] == 'u';
  reloc->minimum = (reloc->is_unsigned ? 0 : -(1LL << (width - 1))) - bias;
  reloc->maximum = (i64)((1ULL << (text[0] == 's' ? width - 1 : width)) - 1) - bias;
}

static void read_reloc(Table *table, Row *row) {
  Reloc *reloc = &table->relocs[table->reloc_count++];
  *reloc = (Reloc){.name = take(row), .minimum = LLONG_MIN, .maximum = LLONG_MAX, .alignment = 1};
  const char *number = take(row);
  reloc->is_internal = equal_strings(number, "-");
  if (reloc->is_internal)
    add_flag(reloc, "RELOC_INTERNAL");
  else
    reloc->number = (u32)to_number(row, number);

  char *value = take(row);
  if (find_flag(value)) {
    reloc->is_refused = true;
    add_flag(reloc, find_flag(value));
    return;
  }
  const char *field = take(row);
  for (u32 i = 0; i < table->field_count; i++)
    if (equal_strings(table->fields[i].name, field))
      reloc->field = &table->fields[i];
  if (!reloc->field && !equal_strings(field, "-"))
    refuse(row, "no earlier field is named", field);
  read_check(table, reloc, row, take(row));
  reloc->alignment = (u32)to_number(row, take(row));
  if (!is_power_of_two(reloc->alignment))
    refuse(row, "the alignment is not a power of two in", reloc->name);
  while (row->next < row->count) {
    const char *word = take(row);
    if (!find_flag(word))
      refuse(row, "unknown flag", word);
    add_flag(reloc, find_flag(word));
  }
  read_value(reloc, row, value);
}

static void read_clause(Table *table, Rule *rule, Row *row) {
  const char *clause = take(row);
  const char *argument = take(row);
  if (equal_strings(clause, "when"))
    rule->guards[rule->guard_count++] = argument;
  else if (equal_strings(clause, "emit"))
    rule->emit = argument;
  else if (equal_strings(clause, "as"))
    rule->as = find_reloc(table, row, argument);
  else if (equal_strings(clause, "move"))
    rule->move = to_number(row, argument);
  else if (equal_strings(clause, "addend"))
    rule->addend = to_number(row, argument);
  else if (equal_strings(clause, "keep"))
    rule->keep = to_number(row, argument);
  else if (equal_strings(clause, "delete"))
    rule->remove = to_number(row, argument);
  else if (equal_strings(clause, "eat"))
    rule->eat = to_number(row, argument);
  else if (equal_strings(clause, "for") && equal_strings(argument, "special"))
    rule->for_special = true;
  else
    refuse(row, "unknown clause", clause);
}

static void read_rule(Table *table, Row *row) {
  Rule *rule = &table->rules[table->rule_count++];
  rule->name = take(row);
  if (table->rule_count > UCHAR_MAX)
    refuse(row, "a rule's number no longer fits a byte at", rule->name);
  char *from = take(row);
  const char *stage = take(row);
  if (equal_strings(stage, "layout"))
    rule->stage = AT_LAYOUT;
  else if (equal_strings(stage, "write"))
    rule->stage = AT_WRITE;
  else if (!equal_strings(stage, "scan"))
    refuse(row, "unknown stage", stage);
  while (from && rule->from_count < MAX_WORDS) {
    char *rest = split(from, ',');
    Reloc *reloc = find_reloc(table, row, from);
    if (rule->stage == AT_LAYOUT)
      add_flag(reloc, "RELOC_LAYOUT_RULES");
    rule->from[rule->from_count++] = reloc;
    from = rest;
  }
  while (row->next < row->count)
    read_clause(table, rule, row);
  if (!rule->as && rule->from_count > 1)
    refuse(row, "a rule for several types needs an `as` clause:", rule->name);
  if (!rule->as)
    rule->as = rule->from[0];
  if (rule->stage == AT_WRITE && rule->remove)
    refuse(row, "a write rule cannot delete bytes:", rule->name);
}

static void read_file(Table *table, const char *path);

static void read_row(Table *table, Row *row) {
  const char *kind = take(row);
  if (table->field_count == MAX_ROWS || table->reloc_count == MAX_ROWS)
    refuse(row, "too many rows at", kind);
  if (equal_strings(kind, "table")) {
    table->name = take(row);
    table->prefix = take(row);
    table->word_size = (u32)to_number(row, take(row));
  } else if (!table->name) {
    refuse(row, "the `table` row must come before", kind);
  } else if (equal_strings(kind, "include")) {
    const char *slash = strrchr(row->path, '/');
    char path[PATH_MAX];
    int folder = slash ? (int)(slash + 1 - row->path) : 0;
    snprintf(path, sizeof path, "%.*s%s", folder, row->path, take(row));
    read_file(table, path);
  } else if (equal_strings(kind, "field")) {
    read_field(table, row);
  } else if (equal_strings(kind, "reloc")) {
    read_reloc(table, row);
  } else if (equal_strings(kind, "relax")) {
    read_rule(table, row);
  } else {
    refuse(row, "unknown kind of row", kind);
  }
}

static void read_file(Table *table, const char *path) {
  FILE *in = fopen(path, "r");
  if (!in) {
    perror(path);
    exit(1);
  }
  for (u32 number = 1;; number++) {
    char *line = NULL; // stays allocated, as the table points into it
    size_t capacity = 0;
    if (getline(&line, &capacity, in) < 0)
      break;
    split(line, '#');
    Row row = {.path = path, .number = number};
    for (char *word = strtok(line, " \t\r\n"); word; word = strtok(NULL, " \t\r\n")) {
      if (row.count == MAX_WORDS)
        refuse(&row, "too many words at", word);
      row.words[row.count++] = word;
    }
    if (row.count)
      read_row(table, &row);
  }
  fclose(in); // NOLINT(clang-analyzer-unix.Malloc): the lines are kept
}

void read_table(Table *table, const char *path) {
  read_file(table, path);
  u32 last = 0;
  for (u32 i = 0; i < table->reloc_count; i++)
    last = MAX(last, table->relocs[i].number);
  for (u32 i = 0; i < table->reloc_count; i++)
    if (table->relocs[i].is_internal)
      table->relocs[i].number = ++last;
}
