#include "gemms.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>

namespace gemmjit::python {
namespace {

// Read as rows of one element each, a contiguous column would lose its alignment.
std::optional<Layout> input_layout_of(Axis rows, Axis columns) {
  return columns.size == 1 && rows.stride == 1 ? Layout{false, rows.size} : layout_of(rows, columns);
}

// `rows` has D's count of rows, and the extra's stride between them. D is row-major.
std::optional<Operand> operand_of(const Extra& extra, Axis rows, int64_t width) {
  const Axis columns{width, axis(extra.array, 0).stride};
  const bool by_row = rows.stride != 0 || (extra.is_whole && rows.size == 1);
  const bool by_column = columns.stride != 0 || (extra.is_whole && width == 1);
  const auto with = [&](gemmjit_span span, int64_t ld = 0) {
    return Operand{extra.name.c_str(), span, extra.array.type, ld};
  };
  if (by_row && by_column) {
    const std::optional<int64_t> ld = leading_dimension(rows, columns);
    return ld && extra.use != Use::reduced ? std::optional(with(GEMMJIT_PER_ELEMENT, *ld)) : std::nullopt;
  }
  if (rows.stride > 1 || columns.stride > 1) return std::nullopt;
  return with(by_row ? GEMMJIT_PER_ROW : by_column ? GEMMJIT_PER_COLUMN : GEMMJIT_SCALAR);
}

// Of A or B. What is gathered lies by rows, and 4-bit weights as their format says.
std::optional<Layout> input_layout_of(const Auxiliary& aux, bool is_a, Axis rows, Axis columns) {
  const bool is_gathered = aux[Auxiliary::picks] && is_a != aux.divides_k;
  if (!is_gathered && (is_a || aux.format == GEMMJIT_FORMAT_NONE)) return input_layout_of(rows, columns);
  const bool row_major = is_gathered || aux.is_turned();
  const std::optional<int64_t> ld =
      row_major ? leading_dimension(rows, columns)
                : leading_dimension(columns, rows);  // NOLINT(readability-suspicious-call-argument)
  return ld ? std::optional(Layout{row_major, *ld}) : std::nullopt;
}

enum : uint8_t { in_a, in_b, in_d, in_scale_a, in_extras };
using Strides = std::array<int64_t, in_extras + most_extras>;

// An axis of the batch, or the rows, with its stride in each operand.
struct Loop {
  int64_t size = 1;
  Strides strides{};

  Axis operator[](size_t operand) const { return {size, strides.at(operand)}; }
};

Loop loop_of(const Operands& x, size_t place) {
  Loop loop{axis(x.d, place).size,
            {axis(x.a, place).stride, place == 1 ? 0 : axis(x.b, place).stride, axis(x.d, place).stride}};
  if (const std::optional<Array>& scale = x.aux[Auxiliary::scale_a])
    loop.strides[in_scale_a] = axis(*scale, place).stride;
  for (size_t i = 0; i < x.extras.size(); ++i) loop.strides.at(in_extras + i) = axis(x.extras[i].array, place).stride;
  return loop;
}

std::optional<Loop> joined(const Loop& outer, const Loop& inner) {
  if (inner.size == 1) return outer;
  const auto follows = [&](int64_t longer, int64_t shorter) { return longer == shorter * inner.size; };
  if (!std::ranges::equal(outer.strides, inner.strides, follows)) return std::nullopt;
  return Loop{outer.size * inner.size, inner.strides};
}

bool can_be_rows(const Operands& x, const Loop& rows, bool needs_row_major) {
  for (size_t i = 0; i < x.extras.size(); ++i) {
    if (!operand_of(x.extras[i], rows[in_extras + i], axis(x.d, 0).size)) return false;
  }
  const std::optional<Layout> d = layout_of(rows[in_d], axis(x.d, 0));
  return rows.strides[in_b] == 0 && layout_of(rows[in_a], axis(x.a, 0)) && d && (d->row_major || !needs_row_major);
}

// The rows, and then the axes of the batch, as few as their strides allow. A batch that shares B becomes more rows.
std::vector<Loop> loops_of(const Operands& x, bool needs_row_major) {
  std::vector<Loop> loops{loop_of(x, 1)};
  if (x.aux[Auxiliary::ends]) return loops;
  for (size_t place = 2; place < x.d.axes.size(); ++place) {
    const Loop loop = loop_of(x, place);
    if (loop.size == 1) continue;
    const std::optional<Loop> both = joined(loop, loops.back());
    if (both && (loops.size() > 1 || can_be_rows(x, *both, needs_row_major))) {
      loops.back() = *both;
    } else {
      loops.push_back(loop);
    }
  }
  return loops;
}

template <typename T>
T known(const std::optional<T>& description) {
  if (!description) throw std::logic_error("an operand that no GEMM takes was not copied");
  return *description;
}

gemmjit_op op_of(bool transposed, bool conjugated) {
  if (conjugated) return transposed ? GEMMJIT_OP_C : GEMMJIT_OP_CONJUGATE;
  return transposed ? GEMMJIT_OP_T : GEMMJIT_OP_N;
}

void describe_product(Problem& problem, const Operands& x, const Loop& rows) {
  const Layout d = known(layout_of(rows[in_d], axis(x.d, 0)));
  const Layout a =
      known(input_layout_of(x.aux, true, x.aux[Auxiliary::picks] ? axis(x.a, 1) : rows[in_a], axis(x.a, 0)));
  const Layout b = known(input_layout_of(x.aux, false, axis(x.b, 1), axis(x.b, 0)));
  problem.m = rows.size;
  problem.n = axis(x.d, 0).size * (problem.gate == GEMMJIT_GATE_NONE ? 1 : 2);
  problem.k = axis(x.a, 0).size;
  problem.a_type = x.a.type;
  problem.b_type = x.aux.format == GEMMJIT_FORMAT_NONE ? x.b.type : x.a.type;
  problem.d_type = x.d.type;
  problem.layout = d.row_major ? GEMMJIT_ROW_MAJOR : GEMMJIT_COLUMN_MAJOR;
  problem.op_a = op_of(a.row_major != d.row_major, x.conj_a);
  problem.op_b = op_of(b.row_major != d.row_major, x.conj_b);
  problem.lda = a.ld;
  problem.ldb = b.ld;
  problem.ldd = d.ld;
  if (x.bias) {
    problem.bias = GEMMJIT_BIAS_PER_COLUMN;
    problem.bias_type = x.bias->type;
  }
  describe(problem, x.aux, rows[in_scale_a]);
}

// Returns them as the GEMM's batch.
Loop describe_groups(Problem& problem, const Operands& x, const Array& ends) {
  const Loop groups = loop_of(x, 2);
  problem.groups = axis(ends, 0).size;
  problem.ragged = x.aux.divides_k ? GEMMJIT_RAGGED_K : GEMMJIT_RAGGED_M;
  problem.stride_b = groups.strides[in_b];
  problem.stride_d = groups.strides[in_d];
  if (x.bias) problem.stride_bias = axis(*x.bias, 1).stride;
  if (x.aux[Auxiliary::picks]) {
    problem.gather = x.aux.divides_k ? GEMMJIT_GATHER_B : GEMMJIT_GATHER_A;
    problem.gather_from = axis(x.aux.divides_k ? x.b : x.a, 1).size;
  }
  return groups;
}

// Each call would overwrite what the one before it had reduced.
void refuse_shared_reductions(const Operands& x, const Loop& calls) {
  for (size_t i = 0; i < x.extras.size(); ++i) {
    if (x.extras[i].use != Use::reduced || calls.strides.at(in_extras + i) != 0) continue;
    throw std::invalid_argument(x.extras[i].name +
                                " is reduced over batch dimensions that have no common stride: keep them in its shape");
  }
}

Strides offsets_of(int64_t call, std::span<const Loop> loops) {
  Strides offsets{};
  for (const Loop& loop : loops) {
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += call % loop.size * loop.strides[i];
    call /= loop.size;
  }
  return offsets;
}

}  // namespace

bool is_fit(const Array& matrix) {
  return is_empty(matrix) || (!runs_backwards(matrix) && layout_of(axis(matrix, 1), axis(matrix, 0)));
}

bool is_fit(const Operands& x, const Array& a_or_b, bool is_a) {
  return is_empty(a_or_b) ||
         (!runs_backwards(a_or_b) && input_layout_of(x.aux, is_a, axis(a_or_b, 1), axis(a_or_b, 0)));
}

bool is_fit(const Extra& extra, int64_t rows, int64_t columns) {
  return !runs_backwards(extra.array) && operand_of(extra, {rows, axis(extra.array, 1).stride}, columns);
}

void launch(const Context& context, const Operands& x, Problem problem, void* stream) {
  const std::optional<Array>& ends = x.aux[Auxiliary::ends];
  const char* needs_row_major = problem.epilogue != nullptr           ? "an epilogue"
                                : problem.batch_invariant != 0        ? "batch_invariant"
                                : ends                                ? "groups"
                                : x.aux.format != GEMMJIT_FORMAT_NONE ? "4-bit weights"
                                                                      : nullptr;
  std::vector<Loop> loops = loops_of(x, needs_row_major != nullptr);
  const Loop rows = loops.front();
  describe_product(problem, x, rows);
  if (needs_row_major != nullptr && problem.layout != GEMMJIT_ROW_MAJOR)
    refuse(std::string("with ") + needs_row_major + ", the rows of out must be contiguous");

  // A GEMM has one batch stride. It gets the longest axis, and any others are further calls.
  std::span<Loop> outer = std::span(loops).subspan(1);
  Loop batch = ends ? describe_groups(problem, x, *ends) : Loop{};
  if (!outer.empty()) {
    std::swap(outer.front(), *std::ranges::max_element(outer, {}, &Loop::size));
    batch = outer.front();
    outer = outer.subspan(1);
    problem.batched = 1;
    problem.batch = batch.size;
    problem.stride_a = batch.strides[in_a];
    problem.stride_b = batch.strides[in_b];
    problem.stride_d = batch.strides[in_d];
    problem.stride_scale_a = batch.strides[in_scale_a];
  }

  std::array<Operand, most_extras> extras;
  for (size_t i = 0; i < x.extras.size(); ++i) {
    extras.at(i) = known(operand_of(x.extras[i], rows[in_extras + i], axis(x.d, 0).size));
    extras.at(i).stride = batch.strides.at(in_extras + i);
    ++(x.extras[i].use == Use::read ? problem.input_count : problem.output_count);
  }
  if (!x.extras.empty()) {
    problem.inputs = extras.data();
    problem.outputs = extras.data() + problem.input_count;
  }

  const std::array scalars{x.alpha.real(), x.beta.real(), x.alpha.imag(), x.beta.imag()};
  int64_t calls = 1;
  for (const Loop& loop : outer) {
    refuse_shared_reductions(x, loop);
    calls *= loop.size;
  }
  for (int64_t call = 0; call < calls; ++call) {
    const Strides offsets = offsets_of(call, outer);
    const auto start = [&](const Array& array, size_t in) { return array.data + offsets[in] * array.element_bytes; };
    std::array<void*, most_extras> pointers{};
    for (size_t i = 0; i < x.extras.size(); ++i) pointers.at(i) = start(x.extras[i].array, in_extras + i);
    Arguments arguments{.a = start(x.a, in_a),
                        .b = start(x.b, in_b),
                        .c = start(x.d, in_d),
                        .d = start(x.d, in_d),
                        .alpha = scalars.data(),
                        .beta = &scalars[1],
                        .stream = stream,
                        .bias = x.bias ? x.bias->data : nullptr,
                        .inputs = pointers.data(),
                        .outputs = pointers.data() + problem.input_count,
                        .up = x.up ? start(*x.up, in_b) : nullptr,
                        .alpha_imag = &scalars[2],
                        .beta_imag = &scalars[3]};
    add_pointers(arguments, x.aux);
    if (const std::optional<Array>& scale = x.aux[Auxiliary::scale_a]) arguments.scale_a = start(*scale, in_scale_a);
    context.gemm(problem, arguments);
  }
}

}  // namespace gemmjit::python
