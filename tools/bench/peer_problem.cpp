#include "tools/bench/peer_problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "jit/integers.hpp"
#include "jit/quantised.hpp"
#include "tools/check/routing.hpp"

namespace gemmjit {
namespace {

// A problem on its way to one that a vendor has, and what has been changed.
struct Nearest {
  Problem p;
  std::vector<std::string> changes;

  [[nodiscard]] PeerProblem result() const { return {canonical(p), fmt::to_string(fmt::join(changes, ", "))}; }
};

// Gives it the layout that its sizes now call for. A batch that shared it still does.
void repack(Problem& p, Role role) {
  const bool is_shared = p[role].stride == 0 && role <= Role::b;
  p[role] = {.type = p[role].type};
  p[role].stride = is_shared ? 0 : packed_size(p, role);
}

void widen_fp8(Operand& operand, Type type) {
  if (!is_fp8(operand.type)) return;
  operand.type = type;
  operand.align = std::min(16, size_of(type) * operand.align);
}

void drop_scales(Problem& p) { p.scale_a = p.scale_b = p.zeros = p.g_idx = {.span = Span::none}; }

void drop_epilogue(Nearest& nearest) {
  Problem& p = nearest.p;
  const Gate gate = std::exchange(p.gate, Gate::none);
  if (gate != Gate::none) repack(p, Role::d);
  if (gate == Gate::separate) repack(p, Role::a);
  for (size_t i = 0; i < most_extra_operands; ++i) p[extra_role(i)].span = Span::none;
  p.bias.span = Span::none;
  p.activation = Activation::none;
  p.epilogue = {};
  widen_fp8(p.d, default_output(p.a.type, p.b.type));
  nearest.changes.emplace_back("bare GEMM");
}

void make_types_alike(Nearest& nearest) {
  Problem& p = nearest.p;
  if (p.a_format != WeightFormat::none) {
    p.a_format = WeightFormat::none;
    p.a.type = p.b.type;
    repack(p, Role::a);
  } else if (is_fp8(p.a.type) != is_fp8(p.b.type)) {
    widen_fp8(p.a, p.b.type);
    widen_fp8(p.b, p.a.type);
  } else {
    return;
  }
  drop_scales(p);
  nearest.changes.push_back(fmt::format("all in {}", name_of(p.b.type)));
}

// A batch of as many matrices as have work, each with an equal share.
void make_groups_even(Nearest& nearest, int64_t busy) {
  Problem& p = nearest.p;
  const bool is_contiguous = has_ragged_rows(p, Role::a) || has_ragged_rows(p, Role::b);
  int64_t& size = p.ragged == Ragged::n ? p.n : p.k;
  size = round_up(ceil_div(size, busy), is_contiguous ? 16 / size_of(p.b.type) : 1);
  for (const Role role : {Role::a, Role::b}) p[role].stride |= is_ragged(p, role) ? 1 : 0;
  p.ragged = Ragged::none;
  p.batch = busy;
  for (const Role role : {Role::a, Role::b, Role::c, Role::d}) repack(p, role);
  nearest.changes.emplace_back("even batch of the busy groups");
}

// cuBLASLt's two kinds of blocks, each in the layout that it wants. It does not take the square kind on both sides.
bool take_vendors_blocks(Problem& p) {
  const auto is_offered = [](ScaleBlock block) { return block.depth == 128 && (block.rows == 1 || block.rows == 128); };
  const int least_rows = std::min(p.scale_a.block.rows, p.scale_b.block.rows);
  if (p.batch != 1 || !is_offered(p.scale_a.block) || !is_offered(p.scale_b.block) || least_rows != 1) return false;
  for (const Role role : {Role::scale_a, Role::scale_b}) {
    Operand& scale = p[role];
    const auto [along, across] = blocks_of(p, role);
    scale.type = Type::f32;
    std::tie(scale.inc, scale.ld) =
        scale.block.rows == 1 ? std::pair(across, int64_t{1}) : std::pair(int64_t{1}, round_up(along, 4));
  }
  return true;
}

}  // namespace

std::vector<PeerProblem> peer_problems(const Problem& problem, Routing routing) {
  Nearest nearest{problem};
  Problem& p = nearest.p;
  const bool is_grouped = p.ragged != Ragged::none;
  const bool widens_integers = p.a.type == Type::i8 && is_float(p.d.type);
  if (p.epilogue || widens_integers || (is_grouped && has_epilogue(p))) drop_epilogue(nearest);
  if (widens_integers || (is_grouped && !has_block_scales(p))) drop_scales(p);
  if (widens_integers) {
    p.c.type = p.d.type = Type::i32;
    for (const Role role : {Role::c, Role::d}) repack(p, role);
    nearest.changes.emplace_back("D in i32");
  }
  widen_fp8(p.c, default_output(p.a.type, p.b.type));
  make_types_alike(nearest);
  if ((p.conj_a && !p.trans_a) || (p.conj_b && !p.trans_b)) {
    std::tie(p.conj_a, p.conj_b) = std::pair(p.conj_a && p.trans_a, p.conj_b && p.trans_b);
    nearest.changes.emplace_back("conjugates only with transposes");
  }
  if (p.gather != Gather::none) {
    const Role role = std::exchange(p.gather, Gather::none) == Gather::a ? Role::a : Role::b;
    p.gather_from = 0;
    repack(p, role);
    nearest.changes.emplace_back("no gather");
  }
  if (std::exchange(p.pointers, false)) {
    for (const Role role : {Role::a, Role::b, Role::c, Role::d}) p[role].align = 16;
    nearest.changes.emplace_back("strided batch");
  }
  if (is_grouped) make_groups_even(nearest, std::max<int64_t>(Groups(problem, routing).busy(), 1));
  if (!has_block_scales(p)) return {nearest.result()};

  std::vector<PeerProblem> all;
  if (Nearest blocked = nearest; take_vendors_blocks(blocked.p)) {
    blocked.changes.emplace_back("block-scaled fp8");
    all.push_back(blocked.result());
  }
  drop_scales(p);
  set_scales(p, Scale::scalar, Scale::scalar);
  nearest.changes.emplace_back("per-tensor fp8");
  all.push_back(nearest.result());
  return all;
}

}  // namespace gemmjit
