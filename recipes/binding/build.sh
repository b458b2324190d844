#!/usr/bin/env bash
set -euo pipefail

cp -R "${RECIPE_DIR}"/{_llama_core.py,_guards,_pyinstaller} llama_cpp/
# Without CMake: the native code is libllama-core's.
"${PYTHON}" -m pip install . --no-deps --no-build-isolation --config-settings wheel.cmake=false
