#include "tools/check/factors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>

#include "jit/integers.hpp"
#include "jit/quantised.hpp"

namespace gemmjit {
namespace {

using helper::Box;
using helper::Pattern;
using helper::Point;

static_assert(static_cast<int>(helper::Packing::nvfp4) == static_cast<int>(WeightFormat::nvfp4));

// The roles of a side's tensors. A gate's second A has its own.
struct Side {
  Role elements, scales, zeros;
};

Side side_of(const Problem& p, Role role, int half) {
  if (role == Role::b) return {Role::b, Role::scale_b, Role::zeros};
  if (p.gate == Gate::separate && half == 1) return {Role::up, Role::up_scale, Role::up_zeros};
  return {Role::a, Role::scale_a, Role::zeros};
}

bool is_k_contiguous(const Problem& p, Role role) { return role == Role::b ? !p.trans_b : p.trans_a; }
Type other_type(const Problem& p, Role role) { return role == Role::b ? p.a.type : p.b.type; }

Point transposed(const Point& p, bool transpose) { return transpose ? Point{p.column, p.row, p.batch} : p; }

Pattern transposed(Pattern pattern, bool transpose) {
  for (const auto& [rows, columns] :
       {std::pair{Pattern::wide_rows, Pattern::wide_columns}, {Pattern::graded_rows, Pattern::graded_columns}}) {
    if (transpose && (pattern == rows || pattern == columns)) return pattern == rows ? columns : rows;
  }
  return pattern;
}

bool is_graded(Pattern pattern) { return pattern == Pattern::graded_rows || pattern == Pattern::graded_columns; }

void grade_over_all_exponents(helper::Fill& job) {
  const helper::Format& format = job.matrix.format;
  const bool has_zero = format.encoding != helper::Encoding::power;
  job.least_exponent = -format.bias - (has_zero ? format.mantissa_bits + 1 : 0);
  job.greatest_exponent = std::ilogb(format.largest);
}

// Scales stop where a scaled value would overflow its 16-bit type, or a sum f32. Far under the least f16 all is zero.
void limit_scales(helper::Fill& job, const Problem& p, Role scaled) {
  const Type other = other_type(p, scaled);
  int least = -32;
  int greatest = 32;
  if (size_of(other) == 2) {
    const double code = p.a_format == WeightFormat::none ? info_of(p[scaled].type).largest
                        : is_fp4(p.a_format)             ? 6
                                                         : 16;
    greatest = std::ilogb(std::min(info_of(other).largest, 0x1p124 / static_cast<double>(p.k + 1)) / code) - 2;
    if (other != Type::f16) least = -140;
  }
  job.least_exponent = std::max(job.least_exponent, least);
  job.greatest_exponent = std::min(job.greatest_exponent, greatest);
}

bool has_distinct_elements(const helper::Matrix& x, const Point& size) {
  std::array<std::pair<int64_t, int64_t>, 3> axes{{{x.step, size.row}, {x.ld, size.column}, {x.stride, size.batch}}};
  std::ranges::sort(axes);
  int64_t spanned = 1;
  for (const auto& [step, count] : axes) {
    if (count > 1 && step < spanned) return false;
    spanned += step * (count - 1);
  }
  return true;
}

}  // namespace

helper::u64 seed_of(Role role, int half) { return helper::mix(static_cast<helper::u64>(role) + half * role_count + 1); }

void fill(Rig& rig, helper::Fill job) {
  if (job.matrix.stride == 0) {
    job.box.origin.batch = 0;
    job.box.size.batch = 1;
  }
  rig.run(job);
}

helper::Factor factor_of(const Operands& operands, Role role, int half) {
  const Problem& p = operands.problem();
  const Side side = side_of(p, role, half);
  helper::Factor factor{operands.matrix(side.elements), is_k_contiguous(p, role)};
  if (role == Role::a && p.gate == Gate::halves) factor.first_line = half * (p.m / 2);
  if (role == Role::a && p.gate == Gate::interleaved)
    std::tie(factor.first_line, factor.line_step) = std::pair(half, 2);
  if (is_gathered(p, role)) factor.index = reinterpret_cast<const int*>(operands.matrix(Role::index).data);
  factor.stored_columns = p.gather_from;
  factor.is_conjugated = role == Role::a ? p.conj_a : p.conj_b;
  if (!is_blocked(p[side.scales])) return factor;

  factor.scales = operands.matrix(side.scales);
  factor.block_lines = p[side.scales].block.rows;
  factor.block_depth = p[side.scales].block.depth;
  factor.blocks = operands.size(side.scales).row;
  if (size_of(other_type(p, role)) == 2) factor.narrow = format_of(other_type(p, role));
  if (role == Role::b) return factor;
  factor.packing = static_cast<helper::Packing>(p.a_format);
  factor.zeros = operands.matrix(side.zeros);
  factor.block_of_k = operands.matrix(Role::g_idx);
  return factor;
}

Point shortest_periods(const Problem& p) {
  return {std::max({p.scale_a.block.rows, p.zeros.block.rows, 1}), std::max(p.scale_b.block.rows, 1), 1};
}

bool can_repeat(const Operands& operands) {
  const Problem& p = operands.problem();
  return std::ranges::all_of(roles, [&](Role role) {
    const bool is_multiplied = role <= Role::b || role == Role::g_idx || is_blocked(p[role]);
    return !is_multiplied || has_distinct_elements(operands.matrix(role), operands.size(role));
  });
}

void Factors::fill(const Box& box, helper::Range depth) const {
  upload_indices();
  const auto& [at, size] = box;
  const helper::Range matrices{at.batch, at.batch + size.batch};
  for (int half = 0; half < halves_of(operands.problem()); ++half)
    fill_side(Role::a, half, {at.row, size.row, period.row, matrices}, depth);
  for (int part = 0; part < parts_of(operands.problem()); ++part)
    fill_side(Role::b, part, {at.column, size.column, period.column, matrices}, depth);
}

// What repeats along the stored rows of A does so along the gate's and the up's too.
void Factors::fill_side(Role role, int half, const Lines& lines, helper::Range depth) const {
  const Problem& p = operands.problem();
  const Side side = side_of(p, role, half);
  const helper::Factor factor = factor_of(operands, role, half);
  Lines stored{factor.first_line + lines.first * factor.line_step, (lines.count - 1) * factor.line_step + 1,
               lines.period, lines.matrices};
  factor.packing == helper::Packing::none ? fill_elements(role, half, lines, depth) : fill_words(side.elements, stored);
  if (factor.index != nullptr) std::tie(stored.first, stored.count) = std::pair(0, p.gather_from);
  if (factor.scales.data != nullptr) fill_blocks(side.scales, role, stored);
  if (factor.zeros.data != nullptr) fill_blocks(side.zeros, role, stored);
}

void Factors::fill_elements(Role role, int half, const Lines& lines, helper::Range depth) const {
  const Problem& p = operands.problem();
  const bool k_contiguous = is_k_contiguous(p, role);
  Pattern pattern = role == Role::a ? transposed(data.a, p.trans_a) : transposed(data.b, p.trans_b);
  if (is_graded(pattern) && !is_fp8(p[role].type)) pattern = Pattern::uniform;
  helper::Fill job{
      operands.view(role, half),
      {transposed({lines.first, depth.begin, lines.matrices.begin}, k_contiguous),
       transposed({lines.count, depth.end - depth.begin, lines.matrices.end - lines.matrices.begin}, k_contiguous)},
      transposed({lines.period, never, period.batch}, k_contiguous),
      poisoned ? Pattern::poison : pattern,
      seed_of(role, half)};
  grade_over_all_exponents(job);
  if (!is_gathered(p, role)) return gemmjit::fill(rig, job);

  // A GPU fills all stored columns. The host has time only for those that are picked.
  const std::vector<int32_t> all = rig.simulator() != nullptr ? index() : std::vector<int32_t>{};
  if (rig.simulator() == nullptr || job.box.size.column >= p.gather_from) {
    std::tie(job.box.origin.column, job.box.size.column) = std::pair(0, p.gather_from);
    return gemmjit::fill(rig, job);
  }
  for (const int32_t picked : std::span(all).subspan(job.box.origin.column, job.box.size.column)) {
    std::tie(job.box.origin.column, job.box.size.column) = std::pair(picked, 1);
    if (picked >= 0 && picked < p.gather_from) gemmjit::fill(rig, job);
  }
}

void Factors::fill_words(Role role, const Lines& lines) const {
  const WeightFormat format = operands.problem().a_format;
  const bool transpose = !has_rows_together(format);
  const int64_t share = format == WeightFormat::awq ? 8 : 1;  // lines to a word
  const int64_t first = lines.first / share;
  const Point size{ceil_div(lines.first + lines.count, share) - first,
                   transposed(operands.size(role), transpose).column, lines.matrices.end - lines.matrices.begin};
  gemmjit::fill(rig, {operands.matrix(role),
                      {transposed({first, 0, lines.matrices.begin}, transpose), transposed(size, transpose)},
                      transposed({lines.period / share, never, period.batch}, transpose),
                      poisoned ? Pattern::poison : Pattern::words,
                      seed_of(role)});
}

void Factors::fill_blocks(Role role, Role scaled, const Lines& lines) const {
  const Problem& p = operands.problem();
  const int64_t share = p[role].block.rows;
  const int64_t first = lines.first / share;
  Pattern pattern = data.exact ? Pattern::powers_of_two : Pattern::positive;
  if (is_graded(data.a)) pattern = Pattern::graded_scales;
  if (data.a == Pattern::not_finite && p.a_format != WeightFormat::none) pattern = Pattern::positive_or_nan;
  if (p[role].type == Type::i32) pattern = Pattern::words;
  helper::Fill job{operands.matrix(role),
                   {{0, first, lines.matrices.begin},
                    {operands.size(role).row, ceil_div(lines.first + lines.count, share) - first,
                     lines.matrices.end - lines.matrices.begin}},
                   {never, lines.period / share, period.batch},
                   poisoned ? Pattern::poison : pattern,
                   seed_of(role)};
  grade_over_all_exponents(job);
  limit_scales(job, p, scaled);
  gemmjit::fill(rig, job);
}

std::vector<int32_t> Factors::index() const {
  const Problem& p = operands.problem();
  const Role role = p.gather == Gather::a ? Role::a : Role::b;
  return gather_index(p, routing, !is_k_contiguous(p, role) ? never : role == Role::a ? period.row : period.column);
}

void Factors::upload_indices() const {
  const Problem& p = operands.problem();
  if (p.index.exists()) operands.upload(Role::index, index());
  for (int64_t matrix = 0; p.g_idx.exists() && matrix < operands.size(Role::g_idx).batch; ++matrix)
    operands.upload(Role::g_idx, scattered_blocks(p, routing, matrix % period.batch), matrix);
}

}  // namespace gemmjit
