// A Lua module whose every call goes back into the interpreter that loaded it.
#include <lauxlib.h>

static int twice(lua_State *state) {
  lua_pushinteger(state, 2 * luaL_checkinteger(state, 1));
  return 1;
}

int luaopen_module(lua_State *state) {
  lua_pushcfunction(state, twice);
  return 1;
}
