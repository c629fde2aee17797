#!/usr/bin/env bash
# ship.sh BUILD TARGET WORKLOAD...: warms a cache with every GPU hidden and exports it, then runs the workloads from
# that file on this machine's GPU, in cache_only and with no compiler.
set -euo pipefail
build=$1 target=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
TIMEFORMAT='%R s'

warm() { CUDA_VISIBLE_DEVICES='' HIP_VISIBLE_DEVICES='' "$build/gemmjit" warm --target "$target" --cache "$work/own.db" "$@"; }
time warm "$@"
time warm "$@"
"$build/gemmjit" cache export --cache "$work/own.db" "$work/shipped.db"
chmod a-w "$work/shipped.db"
time GEMMJIT_MODE=cache_only GEMMJIT_COMPILER=$work/no-compiler GEMMJIT_CACHE=$work/new.db \
  GEMMJIT_SYSTEM_CACHE=$work/shipped.db "$build/cache_replay" "$@" 2>"$work/warnings"
if grep . "$work/warnings"; then exit 1; fi
