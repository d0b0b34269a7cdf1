// Loads plugin.so, unless the program is static.

#include "library.h"
#include <dlfcn.h>

void load_plugin(void) {
#ifndef STATIC
  void *plugin = dlopen("./plugin.so", RTLD_LAZY);
  CHECK(plugin);
  int (*entry)(void) = (int (*)(void))dlsym(plugin, "plugin_entry");
  CHECK(entry && entry() == 1000 + 6 + 101 + 1);
  CHECK(*(int *)dlsym(plugin, "plugin_tls") == 6);
  CHECK(dlclose(plugin) == 0);
  printf("dlopen ");
#endif
}
