// A GEMM as the planner sees it: column-major, checked, with nothing in it that varies from call to call.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "jit/epilogue/expression.hpp"
#include "jit/types.hpp"
#include "templates/common/arguments.cuh"

namespace gemmjit {

#define GEMMJIT_ENUMERATOR(name, ...) name,
enum class Activation : uint8_t { GEMMJIT_ACTIVATION_LIST(GEMMJIT_ENUMERATOR) };
// The span of a scale, as problem lines and the API give it.
enum class Scale : uint8_t { none, scalar, vector, block };
// Of f32. strict: plain FMA throughout. tf32: a product may be off by as much as TF32 allows.
enum class Precision : uint8_t { standard, strict, tf32 };
// Which of A and B no earlier kernel that may still be running writes. Each is a bit.
enum class Constant : uint8_t { none, a, b, both };

// These are also the spellings in problem lines and in kernel source.
std::string_view name_of(Activation activation);
std::string_view name_of(Scale scale);
std::string_view name_of(Precision precision);
std::string_view name_of(Constant constant);
std::string_view name_of(Span span);
std::string_view name_of(Role role);
std::string_view name_of(Gate gate);
std::string_view name_of(Ragged ragged);
std::string_view name_of(Gather gather);
std::string_view name_of(WeightFormat format);

// So many rows of op(A), or columns of op(B), by so many k.
struct ScaleBlock {
  int rows = 0, depth = 0;
  bool operator==(const ScaleBlock&) const = default;
};

struct Operand {
  Type type = Type::f32;
  int align = 16;      // the largest power of two, up to 16 bytes, that divides a matrix's pointer, ld and stride
  int64_t ld = 0;      // in elements; 0 unless it is a matrix
  int64_t stride = 0;  // in elements; 0 when the batch shares one, or is 1
  Span span = Span::matrix;
  ScaleBlock block{};  // of block scales and zero points: see jit/quantised.hpp
  int64_t inc = 0;     // likewise

  [[nodiscard]] constexpr bool exists() const { return span != Span::none; }
  bool operator==(const Operand&) const = default;
};

// x = activation(alpha * scale_a * scale_b * op(A) op(B) + beta * C + bias), and D is x or the epilogue's `d`.
// With a gate, m counts the product's rows, which C, the bias and A's scales follow. D and the extras have m / 2.
// Groups are a batch whose members divide n or k among them. What follows that size is one matrix, with a stride of 0.
struct Problem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  bool trans_a = false;
  bool trans_b = false;
  bool conj_a = false;  // of complex types: op(A) has the conjugates of what is stored
  bool conj_b = false;
#define GEMMJIT_MEMBER(name, usual, use) Operand name{.span = Span::usual};
  GEMMJIT_OPERAND_LIST(GEMMJIT_MEMBER)
  Activation activation = Activation::none;
  Gate gate = Gate::none;
  Epilogue epilogue;
  WeightFormat a_format = WeightFormat::none;  // with one, A is a matrix of 32-bit words
  Ragged ragged = Ragged::none;
  Gather gather = Gather::none;
  int64_t gather_from = 0;  // the columns that the gathered operand really has; 0: as many as are picked
  bool pointers = false;    // A, B, C and D are arrays of pointers. Their strides only say that the matrices differ
  Constant constant = Constant::none;
  Precision precision = Precision::standard;
  bool batch_invariant = false;  // a column of D has the same bits whatever n is and wherever it stands
  int64_t units = 0;             // the compute units to plan for, while other work holds the rest; 0: all

  Operand& operator[](Role role);
  const Operand& operator[](Role role) const;
  bool operator==(const Problem&) const = default;
};

#define GEMMJIT_QUALIFIED_ROLE(name, ...) Role::name,
inline constexpr std::array roles{GEMMJIT_OPERAND_LIST(GEMMJIT_QUALIFIED_ROLE)};

// The roles of those of a problem's operands that pass a test.
template <typename Test>
std::vector<Role> roles_where(const Problem& problem, Test test) {
  std::vector<Role> found;
  for (const Role role : roles) {
    if (problem[role].exists() && test(role)) found.push_back(role);
  }
  return found;
}

constexpr Role extra_role(size_t index) { return static_cast<Role>(static_cast<size_t>(Role::extra0) + index); }
static_assert(extra_role(most_extra_operands) == Role::count);

// An operand's name in messages: `A`, `bias`, or what the epilogue calls it.
std::string label_of(const Problem& problem, Role role);

Use use_of(const Problem& problem, Role role);
inline bool is_written(const Problem& problem, Role role) { return use_of(problem, role) != Use::read; }

// The pointers come first in the arguments, in the order of the roles.
static_assert(offsetof(kernel::Arguments, scratch) == roles.size() * sizeof(void*));

inline const void* pointer_of(const kernel::Arguments& arguments, Role role) {
  const void* pointer = nullptr;
  std::memcpy(&pointer, reinterpret_cast<const char*>(&arguments) + sizeof pointer * size_t(role), sizeof pointer);
  return pointer;
}

inline void set_pointer(kernel::Arguments& arguments, Role role, const void* pointer) {
  std::memcpy(reinterpret_cast<char*>(&arguments) + sizeof pointer * size_t(role), &pointer, sizeof pointer);
}

// The stored shape of an operand: `rows` is contiguous.
struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;
};
constexpr Extent extent_a(const Problem& p) {
  const int64_t rows = p.gate == Gate::separate ? p.m / 2 : p.m;
  const int64_t words = p.k / 8 + (p.k % 8 != 0 ? 1 : 0);
  if (p.a_format == WeightFormat::awq) return {rows / 8, p.k};
  if (p.a_format != WeightFormat::none)
    return p.a_format <= WeightFormat::gptq_v2 ? Extent{rows, words} : Extent{words, rows};
  return p.trans_a ? Extent{p.k, rows} : Extent{rows, p.k};
}
constexpr Extent extent_b(const Problem& p) { return p.trans_b ? Extent{p.n, p.k} : Extent{p.k, p.n}; }
constexpr Extent extent_d(const Problem& p) { return {p.gate == Gate::none ? p.m : p.m / 2, p.n}; }

// A vector is one column, and what the problem lacks is empty. A gathered operand has the columns that are picked from.
Extent extent_of(const Problem& problem, Role role);

constexpr bool is_gathered(const Problem& p, Role role) {
  return p.gather != Gather::none && role == (p.gather == Gather::a ? Role::a : Role::b);
}
constexpr Constant constant_of(bool a, bool b) { return static_cast<Constant>((a ? 1 : 0) | (b ? 2 : 0)); }
constexpr bool is_constant(const Problem& p, Role role) {
  return (static_cast<int>(p.constant) & (role == Role::a || role == Role::up ? 1 : role == Role::b ? 2 : 0)) != 0;
}
constexpr bool is_indirect(const Problem& p, Role role) { return p.pointers && (role <= Role::d || role == Role::up); }

// Whether the groups divide an operand among them, and whether they do so along its contiguous axis.
bool is_ragged(const Problem& problem, Role role);
bool has_ragged_rows(const Problem& problem, Role role);

constexpr bool is_empty(const Problem& p) { return p.m == 0 || p.n == 0 || p.batch == 0; }

// The type of the sums, and of the epilogue's arithmetic. With i8 inputs and a float D, integer sums end as f32.
constexpr Type accumulator(const Problem& p) {
  return p.a.type == Type::i8 && is_float(p.d.type) ? Type::f32 : info_of(p.b.type).sum;
}

// The real numbers in an element, and the real products in a product of two.
constexpr int parts_of(const Problem& p) { return parts_of(p.b.type); }
constexpr int products_of_parts(const Problem& p) { return parts_of(p) * parts_of(p); }

// As problem lines have it: N or T for each operand, and C or R for the conjugate with or without the transpose.
std::string op_of(const Problem& problem);

// A kernel loads A as one piece, or as two that hold the gate's rows and the up's.
constexpr int pieces_of(const Problem& p) { return kernel::pieces_of(p.gate, p.trans_a); }

// The sums, one below the other in one piece, that make one element of D.
constexpr int neighbours_of(const Problem& p) { return p.gate == Gate::none ? 1 : 2 / pieces_of(p); }

// The most elements, up to 8, that one aligned access takes of D and of each matrix that the epilogue has beside it.
int store_width(const Problem& problem);

// Whether it does more than BLAS's GEMM.
bool has_epilogue(const Problem& problem);

constexpr Operand bias_of(Type type, Span span = Span::row) { return {.type = type, .span = span}; }
Scale scale_of(const Operand& scale);
void set_scales(Problem& problem, Scale a, Scale b);

struct NamedOperand {
  std::string name;
  Operand operand;
};

// Parses an expression and gives the problem its operands. The gate must have been set. Throws an Error that gives the
// place and the cause.
void set_epilogue(Problem& problem, std::string_view expression, const std::vector<NamedOperand>& inputs,
                  const std::vector<NamedOperand>& outputs);

// The problem whose D is this one's transposed: B takes A's place, and rows that of columns. A row-major product is
// this of the same memory. A gate stays: it pairs the rows of the result. So does what is ragged.
Problem swapped(Problem problem);

// Checks a problem and returns its one spelling. An ld of 0 becomes the packed one, strides that cannot matter become
// 0, and each alignment (given: the pointer's) is lowered to what ld and stride allow. Throws an Error that names the
// negative size, short ld, overlapping D, overflow or unsupported combination of types.
Problem canonical(Problem problem);

}  // namespace gemmjit
