#!/usr/bin/env bats
# Reports about a link: why members came in, dependencies, the JSON map, the size report, the
# import library, and the archive that replays the link.
load lib/xld

MARKUP='</script><img src=x onerror=document.title=1><!--&amp;'

# Makes start.o, main.o and libparts.a; the program exits with 42.
program() {
  compile_program start.S
  compile main.c -ffunction-sections <<'END'
int first(void);
const char *volatile greeting = "a string that two objects have";
int main(void) { return first(); }
END
  compile first.c -ffunction-sections -fno-ipa-icf <<'END'
int second(void), twin(void);
const char *volatile echo = "a string that two objects have";
int unused(void) { return 99; }
int first(void) { return second() + twin() + (*echo != 'a'); }
END
  compile second.c -ffunction-sections -fno-ipa-icf <<'END'
extern const char *volatile greeting;
int second(void) { return *greeting - 'a' + 21; }
int twin(void) { return *greeting - 'a' + 21; }
END
  compile third.c <<<'int third(void) { return 3; }'
  tool ar rcs libparts.a first.o second.o third.o
  cat >rom.ld <<'END'
ENTRY(_start)
MEMORY { rom (rx) : ORIGIN = 0x400000, LENGTH = 4K  ram (rw) : ORIGIN = 0x800000, LENGTH = 1K }
SECTIONS {
  .text : { *(.text*) } >rom
  .rodata : { *(.rodata*) } >rom
  .data : { __global_pointer$ = .; *(.data* .sdata* .got*) } >ram AT>rom
  /DISCARD/ : { *(.eh_frame) }
}
END
}

@test "--why-extract names the reference behind each archive member" {
  program
  link_xld ld --why-extract=why.txt -u third -o app start.o main.o libparts.a
  assert_equal "$(sort why.txt | tr '\t' ' ')" "--undefined libparts.a(third.o) third
libparts.a(first.o) libparts.a(second.o) second
main.o libparts.a(first.o) first
reference extracted symbol"
  link_xld ld --why-extract=- -o app start.o main.o --whole-archive libparts.a
  assert_match '^--whole-archive.libparts\.a\(third\.o\)'
}

# ---- --dependency-file ----

dependencies() {
  sed -n 's/^  \([^ ]*\).*/\1/p' "$1" | sort -u
}

@test "--dependency-file lists the files that GNU ld lists" {
  program
  echo '{ global: main; };' >exports.map
  link_both ld --dependency-file=app.d -T rom.ld --version-script exports.map -o app \
    start.o main.o -L. -lparts
  assert_same dependencies app.d
}

@test "--dependency-file leaves out the objects that LTO makes" {
  compile main.c -flto <<<'int main(void) { return 0; }'
  link_xld cc -flto -Wl,--dependency-file=app.d -o app main.o
  assert_match '^main\.o$' "$(dependencies app.d)"
  dependencies app.d | xargs ls
}

@test "make reads odd names in a dependency file as they are" {
  program
  # shellcheck disable=SC2016
  for name in 'a b.o' '$(error).o' '#.o' 'a:b.o' 'a=b.o' '50%.o' 'a|b.o' '[x]*.o' 'a\ b.o'; do
    cp main.o "$name"
    link_xld ld --dependency-file=app.d -o 'my app' start.o "$name" libparts.a
    printf 'include app.d\nmy\\ app:\n\t@echo relink\n' >Makefile
    touch -d '+1 hour' 'my app'
    make -q 'my app' || fail "out of date with $name" "$(cat app.d)"
    touch -d '+2 hours' "$name"
    assert_equal "$(make -s 'my app')" relink
    rm "$name"
    assert_equal "$(make -s 'my app')" relink
  done
}

# ---- --map-json ----

# query EXPRESSION: prints a Python expression of `m`, the parsed map.json.
query() {
  python3 -c 'import json; m = json.load(open("map.json", encoding="utf-8"))
inputs = {i["name"]: i for s in m["sections"] for i in s["inputs"]}
symbols = [y for s in m["sections"] for i in s["inputs"] for y in i["symbols"]]
print('"$1"')'
}

json_map() {
  program
  link_xld ld -T rom.ld --gc-sections --icf=all --map-json=map.json --print-memory-usage -o app \
    start.o main.o libparts.a
  local usage=$output saved
  STATUS=42 run_xld app
  assert_equal "$(query '*sorted("%s %x %x" % (y["name"], int(y["address"], 16), y["size"])
                                 for y in symbols if y["size"]), sep="\n"')" \
    "$(tool nm --portability app | awk 'NF == 4 { print $1, $3, $4 }' | sort)"
  assert_equal "$(query '*(s["load_address"] != s["address"] for s in m["sections"][:3])')" \
    "False False True"
  assert_match "rom: +$(query 'm["regions"][0]["used"]') B" "$usage"
  assert_equal "$(query '*m["files"][inputs[".text.first"]["file"]].values()')" \
    "first.o libparts.a first main.o"
  assert_match '\.text\.unused gc' "$(query '*(r["name"] + " " + r["by"] for r in m["removed"])')"
  read -ra saved < <(query '*m["savings"].values()')
  assert_true "${saved[0]} == $(section_size first.o .text.unused)"
  assert_true "${saved[1]} == $(section_size second.o .text.twin)"
  assert_true "${saved[2]} >= 31 && ${saved[2]} <= 32"
  if [[ $ISA == riscv64 ]]; then assert_true "${saved[3]} > 0"; fi
}
each_isa "the JSON map agrees with the output" json_map

@test "a link that overflows a region still gets its reports" {
  program
  sed -i 's/4K/16/' rom.ld
  xld_fails 'overflowed by' ld -T rom.ld --map-json=map.json --size-report=size.html \
    --why-extract=why.txt -o app start.o main.o libparts.a
  assert_true "$(query 'm["regions"][0]["used"]') > 16"
  grep -q '"twin"' size.html
  grep -q second.o why.txt
}

# Makes odd.o, and an archive of it, with markup and stray bytes in every kind of name.
odd_names() {
  compile odd.s <<END
        .section ".$MARKUP", "a"
        .irp name, "$MARKUP", "größe", "bad$(printf '\377')"
        .globl "\\name"
"\\name": .skip 5000
        .size "\\name", 5000
        .endr
END
  cp odd.o '<b>"odd\.o'
  tool ar rcs '<i>.a' '<b>"odd\.o'
}

@test "names in the JSON map stay as they are" {
  odd_names
  link_xld ld -e0 --map-json=map.json -o app --whole-archive '<i>.a'
  assert_equal "$(query '*(ascii(y["name"]) for y in symbols)')" "'$MARKUP' 'gr\\xf6\\xdfe' 'bad\\ufffd'"
  assert_equal "$(query 'm["files"][1]["path"]')" '<b>"odd\.o'
}

# ---- --size-report ----

# browse PAGE <SCRIPT: runs the script in the loaded page, and leaves what it gave to `say` in $output.
browse() {
  local flags=(--headless --disable-gpu --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --user-data-dir="$PWD/profile")
  ((EUID)) || flags+=(--no-sandbox)
  cat "$1" - >test.html <<END
<script>
const say = (...words) => console.log("said " + words.join(" ") + " end");
const texts = selector => [...document.querySelectorAll(selector)].map(e => e.textContent).join("|");
addEventListener("load", async () => { $(cat) });
</script>
END
  output=$(HOME=$PWD timeout 120 chromium "${flags[@]}" --enable-logging=stderr \
    --window-size=1280,800 --virtual-time-budget=5000 --dump-dom "file://$PWD/test.html" 2>&1 >/dev/null)
  refute_match 'Uncaught|Content Security Policy'
  output=$(sed -n 's/.*"said \(.*\) end".*/\1/p' <<<"$output")
}

@test "the size report draws, zooms and searches in a browser, and shows markup as text" {
  program
  odd_names
  sed -i 's/4K/16K/' rom.ld
  link_xld ld -T rom.ld --gc-sections -u größe --size-report=size.html -o '<u>' \
    start.o main.o libparts.a '<i>.a'
  browse size.html <<'END'
say("title", document.title);
say("foreign", document.querySelectorAll("img, i, u, #map b, #list b").length);
say("regions", texts("#regions span"));
say("savings", texts("#savings b"));
say("first tile", $("map").firstChild.offsetWidth > 0.9 * $("map").offsetWidth);
$("map").children[2].click();
say("path", texts("#path button"));
say("list", texts("#list span"));
$("path").firstChild.click();
say("back", texts("#path button"));
$("search").value = "TWIN";
$("search").dispatchEvent(new Event("input"));
await new Promise(done => setTimeout(done, 500));
say("found", texts("#list button"));
END
  local line
  for line in 'title Size of <u>' 'foreign 0' 'first tile true' 'back Everything' \
    "path Everything|.$MARKUP|<i>.a|<b>\"odd\\.o" "list $MARKUP|4.9 KiB|größe|4.9 KiB|bad�|4.9 KiB" \
    "found twin$(($(symbol_size '<u>' twin))) B.text › libparts.a › second.o"; do
    grep -qxF "$line" <<<"$output" || fail "missing: $line" "$output"
  done
  assert_match '^regions rom\|14\.[0-9] KiB of 16\.0 KiB \(9[0-9.]+%\)\|ram\|16 B of 1\.0 KiB'
  assert_match '^savings 6 B\|0 B\|3[12] B\|0 B'
}

# ---- --out-implib ----

global_symbols() {
  readelf -W --symbols "$1" | awk '$5 != "LOCAL" && /^ *[0-9]+:/ { $1 = ""; print }' | sort
}

import_library() {
  compile_program start.S
  compile rom.c -fno-pie <<'END'
__attribute__((visibility("hidden"))) int secret(void) { return 1; }
__attribute__((weak)) int service(void) { return 42; }
const int table[] = {1, 2};
END
  echo 'SECTIONS { .rom 0x500000 : { *(.text .*rodata) } }' >rom.ld
  link_both ld -T rom.ld -e0 --out-implib=imports.o -o rom rom.o
  assert_same global_symbols imports.o
  tool objcopy -O binary -j .rom rom rom.bin
  compile image.s <<<$'.section .rom, "ax"\n.incbin "rom.bin"'
  compile main.c -fno-pie <<<'int service(void); int main(void) { return service(); }'
  link_both ld -Ttext-segment=0x400000 --section-start=.rom=0x500000 -o app start.o main.o image.o imports.o
  STATUS=42 run_both app
}
on_isas "$ISAS $ISAS_32" "code links against an image in ROM through --out-implib" import_library

# ---- --reproduce ----

replay() {
  mkdir elsewhere
  tar -C elsewhere -xf "$1.tar"
  cd "elsewhere/$1" || return
}

reproduce() {
  program
  local deep
  deep=$(printf 'a long name with "quotes"/%.0s' 1 2 3 4 5)
  mkdir -p "$deep" out
  tool ar rcsT "$deep/libthin.a" first.o second.o
  link_xld cc -Wl,--reproduce,link.tar -o "$PWD/out/app" main.o -L"$deep" -lthin -lm
  rm ./*.o
  mv out/app first-app
  replay link
  "$XLD" @response.txt
  cmp app ../../first-app
  [[ ! -e ../../out/app && ! -e link.tar ]] || fail "the replay wrote more than its output"
  find root -name crtn.o -delete
  run -1 "$XLD" @response.txt
  assert_match 'cannot find .*crtn\.o'
}
each_isa "--reproduce captures a link that replays from the copies alone" reproduce

@test "a replay finds a sysroot's files, and libraries that the environment led to" {
  program
  mkdir -p sysroot/lib private
  compile user.c -fPIC <<<'int third(void); int first(void) { return third(); }'
  link_xld ld -shared -soname libthird.so -o private/libthird.so third.o
  link_xld ld -shared -o sysroot/lib/libuser.so.1 user.o private/libthird.so
  echo 'INPUT(/lib/libuser.so.1)' >sysroot/lib/libuser.so
  LD_LIBRARY_PATH=$PWD/private link_xld ld --reproduce=link.tar --sysroot="$PWD/sysroot" \
    -o app start.o main.o -L=/lib -luser
  rm -r sysroot private
  replay link
  "$XLD" @response.txt
  cmp app ../../app
}

@test "--reproduce captures a link that fails" {
  program
  cp main.o again.o
  xld_fails 'multiple definition' ld --reproduce=bug.tar -o app start.o main.o again.o libparts.a
  local message=$output
  replay bug
  run -1 "$XLD" @response.txt
  assert_equal "$output" "$message"
}
