#!/usr/bin/env bash
# The programs for Arm64 under qemu-user, and those for Windows under Wine, must write the bytes that x86-64's write.
source tests/deploy/common.sh

checkout=$PWD
for archive in build/carina-*-linux-x86_64.tar.gz build-linux-aarch64/carina-*.tar.gz build-windows-x86_64/carina-*.zip; do
  (cd "$work" && cmake -E tar xf "$checkout/$archive")
done
for system in linux-x86_64 linux-aarch64 windows-x86_64; do mv "$work"/carina-*-$system/bin "$work/bin-$system"; done
export WINEPREFIX=$work/wine WINEDEBUG=-all LANG=C.UTF-8
unset CARINA_SERVER LC_ALL
wineboot --init &>/dev/null
trap 'wineserver --kill || true; clean_up' EXIT # It ends the processes of this prefix alone.

# Each runs a program of its archive.
linux-x86_64() { "$work/bin-linux-x86_64/$1" "${@:2}"; }
linux-aarch64() { qemu-aarch64 "$work/bin-linux-aarch64/$1" "${@:2}"; }
windows-x86_64() { wine "$work/bin-windows-x86_64/$1.exe" "${@:2}"; }

same_float_functions() {
  local flags=(-std=c++20 -O2 -ffp-contract=off -static tests/deploy/float_functions.cc) library=libraries/lib/libfloat_functions.a
  g++ "${flags[@]}" -o "$work/floats"
  aarch64-linux-gnu-g++ "${flags[@]}" build-linux-aarch64/$library -o "$work/floats-aarch64"
  x86_64-w64-mingw32-g++-posix "${flags[@]}" build-windows-x86_64/$library -o "$work/floats.exe"
  "$work/floats" >"$work/floats.txt"
  qemu-aarch64 "$work/floats-aarch64" | diff "$work/floats.txt" -
  wine "$work/floats.exe" | diff --strip-trailing-cr "$work/floats.txt" -
}

threads_end_on_windows() {
  x86_64-w64-mingw32-g++-posix -std=c++20 -O2 -static -D_WIN32_WINNT=0x0A00 -I. -isystem build-windows-x86_64/libraries/include \
    tests/deploy/many_loops.cc core/base/executor.cc -lws2_32 -o "$work/loops.exe"
  timeout 10m wine "$work/loops.exe"
}

# Every case, each on one profile in turn.
print_manifest() {
  local model profiles index=0 accelerator system mode optimise
  mapfile -t profiles < <(tail -n +2 tests/cases/profiles.tsv)
  for model in tests/cases/*/*/model.{tflite,tosa,onnx}; do
    [[ -f $model ]] || continue
    read -r _ accelerator system mode optimise <<<"${profiles[index++ % ${#profiles[@]}]}"
    echo "../${model#tests/} -o artifacts/$index.tflite -a $accelerator --system-config $system --memory-mode $mode --optimise $optimise"
  done
}

# write_files SYSTEM: fills a folder of that name with what its programs write and print.
write_files() (
  mkdir "$work/$1"
  print_manifest >"$work/$1/manifest"
  cd "$work/$1"
  local model='modèle 模型 🙂.tflite'
  "$1" carina example -o "$model"
  "$1" carina compile "$model" -o 'dossier é/npu.tflite' --header npu.h --board openmv-hp >summary.txt
  "$1" carina compile "$model" -o 'dossier é/npu.tflite' -a u85-256 -q # Replaces the file.
  "$1" carina compile "$model" -o - -a u65-256 -q | cat >piped.tflite
  "$1" carina compile "$model" -o npu.npz -q
  head -c "$("$1" carina inspect "$model" --json | awk -F '"' '/size_bytes/ && !seen++ {print $4}')" /dev/zero | tr '\0' '\n' >input.bin
  "$1" carina run piped.tflite --input input.bin --output output.npy
  "$1" carina verify "$model" piped.tflite >verdict.txt
  "$1" carina sweep "$model" --csv >sweep.csv
  "$1" carina-vela "$model" --verbose-performance >vela.txt
  # Some cases are there to be refused.
  "$1" carina batch manifest &>/dev/null || echo $? >batch-status.txt
)

same_float_functions
threads_end_on_windows
cp -r tests/cases "$work"
write_files linux-x86_64
count=$(find "$work/linux-x86_64/artifacts" -type f | wc -l)
((count > 500))
for system in windows-x86_64 linux-aarch64; do
  write_files $system
  diff -r "$work/linux-x86_64" "$work/$system"
  echo "$system wrote the same files, among them $count artifacts"
done

cd "$work/linux-x86_64"
linux-x86_64 carina example
# fails_with TEXT COMMAND...
fails_with() { ! "${@:2}" 2>error.txt && grep "$1" error.txt; }
fails_with 'has no gRPC' windows-x86_64 carina compile example.tflite -o remote.tflite --server 127.0.0.1:7460
fails_with 'would overwrite' windows-x86_64 carina compile example.tflite -o EXAMPLE.tflite
windows-x86_64 carina compile example.tflite -o NUL -q
[[ ! -e NUL ]]

"$work/bin-linux-x86_64/carina-server" --listen 127.0.0.1:0 --http 127.0.0.1:0 --cache-dir cache --log-level error >ports &
started+=($!)
await grep Dashboard ports
linux-aarch64 carina compile example.tflite -o remote.tflite -a u65-256 -q --server "$(awk '/gRPC/ {print $3}' ports)"
cmp remote.tflite piped.tflite
