# shellcheck shell=bash
# Gets a server, and its tests from Debian's source package. Sourced by bin/conformance.

# Puts the `package` of Debian's suite `release` first on PATH, under Redis's names.
fetch_server() {
  local home=$cache_home/$release-$package tool
  [[ -d $home ]] || unpack_debian "$home" "$release" "$package" >&2 || fail "could not fetch $package from Debian $release"
  mkdir -p "$home/as-redis"
  for tool in server cli; do
    printf '#!/bin/sh\nexec "${0%%/as-redis/*}/bin/%s" "$@"\n' "$package-$tool" >"$home/as-redis/redis-$tool"
    chmod +x "$home/as-redis/redis-$tool"
  done
  PATH=$home/as-redis:$PATH
  # Valkey's tests look for their own programs even when they are given a running server.
  export VALKEY_BIN_DIR=$home/bin
}

# Sets `version`, and `suite` to the folder that holds tests/.
fetch_suite() {
  [[ $(redis-server --version) =~ \ v=([0-9.]+)\ .*build=([0-9a-f]+) ]] || fail "needs Debian's redis-server on PATH"
  version=${BASH_REMATCH[1]}
  suite=$root/.cache/conformance/$version-${BASH_REMATCH[2]}
  install_missing tclsh:tcl dpkg-source:dpkg-dev
  [[ -d $suite/tests ]] && return

  echo "Fetching the source of Debian's $package $version into ${suite#"$root"/}" >&2
  # apt gets its own copy of the system's sources, as deb-src, and its own lists: the system's stay as they are.
  local apt=$suite/apt list
  rm -rf "$apt"
  mkdir -p "$apt"/{sources,lists/partial,cache}
  [[ -z $release ]] || debian_source deb-src "$release" >"$apt/sources/$release.list"
  for list in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    [[ -z $release && -f $list ]] || continue
    sed -E 's/^Types:.*/Types: deb-src/; /^deb-src /d; s/^deb /deb-src /' "$list" >"$apt/sources/${list##*/}"
  done
  local options=(-qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$apt/sources"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache")
  (cd "$apt" && apt-get "${options[@]}" update && apt-get "${options[@]}" source "$package") >"$suite/apt.log" 2>&1 ||
    fail "could not fetch the source of $package: $(tail -3 "$suite/apt.log")"
  [[ -d $apt/$package-$version ]] || fail "the server is $version, but Debian's source is of another version"
  mv "$apt/$package-$version/tests" "$suite/tests"
  rm -rf "$apt"
}
