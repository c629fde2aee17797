// Takes the reference's sums through the epilogue, and compares every output with what comes out.
#ifndef GEMMJIT_HELPERS_ON_GPU
#pragma once
#include "tools/check/helpers/interval.cuh"
#include "tools/check/helpers/reference.cuh"
#endif

namespace gemmjit {
namespace helper {

struct Mismatch {
  Point at;
  double got, expected;
};

constexpr int kept_mismatches = 4;
constexpr int tile_positions = 512;

// What the helpers found in one output. It starts as all zeros, so minima are kept as maxima of the complement.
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

// An epilogue is a list of steps. Its values are numbered: x or the gate, the up, the inputs, and the steps' results.
constexpr int most_extras = 8;
constexpr int most_steps = 130;
constexpr int first_input = 2;
constexpr int first_step = first_input + most_extras;

struct Term {
  int index = -1;  // of a value, if it is not this number
  double number = 1;
};

struct Step {
  Op op;
  Term terms[3];
};

enum class Fold : int { none, sum, amax };

// Here every operand is indexed by the element of D, so a vector steps by 0 along one axis.
struct Output {
  Matrix matrix;
  Term term;
  Fold fold;
  Point tile;
  Tally* tally;
  Total* totals;  // of a reduction, which lie as the elements of this do:
  Point total_steps;

  GEMMJIT_HELPER i64 total_at(const Point& p) const {
    return p.row * total_steps.row + p.column * total_steps.column + p.batch * total_steps.batch;
  }

  // Returns the element's error.
  GEMMJIT_HELPER double judge(const Point& p, const Interval& right) const {
    const double got = matrix.value(matrix.offset(p));
    const bool is_right = right.admits(got, matrix.format);
    if (!is_right) note_wrong(p, got, right.value);
    const bool saturates = matrix.format.bytes == 1 && fabs(right.value) > matrix.format.largest;
    const double error = got - (saturates ? stored(matrix.format, right.value) : right.value);
    return is_finite(error) ? error : is_right || is_finite(got) ? 0 : infinity();
  }

  GEMMJIT_HELPER void note_wrong(const Point& p, double got, double value) const {
    add_to(tally->wrong, 1ULL);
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
};

// All of the product, its gate's or its up's rows, or its real or imaginary parts, up to the activation. Matrices
// without data are not used.
struct Product {
  Matrix c, bias, scale_a, scale_b;
  const Sum* sums;
};

// Judges the matrices, and gathers the reductions' totals.
struct Compare {
  Format sum_format;
  double alpha, beta, alpha_imag, beta_imag;
  double sum_error;       // what is allowed, as shares of the sum's magnitude,
  double epilogue_error;  // and of each term that is added to it
  int product_count, input_count, step_count, output_count;
  Product products[2];
  Matrix inputs[most_extras];
  const Step* steps;
  Output outputs[1 + most_extras];  // D's is the first, and its imaginary parts' the second
  Sample sample;

  GEMMJIT_HELPER i64 items() const { return volume(sample.periodic ? sample.box.size : sample.count); }

  // Each part of a complex element also has terms from the other.
  GEMMJIT_HELPER Expected before_activation(int which, const Point& p, i64 index) const {
    const Expected own = terms(products[which], alpha, beta, true, p, index);
    if (alpha_imag == 0 && beta_imag == 0) return own;
    const Expected other = terms(products[1 - which], alpha_imag, beta_imag, false, p, index);
    return {which == 0 ? own.value - other.value : own.value + other.value, own.allowed + other.allowed};
  }

  GEMMJIT_HELPER Expected terms(const Product& of, double of_sum, double of_c, bool is_own, const Point& p,
                                i64 index) const {
    const auto value = [&](const Matrix& x, double otherwise) {
      return x.data != nullptr ? x.value(x.offset(p)) : otherwise;
    };
    const Sum sum = is_own || of_sum != 0 ? of.sums[index] : Sum{};
    const double factor = of_sum * value(of.scale_a, 1) * value(of.scale_b, 1);
    const double product = factor * sum.value;
    const double addend = of_c != 0 ? of_c * value(of.c, 0) : 0;
    const double shift = is_own ? value(of.bias, 0) : 0;
    return {product + addend + shift, fabs(factor) * (sum_error * sum.magnitude + sum.slack) +
                                          epilogue_error * (fabs(product) + fabs(addend) + fabs(shift))};
  }

  GEMMJIT_HELPER Interval value_of(const Term& term, const Interval* values) const {
    return term.index >= 0 ? values[term.index] : Interval::around({term.number, 0}, sum_format);
  }

  GEMMJIT_HELPER void evaluate(const Point& p, i64 index, Interval* values) const {
    for (int i = 0; i < product_count; ++i) {
      values[i] = Interval::around(before_activation(i, p, index), sum_format);
    }
    for (int i = 0; i < input_count; ++i) {
      values[first_input + i] = Interval::around({inputs[i].value(inputs[i].offset(p)), 0}, sum_format);
    }
    for (int i = 0; i < step_count; ++i) {
      const Term* terms = steps[i].terms;
      const Interval x[3] = {value_of(terms[0], values), value_of(terms[1], values), value_of(terms[2], values)};
      values[first_step + i] = apply(steps[i].op, x, sum_format);
    }
  }

  GEMMJIT_HELPER void run(i64 first, i64 step) const {
    if (first >= items()) return;
    Interval values[first_step + most_steps];
    // A thread's next term is often for the same total.
    Total held[1 + most_extras] = {};
    i64 held_at[1 + most_extras] = {};
    const auto let_go = [&](int o) {
      if (held[o].terms != 0) held[o].add_into(outputs[o].totals[held_at[o]]);
      held[o] = {};
    };
    double error_squares = 0;
    double reference_squares = 0;
    for (i64 i = first; i < items(); i += step) {
      i64 index = i;
      Point p{};
      if (sample.periodic) {
        const Point inside = sample.in_group(point_at(i, sample.box.size));
        const Point slot = inside % sample.count;
        index = (slot.batch * sample.count.column + slot.column) * sample.count.row + slot.row;
        p = sample.box.origin + inside;
      } else {
        p = sample.point(i);
      }
      evaluate(p, index, values);
      for (int o = 0; o < output_count; ++o) {
        const Interval right = value_of(outputs[o].term, values);
        if (outputs[o].fold != Fold::none) {
          if (outputs[o].total_at(p) != held_at[o]) let_go(o);
          held_at[o] = outputs[o].total_at(p);
          held[o].add(right, sum_format);
          continue;
        }
        const double error = outputs[o].judge(p, right);
        if (outputs[o].tally != outputs[0].tally) continue;
        error_squares += error * error;
        if (is_finite(right.value)) reference_squares += right.value * right.value;
      }
    }
    for (int o = 1; o < output_count; ++o) let_go(o);
    add_to(outputs[0].tally->error_squares, error_squares);
    add_to(outputs[0].tally->reference_squares, reference_squares);
  }
};

// Judges a reduction, once all of its terms are in its totals.
struct CompareTotals {
  Format sum_format;
  Output output;
  Point size;

  GEMMJIT_HELPER i64 items() const { return volume(size); }

  GEMMJIT_HELPER void run(i64 first, i64 step) const {
    for (i64 i = first; i < items(); i += step) {
      const Point p = point_at(i, size);
      const Total& total = output.totals[output.total_at(p)];
      output.judge(p, output.fold == Fold::sum ? total.sum(sum_format) : total.amax());
    }
  }
};

// Takes the checksum of a box of an output and poisons it again, so that any other byte that is not poison was a stray
// write.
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
