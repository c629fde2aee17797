// Matrices of any element type, read and written as doubles. One description covers every format.
#ifndef GEMMJIT_HELPERS_ON_GPU
#pragma once
#include "tools/check/helpers/basics.cuh"
#endif

namespace gemmjit {
namespace helper {

enum class Encoding : int {
  integer,
  ieee,    // the top exponent holds infinities and NaNs
  finite,  // no infinities; a NaN has every bit of exponent and mantissa set
  fnuz,    // no infinities; the one NaN stands where -0 would
  power,   // an exponent alone; a NaN has every bit set
};

struct Format {
  Encoding encoding;
  int bytes;
  int mantissa_bits;
  int bias;
  double largest;
};

GEMMJIT_HELPER double power_of_two(int exponent) { return from_bits(static_cast<u64>(exponent + 1023) << 52); }
GEMMJIT_HELPER double infinity() { return from_bits(0x7ffULL << 52); }
GEMMJIT_HELPER double not_a_number() { return from_bits(0xfffULL << 51); }
GEMMJIT_HELPER bool is_nan(double x) { return (bits_of(x) << 1) > (0x7ffULL << 53); }
GEMMJIT_HELPER bool is_finite(double x) { return (bits_of(x) << 1) < (0x7ffULL << 53); }
GEMMJIT_HELPER double smallest_normal(const Format& f) { return power_of_two(1 - f.bias); }

// The byte that fills whatever a kernel must not use: it makes a NaN of each float, and a large value of an integer.
GEMMJIT_HELPER int poison_byte(const Format& f) {
  if (f.encoding == Encoding::integer) return 0x7b;
  return f.encoding == Encoding::fnuz ? 0x80 : 0xff;
}

GEMMJIT_HELPER u64 poison_bits(const Format& f) { return poison_byte(f) * 0x0101010101010101ULL >> (64 - 8 * f.bytes); }

// The nearest value that a format holds, ties to even. Formats without infinities saturate.
GEMMJIT_HELPER double rounded(const Format& f, double x) {
  if (f.bytes == 8 || is_nan(x)) return x;
  if (f.encoding == Encoding::integer) return x > f.largest ? f.largest : x < -f.largest - 1 ? -f.largest - 1 : rint(x);
  if (is_finite(x)) {
    const int exponent = static_cast<int>(bits_of(x) >> 52 & 0x7ff) - 1023;
    const int last_place = (exponent > 1 - f.bias ? exponent : 1 - f.bias) - f.mantissa_bits;
    x = rint(x * power_of_two(-last_place)) * power_of_two(last_place);
  }
  if (fabs(x) <= f.largest) return x;
  const double limit = f.encoding == Encoding::ieee ? infinity() : f.largest;
  return x < 0 ? -limit : limit;
}

// A float's exponent and mantissa, moved into a double's, give its value times 2^(bias - 1023), subnormals included.
GEMMJIT_HELPER double decode(const Format& f, u64 bits) {
  if (f.bytes == 8) return from_bits(bits);
  const u64 sign = 1ULL << (8 * f.bytes - 1);
  const u64 fields = bits & (sign - 1);
  if (f.encoding == Encoding::power)
    return bits == 0xff ? not_a_number() : power_of_two(static_cast<int>(bits) - f.bias);
  if (f.encoding == Encoding::integer)
    return static_cast<double>(static_cast<i64>(bits ^ sign) - static_cast<i64>(sign));
  if (f.encoding == Encoding::fnuz && bits == sign) return not_a_number();
  double x = from_bits(fields << (52 - f.mantissa_bits)) * power_of_two(1023 - f.bias);
  if (x > f.largest) x = (fields & ((1ULL << f.mantissa_bits) - 1)) == 0 ? infinity() : not_a_number();
  return (bits & sign) != 0 ? -x : x;
}

GEMMJIT_HELPER u64 encode(const Format& f, double x) {
  if (f.bytes == 8) return bits_of(x);
  if (is_nan(x)) return poison_bits(f);
  if (f.encoding == Encoding::power) return (bits_of(x) >> 52) - 1023 + f.bias;  // rounded down
  x = rounded(f, x);
  const u64 sign = 1ULL << (8 * f.bytes - 1);
  if (f.encoding == Encoding::integer) return static_cast<u64>(static_cast<i64>(x)) & (2 * sign - 1);
  const u64 fields = is_finite(x) ? bits_of(fabs(x) * power_of_two(f.bias - 1023)) >> (52 - f.mantissa_bits)
                                  : sign - (1ULL << f.mantissa_bits);
  const bool is_negative = f.encoding == Encoding::fnuz ? x < 0 : bits_of(x) >> 63 != 0;
  return is_negative ? fields | sign : fields;
}

// The matrices of an array of pointers lie out of order, each some elements into a slot of its own.
struct Shuffle {
  i64 count = 0;       // none: they are a stride apart
  i64 multiplier = 1;  // which shares no factor with the count
  i64 offsets = 1;     // the different ones that they take
  u64 seed = 0;

  GEMMJIT_HELPER i64 slot(i64 matrix) const { return (matrix + 1) * multiplier % count; }
  GEMMJIT_HELPER i64 offset(i64 matrix) const { return static_cast<i64>(mix(seed, matrix) % offsets); }
};

// Column-major, as stored. Of a complex one it is the real parts, and each imaginary part follows its own.
struct Matrix {
  char* data;
  Format format;
  i64 ld, stride;
  i64 step = 1;  // from one row to the next
  Shuffle shuffle{};
  int parts = 1;

  GEMMJIT_HELPER i64 start(i64 matrix) const {
    return shuffle.count == 0 ? matrix * stride : shuffle.slot(matrix) * stride + shuffle.offset(matrix) * parts;
  }

  GEMMJIT_HELPER i64 offset(const Point& p) const { return start(p.batch) + p.column * ld + p.row * step; }

  GEMMJIT_HELPER u64 bits(i64 at) const {
    if (format.bytes == 1) return reinterpret_cast<const unsigned char*>(data)[at];
    if (format.bytes == 2) return reinterpret_cast<const unsigned short*>(data)[at];
    if (format.bytes == 4) return reinterpret_cast<const unsigned*>(data)[at];
    return reinterpret_cast<const u64*>(data)[at];
  }

  GEMMJIT_HELPER void store(i64 at, u64 bits) const {
    if (format.bytes == 1) reinterpret_cast<unsigned char*>(data)[at] = static_cast<unsigned char>(bits);
    if (format.bytes == 2) reinterpret_cast<unsigned short*>(data)[at] = static_cast<unsigned short>(bits);
    if (format.bytes == 4) reinterpret_cast<unsigned*>(data)[at] = static_cast<unsigned>(bits);
    if (format.bytes == 8) reinterpret_cast<u64*>(data)[at] = bits;
  }

  GEMMJIT_HELPER double value(i64 at) const { return decode(format, bits(at)); }
};

}  // namespace helper
}  // namespace gemmjit
