#include "src/dispatch/policy.hpp"

#include <algorithm>

#include "src/supply/substitutes.hpp"

namespace gemmjit {
namespace {

using enum Decision::Action;
using Kernel = std::optional<KernelSpec>;

Kernel best(const FirstCall& call, const std::vector<KernelSpec>& kernels) {
  const auto fits = std::ranges::find_if(
      kernels, [&](const KernelSpec& k) { return !call.demands.without_scratch || !needs_scratch(k); });
  return fits != kernels.end() ? Kernel(*fits) : std::nullopt;
}

// What a range that was warmed has for most of its problems.
Kernel close_equivalent(const FirstCall& call, std::span<const KernelSpec> kernels) {
  return call.is_tuned ? std::nullopt : best(call, close_equivalents(call.own, kernels));
}

// For `wait` and `cache_only`: the call's own bits, from whichever kernel is nearest at hand.
Decision with_own_bits(const FirstCall& call, const Inventory& inventory, const KernelSpec& own) {
  const bool may_compile = call.mode != Mode::cache_only;
  // A kernel that is open in n shows that this weight's shapes kept changing, if only in an earlier process.
  const Form widest = may_compile ? std::max(own.form, Form::open_n) : Form::open;
  const auto equivalent = [&](std::span<const KernelSpec> kernels) {
    return call.is_tuned ? std::nullopt : best(call, equivalents(call.own, kernels, widest));
  };
  const Kernel close = close_equivalent(call, inventory.open());
  if (!call.stored) return {.action = read_cache, .listing = close ? ListOpen::never : ListOpen::on_a_miss};
  if (call.stored->form) return {load, call.own.in(*call.stored->form)};
  if (may_compile && inventory.state_of(own) == State::pending) return {compile, own};
  if (close) return {serve, *close};
  if (const Kernel stored = close_equivalent(call, call.stored->open)) return {load, *stored};
  if (const Kernel loaded = equivalent(inventory.open())) return {serve, *loaded};
  if (const Kernel stored = equivalent(call.stored->open)) return {load, *stored};
  if (may_compile) return {compile, own};

  if (call.demands.may_go_without) return {go_without};
  if (const Kernel fallback = best(call, fallbacks(own, inventory.open()))) return {fall_back, *fallback};
  if (const Kernel stored = best(call, fallbacks(own, call.stored->open))) return {load, *stored};
  return {go_without};
}

// For `background`: whatever serves soonest. A call that has to wait also gets the general kernel, which spares later
// calls of its kind the wait.
Decision soonest(const FirstCall& call, const Inventory& inventory, const KernelSpec& own) {
  if (const Kernel close = close_equivalent(call, inventory.open())) return {serve, *close};
  const Kernel fallback = call.demands.may_go_without ? std::nullopt : best(call, fallbacks(own, inventory.open()));
  if (!call.stored && fallback) return {fall_back, *fallback, own};
  if (!call.stored)
    return {.action = read_cache, .listing = call.demands.may_go_without ? ListOpen::on_a_miss : ListOpen::always};

  Kernel general = fallback || call.demands.may_go_without ? std::nullopt : general_kernel(own);
  if (general && inventory.state_of(*general) >= State::failed) general.reset();
  if (general && std::ranges::count(call.stored->open, general->name(), &KernelSpec::name) > 0) return {load, *general};
  if (call.stored->form) return {load, call.own.in(*call.stored->form)};
  if (const Kernel stored = close_equivalent(call, call.stored->open)) return {load, *stored};
  if (call.demands.may_go_without) return {go_without, {}, own};
  if (fallback) return {fall_back, *fallback, own};

  // What is being warmed compiles nothing more, not even the general kernel.
  if (inventory.state_of(own) == State::pending) general.reset();
  if (const Kernel stored = best(call, fallbacks(own, call.stored->open))) return {load, *stored, general};
  return general ? Decision{compile, *general, own} : Decision{compile, own};
}

}  // namespace

Decision decide(const FirstCall& call, const Inventory& inventory) {
  std::array<State, forms.size()> states{};
  std::ranges::transform(forms, states.begin(), [&](Form form) { return inventory.state_of(call.own.in(form)); });
  const auto own_kernel = [&](State state) {
    const size_t index = std::ranges::find(states, state) - states.begin();
    return index < forms.size() ? Kernel(call.own.in(forms.at(index))) : std::nullopt;
  };
  if (const Kernel loaded = own_kernel(State::loaded)) return {serve, *loaded};
  Kernel own = own_kernel(State::pending);
  if (!own) own = close_equivalent(call, inventory.coming());
  if (!own) own = own_kernel(State::failed);
  if (!own) own = call.own.in(inventory.form_for(call.own.problem));
  return (call.mode == Mode::background && !call.demands.is_kept ? soonest : with_own_bits)(call, inventory, *own);
}

State Inventory::state_of(const KernelSpec& kernel) const {
  const auto known = states_.find(kernel.name());
  return known != states_.end() ? known->second : State::absent;
}

void Inventory::set(const KernelSpec& kernel, State state) {
  State& known = states_[kernel.name()];
  if (known == State::loaded) return;
  if (known == State::pending)
    std::erase_if(coming_, [&](const KernelSpec& each) { return each.name() == kernel.name(); });
  known = state;
  if (state == State::pending && kernel.form == Form::open_n) coming_.push_back(kernel);
  if (state == State::loaded && kernel.form != Form::exact) open_.push_back(kernel);
}

void Inventory::note_compile(const KernelSpec& kernel) {
  const Problem& problem = kernel.problem;
  if (kernel.form != narrowest_form(problem) || form_for(problem) != kernel.form) return;
  if (std::ranges::count(narrow_, problem, &Shape::problem) > 0) return;
  const Problem weight = weight_of(problem);
  narrow_.push_back({kind_of(problem), weight, problem, std::ranges::count(narrow_, weight, &Shape::weight) == 0});
}

Form Inventory::form_for(const Problem& problem) const {
  constexpr int exact_shapes_per_weight = 3;
  constexpr int weights_per_kind = 16;
  const Form narrowest = narrowest_form(problem);
  if (std::ranges::count(narrow_, problem, &Shape::problem) > 0) return narrowest;
  if (const auto shapes = std::ranges::count(narrow_, weight_of(problem), &Shape::weight); shapes > 0) {
    return shapes < exact_shapes_per_weight ? narrowest : Form::open_n;
  }
  const auto is_other_weight = [kind = kind_of(problem)](const Shape& s) {
    return s.is_first_of_weight && s.kind == kind;
  };
  return std::ranges::count_if(narrow_, is_other_weight) < weights_per_kind ? narrowest : Form::open;
}

}  // namespace gemmjit
