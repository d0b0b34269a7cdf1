// A function NAME that returns VALUE, plus the result of CALLS if that is set.
// The exit status of a program made of these shows which definitions the linker chose.

#ifndef VALUE
#define VALUE 0
#endif

#ifndef ATTRIBUTE
#define ATTRIBUTE used
#endif

#ifdef CALLS
int CALLS(void);
#else
#define CALLS() 0
#endif

__attribute__((ATTRIBUTE)) int NAME(void) {
  return VALUE + CALLS();
}
