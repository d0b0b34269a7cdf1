// The list of targets, and the names by which a link can ask for one.
#include "driver/option.h"

extern const Target x86_64_target, i386_target, aarch64_target, riscv64_target, riscv32_target,
    loongarch64_target;

const Target *const all_targets[] = {
    &x86_64_target,      &i386_target, &aarch64_target, &riscv64_target, &riscv32_target,
    &loongarch64_target, NULL,
};

const Target *host_target(void) {
#if defined(__aarch64__)
  return &aarch64_target;
#elif defined(__riscv)
  return &riscv64_target;
#elif defined(__loongarch__)
  return &loongarch64_target;
#else
  return &x86_64_target;
#endif
}

static bool is_listed(const char *const *names, const char *name, size_t size) {
  for (; *names; names++)
    if (strncmp(*names, name, size) == 0 && !(*names)[size])
      return true;
  return false;
}

static const Target *target_for_triple(const char *triple) {
  for (const Target *const *target = all_targets; *target; target++)
    if (is_listed((*target)->cpus, triple, strcspn(triple, "-")))
      return *target;
  return NULL;
}

static const Target *expect_emulation(const char *emulation) {
  Buffer known = {0};
  for (const Target *const *target = all_targets; *target; target++)
    if (is_listed((*target)->emulations, emulation, strlen(emulation)))
      return *target;
  for (const Target *const *target = all_targets; *target; target++)
    for (const char *const *name = (*target)->emulations; *name; name++)
      buffer_printf(&known, " %s", *name);
  fatal("unrecognised emulation mode: %s\nSupported emulations:%s", emulation, known.data);
}

const Target *target_for_format(const char *format) {
  for (const Target *const *target = all_targets; *target; target++)
    if (equal_strings((*target)->format, format))
      return *target;
  return NULL;
}

// A name may go on to a variant, as "riscv:rv64" and "i386:x86-64:intel" do.
static const Target *target_for_architecture(const char *architecture) {
  if (starts_with(architecture, "riscv:rv32"))
    return &riscv32_target;
  if (strcasecmp(architecture, "loongarch64") == 0)
    return &loongarch64_target;
  for (const Target *const *target = all_targets; *target; target++) {
    size_t size = strlen((*target)->architecture);
    if (strncasecmp(architecture, (*target)->architecture, size) == 0 &&
        (!architecture[size] || architecture[size] == ':'))
      return *target;
  }
  return NULL;
}

static const Target *target_for_object(const ElfIdentity *identity) {
  for (const Target *const *target = all_targets; *target; target++)
    if ((*target)->machine == identity->machine && (*target)->word_size == identity->word_size &&
        !identity->big_endian)
      return *target;
  return NULL;
}

const char *program_triple(const char *program) {
  const char *name = base_name(program);
  const char *dash = strrchr(name, '-');
  return dash && target_for_triple(name) ? copy_string(name, (size_t)(dash - name)) : NULL;
}

const Target *requested_target(const Options *options) {
  if (options->emulation)
    return expect_emulation(options->emulation);
  if (!options->target_triple)
    return NULL;
  const Target *target = target_for_triple(options->target_triple);
  if (!target)
    fatal("--target=%s: unsupported target", options->target_triple);
  return target;
}

const Target *implied_target(const Options *options) {
  if (options->default_emulation)
    return expect_emulation(options->default_emulation);
  const char *triple = program_triple(options->program);
  return triple ? target_for_triple(triple) : NULL;
}

bool target_has_option(const Target *target, const Option *option) {
  return option->machine == (target == &i386_target ? x86_64_target.machine : target->machine);
}

void fill_target_hooks(const Link *link, LoadHooks *hooks) {
  hooks->for_format = target_for_format;
  hooks->for_architecture = target_for_architecture;
  hooks->for_object = target_for_object;
  hooks->named = link->target ? link->target : implied_target(&link->options);
  hooks->host = host_target();
}
