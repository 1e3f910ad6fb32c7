# shellcheck shell=sh
# Sourced by bin/test, after redis.sh.

install_test_packages() {
  # Each program that a test runs, and the Debian package that has it.
  missing=
  for need in chromium:chromium chromedriver:chromium-driver prometheus:prometheus node:nodejs npm:npm \
    cc:gcc shellcheck:shellcheck systemd-analyze:systemd docker-compose:docker-compose; do
    command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
  done
  [ -f /usr/include/dlfcn.h ] || missing="$missing libc6-dev"
  for module in redis celery; do
    /usr/bin/python3 -c "import $module" 2>/dev/null || missing="$missing python3-$module"
  done
  if [ -n "$missing" ] && ! install_missing; then
    echo "respool: could not install$missing; the tests that need them will fail" >&2
  fi
}

install_missing() {
  command -v apt-get >/dev/null || return 1
  echo "respool: the tests need these Debian packages; installing them:$missing" >&2
  as_root apt-get -qq update || return 1
  # shellcheck disable=SC2086 # One word per package.
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends $missing >/dev/null || return 1
  # The package starts a service that listens on every address. The tests start their own Prometheus, on loopback.
  case $missing in
  *prometheus*) [ ! -d /run/systemd/system ] || as_root systemctl disable --now prometheus ;;
  esac
}

# The largest tests hold 10,000 connections in each of two JVMs.
# shellcheck disable=SC3045 # Every shell in use has ulimit -n.
raise_descriptor_limit() {
  ulimit -n "$(ulimit -Hn)" 2>/dev/null || ulimit -n 12000 2>/dev/null || true
  descriptors=$(ulimit -n)
  if [ "$descriptors" != unlimited ] && [ "$descriptors" -lt 12000 ]; then
    echo "respool: ulimit -n cannot be raised past $descriptors; the tests with 10,000 clients need 12000" >&2
  fi
}
