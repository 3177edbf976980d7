#!/bin/sh
# Usage: avx2_only.sh COMMAND...
# Runs a command, such as `neuro-perception bench depth`, as if the processor ended at AVX2.
set -eu
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cc -O2 -shared -fPIC "$(dirname "$0")/avx2_only.c" -o "$folder/avx2_only.so"
LD_PRELOAD="$folder/avx2_only.so" "$@"
