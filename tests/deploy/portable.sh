#!/usr/bin/env bash
# Uses the wheels and the archive in a bare root of Debian 11, and the archive in a root that is empty. Needs root.
source tests/deploy/common.sh

if [[ ${1-} == inside ]]; then
  python3 -m venv --system-site-packages /venv
  unshare --net /venv/bin/pip install --quiet --no-index /packages/carina-*.whl
  uses_the_wheel /venv /opt/bin
  serves_and_compiles /opt/bin

  [[ ! -e /venv/bin/vela ]]
  unshare --net /venv/bin/pip install --quiet --no-index --find-links /packages 'carina[vela]'
  /venv/bin/vela "$work/example.tflite" --output-dir "$work/extra" >/dev/null
  /venv/bin/carina verify "$work/example.tflite" "$work/extra/example_vela.tflite"

  # Names are looked up without the modules of this older glibc.
  echo '127.0.0.1 localhost farm' >/etc/hosts
  echo 'hosts: compat [!SUCCESS=return] files' >/etc/nsswitch.conf
  /opt/bin/carina-server --listen localhost:0 --http localhost:0 --cache-dir "$work/other" --log-level error >"$work/named" &
  started+=($!)
  await grep Dashboard "$work/named"
  port=$(awk '/gRPC/ {sub(/.*:/, "", $3); print $3}' "$work/named")
  /opt/bin/carina compile "$work/example.tflite" -o "$work/npu.tflite" -q --server "farm:$port"
  exit
fi

mkdir "$work/empty"
tar -xf build/carina-*-linux-x86_64.tar.gz --strip-components=1 -C "$work/empty"
chroot "$work/empty" /bin/carina example
chroot "$work/empty" /bin/carina compile example.tflite -o npu.tflite -q
chroot "$work/empty" /bin/carina verify example.tflite npu.tflite

root=$work/old
make_bare_root "$root" bullseye --include=curl,python3-numpy,python3-venv
mkdir "$root"/{packages,tests}
cp build/*.whl "$root/packages"
cp -r tests/{deploy,python} "$root/tests"
tar -xf build/carina-*-linux-x86_64.tar.gz --strip-components=1 -C "$root/opt"
in_root "$root" env LANG=C.UTF-8 tests/deploy/portable.sh inside
