#!/usr/bin/env bash
# Installs the committed tree from a git URL into a fresh Python environment, uses it, and then puts the stand-in for
# Vela beside a framework that pins Arm's. The build back end comes from Debian, so no index is asked.
source tests/deploy/common.sh

url=git+file://$PWD@$(git rev-parse HEAD)
install=("$work/venv/bin/pip" install --quiet --no-index --find-links /usr/share/python-wheels)
/usr/bin/python3 -m venv --system-site-packages "$work/venv"
"${install[@]}" "$url"
uses_the_wheel "$work/venv" "$PWD/build/bin"

# mock NAME VERSION LINE...: the source of a distribution, with further lines of its table [project].
mock() {
  mkdir -p "$work/$1"
  printf '%s\n' '[project]' "name = '$1'" "version = '$2'" "${@:3}" >"$work/$1/pyproject.toml"
}
mock framework 1.0 'dependencies = ["ethos-u-vela==5.1.0"]'
mock ethos-u-vela 5.1.0 'scripts = { vela = "ethosu.vela.vela:main" }'
mkdir -p "$work/ethos-u-vela/ethosu/vela"
touch "$work/ethos-u-vela/ethosu/vela/"{__init__,internals}.py
echo 'def main(): print("mock")' >"$work/ethos-u-vela/ethosu/vela/vela.py"
stand_in="$url#subdirectory=client/python"
vela=("$work/venv/bin/vela" "$work/example.tflite" --output-dir "$work/out")

"${install[@]}" "$work/ethos-u-vela" "$work/framework"
[[ $("${vela[@]}") == mock ]]

# In a folder of its own, the stand-in serves those who ask for it, and nothing is replaced.
"${install[@]}" --target "$work/beside" "$stand_in"
[[ $(PYTHONPATH=$work/beside "$work/beside/bin/vela" "${vela[@]:1}") == *'Network summary'* ]]
[[ $("${vela[@]}") == mock ]]

# In the environment it takes the place of Arm's, whole, and the pin still holds.
"${install[@]}" "$stand_in"
"${install[@]}" "$work/framework"
[[ $("${vela[@]}") == *'Network summary'* ]]
[[ -z $(find "$work/venv" -path '*/ethosu/vela/internals.py') ]]

"${install[@]}" --force-reinstall "$work/ethos-u-vela"
[[ $("${vela[@]}") == mock ]]
"$work/venv/bin/carina-vela" --version >/dev/null
