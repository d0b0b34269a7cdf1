// From a command line to the set of files and the definition that each name stands for.
#pragma once

#include "model/link.h"

// What the driver knows about targets.
typedef struct {
  const Target *(*for_format)(const char *format);
  const Target *(*for_architecture)(const char *architecture);
  const Target *(*for_object)(const ElfIdentity *identity);
  const Target *named; // by the program's name, or NULL
  const Target *host;
  // Called once, when the target is known and the -T scripts are read, before any library search.
  void (*target_chosen)(Link *link);
  // Called before parallel work, and again when more is known.
  void (*inputs_measured)(Link *link, u64 bytes);
  // Called before an LTO plugin compiles, which takes long and has jobs of its own.
  void (*compiling)(void);
} LoadHooks;

// Reads scripts, settles link->target if it is NULL, and finds and opens the inputs.
void open_inputs(Link *link, const LoadHooks *hooks);
// Loads files and picks definitions as GNU ld does, running LTO if any input needs it.
void resolve_symbols(Link *link);
// Makes the Section objects of the loaded files, common symbols' among them, and binds each
// definition to its section. `then` gets each file while it is still in the cache.
void create_sections(Link *link, FileTask *then);
// Sets SYMBOL_LIBRARY_DEFINES where it applies in the symbols that the linker has defined since.
void flag_linker_definitions(const Link *link);
// Reports symbols that the shared libraries need and nothing defines.
void check_library_references(Link *link);

// exports.c: applies visibility, versions, version scripts and dynamic lists. Sets SYMBOL_EXPORTED,
// SYMBOL_PREEMPTIBLE, SYMBOL_FORCED_LOCAL and `version`, then calls update_traits, for each symbol.
void settle_exports(Link *link);
// Whether a version script hides the plain name or gives it another version than this.
bool is_assigned_elsewhere(Link *link, const Symbol *symbol, const char *version);
// Whether a definition would be visible outside the output; LTO asks before exports are settled.
bool may_be_exported(Link *link, const Symbol *symbol);
