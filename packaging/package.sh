#!/usr/bin/env bash
# package.sh TARGET FOLDER: puts the programs of build-TARGET into an archive and a wheel in FOLDER, beside the wheel of
# the stand-in for Vela.
set -euo pipefail
target=$1 out=$(realpath -m "$2")
cd "$(dirname "$0")/.."
build=build-$target
name=carina-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")-$target
stage=$build/stage/$name

# The Debian packages whose code is in the programs.
bundled=(libboost1.74-dev libc6 libcli11-dev libflatbuffers-dev libfmt-dev libminizip-dev libonnx-dev libprotobuf-dev libstdc++-12-dev zlib1g-dev)
with_grpc=(libabsl-dev libc-ares-dev libgrpc-dev libre2-dev libssl-dev)
# A static program needs no glibc, so a wheel for Linux has the oldest tag that pip still knows everywhere.
case $target in
  linux-x86_64)
    bundled+=("${with_grpc[@]}" libhiredis-dev libsqlite3-dev prometheus-cpp-dev)
    platform=manylinux2014_x86_64
    ;;
  linux-aarch64)
    bundled+=("${with_grpc[@]}")
    platform=manylinux2014_aarch64
    ;;
  windows-x86_64)
    bundled+=(mingw-w64-common)
    platform=win_amd64
    ;;
esac

print_file() { printf '\n======== %s\n\n' "$1" && cat "$2"; }

third_party_notices() {
  cat <<'END'
Carina's programs contain code from the packages below. The source of each Debian package, in the version that is named,
is at https://snapshot.debian.org/. The GNU C Library is under the LGPL: to link the programs with a changed one, build
them from Carina's source with './dev package'.
END
  local package file
  for package in "${bundled[@]}"; do
    print_file "$(dpkg-query -W -f '${source:Package} ${source:Version}\n' "$package" | head -n 1)" "/usr/share/doc/$package/copyright"
  done
  for file in /usr/share/common-licenses/{Apache-2.0,GPL-3,LGPL-2.1}; do print_file "$file" "$file"; done
  [[ -d $build/client/web/node_modules ]] || return 0
  # esbuild only bundles the dashboard.
  find "$build/client/web/node_modules" -type f \( -iname 'licen[sc]e*' -o -name NOTICE \) -not -path '*esbuild*' | sort | while read -r file; do
    print_file "npm: ${file#*/node_modules/}" "$file"
  done
}

rm -rf "$build/stage"
mkdir -p "$out"
cmake --install "$build" --component programs --strip --prefix "$stage" >/dev/null
cp -r README.md LICENSE docs "$stage"
third_party_notices >"$stage/THIRD-PARTY.txt"

if [[ $target == windows-* ]]; then
  (cd "$build/stage" && cmake -E tar cf "$out/$name.zip" --format=zip "$name")
else
  tar -czf "$out/$name.tar.gz" --owner=0 --group=0 -C "$build/stage" "$name"
fi

rm -rf build-wheel client/python/build ./*.egg-info # setuptools would pack what an earlier run left there.
CARINA_STAGE=$stage CARINA_PLATFORM=$platform \
  /usr/bin/python3 -m pip wheel --quiet --no-index --no-deps --no-build-isolation --wheel-dir "$out" . ./client/python
ls "$out/$name".* "$out"/carina-*"$platform".whl "$out"/ethos_u_vela-*.whl
