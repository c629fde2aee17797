#include "src/api/translate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <utility>

#include "jit/error.hpp"
#include "jit/quantised.hpp"
#include "jit/words.hpp"

namespace gemmjit {
namespace {

[[noreturn]] void refuse_as_unsupported(const std::string& message) { throw Error(Cause::unsupported, message); }

// The entry that a value of one of the header's enums stands for.
template <typename T, size_t count>
T pick(const char* field, int32_t value, const std::array<T, count>& meanings) {
  if (value < 0 || static_cast<size_t>(value) >= count) refuse(fmt::format("unknown {} {}", field, value));
  return meanings[value];
}

bool flag(const char* field, int32_t value) { return pick(field, value, std::array{false, true}); }

Type type(const char* field, gemmjit_type value, Type otherwise) {
  static_assert(GEMMJIT_C64 == static_cast<int>(Type::count));
  if (value < 0 || value > static_cast<int>(Type::count)) refuse(fmt::format("unknown {} {}", field, value));
  return value == 0 ? otherwise : static_cast<Type>(value - 1);
}

// An fp8 result is no reason to hold a bias or a scale in so few bits.
Type usual_operand_type(const Problem& p) {
  if (!is_fp8(p.d.type)) return p.d.type;
  return is_fp8(p.c.type) ? default_output(p.a.type, p.b.type) : p.c.type;
}

NamedOperand to_extra(const Problem& problem, const gemmjit_problem& p, Traits traits, size_t index) try {
  const gemmjit_operand& given = extra_of(p, index);
  const Span span = pick("span", given.span, std::array{Span::matrix, Span::row, Span::column, Span::scalar});
  if (span != Span::matrix && given.ld != 0) refuse("ld is set, but only a matrix has one");
  if (p.batched == 0 && p.groups == 0 && given.stride != 0) refuse("a stride is set, but batched is not");
  return {given.name,
          {type("type", given.type, usual_operand_type(problem)), traits.alignment_of(Traits::first_extra + index),
           given.ld, given.stride, span}};
} catch (const Error& error) {
  refuse(fmt::format("in the operand {}: {}", quote(extra_of(p, index).name), error.what()));
}

void add_epilogue(Problem& problem, const gemmjit_problem& p, Traits traits) {
  constexpr std::array scales{Scale::none, Scale::scalar, Scale::vector, Scale::block};
  problem.bias = bias_of(type("bias_type", p.bias_type, usual_operand_type(problem)),
                         pick("bias", p.bias, std::array{Span::none, Span::row, Span::column}));
#define GEMMJIT_MEANING(name, ...) Activation::name,
  constexpr std::array activations{GEMMJIT_ACTIVATION_LIST(GEMMJIT_MEANING)};
  static_assert(activations[GEMMJIT_RELU] == Activation::relu && activations[GEMMJIT_GELU] == Activation::gelu &&
                activations[GEMMJIT_SILU] == Activation::silu && activations[GEMMJIT_GELU_ERF] == Activation::gelu_erf);
  problem.activation = pick("activation", p.activation, activations);
  set_scales(problem, pick("scale_a", p.scale_a, scales), pick("scale_b", p.scale_b, scales));
  problem.gate = pick("gate", p.gate, std::array{Gate::none, Gate::halves, Gate::interleaved, Gate::separate});
  if (p.epilogue == nullptr || *p.epilogue == '\0') {
    if (count_of_extras(p) != 0) refuse("there are inputs or outputs, but no epilogue");
    return;
  }
  std::vector<NamedOperand> inputs;
  std::vector<NamedOperand> outputs;
  for (size_t i = 0; i < count_of_extras(p); ++i) {
    (i < p.input_count ? inputs : outputs).push_back(to_extra(problem, p, traits, i));
  }
  set_epilogue(problem, p.epilogue, inputs, outputs);
}

// A C that the problem says nothing of is like D. Beside a gate it cannot be, and is packed, as on a problem's line.
void default_c(Problem& p) {
  if (p.gate == Gate::none) {
    p.c = p.d;
  } else if (__builtin_mul_overflow(p.m, p.n, &p.c.stride)) {
    p.c.stride = 0;
  }
}

// From here on the problem is column-major. These are the caller's fields for its A, or for its B.
struct Side {
  char letter;
  gemmjit_format format;
  gemmjit_scale scale;
  gemmjit_block block;
  gemmjit_type scale_type;
  int64_t inc_scale, ld_scale, stride_scale;
};

std::array<Side, 2> sides_of(const gemmjit_problem& p) {
  const Side a{'a', p.a_format, p.scale_a, p.block_a, p.scale_a_type, p.inc_scale_a, p.ld_scale_a, p.stride_scale_a};
  const Side b{'b', p.b_format, p.scale_b, p.block_b, p.scale_b_type, p.inc_scale_b, p.ld_scale_b, p.stride_scale_b};
  return p.layout == GEMMJIT_ROW_MAJOR ? std::array{b, a} : std::array{a, b};
}

void add_format(Problem& problem, const Side& weights, const Side& other) {
  if (other.format != 0) {
    refuse_as_unsupported(fmt::format(
        "{}_format is set, but 4-bit weights are A in a column-major problem, and B in a row-major one", other.letter));
  }
  using enum WeightFormat;
  const WeightFormat format = pick(fmt::format("{}_format", weights.letter).c_str(), weights.format,
                                   std::array{none, gptq, gptq_v2, awq, packed, mxfp4, nvfp4});
  if (format == none) return;
  if (problem.a.type != problem.b.type)
    refuse(fmt::format("{0}_format is set, so {0}_type must be the other operand's, or 0", weights.letter));
  if (problem.scale_a.exists() && weights.scale != GEMMJIT_SCALE_BLOCK) {
    refuse_as_unsupported(
        fmt::format("{} weights have block scales: give any further scale as scale_{}", name_of(format), other.letter));
  }
  set_format(problem, format);
  problem.trans_a = true;
}

void add_blocks(Operand& scale, const Side& side) {
  scale.stride = side.stride_scale;
  if (scale.span != Span::own) {
    if ((side.block.width | side.block.depth | side.scale_type | side.inc_scale | side.ld_scale) == 0) return;
    refuse(
        fmt::format("block_{0}, or the type, inc or ld of scale_{0} is set, but scale_{0} has no blocks", side.letter));
  }
  if (side.block.width != 0) scale.block.rows = side.block.width;
  if (side.block.depth != 0) scale.block.depth = side.block.depth;
  if (std::min(scale.block.rows, scale.block.depth) < 1) {
    refuse(fmt::format("block_{} is {} by {}: give it a width and a depth, such as 1 by 128", side.letter,
                       side.block.width, side.block.depth));
  }
  scale.type = type(fmt::format("scale_{}_type", side.letter).c_str(), side.scale_type, scale.type);
  scale.inc = side.inc_scale;
  scale.ld = side.ld_scale;
}

void add_quantisation(Problem& problem, const gemmjit_problem& p) {
  const auto [weights, other] = sides_of(p);
  add_format(problem, weights, other);
  add_blocks(problem.scale_a, weights);
  add_blocks(problem.scale_b, other);
  if (flag("value of zeros", p.zeros)) problem.zeros.span = Span::own;
  if (flag("value of g_idx", p.g_idx)) problem.g_idx.span = Span::own;
  if (!problem.zeros.exists() && (p.inc_zeros | p.ld_zeros) != 0)
    refuse("inc_zeros or ld_zeros is set, but there are no zero points");
  problem.zeros.inc = p.inc_zeros;
  problem.zeros.ld = p.ld_zeros;
  problem.zeros.stride = p.stride_zeros;
  problem.g_idx.stride = p.stride_g_idx;
}

void add_groups(Problem& problem, const gemmjit_problem& p) {
  const Ragged by_m = p.layout == GEMMJIT_ROW_MAJOR ? Ragged::n : Ragged::none;
  const Ragged by_n = p.layout == GEMMJIT_ROW_MAJOR ? Ragged::none : Ragged::n;
  const Ragged ragged = pick("ragged", p.ragged, std::array{Ragged::n, by_m, by_n, Ragged::k});
  if (p.groups < 0) refuse(fmt::format("groups is negative ({})", p.groups));
  if (p.groups == 0 && p.ragged != 0) refuse("ragged is set, but groups is not");
  if (p.groups == 0) return;
  if (p.batched != 0) refuse("groups take the place of a batch: set only one of them");
  if (ragged == Ragged::none)
    refuse_as_unsupported("groups divide k, or else n in a column-major problem and m in a row-major one");
  problem.batch = p.groups;
  problem.ragged = ragged;
}

// A stride that could have no effect is a mistake.
void check_strides(const Problem& problem, const gemmjit_problem& p, Traits traits) {
  for (const Role role : roles) {
    const Operand& operand = problem[role];
    if (operand.stride == 0 || (role == Role::c && traits.c_is_like_d != 0)) continue;
    const bool may_differ_in_batch = role <= Role::d || role >= Role::extra0 || operand.span == Span::own;
    const char* why = nullptr;
    if (!operand.exists()) {
      why = "the problem has none";
    } else if (is_ragged(problem, role)) {
      why = "the groups divide it among them";
    } else if (is_indirect(problem, role)) {
      why = "it is an array of pointers";
    } else if (p.groups == 0 && (p.batched == 0 || !may_differ_in_batch || role == Role::g_idx)) {
      why = p.batched == 0 ? "there is neither a batch nor groups" : "a batch shares it";
    } else {
      continue;
    }
    const std::string label = label_of(problem, role);
    refuse(fmt::format("{} has a stride, but {}",
                       p.layout == GEMMJIT_ROW_MAJOR && role < Role::extra0 ? in_callers_names(label) : label, why));
  }
}

Problem canonical_of_row_major(Problem problem) {
  try {
    return canonical(problem);
  } catch (const Error&) {
    // An input may be called `m`. Exchanged twice, its name comes out in the message as it was.
    if (problem.epilogue) {
      Expression renamed = *problem.epilogue;
      for (std::string& name : renamed.inputs) name = in_callers_names(name);
      for (std::string& name : renamed.outputs) name = in_callers_names(name);
      for (Statement& statement : renamed.statements) statement.name = in_callers_names(statement.name);
      problem.epilogue = Epilogue(renamed);
    }
  }
  try {
    return canonical(problem);
  } catch (const Error& error) {
    throw Error(error.cause(), in_callers_names(error.what()));
  }
}

}  // namespace

void refuse(const std::string& message) { throw Error(Cause::invalid_argument, message); }

std::string in_callers_names(std::string_view message) {
  constexpr auto pairs =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"m", "n"},
                                                                    {"A", "B"},
                                                                    {"lda", "ldb"},
                                                                    {"stride_a", "stride_b"},
                                                                    {"scale_a", "scale_b"},
                                                                    {"stride_scale_a", "stride_scale_b"},
                                                                    {"row", "column"},
                                                                    {"rows", "columns"}});
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string text;
  while (!message.empty()) {
    const size_t length = std::find_if_not(message.begin(), message.end(), in_word) - message.begin();
    std::string_view word = message.substr(0, std::max<size_t>(length, 1));
    message.remove_prefix(word.size());
    for (const auto& [one, other] : pairs) {
      if (word == one || word == other) word = word == one ? other : one;
    }
    text += word;
  }
  return text;
}

void check_struct_size(size_t size, size_t least_size, const char* what) {
  constexpr size_t beyond_reason = 4096;
  if (size < least_size || size > beyond_reason || size % 8 != 0) {
    refuse(fmt::format("the size field of {0} is {1}: set it to sizeof(gemmjit_{0})", what, size));
  }
}

void read_other_size(void* to, size_t known_size, size_t least_size, const void* given, const char* what) {
  if (given == nullptr) refuse(fmt::format("{} is a null pointer", what));
  const size_t size = *static_cast<const size_t*>(given);
  check_struct_size(size, least_size, what);
  const auto* bytes = static_cast<const char*>(given);
  if (size > known_size && std::any_of(bytes + known_size, bytes + size, [](char byte) { return byte != 0; })) {
    throw Error(Cause::unsupported, fmt::format("{} sets a field that this release of gemmjit does not know", what));
  }
  std::memcpy(to, given, std::min(size, known_size));
}

Options to_options(const gemmjit_options& given) {
  Options options = Options::from_environment();
  options.mode = pick("mode", given.mode, std::array{options.mode, Mode::wait, Mode::background, Mode::cache_only});
  if (given.jobs < 0) refuse(fmt::format("jobs is negative ({})", given.jobs));
  options.supply.compiler.jobs = given.jobs;
  const auto set = [](std::string& option, const char* text) {
    if (text != nullptr && *text != '\0') option = text;
  };
  set(options.supply.cache, given.cache);
  set(options.supply.compiler.library, given.compiler);
  set(options.runtime, given.runtime);
  set(options.log_file, given.problem_log);
  if (given.log != nullptr) {
    options.log = [log = given.log, data = given.log_data](Level level, const std::string& message) {
      log(data, level == Level::warning ? GEMMJIT_LOG_WARNING : GEMMJIT_LOG_INFO, message.c_str());
    };
  }
  return options;
}

uint64_t loose_bits_of_extras(const gemmjit_problem& p, const gemmjit_arguments& arguments) {
  if (p.input_count > most_extra_operands || p.output_count > most_extra_operands - p.input_count) {
    refuse(fmt::format("an epilogue has up to {} inputs and outputs, not {} and {}", most_extra_operands, p.input_count,
                       p.output_count));
  }
  if (p.input_count != 0 && p.inputs == nullptr) refuse("the problem's inputs are a null pointer");
  if (p.output_count != 0 && p.outputs == nullptr) refuse("the problem's outputs are a null pointer");
  uint64_t bits = 0;
  for (size_t i = 0; i < count_of_extras(p); ++i) {
    const gemmjit_operand& extra = extra_of(p, i);
    if (extra.name == nullptr) refuse("the name of an input or output is a null pointer");
    if (extra.span == GEMMJIT_PER_ELEMENT) bits |= Traits::bits_of(Traits::first_extra + i, extra_of(p, arguments, i));
  }
  return bits;
}

Problem to_problem(const gemmjit_problem& p, Traits traits) {
  if (p.reserved != 0) refuse_as_unsupported("problem sets a field that this release of gemmjit does not know");
  const bool row_major = flag("layout", p.layout);
  const bool batched = flag("value of batched", p.batched);
  if (!batched && (p.batch | (p.groups == 0 ? p.stride_a | p.stride_b | p.stride_c | p.stride_d : 0)) != 0) {
    refuse("batch or a stride is set, but batched is not");
  }
  const Type a = type("a_type", p.a_type, p.a_format != 0 ? type("b_type", p.b_type, Type::f32) : Type::f32);
  const Type b = type("b_type", p.b_type, a);
  const Type d = type("d_type", p.d_type, type("c_type", p.c_type, default_output(a, b)));
  constexpr std::array transposes{false, true, true, false};
  Problem problem{
      .m = p.m,
      .n = p.n,
      .k = p.k,
      .batch = batched ? p.batch : 1,
      .trans_a = pick("op_a", p.op_a, transposes),
      .trans_b = pick("op_b", p.op_b, transposes),
      .conj_a = p.op_a >= GEMMJIT_OP_C,
      .conj_b = p.op_b >= GEMMJIT_OP_C,
      .a = {a, traits.alignment_of(Traits::a), p.lda, p.stride_a},
      .b = {b, traits.alignment_of(Traits::b), p.ldb, p.stride_b},
      .c = {type("c_type", p.c_type, d), traits.alignment_of(Traits::c), p.ldc, p.stride_c},
      .d = {d, traits.alignment_of(Traits::d), p.ldd, p.stride_d},
      .gather = pick("gather", p.gather, std::array{Gather::none, Gather::a, Gather::b}),
      .gather_from = p.gather_from,
      .pointers = flag("value of pointers", p.pointers),
      .constant = constant_of(flag("value of constant_a", p.constant_a), flag("value of constant_b", p.constant_b)),
      .precision = pick("precision", p.precision, std::array{Precision::standard, Precision::strict, Precision::tf32}),
      .batch_invariant = flag("value of batch_invariant", p.batch_invariant),
      .units = p.units};
  add_epilogue(problem, p, traits);
  if (traits.c_is_like_d != 0) default_c(problem);
  // A C that is not read has been given D's alignment, which may be less than its own elements'.
  if (problem.c.align == problem.d.align) problem.c.align = std::max(problem.c.align, size_of(problem.c.type));
  problem.bias.stride = p.stride_bias;
  if (row_major) problem = swapped(problem);
  add_groups(problem, p);
  add_quantisation(problem, p);
  check_strides(problem, p, traits);
  return row_major ? canonical_of_row_major(problem) : canonical(problem);
}

}  // namespace gemmjit
