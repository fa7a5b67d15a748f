#!/usr/bin/env bash
# libraries.sh TARGET: makes build-TARGET/libraries, with the static libraries that the preset TARGET needs and that
# Debian 12 does not install. All come from Debian's packages, through an apt of its own, so the system is left alone.
set -euo pipefail
target=$1
packaging=$(realpath "$(dirname "$0")")
prefix=$(dirname "$packaging")/build-$target/libraries
recipe=$(cat "$packaging"/{libraries.sh,glibc_float.h,mingw_fma.c} | cksum)
[[ $(cat "$prefix/recipe" 2>/dev/null) != "$recipe" ]] || exit 0

echo "Making the libraries for $target" >&2
rm -rf "$prefix"
mkdir -p "$prefix"/{include,lib,work/lists/partial}
cd "$prefix/work"

private_apt() {
  apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$PWD" \
    -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" "$@"
}

# unpack_source PACKAGE: into a folder of that name.
unpack_source() {
  private_apt source --download-only "$1"
  dpkg-source --extract "$1"_*.dsc "$1" &>/dev/null
}

# build_with_cmake FOLDER OPTION...
build_with_cmake() {
  cmake -S "$1" -B "$1/out" -G Ninja --install-prefix "$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE='-O1 -DNDEBUG' -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "${@:2}" >/dev/null
  cmake --build "$1/out" --target install >/dev/null
}

# A cross compiler must not see the rest of /usr/include.
link_header_only_libraries() { ln -s /usr/include/{boost,CLI,fmt} "$prefix/include"; }

# build_float_functions TRIPLE [SOURCE...]
# Tables of activations are computed with tanhf() and its like, whose last bit differs between C libraries, and within
# glibc where multiplications and additions are fused. This gives the results of glibc on x86-64, as TFLite has them.
build_float_functions() {
  unpack_source glibc
  mkdir stubs
  touch stubs/{fix-int-fp-convert-zero,libm-alias-{finite,float},math-{barriers,narrow-eval,underflow},math_private,nan-high-order-bit}.h
  local folder=glibc/sysdeps/ieee754/flt-32
  "$1-gcc" -c -O2 -Werror=implicit-function-declaration -ffp-contract=off -fno-builtin -D__CRT__NO_INLINE -include "$packaging/glibc_float.h" -Istubs -I$folder \
    $folder/{e_{expf,exp2f_data,logf,logf_data,powf,powf_log2_data},s_{cosf,erff,expm1f,sinf,sincosf_data,tanhf},math_errf}.c "${@:2}"
  "$1-ar" rcs "$prefix/lib/libfloat_functions.a" ./*.o
}

# On Windows, g++ 12.2 makes a std::filesystem::path from Latin-1, and gives it back as UTF-8. This copy of its header is
# found first, and takes UTF-8.
mend_path_header() {
  mkdir "$prefix/include/bits"
  sed 's/: std::codecvt<wchar_t, char, std::mbstate_t>/: std::codecvt_utf8_utf16<wchar_t>/' \
    "$(x86_64-w64-mingw32-g++-posix -print-file-name=include)/c++/bits/fs_path.h" >"$prefix/include/bits/fs_path.h"
}

# Debian has zlib for Windows, but not minizip.
build_minizip_for_windows() {
  private_apt download libz-mingw-w64-dev
  dpkg-deb --extract libz-mingw-w64-dev_*.deb zlib
  cp zlib/usr/x86_64-w64-mingw32/include/*.h "$prefix/include"
  cp zlib/usr/x86_64-w64-mingw32/lib/libz.a "$prefix/lib"
  unpack_source minizip
  install -D -m 644 -t "$prefix/include/minizip" minizip/{ioapi,unzip,zip}.h
  x86_64-w64-mingw32-gcc-posix -c -O1 -DNOCRYPT -I"$prefix/include" minizip/{ioapi,unzip,zip}.c
  x86_64-w64-mingw32-ar rcs "$prefix/lib/libminizip.a" {ioapi,unzip,zip}.o
  mkdir -p "$prefix/lib/pkgconfig"
  printf '%s\n' 'Name: minizip' 'Description: ZIP archives' 'Version: 1' 'Libs: -lminizip -lz' >"$prefix/lib/pkgconfig/minizip.pc"
}

# shellcheck disable=SC2016 # These are apt's variables.
apt-get indextargets --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' 'Component: main' | sort -u |
  awk '{print "deb " $0} $2 == "bookworm" {print "deb-src " $0}' >sources.list
private_apt update

case $target in
  linux-x86_64)
    unpack_source prometheus-cpp
    build_with_cmake prometheus-cpp -DENABLE_{PULL,PUSH,TESTING}=OFF -DUSE_THIRDPARTY_LIBRARIES=OFF
    ;;
  linux-aarch64)
    link_header_only_libraries
    build_float_functions aarch64-linux-gnu
    private_apt download lib{absl,c-ares,flatbuffers,grpc,grpc++,minizip,protobuf,re2,ssl}-dev zlib1g-dev
    for package in *.deb; do dpkg-deb --extract "$package" root; done
    cp -r root/usr/include/* "$prefix/include"
    cp -r root/usr/include/aarch64-linux-gnu/* "$prefix/include"
    cp -r root/usr/lib/aarch64-linux-gnu/{*.a,pkgconfig} "$prefix/lib"
    ;;
  windows-x86_64)
    link_header_only_libraries
    build_float_functions x86_64-w64-mingw32 "$packaging/mingw_fma.c"
    mend_path_header
    unpack_source flatbuffers
    cp -r flatbuffers/include "$prefix"
    x86_64-w64-mingw32-g++-posix -c -O1 -I"$prefix/include" flatbuffers/src/{reflection,util}.cpp
    x86_64-w64-mingw32-ar rcs "$prefix/lib/libflatbuffers.a" reflection.o util.o
    build_minizip_for_windows
    unpack_source protobuf
    build_with_cmake protobuf -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix \
      -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix -Dprotobuf_{BUILD_TESTS,BUILD_PROTOC_BINARIES,WITH_ZLIB}=OFF
    ;;
  *) echo "Unknown target '$target'" >&2 && exit 2 ;;
esac

rm -rf "$prefix/work"
echo "$recipe" >"$prefix/recipe"
