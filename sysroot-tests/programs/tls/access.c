// Reaches its own thread-local variables, and TARGET, in the TLS model MODEL.
// The functions are NAME_own and NAME_target.

#ifndef MODEL
#define MODEL "global-dynamic"
#endif

#define JOIN(a, b) a##b
#define NAMED(name, suffix) JOIN(name, suffix)
#define TLS __attribute__((tls_model(MODEL))) _Thread_local

static TLS int own = 3;
static TLS long own_zero[600];
extern TLS int TARGET;

int NAMED(NAME, _own)(void) {
  return ++own + ++own_zero[599];
}

int *NAMED(NAME, _target)(void) {
  return &TARGET;
}
