# Builds the wheels and archives of a tag, and keeps them with the run. It publishes nothing.
# NOT RUN: this workflow has never run, and Carina has never been built on macOS.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux-and-windows:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: ./dev package deb linux-x86_64 linux-aarch64 windows-x86_64
      - run: ./dev test-deploy cross
      - uses: actions/upload-artifact@v4
        with:
          name: linux-and-windows
          path: |
            build/*.deb
            build*/*.whl
            build*/carina-*.tar.gz
            build*/carina-*.zip

  macos:
    runs-on: macos-26 # An earlier libc++ has no std::stop_token.
    defaults:
      run:
        shell: bash -leo pipefail {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: carina
          create-args: >-
            cli11 cmake flatbuffers fmt=9 libboost-devel libprotobuf-static=3.21 ninja numpy onnx pip pkg-config zlib
      - name: Build
        run: |
          # The linker prefers a shared library, unless it finds the static one in an earlier folder.
          mkdir static && cp "$CONDA_PREFIX"/lib/lib{protobuf,z}.a static
          cmake --preset macos-arm64 -DCMAKE_EXE_LINKER_FLAGS="-L$PWD/static"
          cmake --build build-macos-arm64
          cmake --install build-macos-arm64 --component programs --strip --prefix carina-macos-arm64
          if otool -L carina-macos-arm64/bin/* | grep @rpath; then exit 1; fi
      - name: Package
        run: |
          cp -R README.md LICENSE docs carina-macos-arm64
          cat "$MAMBA_ROOT_PREFIX"/pkgs/{cli11,flatbuffers,fmt,libboost-headers,libprotobuf-static,onnx,zlib}-*/info/licenses/* \
            >carina-macos-arm64/THIRD-PARTY.txt
          CARINA_STAGE=carina-macos-arm64 CARINA_PLATFORM=macosx_26_0_arm64 pip wheel --no-deps --wheel-dir out .
          tar -czf out/carina-macos-arm64.tar.gz carina-macos-arm64
      - name: Try the wheel
        run: |
          pip install out/*.whl
          python -c 'import carina; model = carina.example(); carina.verify(model, carina.compile(model))'
      - uses: actions/upload-artifact@v4
        with:
          name: macos
          path: out
