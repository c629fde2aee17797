// A GEMM as the planner sees it: column-major, checked, with nothing in it that varies from call to call.
#pragma once

#include <cstdint>
#include <string_view>

namespace gemmjit {

enum class Type : uint8_t { f32, f16, bf16, f64, i8, i32, e4m3, e5m2, e4m3fnuz, e5m2fnuz };
enum class Activation : uint8_t { none, relu, gelu, silu };
enum class Scale : uint8_t { none, scalar, vector };  // f32 factors: one, or one for each row of A or column of B
enum class Precision : uint8_t { standard, strict };  // strict: f32 by plain FMA throughout

// These are also the spellings in problem lines and in kernel source.
std::string_view name_of(Type type);
std::string_view name_of(Activation activation);
std::string_view name_of(Scale scale);
std::string_view name_of(Precision precision);

constexpr int size_of(Type type) {
  if (type == Type::f64) return 8;
  if (type == Type::f32 || type == Type::i32) return 4;
  return type == Type::f16 || type == Type::bf16 ? 2 : 1;
}

constexpr bool is_fp8(Type type) { return size_of(type) == 1 && type != Type::i8; }
constexpr bool is_fnuz(Type type) { return type == Type::e4m3fnuz || type == Type::e5m2fnuz; }

struct Operand {
  Type type = Type::f32;
  int align = 16;      // the largest power of two, up to 16 bytes, that divides the pointer, ld and stride
  int64_t ld = 0;      // in elements
  int64_t stride = 0;  // in elements; 0 when the batch shares one matrix, or is 1
  bool operator==(const Operand&) const = default;
};

// D = activation(alpha * scale_a[row] * scale_b[column] * sum + beta * C + bias[row])
struct Epilogue {
  bool bias = false;
  Type bias_type = Type::f32;
  Activation activation = Activation::none;
  Scale scale_a = Scale::none;
  Scale scale_b = Scale::none;
  bool bias_per_column = false;  // what a row-major problem's bias becomes when its operands are swapped
  bool operator==(const Epilogue&) const = default;
};

struct Problem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  bool trans_a = false;
  bool trans_b = false;
  Operand a, b, c, d;
  Epilogue epilogue;
  Precision precision = Precision::standard;
  bool batch_invariant = false;  // a column of D has the same bits whatever n is and wherever it stands
  bool operator==(const Problem&) const = default;
};

// The stored shape of an operand: `rows` is contiguous.
struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;
};
constexpr Extent extent_a(const Problem& p) { return p.trans_a ? Extent{p.k, p.m} : Extent{p.m, p.k}; }
constexpr Extent extent_b(const Problem& p) { return p.trans_b ? Extent{p.n, p.k} : Extent{p.k, p.n}; }
constexpr Extent extent_d(const Problem& p) { return {p.m, p.n}; }

constexpr bool is_empty(const Problem& p) { return p.m == 0 || p.n == 0 || p.batch == 0; }

// The type in which products are summed.
constexpr Type accumulator(const Problem& p) {
  if (p.a.type == Type::f64) return Type::f64;
  return p.a.type == Type::i8 ? Type::i32 : Type::f32;
}

// Checks a problem and returns its one spelling. An ld of 0 becomes the packed one, strides that cannot matter become
// 0, and each alignment (given: the pointer's) is lowered to what ld and stride allow. Throws an Error that names the
// negative size, short ld, overlapping D, overflow or unsupported combination of types.
Problem canonical(Problem problem);

}  // namespace gemmjit
