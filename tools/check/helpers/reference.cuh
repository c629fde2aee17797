// The f64 reference, and the comparison of a result with it.
#ifndef GEMMJIT_HELPERS_ON_GPU
#pragma once
#include "tools/check/helpers/matrix.cuh"
#endif

namespace gemmjit {
namespace helper {

// The elements of a box of D whose sums are computed: `count` rows by `count` columns by `count` matrices.
// If the operands repeat with those periods, the first elements stand for all of the box. Else they are spread over it.
struct Sample {
  Box box;
  Point count;
  bool periodic;

  // The first and last few indices, and one at random from each of equal stretches between them.
  static GEMMJIT_HELPER i64 spread(i64 slot, i64 slots, i64 length) {
    const i64 edge = slots < 64 ? (slots + 7) / 8 : 8;
    if (slots == length || slot < edge) return slot;
    if (slot >= slots - edge) return length - (slots - slot);
    const i64 begin = (slot - edge) * (length - 2 * edge) / (slots - 2 * edge);
    const i64 end = (slot - edge + 1) * (length - 2 * edge) / (slots - 2 * edge);
    return edge + begin + static_cast<i64>(mix(static_cast<u64>(length), slot) % static_cast<u64>(end - begin));
  }

  GEMMJIT_HELPER Point point(i64 index) const {
    const Point slot = point_at(index, count);
    if (periodic) return box.origin + slot;
    return box.origin + Point{spread(slot.row, count.row, box.size.row),
                              spread(slot.column, count.column, box.size.column),
                              spread(slot.batch, count.batch, box.size.batch)};
  }
};

struct Sum {
  double value;
  double magnitude;  // the sum of the products' absolute values
};

struct Reference {
  Matrix a, b;
  bool trans_a, trans_b;
  i64 k;
  Sample sample;
  Sum* sums;

  GEMMJIT_HELPER i64 items() const { return volume(sample.count); }

  GEMMJIT_HELPER void run(i64 first, i64 step) const {
    const i64 step_a = trans_a ? 1 : a.ld;
    const i64 step_b = trans_b ? b.ld : 1;
    for (i64 i = first; i < items(); i += step) {
      const Point p = sample.point(i);
      const i64 row = p.batch * a.stride + p.row * (trans_a ? a.ld : 1);
      const i64 column = p.batch * b.stride + p.column * (trans_b ? 1 : b.ld);
      Sum sum{0, 0};
      for (i64 l = 0; l < k; ++l) {
        const double product = a.value(row + l * step_a) * b.value(column + l * step_b);
        sum.value += product;
        sum.magnitude += fabs(product);
      }
      sums[i] = sum;
    }
  }
};

struct Mismatch {
  Point at;
  double got, expected;
};

constexpr int kept_mismatches = 4;
constexpr int tile_positions = 512;

// What the helpers found. It starts as all zeros, so minima are kept as maxima of the complement.
struct Tally {
  u64 wrong;
  u64 unwritten;
  u64 checksum;  // of every element's bits and place
  double error_squares, reference_squares;
  u64 not_first[3], last[3];                                    // the box that holds the wrong elements
  u64 rows[tile_positions / 64], columns[tile_positions / 64];  // one bit for each place in a tile that is ever wrong
  u64 examples;
  Mismatch example[kept_mismatches];
};

enum class Curve : int { none, relu, gelu, silu };

// An element passes if it is the rounding of some number within the allowed distance of the reference.
struct Compare {
  Matrix c, d, bias, scale_a, scale_b;  // those without data are not used; a vector is a matrix with an ld of 0
  bool bias_per_column, scale_a_per_row, scale_b_per_column;
  Curve curve;
  double alpha, beta;
  double sum_error;       // what is allowed, as shares of: the sum's magnitude,
  double epilogue_error;  // each term of the epilogue,
  double curve_error;     // and the activation's argument
  Point tile;
  Sample sample;
  const Sum* sums;
  Tally* tally;

  struct Expected {
    double value, allowed;
  };

  GEMMJIT_HELPER i64 items() const { return volume(sample.periodic ? sample.box.size : sample.count); }

  GEMMJIT_HELPER Expected expected(const Point& p, const Sum& sum) const {
    double factor = alpha;
    if (scale_a.data != nullptr) factor *= scale_a.value(scale_a_per_row ? p.row : 0);
    if (scale_b.data != nullptr) factor *= scale_b.value(scale_b_per_column ? p.column : 0);
    const double product = factor * sum.value;
    const double addend = beta != 0 ? beta * c.value(c.offset(p)) : 0;
    const double shift = bias.data != nullptr ? bias.value(bias_per_column ? p.column : p.row) : 0;
    const double x = product + addend + shift;
    const double allowed =
        sum_error * fabs(factor) * sum.magnitude + epilogue_error * (fabs(product) + fabs(addend) + fabs(shift));
    if (curve == Curve::none) return {x, allowed};
    if (curve == Curve::relu) return {x < 0 ? 0 : x, allowed};
    const double y =
        curve == Curve::silu ? x / (1 + exp(-x)) : x / 2 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
    constexpr double steepest = 1.13;
    return {y, steepest * allowed + curve_error * fabs(x)};
  }

  GEMMJIT_HELPER bool passes(double got, const Expected& e) const {
    if (is_nan(e.value)) return is_nan(got);
    if (!is_finite(e.value)) return got == e.value;
    return rounded(d.format, e.value - e.allowed) <= got && got <= rounded(d.format, e.value + e.allowed);
  }

  GEMMJIT_HELPER void note_wrong(const Point& p, double got, double value) const {
    const i64 place[3] = {p.row, p.column, p.batch};
    for (int axis = 0; axis < 3; ++axis) {
      raise_to(tally->not_first[axis], ~static_cast<u64>(place[axis]));
      raise_to(tally->last[axis], static_cast<u64>(place[axis]));
    }
    const Point inside = p % tile;
    set_bits(tally->rows[inside.row / 64], 1ULL << inside.row % 64);
    set_bits(tally->columns[inside.column / 64], 1ULL << inside.column % 64);
    if (tally->examples >= kept_mismatches) return;
    const u64 slot = add_to(tally->examples, 1ULL);
    if (slot < kept_mismatches) tally->example[slot] = {p, got, value};
  }

  GEMMJIT_HELPER void run(i64 first, i64 step) const {
    if (first >= items()) return;
    u64 wrong = 0;
    double error_squares = 0;
    double reference_squares = 0;
    for (i64 i = first; i < items(); i += step) {
      i64 index = i;
      Point p{};
      if (sample.periodic) {
        const Point inside = point_at(i, sample.box.size);
        const Point slot = inside % sample.count;
        index = (slot.batch * sample.count.column + slot.column) * sample.count.row + slot.row;
        p = sample.box.origin + inside;
      } else {
        p = sample.point(i);
      }
      const Expected e = expected(p, sums[index]);
      const double got = d.value(d.offset(p));
      if (!passes(got, e)) {
        ++wrong;
        note_wrong(p, got, e.value);
        if (!is_finite(got)) error_squares = infinity();
      }
      const double error = fabs(got - e.value);
      if (!is_finite(error)) continue;
      error_squares += error * error;
      reference_squares += e.value * e.value;
    }
    if (wrong != 0) add_to(tally->wrong, wrong);
    add_to(tally->error_squares, error_squares);
    add_to(tally->reference_squares, reference_squares);
  }
};

// Takes the checksum of a box of D and poisons it again, so that any other byte that is not poison was a stray write.
struct Erase {
  Matrix d;
  Box box;
  Tally* tally;

  GEMMJIT_HELPER i64 items() const { return volume(box.size); }

  GEMMJIT_HELPER void run(i64 first, i64 step) const {
    if (first >= items()) return;
    const u64 poison = poison_bits(d.format);
    u64 checksum = 0;
    u64 unwritten = 0;
    for (i64 i = first; i < items(); i += step) {
      const i64 at = d.offset(box.origin + point_at(i, box.size));
      const u64 bits = d.bits(at);
      checksum += mix(mix(bits), at);
      unwritten += bits == poison ? 1 : 0;
      d.store(at, poison);
    }
    add_to(tally->checksum, checksum);
    if (unwritten != 0) add_to(tally->unwritten, unwritten);
  }
};

}  // namespace helper
}  // namespace gemmjit
