// What the files of the x86-64 and i386 targets share.
#pragma once

#include "model/target.h"

enum {
  X86_SECTION_LARGE = 0x10000000,
  X86_FEATURES = 0xc0000002, // the GNU property that holds the bits below
  X86_FEATURE_IBT = 1,
  X86_FEATURE_SHSTK = 2,
  X86_FEATURE_LAM_U48 = 4,
  X86_FEATURE_LAM_U57 = 8,
};

// link->target_state: what the relaxation guards would otherwise look up at every site.
typedef struct {
  const Symbol *dynamic;      // _DYNAMIC, or NULL
  const Symbol *module_base;  // _TLS_MODULE_BASE_, or NULL
  const Symbol *tls_get_addr; // or NULL
  bool is_placed_high;        // an option puts the image where 32 bits do not reach
} X86State;

// plt.c
extern const PltOps x86_plt;

// properties.c
extern const u32 x86_forced_properties[];
PropertyRule x86_property_rule(u32 type);
u64 x86_object_property(const Link *link, const File *file, u32 type, u64 value);
