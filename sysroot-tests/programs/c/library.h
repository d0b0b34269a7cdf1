// What main.c, library.c and plugin.c share.

#pragma once

#include "../check.h"

extern int library_data[4];
extern const char library_constant[];
extern _Thread_local int library_tls;
extern _Thread_local int program_tls;

int library_sum(void);
int library_bump_tls(void);
int library_ifunc(void);
void *library_address_of_sum(void);
void *library_address_of_puts(void);
int library_calls_hook(void);
int program_callback(int value);
void load_plugin(void);
