// The sums of the f64 reference.
#ifndef GEMMJIT_HELPERS_ON_GPU
#pragma once
#include "tools/check/helpers/factor.cuh"
#endif

namespace gemmjit {
namespace helper {

// The elements of a box of D whose sums are computed: `count` rows by `count` columns by `count` matrices.
// If the operands repeat with those periods, the first elements stand for all of the box. Else they are spread over it.
struct Sample {
  Box box;
  Point count;
  bool periodic;
  const int* group_of_column = nullptr;  // with a ragged n, the box has one matrix and each column its own A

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
    return in_group(box.origin + Point{spread(slot.row, count.row, box.size.row),
                                       spread(slot.column, count.column, box.size.column),
                                       spread(slot.batch, count.batch, box.size.batch)});
  }

  GEMMJIT_HELPER Point in_group(const Point& p) const {
    return group_of_column == nullptr ? p : Point{p.row, p.column, group_of_column[p.column]};
  }
};

struct Sum {
  double value;
  double magnitude;  // the sum of the products' absolute values
  double slack;      // what the rounding of scaled values and the underflow of their products may add
};

struct Reference {
  Factor a, b;
  i64 k;
  const Range* range_of_group;  // with a ragged k
  Sample sample;
  Sum* sums;
  int part = 0;  // 1: the imaginary parts of a complex product

  GEMMJIT_HELPER i64 items() const { return volume(sample.count); }

  GEMMJIT_HELPER void run(i64 first, i64 step) const {
    const bool is_scaled = a.scales.data != nullptr || b.scales.data != nullptr;
    for (i64 i = first; i < items(); i += step) {
      const Point p = sample.point(i);
      const Range range = range_of_group != nullptr && k != 0 ? range_of_group[p.batch] : Range{0, k};
      const i64 start_a = a.matrix.start(p.batch);
      const i64 start_b = b.matrix.start(p.batch);
      Sum sum{0, 0, 0};
      for (int of_a = 0; of_a < a.matrix.parts; ++of_a) {
        const int of_b = of_a ^ part;
        const int negations = (a.is_conjugated ? of_a : 0) + (b.is_conjugated ? of_b : 0) + of_a * of_b;
        for (i64 l = range.begin; l < range.end; ++l) {
          const Element x = a.at(p.row, l, p.batch, start_a + of_a);
          const Element y = b.at(p.column, l, p.batch, start_b + of_b);
          const double product = x.value * y.value;
          sum.value += negations % 2 == 0 ? product : -product;
          sum.magnitude += fabs(product);
          if (!is_scaled) continue;
          sum.slack += x.slack * fabs(y.value) + y.slack * fabs(x.value);
          if (product != 0 && fabs(product) < 0x1p-100) sum.slack += 0x1p-148;
        }
      }
      sums[i] = sum;
    }
  }
};

}  // namespace helper
}  // namespace gemmjit
