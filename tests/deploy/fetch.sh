#!/usr/bin/env bash
# Builds the committed tree as part of another project, with FetchContent from a git URL, and uses it.
source tests/deploy/common.sh

build/bin/carina example -o "$work/model.tflite"
cmake -S tests/deploy/consumer -B "$work/consumer" -G Ninja -DMODEL="$work/model.tflite" \
  -DCARINA_URL="file://$PWD" -DCARINA_COMMIT="$(git rev-parse HEAD)"
cmake --build "$work/consumer" -j "$(nproc)"
"$work/consumer/consumer" "$work/model.tflite"
cmake --install "$work/consumer" --prefix "$work/installed" >/dev/null
serves_and_compiles "$work/installed/bin"
