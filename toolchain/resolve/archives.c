// Searching archives as GNU ld does: through the index in order, again and again until a pass loads
// nothing. Each symbol knows its index entries, so a pass visits only those that became wanted.
#include "base/hash.h"
#include "resolve/loader.h"

#include <errno.h>

enum { NAMES_PER_BLOCK = 32, MAX_NESTING = 16 };

File *member_file(const Archive *archive, u64 offset) {
  File *file = new_file(FILE_OBJECT, NULL, (Bytes){0});
  file->archive = archive->path;
  file->loading->archive = archive;
  file->loading->offset = offset;
  return file;
}

void locate_member(File *file) {
  Loading *loading = file->loading;
  Archive archive = *loading->archive;
  ArchiveMember member = read_archive_member(&archive, loading->offset);
  for (u32 depth = 0; archive.thin; depth++) {
    const InputFile *input = open_input(member.name);
    if (!input)
      fatal("%s: cannot open thin archive member %s: %s", archive.path, member.name,
            strerror(errno));
    member.bytes = (Bytes){input->data, input->size};
    if (!member.nested) {
      archive = (Archive){.path = input->path, .bytes = member.bytes, .thin = true};
      break;
    }
    if (!is_archive(member.bytes) || depth == MAX_NESTING)
      fatal("%s: malformed archive: %s is not an archive", archive.path, member.name);
    read_archive(&archive, input->path, member.bytes);
    member = read_archive_member(&archive, member.nested);
  }
  file->path = member.name;
  file->elf.name = archive.thin ? member.name : format_string("%s(%s)", archive.path, member.name);
  file->elf.bytes = member.bytes;
  loading->container = archive.path;
  loading->offset = (u64)(member.bytes.data - archive.bytes.data);
}

static File *file_of(Member *member) {
  if (!member->file) {
    member->file = member_file(&member->shelf->archive, member->offset);
    member->file->loading->member = member;
  }
  return member->file;
}

// ---- Offers ----

static void chain_offer(Link *link, u32 index, u32 id) {
  Offer *offer = &link->loader->offers.items[index];
  offer->symbol = id;
  offer->next = __atomic_exchange_n(&link->symbols[id].first_offer, index, __ATOMIC_RELAXED);
}

// foo@@V satisfies foo, and foo@V too.
static const char *add_versioned(Link *link, Shelf *shelf, const char *name, const char *at) {
  char *alias = format_string("%.*s%s", (int)(at - name), name, at + 1);
  u32 size = (u32)strlen(alias);
  VEC_PUSH(shelf->versioned, (Offer){intern_reserved(link, alias, size, XXH3_64bits(alias, size)),
                                     .member = shelf->members.count - 1});
  return copy_string(name, (size_t)(at - name));
}

static void read_index(void *context, u32 index) {
  Link *link = context;
  Shelf *shelf = link->loader->shelves.items[index];
  const Archive *archive = &shelf->archive;
  if (shelf->is_indexed || !archive->has_index)
    return;
  const char *name = (const char *)archive->index_names.data;
  const char *limit = name + archive->index_names.size;
  bool has_versions = memchr(name, '@', archive->index_names.size);
  Offer *offers = &link->loader->offers.items[shelf->first_offer];
  for (u32 first = 0; first < shelf->offer_count; first += NAMES_PER_BLOCK) {
    u32 count = MIN(NAMES_PER_BLOCK, shelf->offer_count - first), sizes[NAMES_PER_BLOCK];
    const char *names[NAMES_PER_BLOCK];
    u64 hashes[NAMES_PER_BLOCK];
    for (u32 i = 0; i < count; i++) {
      const char *end = memchr(name, 0, (size_t)(limit - name));
      if (!end)
        fatal("%s: malformed archive: the index has too few names", archive->path);
      u64 offset = archive_index_offset(archive, first + i);
      if (!shelf->members.count || shelf->members.items[shelf->members.count - 1].offset != offset)
        shelf->members.items[shelf->members.count++] =
            (Member){offset, NULL, name, shelf->first_offer + first + i, .shelf = shelf};
      shelf->members.items[shelf->members.count - 1].offer_count++;
      offers[first + i] = (Offer){.name_size = (u32)(end - name), shelf->members.count - 1};
      const char *at = has_versions ? strstr(name, "@@") : NULL;
      names[i] = at ? add_versioned(link, shelf, name, at) : name;
      sizes[i] = (u32)((at ? at : end) - name);
      hashes[i] = XXH3_64bits(names[i], sizes[i]);
      prefetch_symbol(link, hashes[i]);
      name = end + 1;
    }
    for (u32 i = 0; i < count; i++)
      chain_offer(link, shelf->first_offer + first + i,
                  intern_reserved(link, names[i], sizes[i], hashes[i]));
  }
}

// An index is of use only if it lists the members in order, as `ar` does.
static void count_members(void *context, u32 index) {
  Shelf *shelf = ((Link *)context)->loader->shelves.items[index];
  Archive *archive = &shelf->archive;
  u32 count = 0;
  for (u64 i = 0, last = 0; !shelf->is_indexed && i < archive->index_count; i++) {
    u64 offset = archive_index_offset(archive, i);
    archive->has_index &= offset >= last && offset;
    count += offset != last;
    last = offset;
  }
  if (!shelf->is_indexed && archive->has_index) {
    shelf->members.items = NEW_ARRAY(Member, shelf->members.capacity = count);
    shelf->offer_count = (u32)archive->index_count;
  }
}

static u32 global_count(const File *file) {
  return file->loading->stage == FILE_INTERNED ? file->elf.symbol_count - file->elf.first_global
                                               : 0;
}

void list_all_members(Shelf *shelf) {
  const Archive *archive = &shelf->archive;
  for (u64 at = archive->first_member; at < archive->bytes.size;
       at = read_archive_member(archive, at).next)
    VEC_PUSH(shelf->members, (Member){at, member_file(archive, at), .shelf = shelf});
}

// Without an index the members' own symbol tables tell. Members that are no objects offer nothing.
static void read_members(Link *link, Shelf *shelf) {
  list_all_members(shelf);
  FileVec files = {0};
  VEC_FOR_EACH (member, shelf->members) {
    VEC_PUSH(files, member->file);
  }
  parse_objects(link, &files);
  VEC_FOR_EACH (item, files) {
    ElfIdentity identity;
    if (!(*item)->elf.name || (*item)->loading->may_be_ir ||
        identify_elf((*item)->elf.bytes, &identity))
      need_object(link, *item);
    shelf->offer_count += global_count(*item);
  }
}

static void offer_members(Link *link, const Shelf *shelf) {
  u32 next = shelf->first_offer;
  for (u32 m = 0; m < shelf->members.count; m++) {
    const File *file = shelf->members.items[m].file;
    for (u32 i = 0; i < global_count(file); i++, next++) {
      link->loader->offers.items[next].member = m;
      if (file->loading->mentions[i].state > SYMBOL_UNDEFINED)
        chain_offer(link, next, file->symbol_ids[i]);
    }
  }
}

void index_shelves(Link *link) {
  Loader *loader = link->loader;
  parallel_for(loader->shelves.count, count_members, link);
  u64 total = MAX(loader->offers.count, 64), names = 0;
  VEC_FOR_EACH (item, loader->shelves) {
    Shelf *shelf = *item;
    if (shelf->is_indexed)
      continue;
    if (!shelf->archive.has_index)
      read_members(link, shelf);
    shelf->first_offer = (u32)total;
    total += align_up(shelf->offer_count, 64);
    Bytes text = shelf->archive.index_names;
    names += shelf->offer_count * (text.size && memchr(text.data, '@', text.size) ? 2ULL : 1);
    if (total > INT32_MAX)
      fatal("%s: the archives list more than %u symbols", shelf->archive.path, INT32_MAX);
  }
  Offer *offers = NEW_ARRAY(Offer, total);
  if (loader->offers.count)
    memcpy(offers, loader->offers.items, loader->offers.count * sizeof(Offer));
  loader->offers.items = offers;
  loader->offers.count = (u32)total;
  loader->pending = NEW_ARRAY(u64, total / 64);
  reserve_symbols(link, names);
  parallel_for(loader->shelves.count, read_index, link);
  VEC_FOR_EACH (shelf, loader->shelves) {
    if (!(*shelf)->is_indexed && !(*shelf)->archive.has_index)
      offer_members(link, *shelf);
    (*shelf)->is_indexed = true;
  }
}

// ---- Parsing ahead ----

typedef struct {
  Link *link;
  FileVec parsed;
  FileVec next; // has room for every member
} Guessing;

static Member *offering_member(const Loader *loader, u32 offer) {
  Shelf *const *shelves = loader->shelves.items;
  u32 count = BISECT(at, loader->shelves.count, shelves[at]->first_offer <= offer);
  return &shelves[count - 1]->members.items[loader->offers.items[offer].member];
}

static void note_definitions(void *context, u32 index) {
  const Guessing *guessing = context;
  const File *file = guessing->parsed.items[index];
  for (u32 i = 0; i < global_count(file); i++) {
    Symbol *symbol = &guessing->link->symbols[file->symbol_ids[i]];
    if (file->loading->mentions[i].state > SYMBOL_UNDEFINED && symbol->first_offer)
      ATOMIC_OR(&symbol->flags, SYMBOL_GUESSED);
  }
}

static void guess_member(Guessing *guessing, Symbol *symbol) {
  const Loader *loader = guessing->link->loader;
  if (!symbol->first_offer || ATOMIC_LOAD(&symbol->flags) & SYMBOL_GUESSED)
    return;
  ATOMIC_OR(&symbol->flags, SYMBOL_GUESSED);
  u32 first = symbol->first_offer;
  for (u32 offer = first; offer; offer = loader->offers.items[offer].next) {
    if (ATOMIC_LOAD(&offering_member(loader, offer)->is_guessed))
      return;
    first = MIN(first, offer);
  }
  Member *member = offering_member(loader, first);
  if (!__atomic_exchange_n(&member->is_guessed, true, __ATOMIC_RELAXED))
    guessing->next.items[__atomic_fetch_add(&guessing->next.count, 1, __ATOMIC_RELAXED)] =
        file_of(member);
}

static void guess_members(void *context, u32 index) {
  Guessing *guessing = context;
  const File *file = guessing->parsed.items[index];
  for (u32 i = 0; i < global_count(file); i++)
    if (file->loading->mentions[i].state == SYMBOL_UNDEFINED)
      guess_member(guessing, &guessing->link->symbols[file->symbol_ids[i]]);
}

// A wrong guess costs time and changes nothing.
void parse_ahead(Link *link, FileVec files) {
  u64 member_count = 0;
  VEC_FOR_EACH (shelf, link->loader->shelves) {
    member_count += (*shelf)->members.count;
  }
  if (thread_count() == 1 || !member_count)
    return;
  Guessing guessing = {link, files, {.items = NEW_ARRAY(File *, member_count)}};
  parallel_for(files.count, note_definitions, &guessing);
  VEC_FOR_EACH (wish, link->loader->wishes) {
    guess_member(&guessing, &link->symbols[wish->symbol]);
  }
  do {
    parallel_for(guessing.parsed.count, guess_members, &guessing);
    guessing.parsed = guessing.next;
    guessing.next = (FileVec){.items = guessing.next.items + guessing.next.count};
    parse_objects(link, &guessing.parsed);
  } while (guessing.parsed.count);
}

// ---- Searching ----

void pend_offers(const Link *link, const Symbol *symbol) {
  const Loader *loader = link->loader;
  for (u32 offer = symbol->first_offer; offer; offer = loader->offers.items[offer].next)
    loader->pending[offer / 64] |= 1ULL << offer % 64;
}

// A common symbol gives way only to an initialised variable.
static bool defines_variable(Link *link, File *file, u32 id) {
  link->loader->has_peeked = true;
  need_object(link, file);
  for (u32 i = 0; i < global_count(file); i++) {
    Mention mention = file->loading->mentions[i];
    if (file->symbol_ids[i] == id)
      return mention.state == SYMBOL_DEFINED && mention.type != STT_FUNC;
  }
  return false;
}

static bool is_wanted(Link *link, Symbol *symbol, Member *member) {
  if (symbol->flags & SYMBOL_PROMISED)
    return false;
  if (symbol->state == SYMBOL_COMMON)
    return defines_variable(link, file_of(member), (u32)(symbol - link->symbols));
  return (symbol->state == SYMBOL_UNDEFINED ||
          (symbol->state < SYMBOL_SHARED && symbol->flags & SYMBOL_SOUGHT)) &&
         !import_symbol(link, symbol);
}

static void consider(Link *link, Shelf *shelf, const Offer *offer, u32 position) {
  Symbol *symbol = &link->symbols[offer->symbol];
  Member *member = &shelf->members.items[offer->member];
  if (symbol->state == SYMBOL_DEFINED || (member->file && member->file->loading->is_loaded) ||
      !is_wanted(link, symbol, member))
    return;
  File *file = file_of(member);
  need_object(link, file);
  file->pulled_for = symbol;
  file->pulled_by = symbol->file == link->internal ? NULL : symbol->file;
  file->loading->position = position;
  if (link->options.trace > 1 || link->options.verbose)
    print_line("(%s)%s", file->archive ? file->archive : "", file->path);
  resolve_object(link, file);
}

void search_shelf(Link *link, Shelf *shelf, u32 position) {
  Loader *loader = link->loader;
  u64 *words = loader->pending + shelf->first_offer / 64;
  const Offer *offers = loader->offers.items + shelf->first_offer;
  u32 word_count = (shelf->offer_count + 63) / 64;
  for (u32 before = ~0U; before != loader->load_count;) {
    before = loader->load_count;
    for (u32 w = 0; w < word_count; w++) {
      for (u64 ahead = ~0ULL; words[w] & ahead;) {
        u32 bit = (u32)__builtin_ctzll(words[w] & ahead);
        ahead = ~1ULL << bit;
        words[w] &= ~(1ULL << bit);
        consider(link, shelf, &offers[64 * w + bit], position);
      }
    }
    VEC_FOR_EACH (offer, shelf->versioned) {
      consider(link, shelf, offer, position);
    }
  }
}
