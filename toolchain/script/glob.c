// Matching one name against one wildcard pattern.

#include "script/script.h"

#include <fnmatch.h>

bool has_wildcards(const char *text) {
  return strpbrk(text, "*?[") != NULL;
}

Glob compile_glob(const char *text) {
  size_t prefix = strcspn(text, "*?[\\");
  const char *rest = text + prefix;
  if (!*rest || !has_wildcards(rest))
    return (Glob){text, (u32)(prefix + strlen(rest)), GLOB_EXACT};
  GlobKind kind = GLOB_GENERAL;
  if (rest[0] == '*' && !rest[1])
    kind = prefix ? GLOB_PREFIX : GLOB_ANY;
  else if (rest[0] == '*' && !strpbrk(rest + 1, "*?[\\"))
    kind = GLOB_SUFFIX;
  return (Glob){text, (u32)prefix, kind};
}

// Several times quicker than fnmatch, which still gets the rare patterns with [ or \ in them.
static bool match_stars(const char *pattern, const char *name) {
  const char *after_star = NULL, *retry = NULL;
  for (;;) {
    if (*pattern == '*') {
      after_star = ++pattern;
      if (!*pattern)
        return true;
    } else if (!*name) {
      return !*pattern;
    } else if (*pattern == *name || *pattern == '?') {
      pattern++;
      name++;
      continue;
    } else if (after_star) {
      pattern = after_star;
      name = retry + 1;
    } else {
      return false;
    }
    if (*pattern != '*' && *pattern != '?' && !(name = strchr(name, *pattern)))
      return false;
    retry = name;
  }
}

bool match_glob(const Glob *glob, const char *name) {
  if (glob->kind == GLOB_ANY)
    return true;
  if (glob->kind == GLOB_EXACT)
    return equal_strings(glob->text, name);
  if (strncmp(glob->text, name, glob->prefix_size) != 0)
    return false;
  if (glob->kind == GLOB_PREFIX)
    return true;
  const char *pattern = glob->text + glob->prefix_size, *rest = name + glob->prefix_size;
  if (glob->kind == GLOB_SUFFIX)
    return ends_with(rest, pattern + 1);
  return strpbrk(pattern, "[\\") ? fnmatch(pattern, rest, 0) == 0 : match_stars(pattern, rest);
}
