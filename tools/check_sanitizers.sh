#!/usr/bin/env bash
# Runs the C++ kernels against a naive oracle under the address and undefined-behaviour sanitizers, on every
# instruction set of this processor. Needs CMake, make, and GCC or Clang with their binutils.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

# Unoptimised, because instrumenting the inlined butterflies at -O1 takes minutes.
cmake -S . -B "$build" -DHSCORE_CHECK_KERNELS=ON -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS="-O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all" >/dev/null
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}" >/dev/null
"$build/check_kernels"

# The linker keeps one copy of a function that several objects define. If that were an AVX copy, the baseline
# would crash on an older processor. So an AVX object may export code only from its own namespace.
for isa in avx2 avx512; do
  [ -d "$build/CMakeFiles/kernels_$isa.dir" ] || continue
  find "$build/CMakeFiles/kernels_$isa.dir" -name '*.o' -exec nm --demangle --defined-only {} + >"$build/symbols"
  grep -q "hscore::$isa::" "$build/symbols"
  if grep -E ' [TW] ' "$build/symbols" | grep -v -e "hscore::$isa::" -e __clang_call_terminate; then
    echo "$isa: the functions above could replace the baseline's own" >&2
    exit 1
  fi
  echo "$isa: shares no function with the baseline"
done
