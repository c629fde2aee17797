#!/bin/bash
profiler=bin/ckProfiler
op=$1
run() {
  $profiler "$op" "$2" "$3" 0 1 0 1 "$1" 96 72 -1 -1 100 "$4"
}
sizes=(16 40)
for m in "${sizes[@]}"; do run "$m" "$2" "$3" "$8"; done
