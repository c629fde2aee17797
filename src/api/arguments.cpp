#include "src/api/arguments.hpp"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "jit/quantised.hpp"

namespace gemmjit {
namespace {

// The regions that are no operands.
enum : uint8_t { alpha_region = roles.size(), beta_region, scratch_region, regions };

constexpr uint32_t bit_of(Role role) { return uint32_t{1} << static_cast<int>(role); }
static_assert(roles.size() <= 32);

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Of an array of pointers the host sees only the array. Two that share an entry share a matrix.
int element_bytes_of(const Problem& problem, Role role) {
  return is_indirect(problem, role) ? int{sizeof(void*)} : size_of(problem[role].type);
}

std::array<Step, 3> steps_of(const Problem& problem, Role role) {
  const Operand& operand = problem[role];
  const int64_t bytes = element_bytes_of(problem, role);
  if (is_indirect(problem, role)) return {{{bytes, problem.batch}}};
  const Extent extent = extent_of(problem, role);
  return {{{(is_blocked(operand) ? operand.inc : 1) * bytes, extent.rows},
           {operand.ld * bytes, extent.columns},
           {operand.stride * bytes, problem.batch}}};
}

// A kernel reads each element of such a matrix before it writes that element of any.
bool follows_d(const Problem& p, Role role) {
  return role == Role::d || (role == Role::c && p.gate == Gate::none) ||
         (role >= Role::extra0 && p[role].span == Span::matrix && !p.pointers);
}

// The first role that may be the same matrix as this one.
Role layout_of(const Problem& p, Role role) {
  const auto layout = [&](Role each) { return std::tie(p[each].type, p[each].ld, p[each].stride); };
  if (!follows_d(p, role)) return role;
  return *std::ranges::find_if(roles, [&](Role each) { return follows_d(p, each) && layout(each) == layout(role); });
}

// Each operand's field in the C ABI, by its role in the canonical problem.
void take_pointers(const gemmjit_problem& problem, const gemmjit_arguments& given, kernel::Arguments& x) {
  static_assert(size_t(Role::extra0) == 14, "a new operand needs its field here");
  const bool is_swapped = problem.layout == GEMMJIT_ROW_MAJOR;
  const bool product = reads_product(problem, given);
  x.a = !product ? nullptr : is_swapped ? given.b : given.a;
  x.b = !product ? nullptr : is_swapped ? given.a : given.b;
  x.c = reads_c(given) ? given.c : nullptr;
  x.d = given.d;
  x.bias = given.bias;
  x.scale_a = is_swapped ? given.scale_b : given.scale_a;
  x.scale_b = is_swapped ? given.scale_a : given.scale_b;
  x.up = product ? given.up : nullptr;
  x.zeros = given.zeros;
  x.g_idx = given.g_idx;
  x.up_scale = given.up_scale;
  x.up_zeros = given.up_zeros;
  x.ends = given.ends;
  x.index = given.index;
  for (size_t i = 0; i < count_of_extras(problem); ++i) set_pointer(x, extra_role(i), extra_of(problem, given, i));
}

// The checks of one call's memory. Only for a message does it work the problem out again.
class Checker {
 public:
  Checker(const gemmjit_problem& problem, const gemmjit_arguments& given) : problem_(problem), given_(given) {}

  void add(const void* pointer, const Region& region) {
    const Placed added{address_of(pointer), address_of(pointer) + region.span, &region};
    if ((added.start & (region.element_bytes - 1)) != 0) refuse_misaligned(region);
    for (size_t i = 0; i < count_; ++i) {
      if (added.start < placed_[i].end && placed_[i].start < added.end) check_crossing(placed_[i], added);
    }
    placed_[count_++] = added;
  }

  [[noreturn, gnu::cold]] void refuse_role(const char* fault, uint32_t bits) const {
    refuse(fmt::format("{} {}", name_of(std::countr_zero(bits)), fault));
  }

 private:
  struct Placed {
    uintptr_t start, end;
    const Region* region;
  };

  [[nodiscard]] Problem canonical_problem() const { return to_problem(problem_, traits_of(problem_, given_)); }

  [[nodiscard]] std::string name_of(size_t index) const {
    if (index >= roles.size()) return std::array{"device_alpha", "device_beta", "scratch"}.at(index - roles.size());
    const std::string label = label_of(canonical_problem(), roles.at(index));
    return problem_.layout == GEMMJIT_ROW_MAJOR && roles.at(index) < Role::extra0 ? in_callers_names(label) : label;
  }

  [[noreturn, gnu::cold]] void refuse_misaligned(const Region& region) const {
    refuse(
        fmt::format("{} is not aligned to the {} bytes of its elements", name_of(region.index), region.element_bytes));
  }

  void check_crossing(const Placed& one, const Placed& other) const {
    const int written = int{one.region->is_written} + int{other.region->is_written};
    if (written == 0 || (written == 1 && one.start == other.start && one.region->layout == other.region->layout))
      return;
    one.region->is_written ? refuse_true_overlap(one, other) : refuse_true_overlap(other, one);
  }

  [[gnu::noinline]] void refuse_true_overlap(const Placed& written, const Placed& other) const {
    std::array<Step, 8> steps{{{1, written.region->element_bytes}, {1, other.region->element_bytes}}};
    std::ranges::copy(other.region->steps, std::ranges::copy(written.region->steps, steps.begin() + 2).out);
    if (!overlap(static_cast<int64_t>(other.end - 1 - written.start), steps)) return;
    const size_t first = written.region->index;
    const size_t second = other.region->index;
    const Problem problem = canonical_problem();
    const auto may_be_one = [&](size_t index) { return index < roles.size() && follows_d(problem, roles.at(index)); };
    if (written.start == other.start && !other.region->is_written && may_be_one(first) && may_be_one(second)) {
      refuse(fmt::format("{} is at the address of {}, but differs from it in type, leading dimension or stride",
                         name_of(second), name_of(first)));
    }
    refuse(fmt::format("{} overlaps {}", name_of(first), name_of(second)));
  }

  const gemmjit_problem& problem_;
  const gemmjit_arguments& given_;
  std::array<Placed, regions> placed_;
  size_t count_ = 0;
};

[[gnu::cold]] void check_scalar(const char* name, bool is_on_host, Scalar host, const void* device, Type accumulator) {
  if (!is_on_host) return;
  if (device != nullptr) refuse(fmt::format("both {0} and device_{0} are given", name));
  check_imaginary(name, host, accumulator);
  const double x = host.real();
  if (accumulator == Type::i32 && (x != std::trunc(x) || x < INT32_MIN || x > INT32_MAX))
    refuse(fmt::format("{} is {}, but i8 inputs need a whole number of 32 bits", name, x));
}

Region contiguous(uint8_t index, int64_t bytes, int element_bytes) {
  return {bytes,
          index,
          index,
          static_cast<uint8_t>(element_bytes),
          index == scratch_region,
          {{{element_bytes, bytes / element_bytes}}}};
}

// A kernel may look up a matrix that it then does not read.
void replace_unread_arrays(kernel::Arguments& x, uint32_t unread) {
  for (const Role role : {Role::a, Role::b, Role::c, Role::up}) {
    if ((unread & bit_of(role)) != 0) set_pointer(x, role, x.d);
  }
}

}  // namespace

Needs needs_of(const Problem& p) {
  Needs needs{.empty = is_empty(p), .accumulator = accumulator(p)};
  for (const Role role : roles) {
    if (!p[role].exists()) continue;
    const std::array<Step, 3> steps = steps_of(p, role);
    needs.roles |= bit_of(role);
    if (std::ranges::count(steps, 0, &Step::count) != 0) continue;  // it has no elements, and may be null
    needs.operands.push_back({.span = reach_of(steps) + element_bytes_of(p, role),
                              .index = static_cast<uint8_t>(role),
                              .layout = static_cast<uint8_t>(layout_of(p, role)),
                              .element_bytes = static_cast<uint8_t>(element_bytes_of(p, role)),
                              .is_written = is_written(p, role),
                              .steps = steps});
  }
  return needs;
}

kernel::Arguments to_arguments(const gemmjit_problem& problem, const gemmjit_arguments& given, const Needs& needs,
                               const Prepared& prepared) {
  const Scalar alpha = alpha_of(given);
  const Scalar beta = beta_of(given);
  if (given.device_alpha != nullptr || given.device_beta != nullptr || needs.accumulator == Type::i32 ||
      alpha.imag() != 0 || beta.imag() != 0) {
    check_scalar("alpha", given.alpha != nullptr || given.alpha_imag != nullptr, alpha, given.device_alpha,
                 needs.accumulator);
    check_scalar("beta", given.beta != nullptr || given.beta_imag != nullptr, beta, given.device_beta,
                 needs.accumulator);
  }
  const int64_t scratch_bytes = prepared.schedule.scratch_bytes;
  const bool takes_scratch = scratch_bytes > 0 && given.scratch_bytes >= static_cast<size_t>(scratch_bytes) &&
                             address_of(given.scratch) % 256 == 0;
  kernel::Arguments x;
#pragma GCC unroll 32
  for (const Role role : roles) set_pointer(x, role, nullptr);
  take_pointers(problem, given, x);
  x.scratch = takes_scratch ? given.scratch : nullptr;
  x.alpha_pointer = given.device_alpha;
  x.beta_pointer = given.device_beta;
  set_scalars(x, alpha, beta);

  Checker checker(problem, given);
  uint32_t unwanted = 0;
#pragma GCC unroll 32
  for (const Role role : roles)
    unwanted |= role > Role::d && role < Role::extra0 && pointer_of(x, role) != nullptr ? bit_of(role) : 0;
  unwanted &= ~needs.roles;
  if (unwanted != 0) checker.refuse_role("is given, but the problem has none", unwanted);

  uint32_t unread = reads_c(given) ? 0 : bit_of(Role::c);
  if (!reads_product(problem, given)) unread |= bit_of(Role::a) | bit_of(Role::b) | bit_of(Role::up);
  for (const Region& region : needs.operands) {
    const auto role = static_cast<Role>(region.index);
    if (const void* pointer = pointer_of(x, role)) {
      checker.add(pointer, region);
    } else if ((unread & bit_of(role)) == 0) {
      checker.refuse_role("is a null pointer", bit_of(role));
    }
  }
  if (x.alpha_pointer != nullptr || x.beta_pointer != nullptr || x.scratch != nullptr) {
    const int bytes = size_of(needs.accumulator);
    const std::array others{contiguous(alpha_region, bytes, bytes), contiguous(beta_region, bytes, bytes),
                            contiguous(scratch_region, scratch_bytes, 1)};
    if (x.alpha_pointer != nullptr) checker.add(x.alpha_pointer, others[0]);
    if (x.beta_pointer != nullptr) checker.add(x.beta_pointer, others[1]);
    if (x.scratch != nullptr) checker.add(x.scratch, others[2]);
  }
  if (problem.pointers != 0) replace_unread_arrays(x, unread);
  return x;
}

}  // namespace gemmjit
