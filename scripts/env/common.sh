# shellcheck shell=bash
# Chooses, builds and enters the test environment. Sourced by `run` and `install`.

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=$(realpath -m "${XLD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/xld}")
root=$cache/root
marker=/etc/xld-test-root
mapfile -t required < <(grep '^[a-z]' "$checkout/scripts/env/packages")

say() {
  echo "xld: $*" >&2
}

# missing_in ROOT PACKAGE...: prints the packages that are not installed under ROOT.
missing_in() {
  local status=$1/var/lib/dpkg/status
  shift
  [[ -f $status ]] || status=/dev/null
  awk -v wanted="$*" '
    $1 == "Package:" { package = $2 }
    $1 == "Status:" && $4 == "installed" { installed[package] = 1 }
    END {
      count = split(wanted, names)
      for (i = 1; i <= count; i++) if (!(names[i] in installed)) print names[i]
    }' "$status"
}

# True if this system has every tool, or is the root itself.
environment_is_here() {
  [[ -e $marker || -z $(missing_in / "${required[@]}") ]]
}

# host_install PACKAGE...
host_install() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  say "installing on this system: $*"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "$@" >&2
}

# The root is unpacked from a tar stream so that its files belong to the user, whichever way
# mmdebstrap gains its privileges. It takes its final name only when complete.
build_root() {
  local options=('--aptopt=APT::Sandbox::User "root"') setting
  say "this system lacks some test tools, so a Debian 13 root will be built in $root"
  say "that downloads about 700 MB from Debian and takes 3 GB of disk, once: ${required[*]}"
  while read -r setting; do
    options+=("--aptopt=$setting")
  done < <(apt-config dump Acquire::Check-Valid-Until Acquire::Check-Date)
  rm -rf "$root.partial"
  mkdir "$root.partial"
  mmdebstrap --variant=apt --format=tar --include="${required[*]}" "${options[@]}" trixie - |
    tar -x -C "$root.partial" --anchored --exclude='./dev/*'
  sed -n 's/^deb /deb-src /p' "$root.partial/etc/apt/sources.list" \
    >"$root.partial/etc/apt/sources.list.d/sources.list"
  mv "$root.partial" "$root"
}

# Sets `enter` to the words that run a command in the root.
set_enter_command() {
  local path
  enter=(bwrap --bind "$root" / --dev /dev --proc /proc --ro-bind /sys /sys --dir "$HOME")
  for path in /tmp /dev/shm "${TMPDIR:-/tmp}" "$checkout" "$cache"; do
    enter+=(--bind "$path" "$path")
  done
  [[ $PWD == / || $PWD =~ ^/(usr|etc|var)(/|$) ]] || enter+=(--bind "$PWD" "$PWD")
  for path in /etc/resolv.conf /etc/hosts; do
    enter+=(--ro-bind-try "$path" "$path")
  done
  ((EUID != 0)) || enter+=(--cap-add ALL)
  enter+=(--setenv PATH /usr/local/bin:/usr/bin:/usr/sbin --setenv XLD_CACHE "$cache"
    --setenv LC_ALL C.UTF-8 --unsetenv LANGUAGE --chdir "$PWD")
}

# add_packages PACKAGE...: installs those that the environment lacks.
add_packages() {
  local missing admin=(env DEBIAN_FRONTEND=noninteractive)
  mapfile -t missing < <(missing_in "$base" "$@")
  ((${#missing[@]})) || return 0
  if [[ ! -e $base$marker ]]; then
    host_install "${missing[@]}"
    return
  fi
  say "downloading from Debian into $root: ${missing[*]}"
  ((EUID == 0)) || admin+=(FAKEROOTDONTTRYCHOWN=1 fakeroot)
  (
    flock 9
    "${enter[@]}" "${admin[@]}" apt-get update -qq
    "${enter[@]}" "${admin[@]}" apt-get install -qq --no-install-recommends -o Dpkg::Use-Pty=0 \
      -o DPkg::Lock::Timeout=600 "${missing[@]}"
  ) 9>"$cache/lock" </dev/null >&2
}

# Makes the environment complete. Sets `base` to its top directory, and `enter`.
prepare_environment() {
  mkdir -p "$cache"
  base='' enter=()
  if ! environment_is_here; then
    if ! command -v bwrap >/dev/null || { [[ ! -d $root ]] && ! command -v mmdebstrap >/dev/null; }; then
      host_install bubblewrap debian-archive-keyring fakechroot fakeroot mmdebstrap uidmap
    fi
    base=$root
    set_enter_command
    if [[ ! -e $root$marker ]]; then
      (
        flock 9
        [[ -d $root ]] || build_root
        touch "$root$marker"
        "${enter[@]}" apt-get update -qq
      ) 9>"$cache/lock" </dev/null >&2
    fi
  fi
  add_packages "${required[@]}"
}
