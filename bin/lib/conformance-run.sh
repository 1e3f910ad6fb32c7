# shellcheck shell=bash
# Runs one file of Redis's tests against a server of its own. Sourced by bin/conformance.

free_port() {
  tclsh <<<'set s [socket -server {} -myaddr 127.0.0.1 0]; puts [lindex [fconfigure $s -sockname] 2]'
}

# await_pong PORT LOG
await_pong() {
  local try
  for ((try = 0; try < 300; try++)); do
    [[ $(timeout 5 redis-cli -p "$1" ping 2>/dev/null) == PONG ]] && return
    sleep 0.1
  done
  fail "nothing answers on port $1: $(tail -5 "$2")"
}

stop_jobs() {
  local pids
  mapfile -t pids < <(jobs -p)
  ((${#pids[@]} == 0)) || kill "${pids[@]}" 2>/dev/null || true
  wait
}

# The names of the tests that passed in a log, sorted, once for each time that they passed.
passes() {
  LC_ALL=C sed -nE 's/^\[ok\]: (.*) \([0-9]+ ms\)$/\1/p' "$1" | LC_ALL=C sort
}

# run_file direct|proxy FILE SLOT LOG-PREFIX. Runs in a job of its own, whose exit it traps.
run_file() {
  local via=$1 file=$2 slot=$3 prefix=$4 port data
  servers=()
  trap 'stop_servers; stop_jobs' EXIT
  data=$(mktemp -d -p "$scratch")

  port=$(free_port)
  redis-server --bind 127.0.0.1 --port "$port" --dir "$data" --save '' \
    --enable-debug-command yes --enable-protected-configs yes >"$prefix.redis.log" 2>&1 &
  servers+=($!)
  await_pong "$port" "$prefix.redis.log"

  if [[ $via == proxy ]]; then
    local upstream=$port
    port=$(free_port)
    "$root/bin/respool" --upstream "redis://127.0.0.1:$upstream" --listen "127.0.0.1:$port" \
      --admin 127.0.0.1:0 --allow debug "${proxy_flags[@]}" >"$prefix.proxy.log" 2>&1 &
    servers+=($!)
    await_pong "$port" "$prefix.proxy.log"
  fi

  # The harness talks to its own worker on a port near --baseport, so files that run at once each get a range.
  env -C "$suite" TERM=dumb timeout "$limit" tclsh tests/test_helper.tcl --host 127.0.0.1 --port "$port" \
    --durable --dont-clean --clients 1 --timeout "$stall" --baseport $((21111 + slot * 100)) \
    --tags '-slow -needs:repl' --single "unit/$file" >"$prefix.log" 2>&1 </dev/null &
  wait $! || true
  stop_servers
}

# A test may leave Redis in an endless script, where it ignores SIGTERM.
stop_servers() {
  ((${#servers[@]} == 0)) || { kill -KILL "${servers[@]}" && wait "${servers[@]}"; } 2>/dev/null || true
  servers=()
}
