#include "random_problems.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "jit/error.hpp"
#include "jit/integers.hpp"
#include "jit/quantised.hpp"
#include "random_epilogues.hpp"
#include "random_operands.hpp"

namespace gemmjit::testing {
namespace {

using enum Type;

// Each of these makes kernels take other paths.
struct Round {
  int64_t unit;  // of its sizes
  bool shares;   // a batch has one A, one B and one C
  double alpha, beta;
  Routing routing;
};
constexpr auto rounds = std::to_array<Round>({{8, false, 2, -2, Routing::skewed},
                                              {8, false, 1, 0, Routing::broken},
                                              {1, false, 1, 1, Routing::even},
                                              {1, false, -1, 0, Routing::sparse},
                                              {8, true, 1, 1, Routing::broken},
                                              {8, false, 0, 2, Routing::skewed}});

// Padding and gaps keep the kind's alignments, so an ld is odd wherever they allow.
Problem with_random_layout(Dice& dice, Problem p, const Sizes& sizes) {
  std::tie(p.m, p.n, p.k, p.batch) = std::tuple(sizes[0], sizes[1], sizes[2], sizes[3]);
  if (p.gather != Gather::none)
    p.gather_from = dice.between(1, 2 * (p.gather == Gather::a ? extent_a(p) : extent_b(p)).columns);
  add_random_steps(dice, p);
  for (const Role role : roles_where(p, [](Role one) { return one <= Role::d || one >= Role::extra0; })) {
    Operand& operand = p[role];
    const Extent extent = extent_of(p, role);
    const int64_t step = operand.span == Span::matrix ? operand.align / size_of(operand.type) : 1;
    operand.ld = ((extent.rows + step - 1) / step + dice.between(0, 2)) * step;
    operand.stride = operand.ld * extent.columns + step * dice.between(0, 3);
    const int64_t odds = operand.span == Span::matrix ? 3 : 1;
    if (use_of(p, role) != Use::stored && dice.between(0, odds) == 0) operand.stride = 0;
  }
  return canonical(p);
}

// What k must be a multiple of.
int64_t whole_k(const Problem& p) {
  if (is_fp4(p.a_format)) return p.scale_a.block.depth;
  return p.a_format == WeightFormat::gptq || p.a_format == WeightFormat::gptq_v2 ? 8 : 1;
}

// The planner lists most of these only for large problems.
void turn_a_knob(Dice& dice, Plan& plan) {
  const auto number = [&](int least, int most) { return static_cast<int>(dice.between(least, most)); };
  switch (dice.between(0, 6)) {
    case 0:
      plan.split_k = number(2, 4);
      plan.in_cluster = number(0, 1);
      break;
    case 1:
      plan.cluster_m = 1 << number(0, 2);
      plan.cluster_n = 1 << number(0, 2);
      break;
    case 2:
      plan.pack = number(0, 3);
      break;
    case 3:
      plan.copy = number(1, 3);
      break;
    case 4:
      plan.by_columns = 1;
      break;
    case 5:
      plan.tile_m /= std::exchange(plan.waves_m, 1);
      plan.tile_n /= std::exchange(plan.waves_n, 1);
      plan.ping_pong = 1;
      break;
    default:
      plan.stages = number(1, 4);
  }
}

std::optional<Problem> random_kind_with(Dice& dice, Feature feature) {
  const std::vector<std::pair<Type, Type>> usual_inputs{
      {f16, f16}, {bf16, bf16}, {e4m3, e4m3}, {e4m3, f16}, {f32, f32}};
  const std::pair<Type, Type> inputs = dice.pick(dice.flip() ? all_inputs : usual_inputs);
  Problem kind = feature == Feature::quantised ? random_quantised_kind(dice)
                                               : random_kind(dice, inputs, static_cast<int>(dice.between(0, 3)));
  if (kind.a.type == f32 && dice.flip()) kind.precision = Precision::strict;
  const auto gets = [&](Feature one) { return feature == one || (feature > one && dice.between(0, 2) == 0); };
  if (gets(Feature::epilogue)) {
    if (accumulator(kind) == i32) return std::nullopt;
    add_random_epilogue(dice, kind);
  }
  if (gets(Feature::groups)) add_random_groups(dice, kind);
  if (feature <= Feature::epilogue) return kind;
  try {
    with_sizes(kind, {1024, 1024, 1024, 1});
    return kind;
  } catch (const Error&) {
    return std::nullopt;  // not all features go together
  }
}

// From the family's own list and not the planner's, so that a change to the cost model draws the same kernels.
std::optional<RandomKernel> random_kernel(Dice& dice, const Family& family, const Target& target, Feature feature) {
  const std::optional<Problem> drawn = random_kind_with(dice, feature);
  if (!drawn) return std::nullopt;
  Problem kind = *drawn;
  if (family.name == "tf32" && kind.a.type == f32) kind.precision = Precision::tf32;
  const auto size = [&] { return dice.pick<int64_t>({16, 64, 208, 1024, 1024}); };
  const Problem problem = with_sizes(kind, {size() * (kind.gate == Gate::none ? 1 : 2), size(),
                                            round_up(dice.pick<int64_t>({16, 32, 256, 256, 1024}), whole_k(kind)), 1});
  const std::vector<Plan> plans = family.candidates(problem, target);
  if (plans.empty()) return std::nullopt;
  Plan plan = dice.pick(plans);
  plan.family = &family;
  plan.stages = std::min(plan.stages, 4);
  if (dice.between(0, 3) != 0) std::tie(plan.split_k, plan.in_cluster) = std::pair(1, 0);
  if (!refusal(problem, target, plan).empty()) return std::nullopt;
  for (int64_t turns = dice.between(0, 3); turns > 0; --turns) {
    Plan turned = plan;
    turn_a_knob(dice, turned);
    if (refusal(problem, target, turned).empty()) plan = turned;
  }
  return RandomKernel{kind, plan};
}

// What makes a kernel run other code.
std::set<std::string> pairs_of_features(const RandomKernel& kernel, const Target& target) {
  const auto& [p, plan] = kernel;
  const auto alignment = [](const Operand& x) { return x.align == 8 ? 4 : x.align; };
  const Schedule launches = schedule(with_sizes(p, {1024, 1024, 1024, 1}), target, plan);
  size_t maps = 0;
  for (const Launch& launch : launches.launches) maps += launch.maps.size();
  std::vector<std::string> features{
      fmt::format("inputs {} {} {}", size_of(p.a.type), size_of(p.b.type), is_float(p.a.type)),
      fmt::format("a {} {}", p.trans_a, alignment(p.a)),
      fmt::format("b {} {}", p.trans_b, alignment(p.b)),
      fmt::format("c {} {}", size_of(p.c.type), p.c.align == 16),
      fmt::format("d {} {}", size_of(p.d.type), alignment(p.d)),
      fmt::format("bias {}", name_of(p.bias.span)),
      fmt::format("scales {} {}", p.scale_a.span == Span::row, p.scale_b.span == Span::column),
      fmt::format("swap {}", plan.swap),
      fmt::format("split {} {}", plan.split_k > 1, plan.in_cluster),
      fmt::format("cluster {} {}", plan.cluster_m > 1, plan.cluster_n > 1),
      fmt::format("pack {} copy {} bycolumns {}", plan.pack != 0, plan.copy != 0, plan.by_columns),
      fmt::format("waves {} {}", plan.waves_m * plan.waves_n, plan.waves_k > 1),
      fmt::format("depth {}", plan.tile_k),
      fmt::format("pingpong {}", plan.ping_pong),
      fmt::format("maps {}", maps)};
  if (p.epilogue) std::ranges::copy(epilogue_features(p), std::back_inserter(features));
  std::ranges::copy(operand_features(p), std::back_inserter(features));
  std::set<std::string> pairs;
  for (size_t i = 0; i < features.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) pairs.insert(features[i] + ", " + features[j]);
  }
  return pairs;
}

bool is_large(const Plan& plan) { return plan.tile_m * plan.tile_n * plan.cluster_m * plan.cluster_n > 128 * 64; }

Sizes random_sizes(Dice& dice, const RandomKernel& kernel, const Target& target, const Round& round, int more_tiles) {
  const Problem& kind = kernel.kind;
  const Plan& plan = kernel.plan;
  // AMD's large tiles are slow to simulate, and its workgroups take one tile each.
  const bool is_slow = is_large(plan) && target.vendor == Vendor::amd;
  const auto size = [&](int tile) {
    const int most = tile + (is_slow ? 16 : is_large(plan) ? std::min(tile, 160) : 2 * tile);
    return more_tiles * tile + (dice.between(0, 4) == 0 ? tile : round_up(dice.between(1, most), round.unit));
  };
  const int64_t step = plan.tile_k * (target.vendor == Vendor::amd ? plan.waves_k : std::min(plan.waves_k, 4));
  const int64_t depth = step * std::max(3, plan.stages + 1);
  const int64_t least_k = plan.mma_m == 0 ? 1 : 16;
  const int64_t k = dice.between(0, 4) == 0 ? depth : round_up(dice.between(least_k, least_k + depth), round.unit);
  const int64_t batch = round.shares ? 2 : is_slow ? 1 : dice.pick<int64_t>({1, 1, 2, is_large(plan) ? 2 : 3});
  int64_t m = size(plan.tile_m * plan.cluster_m);
  const int64_t whole = round.unit == 1 ? 1 : 16;  // so that TMA can store fp8
  if (kind.epilogue) m = round_up(m, whole);
  // The second half of A must be as aligned as the first.
  const int64_t step_a = kind.gate == Gate::halves && !kind.trans_a ? kind.a.align / size_of(kind.a.type) : 1;
  if (kind.gate != Gate::none) m = round_up(m, 2 * std::max(whole, step_a));
  if (kind.a_format == WeightFormat::awq) m = round_up(m, 16);
  return {m, size(plan.tile_n * plan.cluster_n), round_up(k, whole_k(kind)), batch};
}

// The ragged size grows, so that some groups have several tiles or steps.
void divide_into_groups(Dice& dice, const RandomKernel& kernel, const Round& round, int more_tiles, Sizes& sizes) {
  auto& [m, n, k, groups] = sizes;
  const bool is_small = !is_large(kernel.plan);
  groups = dice.between(2, is_small ? 7 : 4);
  if (kernel.kind.ragged == Ragged::k) {
    k *= 2 + more_tiles;
    return;
  }
  n *= 2;
  // A kernel looks at 32 groups at a time.
  if (round.routing == Routing::sparse || more_tiles != 0 || (is_small && round.alpha == 2))
    groups = dice.between(33, is_small ? 70 : 40);
}

RandomCall draw_call(Dice& dice, const RandomKernel& kernel, const Target& target, const Round& round, int more_tiles) {
  const auto [unit, shares, alpha, beta, routing] = round;
  Sizes sizes = random_sizes(dice, kernel, target, round, more_tiles);
  if (kernel.kind.ragged != Ragged::none) divide_into_groups(dice, kernel, round, more_tiles, sizes);
  Problem problem = with_random_layout(dice, kernel.kind, sizes);

  Plan plan = kernel.plan;
  plan.raster = static_cast<int>(dice.between(1, 3));
  if (plan.split_k > 1) plan.split_k = static_cast<int>(dice.between(2, 4));
  if (!refusal(problem, target, plan).empty()) plan.split_k = kernel.plan.split_k;
  if (shares && !problem.pointers) problem.a.stride = problem.up.stride = problem.b.stride = problem.c.stride = 0;
  const Call call{.alpha = alpha, .beta = beta, .in_place = !shares && dice.flip(), .routing = routing};
  for (const Role role : roles_where(problem, [&](Role one) { return is_matrix_input(problem, one); })) {
    const bool fits = role != Role::c || problem.gate == Gate::none;
    if (call.in_place && fits && problem[role].type == problem.d.type && problem[role].align == problem.d.align) {
      problem[role] = problem.d;
    }
  }
  return {problem, plan, call};
}

}  // namespace

Problem random_kind(Dice& dice, std::pair<Type, Type> inputs, int op) {
  Problem p{.trans_a = op % 2 == 1, .trans_b = op / 2 == 1, .a = {inputs.first}, .b = {inputs.second}};
  const Type sum = info_of(p.b.type).sum;
  const std::vector<Type> outputs{default_output(p.a.type, p.b.type), sum};
  p.c.type = dice.pick(outputs);
  p.d.type = dice.flip() ? p.c.type : dice.pick(outputs);
  for (Operand* operand : {&p.a, &p.b, &p.c, &p.d}) {
    const int size = size_of(operand->type);
    operand->align = dice.pick<int>({size, size, 2 * size, 16, 16});
  }
  const bool integer = sum == i32;
  const auto scale = [&] { return static_cast<Scale>(dice.between(0, integer ? 0 : 2)); };
  if (dice.between(0, 2) == 0) return p;
  p.bias = bias_of(dice.pick(outputs), dice.pick<Span>({Span::none, Span::none, Span::row, Span::column}));
  p.activation = static_cast<Activation>(dice.between(0, integer ? 1 : 3));
  const Scale scale_a = scale();
  set_scales(p, scale_a, scale());
  return p;
}

RandomCall random_call(Dice& dice, const RandomKernel& kernel, const Target& target, int round, int more_tiles) {
  Round wanted = rounds.at(round % rounds.size());
  // Some plans take only rounder sizes, or smaller ones.
  for (;; wanted.unit *= 2, more_tiles /= 2) {
    RandomCall drawn = draw_call(dice, kernel, target, wanted, more_tiles);
    if (wanted.unit == 128 || refusal(drawn.problem, target, drawn.plan).empty()) return drawn;
  }
}

void check_random_problems(Simulated& gpu, Dice& dice, const RandomKernel& kernel, std::span<const Form> first_forms,
                           int first, int step) {
  for (int round = first; round < std::ssize(rounds); round += step) {
    const auto [problem, plan, call] = random_call(dice, kernel, gpu.target(), round);
    gpu.check(problem, plan, round == first ? first_forms : open_form, call);
  }
}

std::vector<RandomKernel> varied_kernels(Dice& dice, const Family& family, const Target& target, int count,
                                         Feature feature) {
  constexpr int draws = 300;
  std::vector<RandomKernel> kernels;
  std::set<std::string> seen;
  while (std::ssize(kernels) < count) {
    std::optional<RandomKernel> best;
    std::set<std::string> best_pairs;
    for (int draw = 0; draw < draws; ++draw) {
      const std::optional<RandomKernel> kernel = random_kernel(dice, family, target, feature);
      if (!kernel) continue;
      std::set<std::string> pairs = pairs_of_features(*kernel, target);
      std::erase_if(pairs, [&](const std::string& pair) { return seen.contains(pair); });
      if (!best || pairs.size() > best_pairs.size()) std::tie(best, best_pairs) = std::pair(kernel, pairs);
    }
    if (!best) break;
    kernels.push_back(*best);
    seen.merge(best_pairs);
  }
  return kernels;
}

// Nearly all of the time goes into compiling, so each kernel is compiled in the open form, and some in one more.
void check_families(const std::string& card, int (*count_for)(std::string_view family), Feature feature) {
  constexpr std::array with_exact{Form::open, Form::exact};
  constexpr std::array with_open_n{Form::open, Form::open_n};
  const std::array<std::span<const Form>, 5> turns{with_exact, open_form, with_exact, open_form, with_open_n};
  const Target target = parse_target(card);
  const int step = feature > Feature::epilogue ? 2 : 1;  // these take longer to run
  for (const Family* family : families()) {
    const std::string name(family->name);
    SUBCASE(name.c_str()) {
      Dice dice(name + card);
      int turn = 0;
      for (const RandomKernel& kernel : varied_kernels(dice, *family, target, count_for(name), feature)) {
        Simulated gpu(shrunk(target, kernel.plan));
        check_random_problems(gpu, dice, kernel, turns[turn % turns.size()], turn % step, step);
        ++turn;
      }
    }
  }
}

Target shrunk(Target target, const Plan& plan) {
  target.units = plan.in_cluster != 0 ? 8 : plan.cluster_m * plan.cluster_n;
  return target;
}

}  // namespace gemmjit::testing
