// The binary interface of linker plugins, as far as GCC's and LLVM's use it. A plugin exports one
// function, `onload`, which receives a list of tagged settings and callbacks.
#pragma once

#include "base/base.h"

typedef enum { PLUGIN_OK, PLUGIN_NO_SYMBOLS, PLUGIN_BAD_HANDLE, PLUGIN_FAILED } PluginStatus;
typedef enum { PLUGIN_INFO, PLUGIN_WARNING, PLUGIN_ERROR, PLUGIN_FATAL } PluginLevel;
enum { MAKES_RELOCATABLE, MAKES_EXECUTABLE, MAKES_SHARED, MAKES_PIE };

typedef enum {
  TAG_END = 0,
  TAG_API_VERSION = 1,
  TAG_OUTPUT_KIND = 3,
  TAG_OPTION = 4,
  TAG_REGISTER_CLAIM = 5,
  TAG_REGISTER_COMPILE = 6,
  TAG_REGISTER_CLEANUP = 7,
  TAG_ADD_SYMBOLS = 8,
  TAG_GET_SYMBOLS = 9,
  TAG_ADD_INPUT_FILE = 10,
  TAG_MESSAGE = 11,
  TAG_GET_INPUT_FILE = 12,
  TAG_RELEASE_INPUT_FILE = 13,
  TAG_ADD_INPUT_LIBRARY = 14,
  TAG_OUTPUT_NAME = 15,
  TAG_ADD_LIBRARY_PATH = 16,
  TAG_GNU_LD_VERSION = 17,
  TAG_GET_VIEW = 18,
  TAG_GET_SYMBOLS_V2 = 25,
  TAG_GET_SYMBOLS_V3 = 28,
  TAG_GET_WRAPPED = 32,
  TAG_ADD_SYMBOLS_V2 = 33,
} PluginTag;

typedef struct {
  PluginTag tag;
  union {
    int number;
    const char *text;
    void (*function)(void);
  };
} PluginSetting;

typedef struct {
  const char *path;
  int descriptor;
  i64 offset;
  i64 size;
  void *handle;
} PluginInput;

enum { IR_DEFINED, IR_WEAK, IR_UNDEFINED, IR_WEAK_UNDEFINED, IR_COMMON };
enum { IR_DEFAULT, IR_PROTECTED, IR_INTERNAL, IR_HIDDEN };
enum { IR_UNTYPED, IR_FUNCTION, IR_VARIABLE };

typedef enum {
  STAYS_UNDEFINED = 1,
  PREVAILS,         // and ordinary code needs it
  PREVAILS_IR_ONLY, // so the optimiser sees every use
  LOSES_TO_OBJECT,
  LOSES_TO_IR,
  BOUND_TO_IR,
  BOUND_TO_OBJECT,
  BOUND_TO_LIBRARY,
  PREVAILS_EXPORTED, // only IR uses it in this link, but the loader may see it
} Resolution;

typedef struct {
  const char *name;
  const char *version;
  u8 kind;
  u8 type; // only through TAG_ADD_SYMBOLS_V2
  u8 section_kind;
  u8 unused;
  int visibility;
  u64 size;
  const char *comdat_key;
  Resolution resolution;
} PluginSymbol;

typedef PluginStatus OnloadHook(const PluginSetting *settings);
typedef PluginStatus ClaimHook(const PluginInput *input, int *claimed);
typedef PluginStatus PlainHook(void);
