// The list of operands, and the first parameter of every kernel. The host includes this file too.
#ifndef GEMMJIT_ARGUMENTS
#define GEMMJIT_ARGUMENTS

// Each operand's name, its span unless a problem says otherwise, and what a kernel does with it. Problems, kernels'
// names and arguments, the checks of a call and the buffers of `gemmjit check` all follow from this list. `up`
// is the second A of a gate, with its own block scales and zero points. `g_idx` gives each k of 4-bit weights its
// block, `ends` are those of the groups, and `index` picks a gathered operand's columns. The extras are an expression's
// inputs, and then its outputs.
#define GEMMJIT_OPERAND_LIST(ENTRY) \
  ENTRY(a, matrix, Read)            \
  ENTRY(b, matrix, Read)            \
  ENTRY(c, matrix, Read)            \
  ENTRY(d, matrix, Written)         \
  ENTRY(bias, none, Read)           \
  ENTRY(scale_a, none, Read)        \
  ENTRY(scale_b, none, Read)        \
  ENTRY(up, none, Read)             \
  ENTRY(zeros, none, Read)          \
  ENTRY(g_idx, none, Read)          \
  ENTRY(up_scale, none, Read)       \
  ENTRY(up_zeros, none, Read)       \
  ENTRY(ends, none, Read)           \
  ENTRY(index, none, Read)          \
  ENTRY(extra0, none, Written)      \
  ENTRY(extra1, none, Written)      \
  ENTRY(extra2, none, Written)      \
  ENTRY(extra3, none, Written)      \
  ENTRY(extra4, none, Written)      \
  ENTRY(extra5, none, Written)      \
  ENTRY(extra6, none, Written)      \
  ENTRY(extra7, none, Written)

namespace gemmjit {

// What an operand has a value for: nothing if the problem lacks it, else all of D, each of its rows, each of its
// columns, or each element. The others have a shape of their own.
enum class Span : unsigned char { none, scalar, row, column, matrix, own };

#define GEMMJIT_ROLE(name, span, use) name,
enum class Role : unsigned char { GEMMJIT_OPERAND_LIST(GEMMJIT_ROLE) count };

// What a kernel does with an operand. The last two are reductions.
enum class Use : unsigned char { read, stored, summed, largest };

// How the product's rows are paired as gate and up: the two halves, neighbours, or those of A and of a second A.
enum class Gate : unsigned char { none, halves, interleaved, separate };

// The size that a grouped problem's groups divide among them.
enum class Ragged : unsigned char { none, n, k };

// The operand whose stored columns are picked by an index.
enum class Gather : unsigned char { none, a, b };

// How A holds 4-bit weights.
enum class WeightFormat : unsigned char { none, gptq, gptq_v2, awq, packed, mxfp4, nvfp4 };

namespace kernel {

#if defined(__CUDACC_RTC__) || defined(__HIP__)
#define GEMMJIT_CONSTEXPR __host__ __device__ constexpr
#else
#define GEMMJIT_CONSTEXPR constexpr
#endif

// The pieces in which A is loaded.
GEMMJIT_CONSTEXPR int pieces_of(Gate gate, bool trans_a) {
  return gate == Gate::none || (gate == Gate::interleaved && !trans_a) ? 1 : 2;
}

// The 64-bit words in which one element of a reduction is gathered.
GEMMJIT_CONSTEXPR int total_words(Use use, int sum_bytes) { return use == Use::largest ? 1 : sum_bytes == 8 ? 67 : 10; }

using i64 = long long;
using Read = const void*;
using Written = void*;

// The most products of i8 numbers whose sum always fits in i32.
constexpr i64 LONGEST_I32_SUM = 0x7fffffff / (128 * 128);

// The length of the axis along which TMA clips boxes at the end of a group.
constexpr int CLIP_LINES = 1 << 30;

struct Layout {
  i64 ld, stride;
};

struct Shape {
  i64 m, n, k, batch;
  int split_k, raster;
  i64 gather_from;
  i64 inc_scale_a, inc_scale_b, inc_zeros;  // from one block to the next along k
  Layout layouts[static_cast<int>(Role::count)];
};

// The operands' pointers come first, in the order of their roles. A and B are not read when alpha or k is 0, nor C when
// beta is 0. A complex problem has no extras, so the first two hold the imaginary parts of alpha and beta.
struct Arguments {
#define GEMMJIT_POINTER(name, span, use) use name;
  GEMMJIT_OPERAND_LIST(GEMMJIT_POINTER)
  void* scratch;
  const void* alpha_pointer;  // if not null, stands for alpha: a device pointer to the accumulator's type
  const void* beta_pointer;
  double alpha, beta;
  Shape shape;  // read only where the kernel's form leaves a size open
};

}  // namespace kernel
}  // namespace gemmjit

#endif
