// From the C ABI's options and problems to the library's own, with every check on them.
#pragma once

#include <gemmjit/gemmjit.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "jit/scalar.hpp"
#include "src/options.hpp"

namespace gemmjit {

void check_struct_size(size_t size, size_t least_size, const char* what);

// A copy of a caller's struct, which may be an older and shorter one or a newer and longer one. Its new fields must be
// at their defaults.
void read_other_size(void* to, size_t known_size, size_t least_size, const void* given, const char* what);

// Each struct's size in the first release.
template <typename Struct>
constexpr size_t first_size = 0;
template <>
inline constexpr size_t first_size<gemmjit_options> = 64;
template <>
inline constexpr size_t first_size<gemmjit_problem> = 168;
template <>
inline constexpr size_t first_size<gemmjit_arguments> = 120;
template <>
inline constexpr size_t first_size<gemmjit_counters> = 48;

// A caller's struct as this release has it. Only one of another size is copied.
template <typename Struct>
class Given {
 public:
  Given(const Struct* given, const char* what) : struct_(given) {
    // Padding could not become a field later, since callers leave rubbish in it.
    static_assert(std::has_unique_object_representations_v<Struct> && sizeof(Struct) >= first_size<Struct>);
    if (given != nullptr && given->size == sizeof(Struct)) return;
    copy_ = {};
    read_other_size(&copy_, sizeof copy_, first_size<Struct>, given, what);
    copy_.size = sizeof copy_;
    struct_ = &copy_;
  }
  Given(const Given&) = delete;
  Given& operator=(const Given&) = delete;

  const Struct& operator*() const { return *struct_; }

 private:
  const Struct* struct_;
  Struct copy_;
};

// A problem is read by single words: wider loads would stall on the stores with which the caller has just filled it in.
// Those of groups, gathers and quantised operands are its tail, which most problems leave at zero.
constexpr size_t head_words = offsetof(gemmjit_problem, groups) / sizeof(uint64_t);
constexpr size_t all_words = sizeof(gemmjit_problem) / sizeof(uint64_t);

inline uint64_t word_of(const gemmjit_problem& problem, size_t index) {
  uint64_t word = 0;
  std::memcpy(&word, reinterpret_cast<const char*>(&problem) + index * sizeof word, sizeof word);
  return word;
}

inline bool has_tail(const gemmjit_problem& problem) {
  uint64_t any = 0;
#pragma GCC unroll 64
  for (size_t i = head_words; i < all_words; ++i) any |= word_of(problem, i);
  return any != 0;
}

[[noreturn]] void refuse(const std::string& message);

// A message about a row-major problem's canonical form, in the caller's names.
std::string in_callers_names(std::string_view message);

Options to_options(const gemmjit_options& given);

// The extras are an epilogue's inputs, and then its outputs.
inline size_t count_of_extras(const gemmjit_problem& p) { return p.input_count + p.output_count; }

inline const gemmjit_operand& extra_of(const gemmjit_problem& p, size_t index) {
  return index < p.input_count ? p.inputs[index] : p.outputs[index - p.input_count];
}

inline const void* extra_of(const gemmjit_problem& p, const gemmjit_arguments& a, size_t index) {
  if (index < p.input_count) return a.inputs != nullptr ? a.inputs[index] : nullptr;
  return a.outputs != nullptr ? a.outputs[index - p.input_count] : nullptr;
}

// What a call adds to its problem in choosing a kernel.
struct Traits {
  enum Matrix : uint8_t { a, b, c, d, first_extra };

  // Four bits for each matrix: those of its address that its alignment allows to be set.
  uint64_t loose_bits : 61 = 0;
  uint64_t has_tail : 1 = 0;
  uint64_t c_is_like_d : 1 = 0;  // the problem says nothing of C, which is D or is not read
  uint64_t without_scratch : 1 = 0;

  static uint64_t bits_of(size_t matrix, const void* pointer) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    return ((address | -address) & 15) << 4 * matrix;
  }
  static uint64_t all_bits_of(size_t matrix) { return uint64_t{15} << 4 * matrix; }
  [[nodiscard]] int alignment_of(size_t matrix) const { return 16 - static_cast<int>(loose_bits >> 4 * matrix & 15); }
};

inline Scalar alpha_of(const gemmjit_arguments& a) {
  return {a.alpha != nullptr ? *a.alpha : 1, a.alpha_imag != nullptr ? *a.alpha_imag : 0};
}
inline Scalar beta_of(const gemmjit_arguments& a) {
  return {a.beta != nullptr ? *a.beta : 0, a.beta_imag != nullptr ? *a.beta_imag : 0};
}

inline bool reads_product(const gemmjit_problem& p, const gemmjit_arguments& a) {
  return p.k != 0 && (a.alpha == nullptr || alpha_of(a) != 0.0);
}
inline bool reads_c(const gemmjit_arguments& a) { return a.device_beta != nullptr || beta_of(a) != 0.0; }

// Also makes sure that the problem's lists of them can be read.
uint64_t loose_bits_of_extras(const gemmjit_problem& problem, const gemmjit_arguments& arguments);

inline Traits traits_of(const gemmjit_problem& p, const gemmjit_arguments& a) {
  const void* c = reads_c(a) ? a.c : a.d;
  uint64_t bits = Traits::bits_of(Traits::c, c) | Traits::bits_of(Traits::d, a.d);
  if (reads_product(p, a)) {
    bits |= Traits::bits_of(Traits::a, a.a) | Traits::bits_of(Traits::b, a.b);
    if (a.up != nullptr) bits |= Traits::bits_of(p.layout == GEMMJIT_ROW_MAJOR ? Traits::b : Traits::a, a.up);
  }
  if (p.pointers != 0) bits = 0;  // where an array lies says nothing of its matrices
  if ((p.input_count | p.output_count) != 0) bits |= loose_bits_of_extras(p, a);
  return {.loose_bits = bits,
          .has_tail = has_tail(p),
          .c_is_like_d = p.c_type == 0 && p.ldc == 0 && p.stride_c == 0 && c == a.d};
}

// Canonical, and so column-major.
Problem to_problem(const gemmjit_problem& problem, Traits traits);

}  // namespace gemmjit
