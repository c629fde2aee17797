/* gemmjit: D = activation(alpha * scale_a * scale_b * op(A) * op(B) + beta * C + bias) on an AMD or NVIDIA GPU, by a
 * kernel compiled for the problem at hand, with an epilogue of your own if you give one. docs/api.md is the manual.
 *
 * Every struct begins with its own size, and a field that is zero has its default. Where zero is itself a value that a
 * caller may mean, it is never taken for the default: sizes and strides are as written, `batch` counts only when
 * `batched` is set, and alpha and beta are given by pointer. Later releases add fields at the end only.
 *
 * Any thread may call any function at any time, but nothing may use an object while it is being destroyed. */
#ifndef GEMMJIT_GEMMJIT_H
#define GEMMJIT_GEMMJIT_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GEMMJIT_API __attribute__((visibility("default")))

/* Later releases may add statuses: take any that is not GEMMJIT_SUCCESS for a failure. */
typedef int32_t gemmjit_status;
enum {
  GEMMJIT_SUCCESS = 0,
  GEMMJIT_INVALID_ARGUMENT = 1,
  GEMMJIT_UNSUPPORTED = 2,
  GEMMJIT_NO_DEVICE = 3,
  GEMMJIT_COMPILER_ERROR = 4,
  GEMMJIT_NOT_CACHED = 5,
  GEMMJIT_OUT_OF_MEMORY = 6,
  GEMMJIT_DEVICE_ERROR = 7,
  GEMMJIT_INTERNAL_ERROR = 8
};

typedef int32_t gemmjit_type;
enum {
  GEMMJIT_TYPE_DEFAULT = 0,
  GEMMJIT_F32 = 1,
  GEMMJIT_F16 = 2,
  GEMMJIT_BF16 = 3,
  GEMMJIT_F64 = 4,
  GEMMJIT_I8 = 5,
  GEMMJIT_I32 = 6,
  GEMMJIT_E4M3 = 7,
  GEMMJIT_E5M2 = 8,
  GEMMJIT_E4M3_FNUZ = 9,
  GEMMJIT_E5M2_FNUZ = 10,
  GEMMJIT_E8M0 = 11, /* a power of two, for block scales */
  GEMMJIT_C32 = 12,  /* complex: two f32, the real part first */
  GEMMJIT_C64 = 13   /* likewise two f64 */
};

typedef int32_t gemmjit_layout;
enum { GEMMJIT_COLUMN_MAJOR = 0, GEMMJIT_ROW_MAJOR = 1 };

/* C is the conjugate transpose, and CONJUGATE the conjugate alone. Of real types they are T and N. */
typedef int32_t gemmjit_op;
enum { GEMMJIT_OP_N = 0, GEMMJIT_OP_T = 1, GEMMJIT_OP_C = 2, GEMMJIT_OP_CONJUGATE = 3 };

/* Per row: m values. Per column: n values. All matrices of a batch share them. */
typedef int32_t gemmjit_bias;
enum { GEMMJIT_BIAS_NONE = 0, GEMMJIT_BIAS_PER_ROW = 1, GEMMJIT_BIAS_PER_COLUMN = 2 };

/* GEMMJIT_GELU is the tanh approximation. */
typedef int32_t gemmjit_activation;
enum { GEMMJIT_ACTIVATION_NONE = 0, GEMMJIT_RELU = 1, GEMMJIT_GELU = 2, GEMMJIT_SILU = 3, GEMMJIT_GELU_ERF = 4 };

/* A vector has m values for A and n for B. Blocks are for fp8 and 4-bit operands. */
typedef int32_t gemmjit_scale;
enum { GEMMJIT_SCALE_NONE = 0, GEMMJIT_SCALE_SCALAR = 1, GEMMJIT_SCALE_VECTOR = 2, GEMMJIT_SCALE_BLOCK = 3 };

/* What one scale stands for: `width` rows of op(A), or columns of op(B), by `depth` of k. */
typedef struct gemmjit_block {
  int32_t width, depth;
} gemmjit_block;

/* 4-bit weights as a checkpoint stores them. They are A in a column-major problem, and B in a row-major one. */
typedef int32_t gemmjit_format;
enum {
  GEMMJIT_FORMAT_NONE = 0,
  GEMMJIT_GPTQ = 1,
  GEMMJIT_GPTQ_V2 = 2,
  GEMMJIT_AWQ = 3,
  GEMMJIT_PACKED = 4, /* compressed-tensors' pack-quantized */
  GEMMJIT_MXFP4 = 5,
  GEMMJIT_NVFP4 = 6
};

/* The size that groups divide among them: k, or else n in a column-major problem and m in a row-major one. */
typedef int32_t gemmjit_ragged;
enum { GEMMJIT_RAGGED_DEFAULT = 0, GEMMJIT_RAGGED_M = 1, GEMMJIT_RAGGED_N = 2, GEMMJIT_RAGGED_K = 3 };

/* The operand whose stored columns (rows, if row-major) are picked by the argument `index`. */
typedef int32_t gemmjit_gather;
enum { GEMMJIT_GATHER_NONE = 0, GEMMJIT_GATHER_A = 1, GEMMJIT_GATHER_B = 2 };

/* Of f32 and c32. Strict: plain f32 multiply-adds throughout. TF32: a product may be off by as much as TF32 allows. */
typedef int32_t gemmjit_precision;
enum { GEMMJIT_PRECISION_STANDARD = 0, GEMMJIT_PRECISION_STRICT = 1, GEMMJIT_PRECISION_TF32 = 2 };

/* How the product's rows are paired as `gate` and `up`, which leaves D m / 2 of them. In a row-major problem it is the
 * columns that are paired, and D has n / 2. */
typedef int32_t gemmjit_gate;
enum {
  GEMMJIT_GATE_NONE = 0,
  GEMMJIT_GATE_HALVES = 1,      /* the first half and the second */
  GEMMJIT_GATE_INTERLEAVED = 2, /* the even and the odd */
  GEMMJIT_GATE_SEPARATE = 3     /* those from A (B, if row-major), and those from the argument `up` */
};

/* What an operand has a value for: each element of D, each of its rows or columns in either layout, or all of it. */
typedef int32_t gemmjit_span;
enum { GEMMJIT_PER_ELEMENT = 0, GEMMJIT_PER_ROW = 1, GEMMJIT_PER_COLUMN = 2, GEMMJIT_SCALAR = 3 };

/* What a call does when its kernel has not been compiled. */
typedef int32_t gemmjit_mode;
enum {
  GEMMJIT_MODE_DEFAULT = 0,    /* GEMMJIT_MODE, or else wait */
  GEMMJIT_MODE_WAIT = 1,       /* compile it and wait */
  GEMMJIT_MODE_BACKGROUND = 2, /* use any kernel that can serve, and compile meanwhile */
  GEMMJIT_MODE_CACHE_ONLY = 3  /* use any cached kernel that can serve, or fail */
};

typedef int32_t gemmjit_log_level;
enum { GEMMJIT_LOG_WARNING = 1, GEMMJIT_LOG_INFO = 2 };

/* Is called from any thread, also from several at once. It must not call gemmjit. */
typedef void (*gemmjit_log_callback)(void* data, gemmjit_log_level level, const char* message);

/* A null or empty string leaves the choice to the environment variable named beside it. */
typedef struct gemmjit_options {
  size_t size;
  gemmjit_mode mode;
  int32_t jobs;             /* the most compiles at once; default: the CPUs that the process may use */
  const char* cache;        /* GEMMJIT_CACHE: the cache file */
  const char* compiler;     /* GEMMJIT_COMPILER: a hipRTC or NVRTC library */
  const char* runtime;      /* GEMMJIT_RUNTIME: a HIP runtime or CUDA driver library */
  const char* problem_log;  /* GEMMJIT_LOG: a file that gets a line for each distinct problem */
  gemmjit_log_callback log; /* default: warnings go to stderr */
  void* log_data;
} gemmjit_options;

/* An input or output of an epilogue. These stand in arrays, so this struct has no size and never grows. */
typedef struct gemmjit_operand {
  const char* name;
  gemmjit_span span;
  gemmjit_type type; /* default: as for the bias */
  int64_t ld;        /* of a matrix, which has the problem's layout; default: packed */
  int64_t stride;    /* in elements; with 0 a batch shares an input, and is part of a reduction */
} gemmjit_operand;

/* What a kernel is compiled for. op(A) is m by k, op(B) is k by n, and C and D are m by n. */
typedef struct gemmjit_problem {
  size_t size;
  int64_t m, n, k;
  gemmjit_type a_type; /* default: f32 */
  gemmjit_type b_type; /* default: A's */
  gemmjit_type c_type; /* default: D's */
  gemmjit_type d_type; /* default: C's if that is set, else the inputs' (i32 for i8, bf16 for two fp8) */
  gemmjit_op op_a, op_b;
  gemmjit_layout layout; /* of all four matrices */

  int32_t batched; /* 1 if there is a batch; without it `batch` must be 0, and without groups the strides */
  int64_t batch;
  int64_t stride_a, stride_b, stride_c, stride_d; /* in elements; 0 shares one matrix */

  /* In elements; default: packed. If c_type, ldc and stride_c are all 0 and C is at D's address, C is D. */
  int64_t lda, ldb, ldc, ldd;

  gemmjit_bias bias;
  gemmjit_type bias_type; /* default: the first that is not fp8 of D's, C's and D's default */
  gemmjit_activation activation;
  gemmjit_scale scale_a, scale_b;
  gemmjit_precision precision;
  int32_t batch_invariant; /* 1: a column of D (a row, if row-major) has the same bits whatever stands beside it */
  int32_t reserved;        /* 0 */

  /* Such as "d = r + g * x". It and its operands are read during the call, and are known by what they say. */
  const char* epilogue;
  const gemmjit_operand* inputs;
  size_t input_count;
  const gemmjit_operand* outputs;
  size_t output_count;
  gemmjit_gate gate;

  int32_t pointers; /* 1: A, B, C, D and `up` are device arrays of `batch` pointers, and their strides are 0 */

  /* Groups take the place of a batch. What they divide is one matrix or vector, whose stride is 0. The other operands
   * have a stride from one group to the next, and 0 shares one. docs/groups.md is the manual. */
  int64_t groups;
  gemmjit_ragged ragged;
  gemmjit_gather gather;
  int64_t gather_from; /* the columns (rows, if row-major) that there are to pick; default: as many as are picked */
  int64_t stride_bias, stride_scale_a, stride_scale_b; /* for groups; block scales have one in a batch too */

  /* docs/quantised.md is the manual. An operand with a format has the other's type, and block scales. Its op does not
   * count, and its ld and stride are in 32-bit words. */
  gemmjit_format a_format, b_format;
  gemmjit_block block_a, block_b;          /* default: the format's, which is 1 by 128 for integers */
  gemmjit_type scale_a_type, scale_b_type; /* of block scales; default: the format's, or else f32 */
  int32_t zeros;                           /* 1: GEMMJIT_PACKED has zero points, as GPTQ and AWQ always do */
  int32_t g_idx;                           /* 1: the argument `g_idx` gives each k its block */

  /* In elements, from a block to the next along k (inc) and across it (ld); default: as in a checkpoint. */
  int64_t inc_scale_a, ld_scale_a, inc_scale_b, ld_scale_b, inc_zeros, ld_zeros;
  int64_t stride_zeros, stride_g_idx;

  int64_t units; /* the compute units (SMs) to plan for, while other work holds the rest; default: all */

  /* 1: no work that is queued or under way writes the operand, as with weights. It may be read before that work ends.
   */
  int32_t constant_a, constant_b;
} gemmjit_problem;

/* What may change from call to call. Pointers are to device memory unless said otherwise. */
typedef struct gemmjit_arguments {
  size_t size;
  const void* a; /* A and B are not read, and may be null, if alpha or k is 0 */
  const void* b;
  const void* c; /* not read, and may be null, if beta is 0; may be D */
  void* d;
  const double* alpha; /* on the host, read during the call; default: 1 */
  const double* beta;  /* likewise; default: 0 */
  void* stream;        /* a hipStream_t or cudaStream_t of the thread's current device */
  const void* bias;
  const void* scale_a; /* f32, unless they are block scales of another type */
  const void* scale_b;
  const void* device_alpha; /* in place of alpha: an f32, but of D's type if that is f64, i32 or complex */
  const void* device_beta;
  void* scratch; /* used if it is large enough and aligned to 256 bytes; else gemmjit finds its own */
  size_t scratch_bytes;
  const void* const* inputs; /* arrays on the host, with a pointer for each of the problem's inputs and outputs */
  void* const* outputs;
  const void* up;       /* for GEMMJIT_GATE_SEPARATE: a matrix just like A (B, if row-major) */
  const int32_t* ends;  /* of each group, counted from the first's start; the host never reads them */
  const int32_t* index; /* of a gather; one that is out of range picks zeros */
  const void* zeros;    /* of 4-bit integers, eight to a word */
  const int32_t* g_idx;
  const void* up_scale; /* the block scales and zero points of `up` */
  const void* up_zeros;
  const double* alpha_imag; /* the imaginary parts of alpha and beta, on the host; default: 0 */
  const double* beta_imag;
} gemmjit_arguments;

/* Totals since the context was made. */
typedef struct gemmjit_counters {
  size_t size;
  uint64_t calls;     /* of gemmjit_gemm and gemmjit_launch that launched a GEMM, or had none to launch */
  uint64_t hits;      /* those among them that repeated a known problem */
  uint64_t compiles;  /* kernels that this context compiled */
  uint64_t disk_hits; /* kernels that it loaded from a cache file */
  uint64_t wait_ns;   /* that callers spent waiting for either */
} gemmjit_counters;

typedef struct gemmjit_context gemmjit_context;
typedef struct gemmjit_prepared gemmjit_prepared;

/* Reads the environment, and touches neither the GPU nor a file. `options` may be null. One context serves every
 * thread, stream and device of a process. */
GEMMJIT_API gemmjit_status gemmjit_create(const gemmjit_options* options, gemmjit_context** context);

/* Waits up to 10 s for pending compiles to reach the cache, and cancels the rest. Launched work and captured graphs
 * stay valid. Does nothing with null. */
GEMMJIT_API void gemmjit_destroy(gemmjit_context* context);

/* Puts one GEMM on the stream. */
GEMMJIT_API gemmjit_status gemmjit_gemm(gemmjit_context* context, const gemmjit_problem* problem,
                                        const gemmjit_arguments* arguments);

/* Waits for a problem's kernel on the current device, and gives a handle that launches it with no look-up. The kernel
 * suits pointers aligned as those of `example` are, or to 16 bytes if that is null. */
GEMMJIT_API gemmjit_status gemmjit_prepare(gemmjit_context* context, const gemmjit_problem* problem,
                                           const gemmjit_arguments* example, gemmjit_prepared** prepared);

/* With pointers or a device that the handle does not suit, this does what gemmjit_gemm does. */
GEMMJIT_API gemmjit_status gemmjit_launch(const gemmjit_prepared* prepared, const gemmjit_arguments* arguments);

GEMMJIT_API size_t gemmjit_scratch_bytes(const gemmjit_prepared* prepared);

/* Does nothing with null. A handle may be released, but not launched, after its context is destroyed. */
GEMMJIT_API void gemmjit_release(gemmjit_prepared* prepared);

/* Compiles and loads, for the current device, the kernels for a line such as "m=4096 n=1..8192 k=1024 type=bf16 op=TN".
 * In the background mode it returns once it has planned each problem. */
GEMMJIT_API gemmjit_status gemmjit_warm(gemmjit_context* context, const char* line);

/* Waits for the compiles that are pending, and fails if one has failed in the background. */
GEMMJIT_API gemmjit_status gemmjit_wait(gemmjit_context* context);

/* Set `counters->size` first. */
GEMMJIT_API gemmjit_status gemmjit_get_counters(const gemmjit_context* context, gemmjit_counters* counters);

/* Why the calling thread's last failed call failed. The text is valid until the next one does. */
GEMMJIT_API const char* gemmjit_last_error(void);

/* Of the library: "0.1.0". */
GEMMJIT_API const char* gemmjit_version(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
