#!/usr/bin/env bash
# Unpacks the .deb outside the checkout, uses its programs, and builds a project against it with find_package.
source tests/deploy/common.sh

dpkg-deb --extract build/carina_*.deb "$work/root"
serves_and_compiles "$work/root/usr/bin"
cmake -S tests/deploy/consumer -B "$work/consumer" -G Ninja -DCMAKE_PREFIX_PATH="$work/root/usr" -DMODEL="$work/example.tflite"
cmake --build "$work/consumer"
"$work/consumer/consumer" "$work/example.tflite"
