# Sourced by a launcher that starts its servers on free loopback ports. They end when the launcher does.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/probe-harness/$(basename "$here")
python=$cache/bin/python

refuse() {
  echo "$(basename "$0"): $1" >&2
  exit 2
}
(($#)) || refuse "give a command to run, such as bash."

is_installed() { cmp -s "$here/requirements.lock" "$cache/installed"; }
mark_installed() { cp "$here/requirements.lock" "$cache/installed"; }

# install_packages [CONDA_PACKAGE...]
install_packages() {
  command -v micromamba >/dev/null || refuse "put micromamba on the PATH."
  echo "Installing into $cache"
  rm -rf "$cache"
  micromamba create --quiet --yes --prefix "$cache" --channel conda-forge python=3.11 pip "$@"
  "$python" -m pip install --quiet --root-user-action ignore uv
  "$cache/bin/uv" pip install --quiet --no-deps --compile-bytecode --python "$python" \
    --requirements "$here/requirements.lock"
} >&2

run=$(mktemp -d)
pids=()
trap 'kill -9 "${pids[@]}" 2>/dev/null || true; wait "${pids[@]}" 2>/dev/null || true; rm -rf "$run"' EXIT

# free_ports COUNT
free_ports() {
  "$python" -c '
import socket, sys
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
print(*(server.getsockname()[1] for server in held))' "$1"
}

# start [NAME=VALUE...] PROGRAM [ARGUMENT...]
start() {
  env -i -C "$run" PATH=/usr/bin:/bin HOME="$run" TMPDIR="$run" LANG=C.UTF-8 TZ=UTC "$@" >>"$run/log" 2>&1 </dev/null &
  pids+=($!)
}

# wait_for COMMAND...: until it succeeds, while all the servers live.
wait_for() {
  local give_up=$((SECONDS + 180)) pid
  until "$@" 2>/dev/null; do
    for pid in "${pids[@]}"; do
      kill -0 "$pid" 2>/dev/null || give_up=0
    done
    if ((SECONDS > give_up)); then
      tail -20 "$run/log" >&2
      exit 3
    fi
    sleep 0.2
  done
}
