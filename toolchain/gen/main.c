// The table compiler: `tablegen TABLE BASE` writes BASE.h, BASE.inc and BASE.tsv.
#include "gen/table.h"

#include <limits.h>
#include <stdlib.h>

static void emit_file(const Table *table, const char *base, const char *suffix,
                      void (*emit)(const Table *, FILE *)) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s%s", base, suffix);
  FILE *out = fopen(path, "w");
  if (out)
    emit(table, out);
  if (!out || fclose(out) != 0) {
    perror(path);
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s TABLE BASE\n", argv[0]);
    return 2;
  }
  static Table table;
  read_table(&table, argv[1]);
  emit_file(&table, argv[2], ".tsv", emit_ranges);
  emit_file(&table, argv[2], ".inc", emit_code);
  emit_file(&table, argv[2], ".h", emit_names);
  return 0;
}
