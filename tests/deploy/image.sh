#!/usr/bin/env bash
# Builds the image from the .deb, on a bare Debian root that has none of its dependencies, and uses it. Needs root.
source tests/deploy/common.sh

make_bare_root "$work/bare"

export BUILDAH_ISOLATION=chroot
buildah=(buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs)
base=$("${buildah[@]}" from scratch)
"${buildah[@]}" add -q "$base" "$work/bare" /
"${buildah[@]}" commit -q --rm "$base" localhost/base
mkdir "$work/context"
cp build/carina_*.deb "$work/context"
"${buildah[@]}" build -q --pull-never --build-arg BASE=localhost/base --build-arg PACKAGE=prebuilt -t localhost/carina \
  -f deploy/Containerfile "$work/context"

# shellcheck disable=SC2016 # The shell in the container expands these.
"${buildah[@]}" run "$("${buildah[@]}" from --pull-never localhost/carina)" bash -euc '
  [[ $(id -u) == 65532 ]]
  cd /var/cache/carina
  exec 3< <(exec carina-server --listen 127.0.0.1:0 --http 127.0.0.1:0)
  trap "kill $!" EXIT
  read -r _ _ address <&3
  carina example
  carina compile example.tflite -o npu.tflite --server "$address"
  carina verify example.tflite npu.tflite'
