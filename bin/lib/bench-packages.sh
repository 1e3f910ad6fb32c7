# shellcheck shell=bash
# Sourced by bin/bench and bin/conformance, after redis.sh.

# install_missing PROGRAM:DEBIAN-PACKAGE...
install_missing() {
  local pair missing=()
  for pair; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
  done
  ((${#missing[@]} == 0)) && return
  echo "Installing Debian's ${missing[*]}" >&2
  as_root apt-get update -qq >&2 && as_root apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2 && return
  echo "Could not install ${missing[*]}; do that, and run this again" >&2
  return 2
}
