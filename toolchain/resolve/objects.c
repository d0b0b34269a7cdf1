// Reads an object as far as resolution needs: its global symbols' ids and its COMDAT groups.
#include "base/hash.h"
#include "resolve/loader.h"
#include "resolve/lto.h"

#include <ctype.h>

// Names are hashed a block ahead of their look-ups, which hides the table's cache misses.
enum { NAMES_PER_BLOCK = 32, MAX_GROUPS = (1 << 22) - 1 };

static const char link_once[] = ".gnu.linkonce.";

void check_target(const Link *link, const ElfFile *elf) {
  ElfIdentity identity = elf->identity;
  if (!identity.machine && link->options.accept_unknown_input_arch)
    identity.machine = link->target->machine;
  if (fits_target(link, &identity))
    return;
  const Target *other = link->loader->hooks->for_object(&elf->identity);
  fatal("%s: file in wrong format: it is for %s, which is incompatible with %s output", elf->name,
        other ? other->format : format_string("machine %u", elf->identity.machine),
        link->target->format);
}

static void read_object(Link *link, File *file) {
  Loading *loading = file->loading;
  if (!file->elf.name)
    locate_member(file);
  Bytes bytes = file->elf.bytes;
  loading->may_be_ir = is_bitcode(bytes);
  if (!loading->may_be_ir) {
    ElfFile *elf = &file->elf;
    read_elf(elf, elf->name, bytes, SHT_SYMTAB);
    check_target(link, elf);
    if (elf->identity.type == ET_EXEC)
      fatal("cannot use executable file '%s' as input to a link", elf->name);
    if (elf->identity.type != ET_REL)
      fatal("%s: file format not recognized: it is not a relocatable object", elf->name);
    u32 extra_groups = 0;
    for (u32 i = 1; i < elf->section_count; i++) {
      const char *name = elf_section_name(elf, &elf->sections[i]);
      if (UNLIKELY(!(~elf->sections[i].flags & (SHF_EXCLUDE | SHF_ALLOC))))
        loading->has_excluded_code = link->options.kind != OUTPUT_RELOCATABLE;
      else if (elf->sections[i].flags & SHF_EXCLUDE)
        loading->may_be_ir |= is_ir_section(name);
      else if (!(elf->sections[i].flags & SHF_GROUP) && name[0] && name[1] == 'g')
        extra_groups += starts_with(name, link_once);
    }
    file->groups.capacity = elf->group_count + extra_groups;
    if (file->groups.capacity > MAX_GROUPS)
      fatal("%s: more than %u section groups", elf->name, MAX_GROUPS);
  }
  loading->stage = FILE_READ;
}

static u32 intern_name(Link *link, const char *name) {
  size_t size = strlen(name);
  return intern_reserved(link, name, (u32)size, XXH3_64bits(name, size));
}

// ---- Groups ----

static void add_group(File *file, Group group) {
  file->groups.items[file->groups.count++] = group;
  for (u32 i = 0; i < group.member_count; i++) {
    u32 member = get32(group.members + 4 * (size_t)i);
    if (!member || member >= file->elf.section_count)
      elf_damaged(&file->elf, "group section %u has a member that does not exist", group.index);
    file->loading->section_groups[member] = file->groups.count;
  }
}

static void read_groups(File *file) {
  const ElfFile *elf = &file->elf;
  file->groups.items = NEW_ARRAY(Group, file->groups.capacity);
  file->loading->section_groups = NEW_ARRAY(u32, elf->section_count);
  for (u32 i = 1; file->groups.count < file->groups.capacity && i < elf->section_count; i++) {
    const ElfSection *section = &elf->sections[i];
    if (section->type == SHT_GROUP) {
      const u8 *words = elf->bytes.data + section->offset;
      if (section->size < 4 || section->info >= elf->symbol_count)
        elf_damaged(elf, "group section %u is malformed", i);
      add_group(file, (Group){i, .member_count = (u32)(section->size / 4 - 1),
                              .is_comdat = get32(words) & GRP_COMDAT, .members = words + 4});
    } else if (file->groups.capacity != elf->group_count &&
               !(section->flags & (SHF_GROUP | SHF_EXCLUDE)) &&
               starts_with(elf_section_name(elf, section), link_once)) {
      add_group(file, (Group){i, .member_count = 1, .is_comdat = true,
                              .members = duplicate(&i, sizeof i)});
    }
  }
}

static u32 intern_signature(Link *link, const File *file, const Group *group) {
  const ElfFile *elf = &file->elf;
  const ElfSection *section = &elf->sections[group->index];
  if (section->type != SHT_GROUP) {
    // Old code and a group of the function's name are the same function.
    const char *name = elf_section_name(elf, section), *kind = name + strlen(link_once);
    return intern_name(link, starts_with(kind, "t.") ? kind + 2 : name);
  }
  u32 index = section->info;
  if (index >= elf->first_global && elf->symbols[index].section != SHN_UNDEF)
    return file->symbol_ids[index - elf->first_global];
  const ElfSymbol *symbol = &elf->symbols[index];
  if (symbol->type == STT_SECTION)
    return intern_name(link, elf_section_name(elf, &elf->sections[elf_symbol_section(elf, index)]));
  return intern_name(link, elf_symbol_name(elf, symbol));
}

// ---- Symbols ----

static Mention read_mention(const Link *link, const File *file, u32 index) {
  const ElfSymbol *symbol = &file->elf.symbols[index];
  bool is_weak = symbol->binding == STB_WEAK;
  Mention mention = {.state = is_weak ? SYMBOL_WEAK : SYMBOL_DEFINED,
                     .visibility = symbol->other & 3U,
                     .type = symbol->type};
  if (UNLIKELY(symbol->binding == STB_LOCAL))
    elf_damaged(&file->elf, "local symbol %u lies among the global ones", index);
  u32 section = elf_symbol_section(&file->elf, index);
  if (UNLIKELY(file->loading->has_excluded_code) && file->elf.sections[section].flags & SHF_EXCLUDE)
    mention.state = SYMBOL_WEAK_UNDEFINED;
  else if (section && file->loading->section_groups)
    mention.group = file->loading->section_groups[section] & MAX_GROUPS;
  else if (symbol->section == SHN_UNDEF)
    mention.state = is_weak ? SYMBOL_WEAK_UNDEFINED : SYMBOL_UNDEFINED;
  else if (symbol->section == SHN_COMMON || symbol->section == link->target->large_common_index)
    mention.state = SYMBOL_COMMON;
  return mention;
}

// foo@@V defines plain foo. A partial link keeps every spelling apart, for the final one to join.
static const char *versioned_name(const Link *link, const char *name, const char *at,
                                  Mention *mention) {
  if (link->options.kind == OUTPUT_RELOCATABLE)
    return name;
  mention->has_version = true;
  if (at[1] != '@')
    return name;
  if (mention->state <= SYMBOL_UNDEFINED)
    return format_string("%.*s%s", (int)(at - name), name, at + 1);
  return copy_string(name, (size_t)(at - name));
}

static u32 wrapped_id(const Link *link, u32 id) {
  const Symbol *symbol = &link->symbols[id];
  u32 flags = ATOMIC_LOAD(&symbol->flags);
  if (flags & SYMBOL_WRAPPED)
    symbol = find_symbol(link, format_string("__wrap_%s", symbol->name));
  else if (flags & SYMBOL_REAL)
    symbol = find_symbol(link, symbol->name + strlen("__real_"));
  return (u32)(symbol - link->symbols);
}

typedef struct {
  const char *name;
  u32 size;
  u32 index;
  u64 hash;
} PendingName;

static void intern_globals(Link *link, File *file) {
  const ElfFile *elf = &file->elf;
  u32 count = elf->symbol_count - elf->first_global;
  u32 *ids = file->symbol_ids = NEW_ARRAY(u32, count);
  Mention *mentions = file->loading->mentions = NEW_ARRAY(Mention, count);
  // The index lists a member's definitions in order, and their ids are known already.
  const Member *member = file->loading->member;
  const Offer *offer = member ? &link->loader->offers.items[member->first_offer] : NULL;
  const char *offered_name = member ? member->first_name : NULL;
  u32 offers_left = offered_name ? member->offer_count : 0;

  for (u32 i = 0; i < count;) {
    PendingName block[NAMES_PER_BLOCK];
    u32 used = 0;
    for (; i < count && used < NAMES_PER_BLOCK; i++) {
      const char *name = elf_symbol_name(elf, &elf->symbols[elf->first_global + i]);
      const char *end = strchrnul(name, '@');
      mentions[i] = read_mention(link, file, elf->first_global + i);
      if (UNLIKELY(*end)) {
        name = versioned_name(link, name, end, &mentions[i]);
        end = name + strlen(name);
        offers_left = 0;
      }
      u32 size = (u32)(end - name);
      if (offers_left && mentions[i].state > SYMBOL_UNDEFINED && offer->name_size == size &&
          memcmp(offered_name, name, size) == 0) {
        ids[i] = offer++->symbol;
        offered_name += size + 1;
        offers_left--;
        continue;
      }
      block[used] = (PendingName){name, size, i, XXH3_64bits(name, size)};
      prefetch_symbol(link, block[used++].hash);
    }
    for (const PendingName *next = block; next < block + used; next++)
      ids[next->index] = intern_reserved(link, next->name, next->size, next->hash);
  }
  for (u32 i = 0; link->options.wrap.count && i < count; i++)
    if (mentions[i].state <= SYMBOL_UNDEFINED)
      ids[i] = wrapped_id(link, ids[i]);
}

static void intern_object(Link *link, File *file) {
  if (file->kind == FILE_IR) {
    file->loading->section_groups = NEW_ARRAY(u32, file->elf.section_count);
    for (u32 i = 1; i <= file->groups.count; i++)
      file->loading->section_groups[i] = i;
  } else if (file->groups.capacity) {
    read_groups(file);
  }
  intern_globals(link, file);
  VEC_FOR_EACH (group, file->groups) {
    if (file->kind != FILE_IR)
      group->signature = intern_signature(link, file, group);
  }
  file->loading->stage = FILE_INTERNED;
}

// ---- Parsing ahead, and on demand ----

typedef struct {
  Link *link;
  const FileVec *files;
  FileStage from;
} Parsing;

static bool is_for_plugin(const Link *link, const File *file) {
  return file->loading->may_be_ir && (link->options.plugins.count || !file->elf.symbols);
}

static void advance(void *context, u32 index) {
  const Parsing *parsing = context;
  File *file = parsing->files->items[index];
  if (parsing->from == FILE_UNREAD)
    read_object(parsing->link, file);
  else if (!is_for_plugin(parsing->link, file))
    intern_object(parsing->link, file);
}

static void try_advancing(void *context, u32 index) {
  const Parsing *parsing = context;
  Loading *loading = parsing->files->items[index]->loading;
  if (loading->stage == parsing->from && !loading->failure)
    loading->failure = catch_fatal(advance, context, index);
}

static u64 names_to_intern(const File *file) {
  return file->elf.symbol_count - file->elf.first_global + (u64)file->groups.capacity;
}

void parse_objects(Link *link, const FileVec *files) {
  parallel_for(files->count, try_advancing, &(Parsing){link, files, FILE_UNREAD});
  u64 count = 0;
  VEC_FOR_EACH (file, *files) {
    count += names_to_intern(*file);
  }
  reserve_symbols(link, count);
  parallel_for(files->count, try_advancing, &(Parsing){link, files, FILE_READ});
}

static void offer_to_plugins(Link *link, File *file) {
  const ElfFile object = file->elf;
  if (!claim_for_lto(link, file, file->loading->container, file->loading->offset))
    return;
  File *code = file->loading->machine_code = find_machine_code(&object);
  if (!code)
    return;
  code->path = file->path;
  code->archive = file->archive;
  read_object(link, code);
  code->loading->may_be_ir = false;
  code->loading->loses_ir = true;
}

void need_object(Link *link, File *file) {
  Loading *loading = file->loading;
  if (loading->failure)
    fatal("%s", loading->failure);
  if (loading->stage == FILE_UNREAD)
    read_object(link, file);
  if (loading->stage == FILE_INTERNED)
    return;
  if (is_for_plugin(link, file) && !link->loader->is_after_lto)
    offer_to_plugins(link, file);
  if (!file->elf.symbols)
    fatal("%s: file format not recognized: LLVM bitcode needs -plugin", file->elf.name);
  reserve_symbols(link, names_to_intern(file));
  intern_object(link, file);
}

// ---- Inputs that are dressed up as objects ----

static File *made_up_object(const Link *link, const InputFile *input, ElfFile elf) {
  File *file = new_file(FILE_OBJECT, input->path, (Bytes){input->data, input->size});
  elf.name = input->path;
  elf.bytes = file->elf.bytes;
  elf.first_global = 1;
  elf.identity = (ElfIdentity){ET_REL, link->target->machine, .word_size = (u8)link->word_size};
  file->elf = elf;
  file->loading->stage = FILE_READ;
  return file;
}

File *blob_object(const Link *link, const InputFile *input) {
  char *stem = copy_string(input->path, strlen(input->path));
  for (char *at = stem; *at; at++)
    if (!isalnum((u8)*at))
      *at = '_';
  static const char *const suffixes[] = {"start", "end", "size"};
  ElfSymbol *symbols = NEW_ARRAY(ElfSymbol, 1 + LENGTH(suffixes));
  Buffer names = {0};
  buffer_add(&names, "", 1);
  for (u32 i = 0; i < LENGTH(suffixes); i++) {
    symbols[i + 1] = (ElfSymbol){(u32)names.size, .binding = STB_GLOBAL,
                                 .section = i == 2 ? SHN_ABS : 1, .value = i ? input->size : 0};
    buffer_printf(&names, "_binary_%s_%s%c", stem, suffixes[i], 0);
  }
  ElfSection *sections = NEW_ARRAY(ElfSection, 2);
  sections[1] = (ElfSection){1, SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, .size = input->size};
  File *file = made_up_object(link, input,
                              (ElfFile){.sections = sections,
                                        .section_count = 2,
                                        .section_names = "\0.data",
                                        .symbols = symbols,
                                        .symbol_count = 1 + LENGTH(suffixes),
                                        .names = names.data,
                                        .names_size = names.size});
  file->is_blob = true;
  file->has_stack_note = true;
  return file;
}

File *symbols_only_object(const Link *link, const InputFile *input) {
  ElfFile elf;
  read_elf(&elf, input->path, (Bytes){input->data, input->size}, SHT_SYMTAB);
  check_target(link, &elf);
  ElfSymbol *symbols = NEW_ARRAY(ElfSymbol, elf.symbol_count);
  u32 count = 1;
  for (u32 i = elf.first_global; i < elf.symbol_count; i++) {
    if (elf.symbols[i].section == SHN_UNDEF || elf.symbols[i].section == SHN_COMMON)
      continue;
    symbols[count] = elf.symbols[i];
    symbols[count++].section = SHN_ABS;
  }
  File *file = made_up_object(link, input,
                              (ElfFile){.section_names = "",
                                        .section_count = 1,
                                        .sections = NEW(ElfSection),
                                        .symbols = symbols,
                                        .symbol_count = count,
                                        .names = elf.names,
                                        .names_size = elf.names_size});
  file->just_symbols = true;
  return file;
}
