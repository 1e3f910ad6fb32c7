# shellcheck shell=sh
# Source this file, then call ensure_redis. It leaves a redis-server or valkey-server on PATH, or returns 1.

cache_home=${XDG_CACHE_HOME:-${HOME:-.}/.cache}/respool

have_redis() {
  command -v redis-server >/dev/null || command -v valkey-server >/dev/null
}

ensure_redis() {
  have_redis && return 0
  redis_home=$cache_home/redis
  if [ ! -x "$redis_home/bin/redis-server" ]; then
    echo "respool: no redis-server or valkey-server is on PATH; fetching the distribution's package" >&2
    fetch_redis >&2 || true
  fi
  if [ -d "$redis_home/bin" ]; then export PATH="$PATH:$redis_home/bin"; fi
  have_redis && return 0
  echo "respool: could not fetch Redis; install redis-server or valkey-server, and run this again" >&2
  return 1
}

fetch_redis() {
  if command -v apt-get >/dev/null; then
    unpack_debian "$redis_home" "" redis
  elif command -v brew >/dev/null; then
    brew install redis
  elif command -v dnf >/dev/null; then
    as_root dnf install -y valkey || as_root dnf install -y redis
  elif command -v apk >/dev/null; then
    as_root apk add redis
  fi
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Prints the path of the newest server that Debian has, the Valkey of its testing suite, or returns 1.
# The copy is kept: delete its folder to get a later one.
newest_server() {
  newest_home=$cache_home/newest
  if [ ! -x "$newest_home/bin/valkey-server" ]; then
    command -v apt-get >/dev/null || return 1
    unpack_debian "$newest_home" testing valkey >&2 || return 1
  fi
  "$newest_home/bin/valkey-server" --version >/dev/null && echo "$newest_home/bin/valkey-server"
}

# debian_source deb|deb-src SUITE
# Prints the line of a sources.list for that suite, on the system's mirror.
debian_source() (
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') || exit
  echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main"
)

# unpack_debian FOLDER SUITE NAME
# Unpacks Debian's redis or valkey into a folder. That needs no root, and unlike an install starts no service on port 6379.
# An empty SUITE is the system's own. Another comes from the system's mirror, with all its libraries and its own loader.
unpack_debian() (
  home=$1 suite=$2 name=$3
  mkdir -p "${home%/*}" && draft=$(mktemp -d "$home.XXXXXX") || exit
  trap 'rm -rf "$draft"' EXIT
  mkdir -p "$draft/lists/partial" "$draft/archives/partial" "$draft/root/bin" || exit
  # Only the system's settings for reaching its mirrors are wanted, not its hooks, which need root.
  printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$draft/apt.conf"
  set -- -qq -c "$draft/apt.conf" -o "Dir::State::Lists=$draft/lists" -o "Dir::Cache=$draft" \
    -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)"
  if [ -n "$suite" ]; then
    debian_source deb "$suite" >"$draft/sources.list" || exit
    : >"$draft/status"
    set -- "$@" -o "Dir::Etc::SourceList=$draft/sources.list" -o Dir::Etc::SourceParts=/dev/null \
      -o "Dir::State::status=$draft/status"
  fi
  apt-get "$@" update || exit
  apt-get "$@" install -y --download-only --reinstall --no-install-recommends "$name-server" "$name-tools" || exit
  for package in "$draft"/archives/*.deb; do
    dpkg-deb -x "$package" "$draft/unpacked" || exit
  done
  for folder in usr lib; do
    [ ! -d "$draft/unpacked/$folder" ] || mv "$draft/unpacked/$folder" "$draft/root" || exit
  done
  for tool in server cli benchmark; do
    cat >"$draft/root/bin/$name-$tool" <<'WRAPPER'
#!/bin/sh
home=${0%/bin/*}
libraries=
for folder in "$home"/usr/lib/*-linux-*/ "$home"/lib/*-linux-*/; do libraries=$libraries${libraries:+:}$folder; done
for loader in "$home"/usr/lib/*-linux-*/ld-linux*; do
  [ ! -x "$loader" ] || exec "$loader" --library-path "$libraries" "$home/usr/bin/${0##*/}" "$@"
done
LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$home/usr/bin/${0##*/}" "$@"
WRAPPER
    chmod +x "$draft/root/bin/$name-$tool"
  done
  [ -d "$home" ] || mv "$draft/root" "$home"
  echo "respool: $name is unpacked in $home"
)
