#!/usr/bin/env bash
# Cross-compiles the C++ kernels for 64-bit Arm, confirms that they use NEON, and checks their results under
# emulation, which says nothing about speed. On Debian: apt-get install cmake g++-aarch64-linux-gnu qemu-user
set -euo pipefail
cd "$(dirname "$0")/.."
for program in cmake aarch64-linux-gnu-g++ qemu-aarch64; do
  command -v "$program" >/dev/null ||
    { echo "$program is missing. On Debian: apt-get install cmake g++-aarch64-linux-gnu qemu-user" >&2; exit 2; }
done
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT

cmake -S . -B "$build" -DHSCORE_CHECK_KERNELS=ON -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_EXE_LINKER_FLAGS=-static >/dev/null
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}" >/dev/null

for source in csrc/kernels/*.cpp; do
  object="$build/CMakeFiles/kernels_baseline.dir/$source.o"
  count=$(aarch64-linux-gnu-objdump -d "$object" | grep -cE 'fml[as]\s+v[0-9]+\.(4s|2d)' || true)
  echo "$source: $count NEON multiply-adds"
  [ "$count" -gt 0 ] || exit 1
done
qemu-aarch64 "$build/check_kernels"
