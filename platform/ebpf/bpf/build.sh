#!/bin/sh
# Compiles the objects that agent-sensor embeds. Needs clang, llvm and libbpf-dev.
set -eu
cd "$(dirname "$0")"
sum=$(cat kernel.h sensor.c | sha256sum | cut -d' ' -f1)
for arch in amd64 arm64; do
  clang -target bpfel -O2 -g -Wall -Werror -fdebug-compilation-dir=. \
    -DTARGET_$arch -DSOURCE_SUM="\"$sum\"" -c sensor.c -o $arch.o
  llvm-strip -g $arch.o
done
