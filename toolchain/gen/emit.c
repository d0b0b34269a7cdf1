// Writes a table as C. The result has one switch per question that the loops of
// model/reloc_loops.h ask about a type, so each case is compiled with its constants folded.
#include "gen/table.h"

#include <limits.h>

#define FOR_EACH_RELOC(reloc, table)                                                               \
  for (const Reloc *reloc = (table)->relocs; reloc < (table)->relocs + (table)->reloc_count;       \
       reloc++)
#define FOR_EACH_RULE(rule, table)                                                                 \
  for (const Rule *rule = (table)->rules; rule < (table)->rules + (table)->rule_count; rule++)

static const char banner[] = "// Generated from a relocation table. Do not edit.\n";
static const char *const stage_names[] = {"scan", "layout", "write"};
static const char *const stage_constants[] = {"STAGE_SCAN", "STAGE_LAYOUT", "STAGE_WRITE"};

static u32 field_size(const Reloc *reloc) {
  return reloc->field ? reloc->field->size : 0;
}

static bool has_rules(const Table *table, const Reloc *reloc, Stage stage) {
  FOR_EACH_RULE(rule, table) {
    if (rule->stage == stage && rule_starts_from(rule, reloc))
      return true;
  }
  return false;
}

void emit_names(const Table *table, FILE *out) {
  fprintf(out, "%s#pragma once\n\n#include \"model/target.h\"\n\nenum {\n", banner);
  FOR_EACH_RELOC(reloc, table) {
    fprintf(out, "  R_%s = %u,\n", reloc->name, reloc->number);
  }
  FOR_EACH_RULE(rule, table) {
    fprintf(out, "  RULE_%s = %d,\n", rule->name, (int)(rule - table->rules) + 1);
  }
  fprintf(out, "};\n\nextern const RelocTable %s_table;\n", table->name);
}

void emit_ranges(const Table *table, FILE *out) {
  fprintf(out, "#name\tnumber\tvalue\tfield\tsize\tminimum\tmaximum\talignment\tflags\n");
  FOR_EACH_RELOC(reloc, table) {
    if (reloc->is_internal || !reloc->is_checked || !reloc->field)
      continue;
    i64 step = reloc->alignment;
    fprintf(out, "%s%s\t%u\t%s\t%s\t%u\t%lld\t%lld\t%lld\t", table->prefix, reloc->name,
            reloc->number, reloc->value_text, reloc->field->name, reloc->field->size,
            (reloc->minimum + step - 1) & -step, reloc->maximum & -step, step);
    for (u32 i = 0; i < reloc->flag_count; i++)
      fprintf(out, "%s%s", i ? "," : "", reloc->flags[i]);
    fprintf(out, "%s\n", reloc->flag_count ? "" : "-");
  }
}

// When the scan may pass over a relocation against an ordinary address.
static const char *quiet_class(const Table *table, const Reloc *reloc) {
  if (reloc->is_refused || reloc->is_internal)
    return "SCAN_REFUSED";
  FOR_EACH_RULE(rule, table) {
    if (rule->stage == AT_SCAN && !rule->for_special && rule_starts_from(rule, reloc))
      return "SCAN_RULES";
  }
  if (has_flag(reloc, "RELOC_USES_GOT_BASE"))
    return "SCAN_ALWAYS";
  const char *source = reloc->source ? reloc->source->name : "LABEL";
  if (equal_strings(source, "S") || equal_strings(source, "PLT") || equal_strings(source, "OWN"))
    return has_flag(reloc, "RELOC_ABSOLUTE") && !has_flag(reloc, "RELOC_LOW") ? "SCAN_IF_PIC"
                                                                              : "SCAN_QUIET";
  return equal_strings(source, "LABEL") ? "SCAN_QUIET" : "SCAN_ALWAYS";
}

static void emit_descriptors(const Table *table, FILE *out) {
  fprintf(out, "static const RelocInfo table_relocs[] = {\n");
  FOR_EACH_RELOC(reloc, table) {
    fprintf(out, "  [R_%s] = {\"%s%s\", %s, %u, %u, %s, 0", reloc->name, table->prefix, reloc->name,
            reloc->source ? reloc->source->constant : "SOURCE_NONE", field_size(reloc),
            reloc->alignment, quiet_class(table, reloc));
    for (u32 i = 0; i < reloc->flag_count; i++)
      fprintf(out, " | %s", reloc->flags[i]);
    if (reloc->is_checked)
      fprintf(out, ", %lldLL, %lldLL},\n", reloc->minimum, reloc->maximum);
    else
      fprintf(out, ", INT64_MIN, INT64_MAX},\n");
  }
  fprintf(out, "};\n\nstatic const RelocRule table_rules[] = {\n  {0},\n");
  FOR_EACH_RULE(rule, table) {
    fprintf(out, "  {\"%s\", %s, %lld, %lld, %lld, R_%s, %lld, %lld},\n", rule->name,
            stage_constants[rule->stage], rule->keep, rule->remove, rule->eat, rule->as->name,
            rule->move, rule->addend);
  }
  fprintf(out, "};\n\n");
}

static void emit_field_writer(const Field *field, FILE *out) {
  fprintf(out, "UNUSED ALWAYS_INLINE void table_put_%s(u8 *out, u64 value) {\n", field->name);
  if (field->kind == FIELD_HOOK) {
    fprintf(out, "  put_%s_field(out, value);\n}\n\n", field->name);
    return;
  }
  if (field->kind != FIELD_SET)
    fprintf(out, "  value = get_bytes(out, %u) %c value;\n", field->size,
            field->kind == FIELD_ADD ? '+' : '-');
  if (field->slice_count) {
    u64 kept = ~0ULL;
    fprintf(out, "  value =");
    for (const Slice *slice = field->slices; slice < field->slices + field->slice_count; slice++) {
      kept &= ~(bits(~0ULL, slice->unit_high, slice->unit_low) << slice->unit_low);
      fprintf(out, " bits(value + %#llx, %u, %u) << %u |", slice->bias, slice->value_high,
              slice->value_low, slice->unit_low);
    }
    fprintf(out, " (get_bytes(out, %u) & %#llxULL);\n", field->size, kept);
  }
  fprintf(out, "  put_bytes(out, %u, value);\n}\n\n", field->size);
}

static void emit_field_reader(const Field *field, FILE *out) {
  u32 width = field->slice_count ? 0 : 8 * field->size;
  fprintf(out, "sign_extend(0");
  for (const Slice *slice = field->slices; slice < field->slices + field->slice_count; slice++) {
    width = MAX(width, slice->value_high + 1);
    fprintf(out, " | bits(get_bytes(in, %u), %u, %u) << %u", field->size, slice->unit_high,
            slice->unit_low, slice->value_low);
  }
  if (!field->slice_count)
    fprintf(out, " | get_bytes(in, %u)", field->size);
  fprintf(out, ", %u)", width);
}

static void emit_field_switches(const Table *table, FILE *out) {
  fprintf(out, "static void table_put_field(u8 *out, u32 type, u64 value) {\n  switch (type) {\n");
  FOR_EACH_RELOC(reloc, table) {
    if (reloc->field)
      fprintf(out, "  case R_%s: table_put_%s(out, value); return;\n", reloc->name,
              reloc->field->name);
  }
  fprintf(out, "  }\n}\n\nstatic i64 table_get_field(const u8 *in, u32 type) {\n");
  fprintf(out, "  switch (type) {\n");
  FOR_EACH_RELOC(reloc, table) {
    if (!reloc->field || reloc->field->kind == FIELD_HOOK)
      continue;
    fprintf(out, "  case R_%s: return ", reloc->name);
    emit_field_reader(reloc->field, out);
    fprintf(out, ";\n");
  }
  fprintf(out, "  }\n  return 0;\n}\n\n");
}

// With `copy`, a hook gets a copy of the site, so that the caller's can stay in registers.
static void emit_value(const Table *table, const Reloc *reloc, bool copy, FILE *out) {
  if (table->word_size == 4)
    fprintf(out, reloc->is_unsigned ? "(u64)(u32)" : "(u64)(i64)(i32)");
  fprintf(out, "(");
  if (reloc->hook)
    fprintf(out, "%s(%s, ", reloc->hook, copy ? "(const Site[]){*site}" : "site");
  fprintf(out, "%s%s", reloc->source ? reloc->source->code : "0",
          reloc->has_addend ? " + (u64)site->addend" : "");
  if (reloc->hook)
    fprintf(out, ")");
  if (reloc->base)
    fprintf(out, " - %s", reloc->base);
  fprintf(out, ")");
}

static void emit_value_switch(const Table *table, FILE *out) {
  fprintf(out, "static u64 table_value(const Site *site, u32 type) {\n  switch (type) {\n");
  FOR_EACH_RELOC(reloc, table) {
    if (!reloc->source)
      continue;
    fprintf(out, "  case R_%s: return ", reloc->name);
    emit_value(table, reloc, false, out);
    fprintf(out, ";\n");
  }
  fprintf(out, "  }\n  return 0;\n}\n\n");
}

static void emit_quick_apply(const Table *table, FILE *out) {
  fprintf(out, "ALWAYS_INLINE bool table_apply_quickly(const Site *site, u32 type, u64 room) {\n"
               "  u64 value;\n  switch (type) {\n");
  FOR_EACH_RELOC(reloc, table) {
    if (reloc->is_refused || reloc->is_internal || has_rules(table, reloc, AT_WRITE))
      continue;
    fprintf(out, "  case R_%s:\n", reloc->name);
    if (reloc->field) {
      fprintf(out, "    if (UNLIKELY(room < %u)) return false;\n    value = ", reloc->field->size);
      emit_value(table, reloc, true, out);
      fprintf(out, ";\n    if (UNLIKELY(!reloc_fits(&table_relocs[R_%s], value))) return false;\n",
              reloc->name);
      fprintf(out, "    table_put_%s(site->out, value);\n", reloc->field->name);
    }
    fprintf(out, "    return true;\n");
  }
  fprintf(out, "  }\n  return false;\n}\n\n");
}

static void emit_rule_fit(const Table *table, const Rule *rule, FILE *out) {
  fprintf(out, "static inline bool table_fits_%s(const Site *original) {\n", rule->name);
  fprintf(out, "  Site moved = *original, *site = &moved;\n");
  fprintf(out, "  site->place += %lld;\n  site->addend += %lld;\n", rule->move, rule->addend);
  fprintf(out, "  return reloc_fits(&table_relocs[R_%s], ", rule->as->name);
  emit_value(table, rule->as, false, out);
  fprintf(out, ");\n}\n\n");
}

static void emit_matcher(const Table *table, Stage stage, FILE *out) {
  FOR_EACH_RULE(rule, table) {
    if (rule->stage == stage && stage != AT_SCAN)
      emit_rule_fit(table, rule, out);
  }
  fprintf(out, "static inline u8 table_choose_%s_rule(const Site *site) {\n", stage_names[stage]);
  fprintf(out, "  switch (site->reloc->type) {\n");
  FOR_EACH_RELOC(reloc, table) {
    if (!has_rules(table, reloc, stage))
      continue;
    fprintf(out, "  case R_%s:\n", reloc->name);
    FOR_EACH_RULE(rule, table) {
      if (rule->stage != stage || !rule_starts_from(rule, reloc))
        continue;
      // The bytes that the rule touches must exist, whatever its guards check.
      i64 end = MAX(rule->keep + rule->remove, rule->move + field_size(rule->as));
      fprintf(out, "    if (site_has(site, %lld, %lld)", MAX(-rule->move, 0), MAX(end, 0));
      for (u32 i = 0; i < rule->guard_count; i++)
        fprintf(out, " && %s(site)", rule->guards[i]);
      if (stage != AT_SCAN)
        fprintf(out, " && table_fits_%s(site)", rule->name);
      fprintf(out, ") return RULE_%s;\n", rule->name);
    }
    fprintf(out, "    return 0;\n");
  }
  fprintf(out, "  }\n  return 0;\n}\n\n");
}

static void emit_rewriter(const Table *table, FILE *out) {
  fprintf(out, "static inline void table_emit(UNUSED const Site *site, u8 rule) {\n");
  fprintf(out, "  switch (rule) {\n");
  FOR_EACH_RULE(rule, table) {
    if (rule->emit)
      fprintf(out, "  case RULE_%s: %s(site); return;\n", rule->name, rule->emit);
  }
  fprintf(out, "  }\n}\n\n");
}

void emit_code(const Table *table, FILE *out) {
  fprintf(out, "%s\n", banner);
  emit_descriptors(table, out);
  for (u32 i = 0; i < table->field_count; i++)
    emit_field_writer(&table->fields[i], out);
  emit_field_switches(table, out);
  emit_value_switch(table, out);
  emit_quick_apply(table, out);
  for (Stage stage = AT_SCAN; stage <= AT_WRITE; stage++)
    emit_matcher(table, stage, out);
  emit_rewriter(table, out);
  fprintf(out,
          "#include \"model/reloc_loops.inc\"\n\n"
          "const RelocTable %s_table = {table_relocs, LENGTH(table_relocs), table_rules,\n"
          "  LENGTH(table_rules),\n"
          "  table_scan, table_apply, table_choose_layout_rule, table_value, table_put_field,\n"
          "  table_get_field};\n",
          table->name);
}
