# Builds Carina without root, and without Debian:
#   conda env create -f environment.yml && conda activate carina && ./dev build
name: carina
channels: [conda-forge, nodefaults]
dependencies:
  # Tools
  - gxx_linux-64=12 # On Arm: gxx_linux-aarch64 and sysroot_linux-aarch64.
  - sysroot_linux-64=2.28
  - ccache
  - cmake>=3.25
  - ninja
  - nodejs>=20
  - pkg-config
  - python
  - pip
  # Libraries. Where later versions have another interface, the version is Debian 12's.
  - cli11
  - flatbuffers
  - fmt=9
  - libboost-devel
  - libgrpc=1.51
  - libhiredis
  - libprotobuf=3.21
  - libsqlite
  - minizip
  - onnx # For its schema alone.
  - prometheus-cpp
  - zlib
  # Tests
  - benchmark
  - gmock
  - gtest
  - numpy
