// The library's thread-local variables.

_Thread_local int in_library = 41;
__attribute__((visibility("hidden"))) _Thread_local int hidden_in_library = 42;
