# shellcheck shell=bash
# For scripts that run from the root of the checkout. $work is a folder that is removed at the end, and the processes
# listed in $started are stopped.
set -euo pipefail

work=$(mktemp -d)
chmod 755 "$work"
started=()
clean_up() {
  ((${#started[@]} == 0)) || kill -KILL "${started[@]}" 2>/dev/null || true
  wait 2>/dev/null
  rm -rf --one-file-system "$work"
}
trap clean_up EXIT

# Repeats a command until it succeeds, for up to two minutes.
await() {
  for _ in {1..240}; do
    "$@" &>/dev/null && return
    sleep 0.5
  done
  "$@"
}

# make_bare_root FOLDER: the smallest Debian 12, from the mirror that apt uses here.
make_bare_root() {
  local mirror
  # shellcheck disable=SC2016 # These are apt's variables.
  mirror=$(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' | awk '$2 == "bookworm" && !seen++ {print $1}')
  debootstrap --variant=minbase bookworm "$1" "$mirror" >/dev/null
}

# serves_and_compiles BIN_FOLDER: checks the programs of an installation.
serves_and_compiles() {
  "$1/carina-server" --listen 127.0.0.1:0 --http 127.0.0.1:0 --cache-dir "$work/cache" --log-level error >"$work/ports" &
  started+=($!)
  await grep Dashboard "$work/ports"
  "$1/carina" example -o "$work/example.tflite"
  "$1/carina" compile "$work/example.tflite" -o "$work/npu.tflite" -q --server "$(awk '/gRPC/ {print $3}' "$work/ports")"
  "$1/carina" verify "$work/example.tflite" "$work/npu.tflite"
  curl -fsS --noproxy '*' -o "$work/app.js" "$(awk '/Dashboard/ {print $3}' "$work/ports")app.js"
  grep -q 'Compile a model' "$work/app.js"
}
