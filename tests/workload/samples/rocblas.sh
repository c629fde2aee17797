#!/bin/bash
bench=../staging/rocblas-bench
K=72
for n in {40..120..40}; do
  ${bench} -f gemm -r s --transposeA T --transposeB N -m 200 -n "$n" -k $K --lda $K --ldb $K --ldc 200 -i "${ITERS:-5}" 2>&1 | tail -n 2
done
# ${bench} -f gemm -r s -m 1 -n 1 -k 1
${bench} -f gemm_strided_batched_ex -r h --compute_type s --transposeA N --transposeB T -m 196 -n 160 -k $((K * 2)) \
  --alpha -1.5 --beta 1 --lda 196 --stride_a 28224 --ldb 160 --stride_b 0 --ldc 196 --ldd 196 --batch 6
${bench} -f gemv -r s -m 64 -n 64
