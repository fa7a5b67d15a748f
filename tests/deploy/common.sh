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

# make_bare_root FOLDER [SUITE [OPTION...]]: the smallest Debian, 12 by default, from the mirror that apt uses here.
make_bare_root() {
  local mirror
  # shellcheck disable=SC2016 # These are apt's variables.
  mirror=$(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' | awk '$2 == "bookworm" && !seen++ {print $1}')
  debootstrap --variant=minbase "${@:3}" "${2:-bookworm}" "$1" "$mirror" >/dev/null
}

# in_root FOLDER COMMAND...: runs it there, with a bare environment. The mounts end with their namespace.
in_root() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  unshare --mount bash -euc '
    mount --rbind /dev "$0/dev"
    mount -t proc proc "$0/proc"
    chroot "$0" env -i HOME=/root LANG="${LANG-}" PATH=/usr/sbin:/usr/bin:/bin "$@"' "$@"
}

# uses_the_wheel ENVIRONMENT SERVER_FOLDER: checks a Python environment that has Carina, from the shell and from Python.
uses_the_wheel() (
  local tests=$PWD/tests
  cd "$work"
  # The package finds its programs although the environment is not active.
  "$1/bin/python" -c 'import carina; carina.compile(carina.example()).save("python.tflite")'
  PATH=$1/bin:$PATH:$2
  carina example -o example.tflite
  carina compile example.tflite -o npu.tflite -q
  cmp npu.tflite python.tflite
  python -c 'import carina; open("zeros.bin", "wb").write(bytes(carina.inspect("npu.tflite")["inputs"][0]["size_bytes"]))'
  carina run npu.tflite --input zeros.bin
  carina verify example.tflite npu.tflite
  carina-vela example.tflite >/dev/null
  carina verify example.tflite output/example_vela.tflite
  python -B "$tests/python/api_test.py"
)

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
