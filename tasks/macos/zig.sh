#!/usr/bin/env bash
# zig.sh cc|c++ ARGUMENT...: zig as a compiler for macOS. It has its own words for a CPU's features.
set -euo pipefail

words=("$1" -target "aarch64-macos.${MACOSX_DEPLOYMENT_TARGET}" -fno-sanitize=undefined -g0)
shift
for word; do
  if [[ "${word}" =~ ^-march=armv([89])\.([0-9])-a(.*) ]]; then
    # No Mac has SVE, which zig cannot take out of Armv9. Without it, 9.N is 8.N+5.
    minor=$((BASH_REMATCH[2] + 5 * (BASH_REMATCH[1] - 8)))
    word="-mcpu=apple_m1+v8_${minor}a${BASH_REMATCH[3]/+nosve/}"
  fi
  [[ "${word}" != -bundle ]] || word=-shared   # zig links no bundles
  words+=("${word}")
done
exec zig "${words[@]}"
