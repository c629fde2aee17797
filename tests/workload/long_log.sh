#!/usr/bin/env bash
# Prints 1 GB of cuBLASLt's log for 400 problems, in which the time and the pointers differ on every line.
awk '
function matrix(name, rows, columns) {
  return sprintf(" %s=0X7F%08X00 %sdesc=[type=R_16BF rows=%d cols=%d ld=%d]", name, ++address, name, rows, columns, rows)
}
BEGIN {
  for (call = 0; bytes < 1e9; ++call) {
    m = 256 * (1 + call % 20)
    n = 1 + int(call / 20) % 20
    line = "[2026-03-04 05:06:07." call "][cublasLt][41][Trace][cublasLtMatmul]" \
      matrix("A", 4096, m) matrix("B", 4096, n) matrix("C", m, n) matrix("D", m, n) \
      " computeDesc=[computeType=COMPUTE_32F scaleType=R_32F transa=OP_T] beta=0 outOfPlace=1 stream=0X0"
    bytes += length(line) + 1
    print line
  }
}'
