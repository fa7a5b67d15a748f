# shellcheck shell=bash disable=SC2034 # ./dev uses the lists.
# What ./dev needs of the system, and how it comes by it. environment.yml lists the same for conda.

# Each is a Debian package. After a colon comes the program, or the file of an include folder, that shows it on any
# system; without one, that is a program of the package's name. "-" is for what only Debian needs.
build_packages=(
  ca-certificates:- ccache cmake g++:c++ git mold:- ninja-build:ninja pkg-config
  flatbuffers-compiler-dev:flatc protobuf-compiler:protoc protobuf-compiler-grpc:grpc_cpp_plugin
  libbenchmark-dev:benchmark/benchmark.h libboost-dev:boost/version.hpp libc-ares-dev:- libcli11-dev:CLI/App.hpp
  libflatbuffers-dev:flatbuffers/flatbuffers.h libfmt-dev:fmt/core.h libgmock-dev:gmock/gmock.h libgrpc++-dev:grpcpp/grpcpp.h
  libgtest-dev:gtest/gtest.h libhiredis-dev:hiredis/hiredis.h libminizip-dev:minizip/zip.h libonnx-dev:onnx/onnx.proto
  libprotobuf-dev:google/protobuf/message.h libre2-dev:- libsqlite3-dev:sqlite3.h libssl-dev:openssl/ssl.h
  prometheus-cpp-dev:prometheus/registry.h zlib1g-dev:zlib.h
)
test_packages=(
  chromium curl gcc-arm-none-eabi:arm-none-eabi-gcc libnewlib-arm-none-eabi:- openssl
  prometheus:promtool python3 python3-numpy:- redis-server
)
clang_packages=(clang-19 libclang-rt-19-dev:-)
lint_packages=(clang-format-19 clang-tidy-19 jq shellcheck)

# A conda environment that has a compiler has the libraries too.
can_use_apt() {
  [[ -z ${CONDA_PREFIX-} || ${CXX-} != "$CONDA_PREFIX"/* ]] && command -v apt-get >/dev/null && command -v dpkg-query >/dev/null
}

is_included() {
  # shellcheck disable=SC2086 # The flags are words.
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" ${CPPFLAGS-} -E -x c++ - &>/dev/null
}

is_present() {
  case $1 in
    -) ;;
    c++) command -v "${CXX:-c++}" >/dev/null ;;
    *.proto) compgen -G "${CONDA_PREFIX-}/lib/python*/site-packages/$1" >/dev/null || is_included "$1" ;;
    *.h | *.hpp) is_included "$1" ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# Fails with a list of the packages that this system lacks.
check_packages() {
  local package missing=()
  for package; do
    is_present "${package#*:}" || missing+=("$(printf '  %-30s %s' "${package#*:}" "${package%%:*}")")
  done
  ((${#missing[@]})) || return 0
  printf '%s\n' "These are missing. Beside each is the package that has it in Debian 12:" "${missing[@]}" \
    "Install them, or use conda, which needs no root: conda env create -f environment.yml && conda activate carina" >&2
  return 1
}

install_packages() {
  can_use_apt || {
    check_packages "$@"
    return
  }
  local package missing=() as_root=()
  for package in "${@%%:*}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "These packages are missing: ${missing[*]}. Install them as root, or use conda with environment.yml." >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
  # Debian starts these as services, but the tests want only their programs.
  for package in prometheus redis-server; do
    [[ ! -d /run/systemd/system || " ${missing[*]} " != *" $package "* ]] || "${as_root[@]}" systemctl disable --now "$package"
  done
}

install_build_packages() {
  command -v npm >/dev/null || set -- nodejs:node npm "$@"
  install_packages "${build_packages[@]}" "$@"
}
