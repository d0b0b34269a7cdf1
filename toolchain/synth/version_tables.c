// .gnu.version gives each dynamic symbol a number. .gnu.version_d names the numbers of the versions
// that this module defines, and .gnu.version_r those that it needs of each library. The records
// are the same for both word sizes.
#include "resolve/versions.h"
#include "synth/synthesis.h"

static void write_symbol_versions(const Link *link, UNUSED const Section *section, UNUSED u32 part,
                                  u8 *out) {
  const SymbolVec *symbols = &link->synthesis->dynamic;
  for (u32 i = 1; i < symbols->count; i++) {
    if (i + 16 < symbols->count)
      __builtin_prefetch(symbols->items[i + 16]);
    put16(out + 2 * (u64)i, MAX(symbols->items[i]->version, VER_NDX_GLOBAL));
  }
}

void create_version_tables(Link *link) {
  Synthesis *synthesis = link->synthesis;
  synthesis->symbol_versions =
      add_table(link, ".gnu.version", SHT_GNU_versym, 0, 2, write_symbol_versions);
  synthesis->symbol_versions->alignment_log2 = 1;
  synthesis->symbol_versions->synthetic->link = synthesis->dynamic_symbols;
  synthesis->version_definitions = add_table(link, ".gnu.version_d", SHT_GNU_verdef, 0, 0, NULL);
  synthesis->version_definitions->synthetic->link = synthesis->dynamic_strings;
  synthesis->version_needs = add_table(link, ".gnu.version_r", SHT_GNU_verneed, 0, 0, NULL);
  synthesis->version_needs->synthetic->link = synthesis->dynamic_strings;
}

// ---- Definitions ----

static void add_definition(Link *link, Buffer *out, const VersionNode *node, u16 flags, u32 total) {
  u32 number = ++link->synthesis->version_definitions->synthetic->info;
  u32 name_count = 1 + node->parents.count;
  Elf64_Verdef definition = {
      .vd_version = VER_DEF_CURRENT,
      .vd_flags = flags,
      .vd_ndx = (u16)number,
      .vd_cnt = (u16)name_count,
      .vd_hash = sysv_hash(node->name, strlen(node->name)),
      .vd_aux = sizeof definition,
      .vd_next = number == total ? 0 : sizeof definition + name_count * sizeof(Elf64_Verdaux)};
  if (flags & VER_FLG_BASE && link->options.default_symver) {
    // The next definition has the same name, and tools expect them to share its record.
    name_count = 0;
    definition.vd_next = sizeof definition;
    definition.vd_aux = 2 * sizeof definition;
  }
  buffer_add(out, &definition, sizeof definition);
  for (u32 i = 0; i < name_count; i++) {
    const VersionNode *named =
        i ? &link->script.versions.items[node->parents.items[name_count - 1 - i]] : node;
    Elf64_Verdaux name = {add_dynamic_string(link, named->name),
                          i + 1 < name_count ? sizeof name : 0};
    buffer_add(out, &name, sizeof name);
  }
}

// Returns the highest number in use.
static u32 define_versions(Link *link) {
  u32 node_count = link->script.versions.count;
  u32 total = node_count ? version_number(link, node_count - 1)
                         : VER_NDX_GLOBAL + (u32)link->options.default_symver;
  if (total == VER_NDX_GLOBAL)
    return total;
  u8 *is_used = NEW_ARRAY(u8, total + 1);
  bool all_have_patterns = true;
  VEC_FOR_EACH (node, link->script.versions) {
    all_have_patterns &= node->pattern_count != 0;
  }
  for (u32 i = 1; !all_have_patterns && i < link->synthesis->dynamic.count; i++) {
    const Symbol *symbol = link->synthesis->dynamic.items[i];
    is_used[symbol->version & ~VERSION_HIDDEN] |= !(symbol->flags & SYMBOL_LINKER_DEFINED);
  }

  Buffer out = {0};
  VersionNode own = {.name = base_version_name(link)};
  add_definition(link, &out, &own, VER_FLG_BASE, total);
  if (link->options.default_symver)
    add_definition(link, &out, &own, 0, total);
  for (u32 i = 0; i < node_count; i++) {
    const VersionNode *node = &link->script.versions.items[i];
    bool is_empty = !node->pattern_count && !is_used[version_number(link, i)];
    if (node->name)
      add_definition(link, &out, node, is_empty ? VER_FLG_WEAK : 0, total);
  }
  set_contents(link->synthesis->version_definitions, out.data, out.size);
  return total;
}

// ---- Needs ----

typedef struct {
  const char *name;
  u16 number;
} Need;

typedef VEC(Need) NeedVec;

const char *imported_version(const Link *link, const Symbol *symbol) {
  const File *library = symbol->file;
  if (symbol->state != SYMBOL_SHARED || !library->is_needed)
    return NULL;
  bool hidden;
  const char *name =
      library_symbol_version(&library->elf, library->library, symbol->index, &hidden);
  if (!name && link->options.default_imported_symver)
    return library->needed_name;
  return name;
}

// A library has few versions, and names each by one string.
static u16 need_version(NeedVec *needs, const char *name, u32 *last_number) {
  VEC_FOR_EACH (need, *needs) {
    if (need->name == name)
      return need->number;
  }
  if (++*last_number >= VERSION_HIDDEN)
    fatal("more than %u symbol versions are in use", VERSION_HIDDEN - 1);
  VEC_PUSH(*needs, (Need){name, (u16)*last_number});
  return (u16)*last_number;
}

// A glibc that would mishandle a feature lacks its version, and so refuses to load the module.
static void require_glibc(const File *library, const char *version, NeedVec *needs,
                          u32 *last_number) {
  if (needs->count && starts_with(library->needed_name, "libc.so.") &&
      starts_with(needs->items[0].name, "GLIBC_"))
    need_version(needs, version, last_number);
}

static void add_library_needs(Link *link, Buffer *out, const File *library, const NeedVec *needs) {
  Elf64_Verneed header = {VER_NEED_CURRENT, (u16)needs->count,
                          add_dynamic_string(link, library->needed_name), sizeof header,
                          sizeof header + needs->count * sizeof(Elf64_Vernaux)};
  buffer_add(out, &header, sizeof header);
  for (u32 i = 0; i < needs->count; i++) {
    const Need *need = &needs->items[i];
    Elf64_Vernaux record = {sysv_hash(need->name, strlen(need->name)), 0, need->number,
                            add_dynamic_string(link, need->name),
                            i + 1 < needs->count ? sizeof record : 0};
    buffer_add(out, &record, sizeof record);
  }
}

static void need_versions(Link *link, u32 last_number) {
  Synthesis *synthesis = link->synthesis;
  NeedVec *needs = NEW_ARRAY(NeedVec, link->libraries.count);
  VEC_FOR_EACH (item, synthesis->foreign) {
    Symbol *symbol = *item;
    if (!is_dynamic_symbol(link, symbol))
      continue;
    const char *name = imported_version(link, symbol);
    if (name)
      symbol->version = need_version(&needs[symbol->file->rank], name, &last_number);
    else if (symbol->state != SYMBOL_SHARED && unversioned_size(symbol) + 1 < symbol->name_size)
      report_error("%s: no symbol version section for versioned symbol `%s'",
                   symbol->file->elf.name, symbol->name);
  }
  Buffer out = {0};
  size_t last_header = 0;
  for (u32 i = 0; i < link->libraries.count; i++) {
    if (has_packed_relocs(link))
      require_glibc(link->libraries.items[i], "GLIBC_ABI_DT_RELR", &needs[i], &last_number);
    if (synthesis->plt_shape.glibc_version)
      require_glibc(link->libraries.items[i], synthesis->plt_shape.glibc_version, &needs[i],
                    &last_number);
    if (!needs[i].count)
      continue;
    last_header = out.size;
    add_library_needs(link, &out, link->libraries.items[i], &needs[i]);
    synthesis->version_needs->synthetic->info++;
  }
  if (!out.size)
    return;
  put32(out.data + last_header + offsetof(Elf64_Verneed, vn_next), 0);
  set_contents(synthesis->version_needs, out.data, out.size);
}

void size_version_tables(Link *link) {
  Synthesis *synthesis = link->synthesis;
  need_versions(link, define_versions(link));
  if (synthesis->version_definitions->size || synthesis->version_needs->size)
    synthesis->symbol_versions->size = 2 * (u64)synthesis->dynamic.count;
}
