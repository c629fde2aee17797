// The values of A and B: through an index, with block scales, and from 4-bit weights as each checkpoint format has
// them.
#ifndef GEMMJIT_HELPERS_ON_GPU
#pragma once
#include "tools/check/helpers/matrix.cuh"
#endif

namespace gemmjit {
namespace helper {

enum class Packing : int { none, gptq, gptq_v2, awq, packed, mxfp4, nvfp4 };

struct Element {
  double value;
  double slack;  // how far the roundings that a kernel may make can move it
};

// A line is a row of op(A) or a column of op(B). Matrices without data are not used.
struct Factor {
  Matrix matrix;
  bool k_contiguous;
  i64 first_line = 0, line_step = 1;  // where a gate's or an up's lines are stored
  const int* index = nullptr;         // picks the stored columns
  i64 stored_columns = 0;

  Packing packing = Packing::none;
  Matrix scales{}, zeros{};  // a row for each block along k, and a column for each across it
  Matrix block_of_k{};
  i64 block_lines = 1, block_depth = 1, blocks = 1;
  Format narrow{};       // the 16-bit type that scaled values may be rounded to, if there is one
  bool flushes = false;  // whether its subnormals may count as zero
  bool is_conjugated = false;

  static GEMMJIT_HELPER int nibble(u64 word, i64 place) { return static_cast<int>(word >> 4 * place) & 15; }

  // Of a word that is for eight lines. AWQ's nibbles hold the even lines and then the odd.
  GEMMJIT_HELPER int nibble_of_line(u64 word, i64 line) const {
    constexpr u64 awq_places = 0x73625140;
    return nibble(word, packing == Packing::awq ? nibble(awq_places, line % 8) : line % 8);
  }

  // A sign, two bits of exponent with a bias of 1, and one of mantissa.
  static GEMMJIT_HELPER double e2m1(int code) {
    const int exponent = code >> 1 & 3;
    const double size = exponent == 0 ? 0.5 * (code & 1) : (1 + 0.5 * (code & 1)) * power_of_two(exponent - 1);
    return code < 8 ? size : -size;
  }

  GEMMJIT_HELPER int code(i64 line, i64 k, i64 batch) const {
    if (packing == Packing::awq) return nibble_of_line(matrix.bits(matrix.offset({line / 8, k, batch})), line);
    const bool is_gptq = packing == Packing::gptq || packing == Packing::gptq_v2;
    return nibble(matrix.bits(matrix.offset(is_gptq ? Point{line, k / 8, batch} : Point{k / 8, line, batch})), k % 8);
  }

  GEMMJIT_HELPER double unscaled_weight(i64 line, i64 k, i64 block, i64 batch) const {
    const int q = code(line, k, batch);
    if (packing == Packing::mxfp4 || packing == Packing::nvfp4) return e2m1(q);
    if (zeros.data == nullptr) return q - 8;
    const int zero = nibble_of_line(zeros.bits(zeros.offset({block, line / 8, batch})), line);
    return q - (packing == Packing::gptq ? zero + 1 : zero);
  }

  // `start` is that of the batch's matrix.
  GEMMJIT_HELPER double unscaled(i64 line, i64 k, i64 start) const {
    i64 column = k_contiguous ? line : k;
    if (index != nullptr) {
      column = index[column];
      if (column < 0 || column >= stored_columns) return 0;
    }
    return matrix.value(start + column * matrix.ld + (k_contiguous ? k : line) * matrix.parts);
  }

  GEMMJIT_HELPER Element at(i64 line, i64 k, i64 batch, i64 start) const {
    line = first_line + line * line_step;
    if (scales.data == nullptr) return {unscaled(line, k, start), 0};
    i64 block = k / block_depth;
    if (block_of_k.data != nullptr) block = static_cast<i64>(block_of_k.value(block_of_k.offset({k, 0, batch})));
    if (block < 0 || block >= blocks) block = blocks - 1;
    const double q = packing == Packing::none ? unscaled(line, k, start) : unscaled_weight(line, k, block, batch);
    if (index != nullptr) line = index[line];  // the scales are those of the stored columns
    if (index != nullptr && (line < 0 || line >= stored_columns)) return {0, 0};
    const double scale = scales.value(scales.offset({block, line / block_lines, batch}));
    Element element{q * scale, 0};
    if (narrow.bytes == 0) return element;
    const double with_narrow_scale = q * rounded(narrow, scale);
    const double others[] = {rounded(narrow, element.value), with_narrow_scale, rounded(narrow, with_narrow_scale)};
    for (const double other : others) {
      if (fabs(other - element.value) > element.slack) element.slack = fabs(other - element.value);
    }
    if (flushes && fabs(others[0]) < smallest_normal(narrow)) element.slack = fabs(element.value);
    return element;
  }
};

}  // namespace helper
}  // namespace gemmjit
