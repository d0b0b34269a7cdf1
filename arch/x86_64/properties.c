// x86's GNU properties, and the -z options that force or report them.
#include "x86.h"

// A property's number says how it merges. The first two predate the ranges.
enum {
  OLD_ISA_USED = 0xc0000000,
  OLD_ISA_NEEDED = 0xc0000001,
  FIRST_AND = 0xc0000002,
  FIRST_OR = 0xc0008000,
  FIRST_OR_IF_ALL = 0xc0010000,
  FIRST_UNKNOWN = 0xc0018000,
  ISA_NEEDED = FIRST_OR + 2,
  ISA_USED = FIRST_OR_IF_ALL + 2,
};

const u32 x86_forced_properties[] = {X86_FEATURES, ISA_NEEDED, ISA_USED, 0};

PropertyRule x86_property_rule(u32 type) {
  if (type < OLD_ISA_USED || type >= FIRST_UNKNOWN)
    return PROPERTY_UNKNOWN;
  if (type == OLD_ISA_USED || type >= FIRST_OR_IF_ALL)
    return PROPERTY_OR_IF_ALL;
  return type == OLD_ISA_NEEDED || type >= FIRST_OR ? PROPERTY_OR : PROPERTY_AND;
}

static void report_missing(ReportLevel level, const File *file, const char *what) {
  if (level == REPORT_ERROR)
    report_error("%s: missing %s", file->elf.name, what);
  else if (level == REPORT_WARNING)
    report_warning("%s: missing %s", file->elf.name, what);
}

static u64 object_features(const Link *link, const File *file, u64 features) {
  const Keywords *z = &link->options.z;
  static const char *const missing_cet[] = {"IBT and SHSTK properties", "IBT property",
                                            "SHSTK property"};
  features |= (z->ibt ? X86_FEATURE_IBT : 0) | (z->shstk ? X86_FEATURE_SHSTK : 0);
  bool has_ibt = features & X86_FEATURE_IBT, has_shstk = features & X86_FEATURE_SHSTK;
  if (!has_ibt || !has_shstk)
    report_missing(z->cet_report, file, missing_cet[has_shstk + 2 * has_ibt]);
  if (link->word_size == 4)
    return features;

  // Code that tolerates tags from bit 48 up tolerates them from bit 57 up.
  features |= z->lam_u48 ? X86_FEATURE_LAM_U48 : 0;
  features |= z->lam_u48 || z->lam_u57 ? X86_FEATURE_LAM_U57 : 0;
  if (!(features & X86_FEATURE_LAM_U48))
    report_missing(z->lam_u48_report, file, "LAM_U48 property");
  if (!(features & X86_FEATURE_LAM_U57))
    report_missing(z->lam_u57_report, file, "LAM_U57 property");
  return features;
}

static void report_levels(const Link *link, const File *file, IsaReport kind, u64 levels) {
  if (!(link->options.z.isa_level_report & kind) || !levels)
    return;
  Buffer text = {0};
  for (u32 level = 0; level < 32; level++) {
    if (!(levels >> level & 1))
      continue;
    buffer_add_string(&text, text.size ? ", " : "");
    if (level == 0)
      buffer_add_string(&text, "x86-64-baseline");
    else if (level < 4)
      buffer_printf(&text, "x86-64-v%u", level + 1);
    else
      buffer_printf(&text, "<unknown: %x>", 1U << level);
  }
  report_note("%s: x86 ISA %s: %s", file->elf.name, kind == ISA_REPORT_USED ? "used" : "needed",
              text.data);
}

u64 x86_object_property(const Link *link, const File *file, u32 type, u64 value) {
  u32 forced_level = link->options.z.isa_level;
  switch (type) {
  case X86_FEATURES:
    return object_features(link, file, value);
  case ISA_NEEDED:
    report_levels(link, file, ISA_REPORT_NEEDED, value);
    return value | (forced_level ? 1U << (forced_level - 1) : 0);
  case ISA_USED:
    report_levels(link, file, ISA_REPORT_USED, value);
    return value;
  default:
    return value;
  }
}
