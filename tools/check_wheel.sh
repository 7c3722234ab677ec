#!/usr/bin/env bash
# Build the sdist and from it the wheel, install that in a clean environment outside the checkout,
# and use it as a new user would.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

python3 -m venv env
env/bin/pip install --quiet build
env/bin/python -m build --outdir dist "$project" > /dev/null
env/bin/pip install --quiet dist/*.whl

env/bin/npuops lab mine --copy-only
diff -r --exclude='.*' "$project/notebooks" mine
env/bin/jupyter execute mine/00_start.ipynb
samples=$(env/bin/python -c 'from npuops import samples; print(samples.FOLDER)')
env/bin/npuops align "$samples/austen_0880.npz" --audio "$samples/austen_0880.wav" -o page.html | grep 'loss 0.0318'
test -s page.html -a -s "$samples/LICENSE.pocketsphinx" -a -e "$samples/../py.typed"
echo "The wheel works."
