#!/usr/bin/env bash
# same_bytes.sh CARINA OTHER_CARINA: two builds must make the same file of every conformance case on every profile, or
# both refuse it. The second runs on three threads, and the first on one.
set -euo pipefail
cases=$(realpath "$(dirname "$0")/../cases")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# digests CARINA THREADS: a line for each case and profile.
digests() {
  local out model profile accelerator system mode optimise
  out=$(mktemp -d -p "$work")
  for model in "$cases"/*/*/model.t* ${CARINA_TEST_DATA:+"$CARINA_TEST_DATA"/models/*/model.t*}; do
    while read -r profile accelerator system mode optimise; do
      echo -n "${model#"$cases"/} $profile "
      if "$1" compile "$model" -o "$out/npu.tflite" --threads "$2" \
        --accelerator-config "$accelerator" --system-config "$system" --memory-mode "$mode" --optimise "$optimise" &>/dev/null; then
        cksum -a sha256 <"$out/npu.tflite"
      else
        echo "exit $?"
      fi
    done < <(tail -n +2 "$cases/profiles.tsv")
  done
}

unset CARINA_SERVER
digests "$1" 1 >"$work/first" &
first=$!
digests "$2" 3 >"$work/second"
wait $first
diff "$work/first" "$work/second"
echo "The same $(grep -c SHA256 "$work/first") artifacts, and the same $(grep -c ' exit ' "$work/first") refusals"
