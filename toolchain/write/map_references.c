// --cref: each global symbol by name, with the files that define it and then those that use it.
#include "write/map.h"

typedef enum { ROLE_DEFINES, ROLE_COMMON, ROLE_REFERS } Role;

typedef struct {
  const char *name;
  const File *file;
  Role role;
} Mention;

typedef VEC(Mention) MentionVec;

static void add_mentions(MentionVec *mentions, const Link *link, const File *file) {
  const ElfFile *elf = &file->elf;
  for (u32 i = elf->first_global; i < elf->symbol_count; i++) {
    u16 section = elf->symbols[i].section;
    Role role = section == SHN_UNDEF    ? ROLE_REFERS
                : section == SHN_COMMON ? ROLE_COMMON
                                        : ROLE_DEFINES;
    const char *name = file->kind == FILE_SHARED ? elf_symbol_name(elf, &elf->symbols[i])
                                                 : global_symbol(link, file, i)->name;
    VEC_PUSH(*mentions, (Mention){display_name(name), file, role});
  }
}

static int compare_mentions(const void *left, const void *right, UNUSED const void *context) {
  const Mention *a = left;
  const Mention *b = right;
  int order = strcmp(a->name, b->name);
  return order ? order : (int)a->role - (int)b->role;
}

void print_cross_references(Buffer *out, const Link *link) {
  enum { FILE_COLUMN = 50 };
  // GNU ld lists the files of one role from the last to the first.
  MentionVec mentions = {0};
  for (u32 i = link->libraries.count; i-- > 0;)
    add_mentions(&mentions, link, link->libraries.items[i]);
  for (u32 i = link->objects.count; i-- > 1;)
    add_mentions(&mentions, link, link->objects.items[i]);
  sort(mentions.items, mentions.count, sizeof(Mention), compare_mentions, NULL);

  buffer_printf(out, "\nCross Reference Table\n\n%-*sFile\n", FILE_COLUMN, "Symbol");
  if (!mentions.count)
    buffer_add_string(out, "No symbols\n");
  for (u32 i = 0; i < mentions.count; i++) {
    const Mention *mention = &mentions.items[i];
    bool is_first = !i || !equal_strings(mention[-1].name, mention->name);
    if (is_first || mention[-1].file != mention->file)
      buffer_printf(out, "%-*s %s\n", FILE_COLUMN - 1, is_first ? mention->name : "",
                    mention->file->elf.name);
  }
}
