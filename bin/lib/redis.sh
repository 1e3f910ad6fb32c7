# shellcheck shell=sh
# Source this file, then call ensure_redis. It leaves a redis-server or valkey-server on PATH, or returns 1.

have_redis() {
  command -v redis-server >/dev/null || command -v valkey-server >/dev/null
}

ensure_redis() {
  have_redis && return 0
  redis_home=${XDG_CACHE_HOME:-${HOME:-.}/.cache}/respool/redis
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
    unpack_debian_redis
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

# Unpacks the packages into the user's cache. That needs no root, and unlike an install starts no service on port 6379.
unpack_debian_redis() (
  mkdir -p "${redis_home%/*}" && draft=$(mktemp -d "$redis_home.XXXXXX") || exit
  trap 'rm -rf "$draft"' EXIT
  mkdir -p "$draft/lists/partial" "$draft/archives/partial" "$draft/redis/bin" || exit
  # Only the system's settings for reaching its mirrors are wanted, not its hooks, which need root.
  printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' >"$draft/apt.conf"
  set -- -qq -c "$draft/apt.conf" -o "Dir::State::Lists=$draft/lists" -o "Dir::Cache=$draft" \
    -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)"
  apt-get "$@" update || exit
  apt-get "$@" install -y --download-only --reinstall --no-install-recommends redis-server redis-tools || exit
  for package in "$draft"/archives/*.deb; do
    dpkg-deb -x "$package" "$draft/redis" || exit
  done
  for tool in redis-server redis-cli redis-benchmark; do
    cat >"$draft/redis/bin/$tool" <<'WRAPPER'
#!/bin/sh
home=${0%/bin/*}
for folder in "$home"/usr/lib/*-linux-* "$home"/lib/*-linux-*; do
  export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$home/usr/bin/${0##*/}" "$@"
WRAPPER
    chmod +x "$draft/redis/bin/$tool"
  done
  [ -d "$redis_home" ] || mv "$draft/redis" "$redis_home"
  echo "respool: Redis is unpacked in $redis_home"
)
