GlobalParameters:
  KernelTime: True
BenchmarkProblems:
  -
    - OperationType: GEMM
      DataType: h
      HighPrecisionAccumulate: True
      TransposeA: True
      TransposeB: False
      Batched: True
    - ForkParameters:
        - MatrixInstruction:
          - [32, 32, 8, 1, 1, 2, 1, 2, 2]
          - [16, 16, 16, 1, 1, 1, 3, 4, 1]
        - DepthU: [32]
        - GlobalSplitU: [1, 2]
      BenchmarkFinalParameters:
        - ProblemSizes:
          - Exact: [96, 40, 2, 72]
          - Exact: [96, 40, 1, 72, 104, 100, 80, 8]
  -
    - OperationType: GEMM
      DataType: s
    - BenchmarkFinalParameters:
        - ProblemSizes:
          - Range: [[64, 64, 64, 512], 0, [24]]
