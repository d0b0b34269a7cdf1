// The libFuzzer targets, one for each reader; $XLD_FUZZ_TARGET chooses. The bytes become the file
// `input` of a whole link, so that what a reader lets through is tried on the later passes too.
#include "contain.h"
#include "driver/driver.h"

#include <stdio.h>
#include <sys/prctl.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

typedef struct {
  const char *name;
  const char *section; // if set, `input` is main.o with the bytes as this section
  int (*entry)(int argc, char **argv);
  const char *links[6]; // an input's hash picks one
} FuzzTarget;

// Options can load plugins and start programs, so a response file is only parsed.
static int parse_options(int argc, char **argv) {
  parse_command_line(NEW(Link), argc, argv);
  return 0;
}

static const FuzzTarget targets[] = {
    {"object",
     NULL,
     linker_main,
     {"input -static --emit-relocs -Map=-", "input -pie --gc-sections --icf=all --eh-frame-hdr",
      "input -shared --eh-frame-hdr --build-id -z pack-relative-relocs", "input -r",
      "input input -shared -z muldefs --gdb-index", "input -z defs"}},
    {"archive", NULL, linker_main, {"--whole-archive input", "-u foo -u main input"}},
    {"library", NULL, linker_main, {"main.o input", "-shared main.o --as-needed input", "input"}},
    {"eh-frame", ".eh_frame", linker_main, {"input --eh-frame-hdr --gc-sections", "input -r"}},
    {"sframe", ".sframe", linker_main, {"input --gc-sections", "input -shared", "input -r"}},
    {"script",
     NULL,
     linker_main,
     {"main.o -T input -Map=-", "main.o -T input -shared --gc-sections", "main.o input",
      "main.o -T input -r", "main.o -T input --oformat binary"}},
    {"version-script",
     NULL,
     linker_main,
     {"main.o -shared --version-script=input", "main.o -shared --dynamic-list=input"}},
    {"response-file", NULL, parse_options, {"@input"}},
};

static const FuzzTarget *chosen_target(void) {
  const char *name = getenv("XLD_FUZZ_TARGET");
  for (size_t i = 0; name && i < LENGTH(targets); i++)
    if (equal_strings(name, targets[i].name))
      return &targets[i];
  abort();
}

// Writes main.o with the named section moved to the `size` bytes that will follow.
static void write_carrier(FILE *input, const char *section, size_t size) {
  static _Alignas(Elf64_Ehdr) char object[1 << 16];
  FILE *file = fopen("main.o", "rb");
  if (!file)
    abort();
  size_t object_size = fread(object, 1, sizeof(object), file);
  fclose(file);
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
  Elf64_Shdr *sections = (Elf64_Shdr *)(object + header->e_shoff);
  const char *names = object + sections[header->e_shstrndx].sh_offset;
  for (u32 i = 0; i < header->e_shnum; i++) {
    if (equal_strings(names + sections[i].sh_name, section)) {
      sections[i].sh_offset = object_size;
      sections[i].sh_size = size;
    }
  }
  fwrite(object, 1, object_size, input);
}

// If every link failed at its start, the fuzzer would find nothing and not say why.
int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); // clearing huge pages would take most of the time
  if (run_contained(linker_main, "xld --threads=1 -o /dev/null -shared main.o") != 0)
    abort();
  return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size) {
  const FuzzTarget *target = chosen_target();
  unlink("input");
  FILE *input = fopen("input", "wb");
  if (!input)
    abort();
  if (target->section)
    write_carrier(input, target->section, size);
  fwrite(data, 1, size, input);
  fclose(input);

  size_t link_count = 1;
  while (link_count < LENGTH(target->links) && target->links[link_count])
    link_count++;
  char command[256];
  snprintf(command, sizeof(command),
           "xld --threads=1 --unresolved-symbols=ignore-all -o /dev/null %s",
           target->links[hash_bytes(data, size) % link_count]);
  if (getenv("XLD_FUZZ_VERBOSE"))
    fprintf(stderr, "%s\n", command);
  run_contained(target->entry, command);
  return 0;
}
