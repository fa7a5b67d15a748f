#!/usr/bin/env bash
# Runs ./dev run and ./dev test on the committed tree in a bare Debian root, without the conformance cases. Needs root.
source tests/deploy/common.sh

root=$work/bare
make_bare_root "$root"
# What the network here may need.
cp /etc/resolv.conf /etc/hosts "$root/etc"
[[ ! -d /usr/local/share/ca-certificates ]] || cp -r /usr/local/share/ca-certificates "$root/usr/local/share"
# Installing a package must not start its service on this machine.
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"

# At the same path and in the same locale, a copy of the compiler's cache spares most of the build.
mkdir -p "$root$PWD" "$root/root/.cache"
git archive HEAD | tar -x -C "$root$PWD"
[[ ! -d ~/.cache/ccache ]] || cp -r ~/.cache/ccache "$root/root/.cache"

in_root "$root" env -C "$PWD" bash -c "./dev run && ./dev test"
