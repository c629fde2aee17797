// The types of elements: one row for each, with all that the library and its tools know of it.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

namespace gemmjit {

// In the order of the C ABI's gemmjit_type, which counts from 1.
enum class Type : uint8_t { f32, f16, bf16, f64, i8, i32, e4m3, e5m2, e4m3fnuz, e5m2fnuz, e8m0, c32, c64, count };

enum class Encoding : uint8_t {
  integer,
  ieee,    // the top exponent holds infinities and NaNs
  finite,  // no infinities; a NaN has every bit of exponent and mantissa set
  fnuz,    // no infinities; the one NaN stands where -0 would
  power,   // an exponent alone, with no sign and no zero; all bits set is a NaN. Only scales have it
};

struct TypeInfo {
  std::string_view name;  // in problem lines and in kernel source
  int bits;
  Encoding encoding;
  int mantissa_bits;
  int exponent_bias;
  double largest;
  Type sum;          // in which its products are added
  int cuda_code;     // cudaDataType and hipDataType
  int rocblas_code;  // rocblas_datatype, or -1
};

inline constexpr auto type_table = std::to_array<TypeInfo>({
    {"f32", 32, Encoding::ieee, 23, 127, std::numeric_limits<float>::max(), Type::f32, 0, 151},
    {"f16", 16, Encoding::ieee, 10, 15, 65504, Type::f32, 2, 150},
    {"bf16", 16, Encoding::ieee, 7, 127, 0x1.fep127, Type::f32, 14, 168},
    {"f64", 64, Encoding::ieee, 52, 1023, std::numeric_limits<double>::max(), Type::f64, 1, 152},
    {"i8", 8, Encoding::integer, 0, 0, 127, Type::i32, 3, 160},
    {"i32", 32, Encoding::integer, 0, 0, std::numeric_limits<int32_t>::max(), Type::i32, 10, 162},
    {"e4m3", 8, Encoding::finite, 3, 7, 448, Type::f32, 28, -1},
    {"e5m2", 8, Encoding::ieee, 2, 15, 57344, Type::f32, 29, -1},
    {"e4m3fnuz", 8, Encoding::fnuz, 3, 8, 240, Type::f32, 1000, -1},
    {"e5m2fnuz", 8, Encoding::fnuz, 2, 16, 57344, Type::f32, 1001, -1},
    {"e8m0", 8, Encoding::power, 0, 127, 0x1p127, Type::f32, -1, -1},
    {"c32", 64, Encoding::ieee, 23, 127, std::numeric_limits<float>::max(), Type::c32, 4, 154},
    {"c64", 128, Encoding::ieee, 52, 1023, std::numeric_limits<double>::max(), Type::c64, 5, 155},
});
static_assert(type_table.size() == static_cast<size_t>(Type::count));

constexpr const TypeInfo& info_of(Type type) { return type_table[static_cast<size_t>(type)]; }
constexpr std::string_view name_of(Type type) { return type < Type::count ? info_of(type).name : ""; }
constexpr int size_of(Type type) { return info_of(type).bits / 8; }

// A complex number has two parts of a real type, the real one first.
constexpr Type part_of(Type type) { return type == Type::c32 ? Type::f32 : type == Type::c64 ? Type::f64 : type; }
constexpr bool is_complex(Type type) { return part_of(type) != type; }
constexpr int parts_of(Type type) { return is_complex(type) ? 2 : 1; }

constexpr bool is_float(Type type) {
  return info_of(type).encoding != Encoding::integer && type != Type::e8m0 && !is_complex(type);
}
constexpr bool is_fp8(Type type) { return info_of(type).bits == 8 && is_float(type); }
constexpr bool is_fnuz(Type type) { return info_of(type).encoding == Encoding::fnuz; }

// The type with this code in one of the vendors' columns, or Type::count.
constexpr Type type_with(int TypeInfo::*column, int code) {
  size_t index = 0;
  while (index < type_table.size() && (code < 0 || type_table[index].*column != code)) ++index;
  return static_cast<Type>(index);
}

constexpr bool can_multiply(Type a, Type b) {
  if (is_fp8(a) && is_fp8(b)) return is_fnuz(a) == is_fnuz(b);
  if (is_fp8(a) || is_fp8(b)) return size_of(a) == 2 || size_of(b) == 2;
  return a == b && a != Type::i32 && a != Type::e8m0;
}

// Whether C and D may have this type.
constexpr bool can_store(Type a, Type b, Type output) {
  if (a == Type::i8) return output == Type::i32 || (is_float(output) && output != Type::f64);
  if (output == info_of(a).sum || (is_fp8(output) && info_of(a).sum == Type::f32)) return true;
  return size_of(output) == 2 && (output == a || output == b || (is_fp8(a) && is_fp8(b)));
}

// The type of D where none is named.
constexpr Type default_output(Type a, Type b) {
  if (a == Type::i8) return Type::i32;
  if (is_fp8(a) || a == Type::i32) return is_fp8(b) ? Type::bf16 : b;
  return a;
}

}  // namespace gemmjit
