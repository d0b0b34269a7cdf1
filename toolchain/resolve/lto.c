// Link-time optimisation. A plugin claims the inputs that hold a compiler's intermediate code and
// lists their symbols, which are resolved like any others. It then asks what became of each symbol,
// compiles, and hands back ordinary objects.
#include "resolve/lto.h"

#include "base/capture.h"
#include "resolve/lto_api.h"
#include "resolve/resolve.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

typedef struct {
  const PluginSpec *spec;
  void *library;
  ClaimHook *claim;
  PlainHook *compile;
  PlainHook *cleanup;
} Plugin;

// An offered file; plugins know it as a handle.
typedef struct {
  File *file;
  PluginInput input;
  VEC(ElfSymbol) symbols;
  Buffer names;
  Map group_numbers; // from a COMDAT key to the u32 section index of its definitions
} Offer;

// The callbacks take no context, hence a global.
static struct {
  Link *link;
  VEC(Plugin) plugins;
  Plugin *current;
  LtoResult result;
} lto;

// ---- Symbols from the plugin ----

static u32 group_section(Offer *offer, const char *key) {
  u32 *number = map_get(&offer->group_numbers, key, strlen(key));
  if (!number) {
    Symbol *signature = intern_symbol(lto.link, copy_string(key, strlen(key)));
    Group group = {.signature = (u32)(signature - lto.link->symbols), .is_comdat = true};
    VEC_PUSH(offer->file->groups, group);
    number = duplicate(&offer->file->groups.count, sizeof(u32));
    *map_slot(&offer->group_numbers, signature->name, signature->name_size) = number;
  }
  return *number;
}

// Until all groups are known, a definition's `value` holds its group's section, or 0.
static ElfSymbol convert_symbol(Offer *offer, const PluginSymbol *from, bool typed) {
  static const u8 visibilities[] = {STV_DEFAULT, STV_PROTECTED, STV_INTERNAL, STV_HIDDEN};
  ElfSymbol symbol = {
      .name = (u32)offer->names.size,
      .binding = from->kind == IR_WEAK || from->kind == IR_WEAK_UNDEFINED ? STB_WEAK : STB_GLOBAL,
      .other = visibilities[from->visibility & 3],
      .size = from->size,
  };
  buffer_add_string(&offer->names, from->name);
  if (from->version && *from->version)
    buffer_printf(&offer->names, "@%s", from->version);
  buffer_add(&offer->names, "", 1);

  if (from->kind == IR_COMMON) {
    symbol.section = SHN_COMMON;
    symbol.type = STT_OBJECT;
    symbol.value = 1; // the compiled object tells the real alignment
  } else if (from->kind == IR_DEFINED || from->kind == IR_WEAK) {
    symbol.section = SHN_XINDEX;
    if (typed && from->type != IR_UNTYPED)
      symbol.type = from->type == IR_FUNCTION ? STT_FUNC : STT_OBJECT;
    if (from->comdat_key && *from->comdat_key)
      symbol.value = group_section(offer, from->comdat_key);
  }
  return symbol;
}

static PluginStatus add_symbols(Offer *offer, int count, const PluginSymbol *symbols, bool typed) {
  for (int i = 0; i < count; i++) {
    ElfSymbol symbol = convert_symbol(offer, &symbols[i], typed);
    VEC_PUSH(offer->symbols, symbol);
  }
  return PLUGIN_OK;
}

static PluginStatus add_untyped_symbols(void *handle, int count, const PluginSymbol *symbols) {
  return add_symbols(handle, count, symbols, false);
}

static PluginStatus add_typed_symbols(void *handle, int count, const PluginSymbol *symbols) {
  return add_symbols(handle, count, symbols, true);
}

// Dresses the claimed file up as an object with one empty section per group and one for the rest.
static void describe_as_object(Offer *offer) {
  File *file = offer->file;
  u32 ungrouped = file->groups.count + 1;
  u32 *indexes = NEW_ARRAY(u32, offer->symbols.count);
  for (u32 i = 1; i < offer->symbols.count; i++) {
    ElfSymbol *symbol = &offer->symbols.items[i];
    if (symbol->section != SHN_XINDEX)
      continue;
    indexes[i] = symbol->value ? (u32)symbol->value : ungrouped;
    symbol->value = 0;
    if (indexes[i] < SHN_LORESERVE)
      symbol->section = (u16)indexes[i];
  }
  for (u32 i = 0; i < file->groups.count; i++) {
    file->groups.items[i].members = duplicate(&(u32){i + 1}, sizeof(u32));
    file->groups.items[i].member_count = 1;
  }
  file->kind = FILE_IR;
  file->elf = (ElfFile){
      .name = file->elf.name,
      .bytes = file->elf.bytes,
      .identity = file->elf.identity,
      .sections = NEW_ARRAY(ElfSection, ungrouped + 1),
      .section_count = ungrouped + 1,
      .section_names = "",
      .symbols = offer->symbols.items,
      .symbol_count = offer->symbols.count,
      .first_global = 1,
      .names = offer->names.data,
      .names_size = offer->names.size,
      .extended_indexes = (const u8 *)indexes,
  };
}

// ---- Resolutions for the plugin ----

// Wrapping redirects references in the compiled code, which the optimiser cannot foresee. Even a
// wrapper that nothing seems to call must stay, as IR does not list calls to built-in functions.
static bool takes_part_in_wrapping(const Symbol *symbol) {
  return symbol->flags & SYMBOL_WRAPPED ||
         (starts_with(symbol->name, "__wrap_") &&
          contains_string(&lto.link->options.wrap, symbol->name + strlen("__wrap_")));
}

static Resolution resolve_winner(const Symbol *symbol) {
  if (symbol->flags & (SYMBOL_OUTSIDE_IR | SYMBOL_ROOT) || takes_part_in_wrapping(symbol) ||
      lto.link->options.kind == OUTPUT_RELOCATABLE)
    return PREVAILS;
  if (!may_be_exported(lto.link, symbol))
    return PREVAILS_IR_ONLY;
  return symbol->flags & SYMBOL_LIBRARY_REFERS ? PREVAILS : PREVAILS_EXPORTED;
}

static Resolution resolve_symbol(const File *file, u32 index) {
  const Symbol *symbol = global_symbol(lto.link, file, index);
  bool in_ir = symbol_is_defined(symbol) && symbol->file && symbol->file->kind == FILE_IR;
  if (file->elf.symbols[index].section != SHN_UNDEF) {
    if (!in_ir)
      return LOSES_TO_OBJECT;
    return symbol_belongs_to(symbol, file, index) ? resolve_winner(symbol) : LOSES_TO_IR;
  }
  if (symbol->state == SYMBOL_SHARED)
    return BOUND_TO_LIBRARY;
  if (!symbol_is_defined(symbol))
    return STAYS_UNDEFINED;
  return in_ir && !takes_part_in_wrapping(symbol) ? BOUND_TO_IR : BOUND_TO_OBJECT;
}

// An archive member may be claimed only to learn its symbols.
static bool is_loaded(const File *file) {
  const FileVec *objects = &lto.link->objects;
  return file->rank < objects->count && objects->items[file->rank] == file;
}

static PluginStatus get_symbols_v2(const void *handle, int count, PluginSymbol *symbols) {
  const File *file = ((const Offer *)handle)->file;
  if ((u32)count >= file->elf.symbol_count)
    return PLUGIN_BAD_HANDLE;
  for (int i = 0; i < count; i++)
    symbols[i].resolution = is_loaded(file) ? resolve_symbol(file, (u32)i + 1) : LOSES_TO_OBJECT;
  return PLUGIN_OK;
}

static PluginStatus get_symbols_v1(const void *handle, int count, PluginSymbol *symbols) {
  PluginStatus status = get_symbols_v2(handle, count, symbols);
  for (int i = 0; i < count; i++)
    if (symbols[i].resolution == PREVAILS_EXPORTED)
      symbols[i].resolution = PREVAILS;
  return status;
}

static PluginStatus get_symbols_v3(const void *handle, int count, PluginSymbol *symbols) {
  if (!is_loaded(((const Offer *)handle)->file))
    return PLUGIN_NO_SYMBOLS;
  return get_symbols_v2(handle, count, symbols);
}

// ---- The other callbacks ----

static PluginStatus register_claim(ClaimHook *hook) {
  lto.current->claim = hook;
  return PLUGIN_OK;
}

static PluginStatus register_compile(PlainHook *hook) {
  lto.current->compile = hook;
  return PLUGIN_OK;
}

static PluginStatus register_cleanup(PlainHook *hook) {
  lto.current->cleanup = hook;
  return PLUGIN_OK;
}

static PluginStatus add_copy(StringVec *strings, const char *text) {
  VEC_PUSH(*strings, copy_string(text, strlen(text)));
  return PLUGIN_OK;
}

static PluginStatus add_input_file(const char *path) {
  add_copy(&lto.result.objects, path);
  open_temporary_input(lto.result.objects.items[lto.result.objects.count - 1]);
  return PLUGIN_OK;
}

static PluginStatus add_input_library(const char *name) {
  return add_copy(&lto.result.libraries, name);
}

static PluginStatus add_library_path(const char *path) {
  return add_copy(&lto.result.directories, path);
}

static PluginStatus get_input_file(const void *handle, PluginInput *input) {
  *input = ((const Offer *)handle)->input;
  input->descriptor = open(input->path, O_RDONLY | O_CLOEXEC);
  ((Offer *)handle)->input.descriptor = input->descriptor;
  return input->descriptor < 0 ? PLUGIN_FAILED : PLUGIN_OK;
}

static PluginStatus release_input_file(const void *handle) {
  PluginInput *input = &((Offer *)handle)->input;
  if (input->descriptor >= 0)
    close(input->descriptor);
  input->descriptor = -1;
  return PLUGIN_OK;
}

static PluginStatus get_view(const void *handle, const void **view) {
  *view = ((const Offer *)handle)->file->elf.bytes.data;
  return PLUGIN_OK;
}

static PluginStatus get_wrapped(u64 *count, const char ***names) {
  *count = lto.link->options.wrap.count;
  *names = lto.link->options.wrap.items;
  return PLUGIN_OK;
}

PRINTF(2) static PluginStatus show_message(PluginLevel level, const char *format, ...) {
  Buffer text = {0};
  va_list arguments;
  va_start(arguments, format);
  buffer_vprintf(&text, format, arguments);
  va_end(arguments);
  if (level == PLUGIN_FATAL)
    fatal("%s", text.data);
  if (level == PLUGIN_ERROR)
    report_error("%s", text.data);
  else if (level == PLUGIN_WARNING)
    report_warning("%s", text.data);
  else
    report_note("%s", text.data);
  return PLUGIN_OK;
}

// ---- Driving the plugins ----

#define CALLBACK(tag, callback) {tag, .function = (void (*)(void))(callback)}
static const PluginSetting fixed_settings[] = {
    CALLBACK(TAG_MESSAGE, show_message), // first, for a plugin that objects to an option
    {TAG_API_VERSION, .number = 1},
    {TAG_GNU_LD_VERSION, .number = 244},
    CALLBACK(TAG_REGISTER_CLAIM, register_claim),
    CALLBACK(TAG_REGISTER_COMPILE, register_compile),
    CALLBACK(TAG_REGISTER_CLEANUP, register_cleanup),
    CALLBACK(TAG_ADD_SYMBOLS, add_untyped_symbols),
    CALLBACK(TAG_ADD_SYMBOLS_V2, add_typed_symbols),
    CALLBACK(TAG_GET_SYMBOLS, get_symbols_v1),
    CALLBACK(TAG_GET_SYMBOLS_V2, get_symbols_v2),
    CALLBACK(TAG_GET_SYMBOLS_V3, get_symbols_v3),
    CALLBACK(TAG_GET_INPUT_FILE, get_input_file),
    CALLBACK(TAG_RELEASE_INPUT_FILE, release_input_file),
    CALLBACK(TAG_GET_VIEW, get_view),
    CALLBACK(TAG_GET_WRAPPED, get_wrapped),
    CALLBACK(TAG_ADD_INPUT_FILE, add_input_file),
    CALLBACK(TAG_ADD_INPUT_LIBRARY, add_input_library),
    CALLBACK(TAG_ADD_LIBRARY_PATH, add_library_path),
};

static const PluginSetting *list_settings(const Options *options, const PluginSpec *spec) {
  static const int kinds[] = {[OUTPUT_EXECUTABLE] = MAKES_EXECUTABLE,
                              [OUTPUT_PIE] = MAKES_PIE,
                              [OUTPUT_SHARED] = MAKES_SHARED,
                              [OUTPUT_RELOCATABLE] = MAKES_RELOCATABLE};
  VEC(PluginSetting) settings = {0};
  for (u32 i = 0; i < LENGTH(fixed_settings); i++)
    VEC_PUSH(settings, fixed_settings[i]);
  VEC_PUSH(settings, (PluginSetting){TAG_OUTPUT_KIND, .number = kinds[options->kind]});
  VEC_PUSH(settings, (PluginSetting){TAG_OUTPUT_NAME, .text = options->output});
  VEC_FOR_EACH (argument, spec->arguments) {
    VEC_PUSH(settings, (PluginSetting){TAG_OPTION, .text = *argument});
  }
  VEC_PUSH(settings, (PluginSetting){.tag = TAG_END});
  return settings.items;
}

static bool is_known(const void *library) {
  VEC_FOR_EACH (plugin, lto.plugins) {
    if (plugin->library == library)
      return true;
  }
  return false;
}

static void load_plugins(Link *link) {
  lto.link = link;
  at_exit(finish_lto);
  VEC_FOR_EACH (spec, link->options.plugins) {
    void *library = dlopen(spec->path, RTLD_NOW);
    OnloadHook *onload = library ? (OnloadHook *)dlsym(library, "onload") : NULL;
    if (!onload)
      fatal("%s: error loading plugin: %s", spec->path, dlerror());
    if (is_known(library)) {
      report_note("%s: duplicated plugin", spec->path);
      continue;
    }
    VEC_PUSH(lto.plugins, (Plugin){.spec = spec, .library = library});
    lto.current = &lto.plugins.items[lto.plugins.count - 1];
    PluginStatus status = onload(list_settings(&link->options, spec));
    if (status != PLUGIN_OK)
      fatal("%s: plugin error: %d", spec->path, status);
  }
}

static bool offer_to(const Plugin *plugin, File *file, const char *path, u64 offset) {
  Offer *offer = NEW(Offer);
  offer->file = file;
  offer->input =
      (PluginInput){input_location(path), -1, (i64)offset, (i64)file->elf.bytes.size, offer};
  VEC_PUSH(offer->symbols, (ElfSymbol){0});
  buffer_add(&offer->names, "", 1);

  __typeof__(file->groups) object_groups = file->groups;
  memset(&file->groups, 0, sizeof(file->groups));
  PluginInput input;
  if (get_input_file(offer, &input) != PLUGIN_OK)
    fatal("cannot open %s: %s", path, strerror(errno));
  int claimed = 0;
  if (plugin->claim(&input, &claimed) != PLUGIN_OK)
    fatal("%s: plugin reported error claiming file %s", plugin->spec->path, file->elf.name);
  release_input_file(offer);
  if (claimed)
    describe_as_object(offer);
  else
    file->groups = object_groups;
  return claimed;
}

bool claim_for_lto(Link *link, File *file, const char *path, u64 offset) {
  if (!lto.link)
    load_plugins(link);
  VEC_FOR_EACH (plugin, lto.plugins) {
    if (plugin->claim && offer_to(plugin, file, path, offset))
      return true;
  }
  return false;
}

LtoResult run_lto(UNUSED Link *link) {
  stop_if_errors();
  VEC_FOR_EACH (plugin, lto.plugins) {
    if (plugin->compile && plugin->compile() != PLUGIN_OK)
      fatal("%s: plugin reported error after all symbols read", plugin->spec->path);
  }
  stop_if_errors();
  return lto.result;
}

void finish_lto(void) {
  VEC_FOR_EACH (plugin, lto.plugins) {
    PlainHook *cleanup = plugin->cleanup;
    plugin->cleanup = NULL;
    if (cleanup && !lto.link->options.plugin_save_temps)
      cleanup();
  }
}
