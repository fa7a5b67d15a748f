#!/usr/bin/env bash
# Builds the committed tree in the environment of environment.yml, as a user without rights, and uses its programs.
source tests/deploy/common.sh

micromamba create -qy -p "$work/env" -f environment.yml --always-copy
mkdir "$work/home"
git archive HEAD | tar -x -C "$work/home"
cp "$(command -v micromamba)" "$work"
chown -R nobody "$work/home"
# CI makes it a unity build, which is quicker.
setpriv --reuid nobody --regid nogroup --clear-groups env -C "$work/home" HOME="$work/home" PATH=/usr/bin:/bin CI=1 \
  "$work/micromamba" run -p "$work/env" ./dev build

serves_and_compiles "$work/home/build/bin"
# Of the system's libraries, they may use glibc alone.
ldd "$work"/home/build/bin/carina* | grep ' => /' | grep -vE " => $work/env/|lib(c|dl|m|pthread|resolv|rt)\.so|ld-linux" >"$work/foreign" || true
diff /dev/null "$work/foreign"
