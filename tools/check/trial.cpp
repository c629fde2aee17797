#include "tools/check/trial.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "tools/check/diagnosis.hpp"
#include "tools/check/formula.hpp"
#include "tools/check/sampling.hpp"
#include "tools/check/tolerance.hpp"
#include "tools/simulator/control.hpp"

namespace gemmjit {
namespace {

using helper::Box;
using helper::Pattern;
using helper::Point;

// Multiplications that a reference may take: some milliseconds of a GPU, or a few hundredths of a second of a CPU.
constexpr int64_t gpu_budget = int64_t{1} << 30;
constexpr int64_t host_budget = int64_t{1} << 23;

// Alpha or beta as a kernel takes it.
Scalar as_accumulator(Scalar scalar, const Problem& problem) {
  if (accumulator(problem) == Type::i32) return std::trunc(scalar.real());
  const helper::Format format = format_of(accumulator(problem));
  return {rounded(format, scalar.real()), rounded(format, scalar.imag())};
}

bool meet(const Box& a, const Box& b) {
  return a.origin.row < b.origin.row + b.size.row && b.origin.row < a.origin.row + a.size.row &&
         a.origin.column < b.origin.column + b.size.column && b.origin.column < a.origin.column + a.size.column;
}

}  // namespace

bool is_matrix_input(const Problem& p, Role role) {
  return (role == Role::c || role >= Role::extra0) && p[role].span == Span::matrix && !is_written(p, role);
}

std::vector<Role> reductions_of(const Problem& p) {
  return roles_where(p, [&](Role role) { return use_of(p, role) >= Use::summed; });
}

Trial::Trial(Rig& rig, const Operands& operands, const Call& call, const Data& data, std::vector<Box> tiles)
    : rig_(rig),
      operands_(operands),
      call_(call),
      data_(data),
      groups_(operands.problem(), call.routing, data.a == Pattern::integers),
      whole_(tiles.empty()) {
  const Problem& p = operands.problem();
  call_.alpha = as_accumulator(call.alpha, p);
  call_.beta = as_accumulator(call.beta, p);
  multiplies_ = call_.alpha != 0.0 && p.k != 0;
  outputs_ = roles_where(p, [&](Role role) { return whole_ ? is_written(p, role) : use_of(p, role) == Use::stored; });
  if (p.ragged == Ragged::n) {
    // Each is erased once it has been compared, so those that have moved must not meet.
    for (const Box& tile : std::exchange(tiles, {})) {
      const Box moved = in_one_group(tile);
      if (std::ranges::none_of(tiles, [&](const Box& other) { return meet(moved, other); })) tiles.push_back(moved);
    }
  }
  if (whole_) tiles.push_back({{0, 0, 0}, size_in_d(Role::d)});
  if (whole_ && p.ragged == Ragged::n) tiles.front().size.column = groups_.reach();
  choose_samples(tiles);
  if (call.in_place) choose_aliases();
  fill();
  set_up_comparison();
  compute_reference();
  withhold_empty_groups();
  rig.wait();
  if (whole_) return;
  std::vector<simulator::Region> regions;
  regions.reserve(tiles.size());
  const int64_t rows = neighbours_of(p);
  for (const auto& [at, size] : tiles)
    regions.push_back({at.batch, at.row * rows, at.column, size.row * rows, size.column});
  rig.simulator()->sample(regions);
}

Trial::~Trial() {
  if (!whole_) rig_.simulator()->sample({});
}

// The tile's last columns that belong to one group.
Box Trial::in_one_group(Box tile) const {
  const helper::i64 end = std::min<helper::i64>(tile.origin.column + tile.size.column, groups_.reach());
  const auto group = std::ranges::lower_bound(groups_.ranges(), end, {}, &helper::Range::end);
  tile.origin.column = std::max(end - tile.size.column, group->begin);
  tile.origin.batch = group - groups_.ranges().begin();
  tile.size.column = end - tile.origin.column;
  return tile;
}

// A reduction needs every element, so its operands repeat whatever the data. If they cannot, each gets its own sum.
void Trial::choose_samples(const std::vector<Box>& tiles) {
  const Problem& p = operands_.problem();
  Point size = tiles.front().size;
  for (const Box& box : tiles) size.column = std::max(size.column, box.size.column);
  const bool reduces = whole_ && !reductions_of(p).empty();
  bool periodic = (data_.a == Pattern::integers || reduces) && can_repeat(operands_);
  const int64_t budget = (rig_.simulator() != nullptr || data_.same_on_any_rig ? host_budget : gpu_budget) / halves();
  Point counts = sample_counts(size, p.k, budget);
  if (p.ragged == Ragged::k) {
    // Groups do not repeat, but all together take only one k.
    counts = sample_counts({size.row, size.column, 1}, std::max<int64_t>(p.k, 256 * size.batch), budget);
    counts.batch = size.batch;
  } else if (p.ragged == Ragged::n && whole_) {
    // A column that stands for others needs its sums with each A.
    periodic = periodic && volume(counts) < volume(size);
    if (periodic) size.batch = p.batch;
    counts = sample_counts(size, p.k, budget);
  }
  if (periodic) counts = in_multiples(counts, shortest_periods(p), size);
  if (reduces && !periodic) counts = size;
  const auto period = [&](helper::i64 count, helper::i64 length) { return periodic && count < length ? count : never; };
  period_ = {period(counts.row, size.row), period(counts.column, size.column), period(counts.batch, size.batch)};
  sums_per_sample_ = volume(counts);
  for (const Box& box : tiles) {
    const Point count{std::min(counts.row, box.size.row), std::min(counts.column, box.size.column), counts.batch};
    samples_.push_back({box, count, periodic});
  }
}

void Trial::choose_aliases() {
  const Problem& p = operands_.problem();
  std::vector<Role> free = roles_where(p, [&](Role role) { return use_of(p, role) == Use::stored; });
  for (const Role input : roles) {
    if (!is_matrix_input(p, input) || (input == Role::c && (call_.beta == 0.0 || p.gate != Gate::none))) continue;
    const auto output = std::ranges::find_if(
        free, [&](Role role) { return p[role] == p[input] && is_indirect(p, role) == is_indirect(p, input); });
    if (output == free.end()) continue;
    aliases_.push_back({input, *output});
    free.erase(output);
  }
}

// Of an operand's view, without its repeats.
Point Trial::size_in_d(Role role) const {
  const Problem& p = operands_.problem();
  const Span span = p[role].span;
  return {span == Span::matrix || span == Span::row ? extent_d(p).rows : 1, span >= Span::column ? p.n : 1,
          operands_.size(role).batch};
}

helper::Sum* Trial::sums(size_t sample, int half) const {
  return sums_ + (sample * halves() + half) * sums_per_sample_;
}

// A scale or a scalar is never 0, which would hide all else.
void Trial::fill_input(Role role, Role into, const Box& box) const {
  const bool scales = role == Role::scale_a || role == Role::scale_b || operands_.problem()[role].span == Span::scalar;
  Pattern pattern = data_.a == Pattern::integers ? Pattern::integers : Pattern::uniform;
  if (role >= Role::extra0 && operands_.problem()[role].span == Span::matrix) pattern = data_.inputs.value_or(pattern);
  if (scales) pattern = data_.exact ? Pattern::powers_of_two : Pattern::positive;
  if (role == Role::c && call_.beta == 0.0) pattern = Pattern::poison;
  for (int half = 0; half < (role < Role::extra0 ? halves() : 1); ++half) {
    gemmjit::fill(rig_, {operands_.view(into, half), box, no_period, pattern, seed_of(role, half)});
  }
}

// What a kernel must not read stays poison: padding, the k past the last end, A and B when alpha is 0, and C when
// beta is 0.
void Trial::fill() const {
  const Problem& p = operands_.problem();
  if (whole_) {
    for (size_t role = 0; role < role_count; ++role) operands_.poison(static_cast<Role>(role));
  }
  operands_.upload(Role::ends, groups_.ends());
  const Factors factors{rig_, operands_, data_, call_.routing, period_, !multiplies_};
  for (const helper::Sample& sample : samples_) {
    Box box = sample.box;
    // Columns past the last end get numbers too: a NaN that is wrongly stored there might look like poison.
    if (whole_) box.size = {box.size.row, p.n, p.batch};
    helper::Range depth{0, p.k};
    if (p.ragged == Ragged::k)
      depth = whole_ ? helper::Range{0, groups_.reach()} : groups_.ranges().at(box.origin.batch);
    factors.fill(box, depth);
    for (const Role role : roles) {
      const bool stays_poison = whole_ && role == Role::c && call_.beta == 0.0;
      if (is_matrix_input(p, role) && !stays_poison) fill_input(role, role, box);
      for (int part = 0; !whole_ && use_of(p, role) == Use::stored && part < parts_of(p); ++part)
        gemmjit::fill(rig_, {operands_.view(role, part), sample.box, no_period, Pattern::poison});
    }
  }
  for (const Role role : roles_where(p, [&](Role one) { return p[one].span < Span::matrix && !is_written(p, one); })) {
    fill_input(role, role, {{}, size_in_d(role)});
  }
}

// This comes after the reference, in which an empty group's A may stand for others.
void Trial::withhold_empty_groups() const {
  const Problem& p = operands_.problem();
  if (p.ragged != Ragged::n) return;
  std::vector<int64_t> empty;
  for (int64_t group = 0; group < p.batch; ++group) {
    // It takes all ends to tell that a group is empty although its end rises.
    if (groups_.ends()[group] <= (group == 0 ? 0 : groups_.ends()[group - 1])) empty.push_back(group);
  }
  for (const Role role : roles_where(p, [&](Role one) { return !is_written(p, one); })) operands_.withhold(role, empty);
}

void Trial::compute_reference() {
  const Problem& p = operands_.problem();
  const auto upload = [&](const auto& table) {
    if (!table.empty()) rig_.device().upload(group_table_, table.data(), std::span(table).size_bytes(), rig_.stream());
    rig_.wait();
  };
  if (p.ragged == Ragged::k) upload(groups_.ranges());
  if (p.ragged == Ragged::n && whole_) {
    upload(groups_.group_of_each_column());
    samples_.front().group_of_column = reinterpret_cast<const int*>(group_table_);
  }
  const auto* ranges = p.ragged == Ragged::k ? reinterpret_cast<const helper::Range*>(group_table_) : nullptr;
  const auto factor = [&](Role role, int half) {
    helper::Factor one = factor_of(operands_, role, half);
    one.flushes = rig_.target().arch == "gfx90a";
    return one;
  };
  for (size_t i = 0; i < samples_.size(); ++i) {
    for (int half = 0; half < halves(); ++half) {
      rig_.run(helper::Reference{factor(Role::a, half), factor(Role::b, 0), multiplies_ ? p.k : 0, ranges, samples_[i],
                                 sums(i, half), half % parts_of(p)});
    }
  }
}

kernel::Arguments Trial::arguments(int64_t copy) const {
  kernel::Arguments arguments = operands_.arguments(copy);
  set_scalars(arguments, call_.alpha, call_.beta);
  for (const auto& [input, output] : aliases_) set_pointer(arguments, input, pointer_of(arguments, output));
  return arguments;
}

void Trial::set_up_comparison() {
  const Problem& p = operands_.problem();
  const Formula formula = formula_of(p);
  int64_t totals = 0;
  for (const Role role : outputs_) totals += use_of(p, role) == Use::stored ? 0 : volume(size_in_d(role));
  const size_t step_bytes = formula.steps.size() * sizeof(helper::Step);
  const size_t sum_bytes = samples_.size() * halves() * sums_per_sample_ * sizeof(helper::Sum);
  findings_.size = static_cast<int64_t>(outputs_.size() * sizeof(helper::Tally) + totals * sizeof(helper::Total));
  const size_t table_bytes =
      p.ragged == Ragged::n ? groups_.reach() * sizeof(int32_t) : std::span(groups_.ranges()).size_bytes();
  memory_ = rig_.borrow(findings_.size + static_cast<int64_t>(step_bytes + sum_bytes + table_bytes));
  findings_.data = static_cast<char*>(memory_.get());
  char* const steps = findings_.data + findings_.size;
  sums_ = reinterpret_cast<helper::Sum*>(steps + step_bytes);
  group_table_ = steps + step_bytes + sum_bytes;
  if (step_bytes != 0) rig_.device().upload(steps, formula.steps.data(), step_bytes, rig_.stream());
  rig_.wait();

  const Tolerance allowed = tolerance(p, call_, data_, groups_);
  compare_ = {.sum_format = format_of(accumulator(p)),
              .alpha = multiplies_ ? call_.alpha.real() : 0,
              .beta = call_.beta.real(),
              .alpha_imag = multiplies_ ? call_.alpha.imag() : 0,
              .beta_imag = call_.beta.imag(),
              .sum_error = allowed.sum,
              .epilogue_error = allowed.epilogue,
              .product_count = halves(),
              .input_count = p.epilogue ? static_cast<int>(p.epilogue->inputs.size()) : 0,
              .step_count = static_cast<int>(formula.steps.size()),
              .steps = reinterpret_cast<const helper::Step*>(steps)};
  for (int half = 0; half < halves(); ++half) {
    compare_.products[half] = {operands_.view(Role::c, half), operands_.view(Role::bias, half),
                               operands_.view(Role::scale_a, half), operands_.view(Role::scale_b)};
  }
  for (int i = 0; i < compare_.input_count; ++i) compare_.inputs[i] = operands_.view(extra_role(i));
  auto* tally = reinterpret_cast<helper::Tally*>(findings_.data);
  auto* total = reinterpret_cast<helper::Total*>(tally + outputs_.size());
  for (const Role role : outputs_) {
    const Use use = use_of(p, role);
    const Point size = size_in_d(role);
    compare_.outputs[compare_.output_count++] = {
        .matrix = operands_.view(role),
        .term = formula.results.at(role),
        .fold = use == Use::stored   ? helper::Fold::none
                : use == Use::summed ? helper::Fold::sum
                                     : helper::Fold::amax,
        .tally = tally++,
        .totals = total,
        .total_steps = {size.row > 1 ? 1 : 0, size.column > 1 ? 1 : 0, size.batch > 1 ? size.row * size.column : 0}};
    if (use != Use::stored) total += volume(size);
  }
  if (is_complex(p.d.type))
    compare_.outputs[compare_.output_count++] = {operands_.view(Role::d, 1), {1}, {}, {}, compare_.outputs[0].tally};
}

// Compares the outputs, and erases them. Returns the count of D's elements.
int64_t Trial::compare(const Point& tile) {
  int64_t compared = 0;
  const std::span outputs(compare_.outputs, compare_.output_count);
  for (helper::Output& output : outputs) output.tile = tile;
  rig_.run(helper::Set{findings_, 0});
  for (size_t i = 0; i < samples_.size(); ++i) {
    compare_.sample = samples_[i];
    for (int half = 0; half < halves(); ++half) compare_.products[half].sums = sums(i, half);
    compared += compare_.items();
    rig_.run(compare_);
    for (size_t o = 0; o < outputs.size(); ++o) {
      const bool is_reduced = outputs[o].fold != helper::Fold::none;
      const Box box = is_reduced ? Box{{}, size_in_d(outputs_[o])} : samples_[i].box;
      if (is_reduced) rig_.run(helper::CompareTotals{compare_.sum_format, outputs[o], box.size});
      rig_.run(helper::Erase{outputs[o].matrix, box, outputs[o].tally});
    }
  }
  return compared;
}

Finding Trial::judge(const std::function<void()>& compute, Point tile) {
  const Problem& p = operands_.problem();
  operands_.poison(scratch_role);
  for (const helper::Sample& sample : samples_) {
    for (const auto& [input, output] : aliases_) fill_input(input, output, sample.box);
  }
  compute();

  tile = {std::clamp<helper::i64>(tile.row, 1, helper::tile_positions),
          std::clamp<helper::i64>(tile.column, 1, helper::tile_positions), 1};
  Finding finding{.compared = compare(tile), .skipped_reductions = !whole_ && !reductions_of(p).empty()};
  const auto fail = [&](const std::string& text) {
    if (!text.empty()) finding.failure += (finding.failure.empty() ? "" : "\n") + text;
  };
  std::vector<helper::Tally> tallies(outputs_.size());
  rig_.device().download(tallies.data(), findings_.data, tallies.size() * sizeof(helper::Tally), rig_.stream());
  for (size_t o = 0; o < tallies.size(); ++o) {
    const Role role = outputs_[o];
    const int64_t compared = use_of(p, role) == Use::stored ? finding.compared : volume(size_in_d(role));
    finding.checksum = helper::mix(finding.checksum) + tallies[o].checksum;
    if (tallies[o].wrong != 0) fail(diagnosis(label_of(p, role), tallies[o], compared * parts_of(p), tile));
  }
  if (whole_) fail(operands_.stray_writes());
  const helper::Tally& d = tallies.front();
  finding.error = d.error_squares == 0 ? 0 : std::sqrt(d.error_squares / d.reference_squares);
  if (finding.failure.empty()) return finding;
  finding.failure = std::string(data_.name) + (aliases_.empty() ? " data: " : " data, in place: ") + finding.failure;
  fill();  // whatever the kernel has spoiled must not count against the next
  withhold_empty_groups();
  return finding;
}

}  // namespace gemmjit
