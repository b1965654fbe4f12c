#!/usr/bin/env bash
# installed.sh BUILD EXAMPLES CC: installs the C library, moves it, and runs the example both ways of finding it.
set -euo pipefail
build=$1 examples=$2
export CC=$3
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

for component in core library; do cmake --install "$build" --component "$component" --prefix first; done
mv first prefix
libraries=$(dirname "$(find "$PWD/prefix" -name libfuse_graph.so)")

cmake -S "$examples" -B with-cmake -DCMAKE_PREFIX_PATH="$PWD/prefix"
cmake --build with-cmake
with-cmake/read_digit "$examples/digits.onnx" | grep "shows a 7"

read -ra flags < <(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs fuse-graph)
"$CC" -std=c99 -pedantic -Wall -Wextra -Werror "$examples/read_digit.c" "${flags[@]}" -o with-pkg-config
LD_LIBRARY_PATH=$libraries ./with-pkg-config "$examples/digits.onnx" | grep "shows a 7"

# Another symbol, such as LIBXSMM's stub for sgemm_, could take the place of one of the host's.
symbols=$(nm --dynamic --defined-only --just-symbols "$libraries/libfuse_graph.so")
if grep -v '^fg_' <<<"$symbols"; then exit 1; fi
symbols=$(nm --dynamic --defined-only --just-symbols "$libraries"/libfuse_graph_core-*.so)
if grep -vE '^_Z[A-Z]+2fg' <<<"$symbols"; then exit 1; fi
