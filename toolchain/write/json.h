// Text inside JSON.
#pragma once

#include "base/base.h"

// Adds a quoted string, or null. Bytes that are not UTF-8 become U+FFFD, and `<` is escaped so that
// the result may stand in an HTML script element.
void add_json_string(Buffer *json, const char *text);
// Adds a comma unless the next value is the first of its array.
void add_json_comma(Buffer *json);
