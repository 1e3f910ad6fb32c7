# shellcheck shell=bash
# Gets the tests of the installed Redis from Debian's source package. Sourced by bin/conformance.

# Sets `version`, and `suite` to the folder that holds tests/.
fetch_suite() {
  [[ $(redis-server --version) =~ \ v=([0-9.]+)\ .*build=([0-9a-f]+) ]] || fail "needs Debian's redis-server on PATH"
  version=${BASH_REMATCH[1]}
  suite=$root/.cache/conformance/$version-${BASH_REMATCH[2]}
  install_missing tclsh:tcl dpkg-source:dpkg-dev
  [[ -d $suite/tests ]] && return

  echo "Fetching the source of Debian's redis $version into ${suite#"$root"/}" >&2
  # apt gets its own copy of the system's sources, as deb-src, and its own lists: the system's stay as they are.
  local apt=$suite/apt list
  rm -rf "$apt"
  mkdir -p "$apt"/{sources,lists/partial,cache}
  for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    [[ -f $list ]] || continue
    sed -E 's/^Types:.*/Types: deb-src/; /^deb-src /d; s/^deb /deb-src /' "$list" >"$apt/sources/${list##*/}"
  done
  local options=(-qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$apt/sources"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache")
  (cd "$apt" && apt-get "${options[@]}" update && apt-get "${options[@]}" source redis) >"$suite/apt.log" 2>&1 ||
    fail "could not fetch the source of redis: $(tail -3 "$suite/apt.log")"
  [[ -d $apt/redis-$version ]] || fail "the redis-server on PATH is $version, but Debian's source is of another version"
  mv "$apt/redis-$version/tests" "$suite/tests"
  rm -rf "$apt"
}
