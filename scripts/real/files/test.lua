-- Debian's Lua has no test suite; this touches each library, longjmp and dlopen.
package.cpath = "./?.so"
local twice = require "module"
assert(twice(21) == 42 and not pcall(twice, "x"))

local squares = coroutine.wrap(function()
  for i = 1, 100 do coroutine.yield(i * i) end
end)
local list = {}
for i = 1, 100 do list[i] = squares() end
table.sort(list, function(a, b) return a > b end)
assert(list[1] == 10000 and list[100] == 1)

assert(("a=1, b=2"):gsub("(%w)=(%w)", "%2=%1") == "1=a, 2=b")
assert(string.unpack("<i3", string.pack("<i3", -5)) == -5)
assert(utf8.len("déjà") == 4 and load("return 6 * 7")() == 42)
assert(("%.6f"):format(math.exp(math.log(2)) * math.sin(math.pi / 2)) == "2.000000")

local collected = false
setmetatable({}, {__gc = function() collected = true end})
collectgarbage()
assert(collected)

local file = assert(io.tmpfile())
file:write("12.5\n"):seek("set")
assert(file:read("n") == 12.5 and os.date("!%Y", 0) == "1970")
print(_VERSION, "ok")
