// --reproduce: a tar archive with the command line and every file that the link read.
//
// Paths are not rewritten, as they also stand in scripts, thin archives and DT_NEEDED entries, and
// some reach the output. Instead --replay makes each path lead to its copy.
#include "base/capture.h"
#include "model/target.h"
#include "write/report_parts.h"

#include <stdio.h>

enum { BLOCK = 512 };

typedef struct {
  char name[100];
  char mode[8];
  char owner[8];
  char group[8];
  char size[12];
  char time[12];
  char checksum[8];
  char type;
  char link_name[100];
  char magic[8];
  char unused[247];
} TarHeader;

_Static_assert(sizeof(TarHeader) == BLOCK, "a header fills a block");

typedef struct {
  VEC(Bytes) parts; // each starts a block
  Map names;
  const char *directory;
} Tar;

static const Link *captured_link;

// ---- The archive ----

static void add_entry(Tar *tar, char type, const char *name, Bytes contents) {
  TarHeader *header = NEW(TarHeader);
  *header = (TarHeader){.mode = "0000644", .owner = "0", .group = "0", .time = "0", .type = type};
  memcpy(header->name, name, MIN(strlen(name), sizeof header->name));
  memcpy(header->magic, "ustar  ", sizeof header->magic);
  // The binary form of the size has room for files of 8 GiB and more.
  if (snprintf(header->size, sizeof header->size, "%011zo", contents.size) >=
      (int)sizeof header->size) {
    put32(header->size, 0x80);
    put64(header->size + 4, __builtin_bswap64(contents.size));
  }
  u32 sum = ' ' * sizeof header->checksum;
  for (u32 i = 0; i < BLOCK; i++)
    sum += ((const u8 *)header)[i];
  snprintf(header->checksum, sizeof header->checksum, "%07o", sum & 07777777);
  VEC_PUSH(tar->parts, (Bytes){(const u8 *)header, BLOCK});
  VEC_PUSH(tar->parts, contents);
}

static Bytes text_bytes(const char *text) {
  return (Bytes){(const u8 *)text, strlen(text)};
}

static void add_file(Tar *tar, const char *path, Bytes contents) {
  char *name = format_string("%s/%s", tar->directory, path);
  void **seen = map_slot(&tar->names, name, strlen(name));
  if (*seen)
    return;
  *seen = name;
  if (strlen(name) >= sizeof((TarHeader *)NULL)->name)
    add_entry(tar, 'L', "././@LongLink", (Bytes){(const u8 *)name, strlen(name) + 1});
  add_entry(tar, '0', name, contents);
}

static void write_tar(const Tar *tar, const char *path) {
  u64 size = 2ULL * BLOCK;
  VEC_FOR_EACH (part, tar->parts)
    size += align_up(part->size, BLOCK);
  OutputFile *file = create_output(path, size, false);
  u64 offset = 0;
  VEC_FOR_EACH (part, tar->parts) {
    write_output(file, offset, part->data, part->size);
    offset += align_up(part->size, BLOCK);
  }
  commit_output(file);
}

// ---- The command line ----

static void add_argument(Buffer *text, const char *argument) {
  if (!*argument)
    buffer_add_string(text, "''");
  for (const char *at = argument; *at; at++) {
    if ((u8)*at <= ' ' || strchr("\"'\\", *at))
      buffer_add_string(text, "\\");
    buffer_add(text, at, 1);
  }
  buffer_add_string(text, "\n");
}

// Options keep their values where they stand in the arguments.
static bool holds_value(const char *argument, const char *value) {
  return value && (uintptr_t)value - (uintptr_t)argument <= strlen(argument);
}

// A replay writes into the current directory, wherever the first link wrote.
static const char *with_local_output(const Options *options, const char *argument) {
  const char *outputs[] = {options->output,      options->map_path,        options->map_json,
                           options->why_extract, options->dependency_file, options->size_report,
                           options->time_trace,  options->out_implib};
  for (size_t i = 0; i < LENGTH(outputs); i++)
    if (holds_value(argument, outputs[i]))
      return format_string("%.*s%s", (int)(outputs[i] - argument), argument,
                           *base_name(outputs[i]) ? base_name(outputs[i]) : ".");
  return argument;
}

// The libraries that other libraries need may have been found through the environment.
static void add_library_directories(Buffer *text, const InputFileVec *inputs) {
  StringVec directories = {0};
  VEC_FOR_EACH (file, *inputs) {
    ElfIdentity identity;
    const char *directory = directory_name((*file)->path);
    if (identify_elf((Bytes){(*file)->data, (*file)->size}, &identity) && identity.type == ET_DYN &&
        !contains_string(&directories, directory)) {
      VEC_PUSH(directories, directory);
      add_argument(text, format_string("-rpath-link=%s", directory));
    }
  }
}

static const char *response_file(const Link *link, const InputFileVec *inputs) {
  const Options *options = &link->options;
  Buffer text = {0};
  add_argument(&text, "--replay=.");
  if (link->target && !options->emulation)
    add_argument(&text, format_string("-m%s", link->target->emulations[0]));
  if (options->rpath_from_environment)
    add_argument(&text, format_string("-rpath=%s", options->rpath));
  const StringVec *arguments = &options->arguments;
  for (u32 i = 0; i < arguments->count; i++) {
    const char *argument = arguments->items[i];
    const char *next = i + 1 < arguments->count ? arguments->items[i + 1] : NULL;
    if (next && (next == options->reproduce || next == options->replay))
      i++;
    else if (!holds_value(argument, options->reproduce) && !holds_value(argument, options->replay))
      add_argument(&text, with_local_output(options, argument));
  }
  add_library_directories(&text, inputs);
  return text.data;
}

static void write_reproduction(void) {
  const char *path = captured_link->options.reproduce;
  const char *name = base_name(path);
  name = copy_string(name, strlen(name) - (ends_with(name, ".tar") ? strlen(".tar") : 0));
  Tar tar = {.directory = name[strspn(name, ".")] ? name : "link"};
  InputFileVec inputs = sorted_inputs();
  add_file(&tar, "response.txt", text_bytes(response_file(captured_link, &inputs)));
  add_file(&tar, "version.txt", text_bytes("xld " XLD_VERSION "\n"));
  VEC_FOR_EACH (file, inputs)
    add_file(&tar, captured_path((*file)->path), (Bytes){(*file)->data, (*file)->size});
  write_tar(&tar, path);
}

void start_reports(Link *link) {
  if (link->options.replay)
    replay_inputs(link->options.replay);
  if (link->options.reproduce) {
    captured_link = link;
    when_link_ends(write_reproduction);
  }
}
