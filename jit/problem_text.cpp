#include "jit/problem_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "jit/error.hpp"
#include "jit/quantised.hpp"
#include "jit/words.hpp"

namespace gemmjit {
namespace {

constexpr std::array<std::string_view, 4> size_keys{"m", "n", "k", "batch"};
constexpr size_t batch_axis = 3;

constexpr std::array matrices{Role::a, Role::b, Role::c, Role::d};
constexpr std::array vectors{Role::bias, Role::scale_a, Role::scale_b, Role::zeros, Role::g_idx};

constexpr std::string_view all_keys =
    "m n k batch op type a_type b_type c_type d_type lda ldb ldc ldd stride_a stride_b stride_c stride_d align align_a "
    "align_b align_c align_d bias bias_per activation scale_a scale_b gate epilogue inputs outputs precision "
    "batch_invariant groups ragged gather gather_from pointers stride_bias stride_scale_a stride_scale_b a_format "
    "zeros units constant "
    "g_idx scale_a_type scale_b_type ld_scale_a ld_scale_b ld_zeros inc_scale_a inc_scale_b inc_zeros stride_zeros "
    "stride_g_idx alpha beta "
    "routing calls plan";

[[noreturn]] void refuse(const std::string& message) { throw Error(Cause::invalid_argument, message); }

// Removes and returns the first word, in which a value may be in quotes. It is empty at a comment or the line's end.
std::string_view take_setting(std::string_view& line) {
  std::string_view rest = line = trimmed(line);
  const std::string_view word = take_word(rest);
  if (word.starts_with('#')) return {};
  const size_t value = word.find('=') + 1;
  size_t end = word.size();
  if (value != 0 && value < word.size() && (word[value] == '\'' || word[value] == '"')) {
    end = line.find(word[value], value + 1) + 1;
    if (end == 0) refuse(fmt::format("the quote after {} is not closed", quote(word.substr(0, value))));
  }
  const std::string_view setting = line.substr(0, end);
  line.remove_prefix(end);
  return setting;
}

// The KEY=VALUE pairs of a line.
class Settings {
 public:
  Settings(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) : pairs_(pairs) {}

  explicit Settings(std::string_view line) {
    for (auto word = take_setting(line); !word.empty(); word = take_setting(line)) {
      const std::string_view whole = word;
      const std::string_view key = take_until(word, "=");
      if (word.starts_with('\'') || word.starts_with('"')) word = word.substr(1, word.size() - 2);
      if (key.empty() || word.empty()) refuse(fmt::format("{} is not KEY=VALUE", quote(whole)));
      if (!has_word(all_keys, key)) refuse(fmt::format("unknown key {}; the keys are: {}", quote(key), all_keys));
      if (!text(key).empty()) refuse(fmt::format("{} is given twice", key));
      pairs_.emplace_back(key, word);
    }
  }

  [[nodiscard]] std::string_view text(std::string_view key, std::string_view otherwise = {}) const {
    for (const auto& [name, value] : pairs_) {
      if (name == key) return value;
    }
    return otherwise;
  }

  [[nodiscard]] int64_t whole(std::string_view key, int64_t otherwise) const {
    return text(key).empty() ? otherwise : whole_number(key, text(key));
  }

  [[nodiscard]] Scalar scalar(std::string_view key, double otherwise, Type sum) const {
    if (text(key).empty()) return otherwise;
    const std::optional<Scalar> number = to_scalar(text(key));
    if (!number) refuse(fmt::format("{} is {}, not a number", key, quote(text(key))));
    check_imaginary(key, *number, sum);
    return *number;
  }

  template <typename Enum>
  [[nodiscard]] Enum named(std::string_view key, Enum otherwise) const {
    if (text(key).empty()) return otherwise;
    std::string known;
    for (int index = 0; !name_of(static_cast<Enum>(index)).empty(); ++index) {
      const auto value = static_cast<Enum>(index);
      if (name_of(value) == text(key)) return value;
      known += fmt::format(" {}", name_of(value));
    }
    refuse(fmt::format("unknown {} {}; there are:{}", key, quote(text(key)), known));
  }

  // Whether the value is the second of two words. The first is the default.
  [[nodiscard]] bool either(std::string_view key, std::string_view first, std::string_view second) const {
    const std::string_view value = text(key, first);
    if (value != first && value != second) {
      refuse(fmt::format("{} is {}, not {} or {}", key, quote(value), first, second));
    }
    return value == second;
  }

  static int64_t whole_number(std::string_view key, std::string_view digits) {
    const auto number = to_number<int64_t>(digits);
    if (!number) refuse(fmt::format("{} is {}, not a whole number of 64 bits", key, quote(digits)));
    if (*number < 0) refuse(fmt::format("{} is negative ({})", key, *number));
    return *number;
  }

 private:
  std::vector<std::pair<std::string_view, std::string_view>> pairs_;
};

SizeRange read_size(const Settings& settings, const ProblemRange& range, size_t axis) {
  const std::string_view key = axis == batch_axis && !settings.text("groups").empty() ? "groups" : size_keys[axis];
  std::string_view text = settings.text(key, axis == batch_axis ? "1" : "");
  if (text.empty()) refuse(fmt::format("{} is missing", key));
  for (size_t earlier = 0; earlier < axis; ++earlier) {
    std::string_view by = text;
    if (take_until(by, "/") != size_keys[earlier]) continue;
    const int64_t divisor = text == size_keys[earlier] ? 1 : Settings::whole_number(key, by);
    if (divisor == 0) refuse(fmt::format("{}={} divides by 0", key, text));
    const SizeRange& whole = range.sizes[earlier];
    SizeRange size{whole.first / divisor, whole.last / divisor, divisor == 1 ? whole.step : 1};
    if (size.first != size.last) std::tie(size.follows, size.divisor) = std::pair(static_cast<int>(earlier), divisor);
    return size;
  }
  const bool is_range = text.find("..") != std::string_view::npos;
  const int64_t first = Settings::whole_number(key, take_until(text, ".."));
  if (!is_range) return {first, first};
  const int64_t last = Settings::whole_number(key, take_until(text, ":"));
  const int64_t step = text.empty() ? 1 : Settings::whole_number(key, text);
  if (last < first || step == 0) refuse(fmt::format("the range {}={} is empty", key, settings.text(key)));
  return last - first < step ? SizeRange{first, first} : SizeRange{first, last - (last - first) % step, step};
}

void read_op(const Settings& settings, Problem& p) {
  const std::string_view op = settings.text("op", "NN");
  if (op.size() != 2 || op.find_first_not_of("NTCRntcr") != std::string_view::npos) {
    refuse(fmt::format("op is {}, not NN, NT, TN or TT, or with C for a conjugate transpose or R for a conjugate",
                       quote(op)));
  }
  const auto is_among = [](char letter, std::string_view all) { return all.find(letter) != std::string_view::npos; };
  p.trans_a = is_among(op[0], "TtCc");
  p.trans_b = is_among(op[1], "TtCc");
  p.conj_a = is_complex(p.a.type) && is_among(op[0], "CcRr");
  p.conj_b = is_complex(p.b.type) && is_among(op[1], "CcRr");
}

void read_types(const Settings& settings, Problem& p) {
  const Type type = settings.named("type", Type::f32);
  p.a.type = settings.named("a_type", type);
  p.b.type = settings.named("b_type", type);
  set_format(p, settings.named("a_format", WeightFormat::none));
  if (p.a_format != WeightFormat::none && !settings.text("a_type").empty())
    refuse("a_format takes the place of a_type");
  p.d.type = settings.named("d_type", settings.named("c_type", default_output(p.a.type, p.b.type)));
  p.c.type = settings.named("c_type", p.d.type);
}

int alignment(int64_t bytes, std::string_view key) {
  if (bytes == 0 || (bytes & (bytes - 1)) != 0) refuse(fmt::format("{}={} is not a power of two", key, bytes));
  return static_cast<int>(std::min<int64_t>(bytes, 16));
}

void read_layout(const Settings& settings, std::string_view name, Operand& operand) {
  const std::string ld = fmt::format("ld{}", name);
  operand.ld = settings.whole(ld, 0);
  if (operand.ld == 0 && !settings.text(ld).empty()) {
    refuse(fmt::format("the leading dimension {}=0 is too short; leave it out for the packed one", ld));
  }
  operand.stride = settings.whole(fmt::format("stride_{}", name), packed_stride);
  const std::string align = fmt::format("align_{}", name);
  operand.align = alignment(settings.whole(align, settings.whole("align", 16)), align);
}

// `r:matrix:bf16:ld=4096,g:row:f32`. Unless it says otherwise, a batch has a matrix each, and shares the others.
std::vector<NamedOperand> read_operands(const Settings& settings, std::string_view key) {
  std::vector<NamedOperand> operands;
  for (std::string_view list = settings.text(key); !list.empty();) {
    const std::string_view whole = take_until(list, ",");
    std::string_view fields = whole;
    const std::string_view name = trimmed(take_until(fields, ":"));
    const Settings kinds{{"shape", take_until(fields, ":")}, {"type", take_until(fields, ":")}};
    if (kinds.text("type").empty() || !has_word("scalar row column matrix", kinds.text("shape"))) {
      refuse(fmt::format("{} in {} is not NAME:SHAPE:TYPE, with the shape scalar, row, column or matrix", quote(whole),
                         key));
    }
    Operand operand{.type = kinds.named("type", Type::f32), .span = kinds.named("shape", Span::none)};
    const bool is_matrix = operand.span == Span::matrix;
    operand.stride = is_matrix ? packed_stride : 0;
    operand.align = alignment(settings.whole("align", 16), "align");
    while (!fields.empty()) {
      std::string_view value = take_until(fields, ":");
      const std::string_view field = take_until(value, "=");
      if (field == "stride") {
        operand.stride = value == "packed" ? packed_stride : Settings::whole_number(field, value);
      } else if (field == "ld" && is_matrix && value != "0") {
        operand.ld = Settings::whole_number(field, value);
      } else if (field == "align" && is_matrix) {
        operand.align = alignment(Settings::whole_number(field, value), field);
      } else {
        refuse(fmt::format("{} in {} may go on with stride=N, and a matrix with ld=N and align=N", quote(whole), key));
      }
    }
    operands.push_back({std::string(name), operand});
  }
  return operands;
}

// `scale_a=128x128`, with what goes with blocks.
void read_scales(const Settings& settings, Problem& p) {
  std::array kinds{scale_of(p.scale_a), Scale::none};
  for (const Role role : {Role::scale_a, Role::scale_b}) {
    const std::string_view key = name_of(role);
    std::string_view depth = settings.text(key);
    if (depth.empty()) continue;
    const auto rows = to_number<int>(take_until(depth, "x"));
    const Scale kind = rows ? Scale::block : settings.named(key, Scale::none);
    p[role].block = {rows.value_or(0), to_number<int>(depth).value_or(0)};
    if (kind == Scale::block && std::min(p[role].block.rows, p[role].block.depth) < 1)
      refuse(fmt::format("{} is {}, but a block is ROWSxDEPTH, such as 1x128", key, quote(settings.text(key))));
    kinds.at(role == Role::scale_a ? 0 : 1) = kind;
  }
  set_scales(p, kinds[0], kinds[1]);
  for (const Role role : {Role::zeros, Role::g_idx}) {
    if (!settings.text(name_of(role)).empty())
      p[role].span = settings.either(name_of(role), "0", "1") ? Span::own : Span::none;
  }
  if (p.zeros.exists()) p.zeros.block = {8, p.scale_a.block.depth};
  for (const Role role : {Role::scale_a, Role::scale_b, Role::zeros}) {
    const std::array keys{fmt::format("{}_type", name_of(role)), fmt::format("ld_{}", name_of(role)),
                          fmt::format("inc_{}", name_of(role))};
    for (const std::string& key : keys) {
      if (!is_blocked(p[role]) && !settings.text(key).empty())
        refuse(fmt::format("{} is given, but {} has no blocks", key, name_of(role)));
    }
    p[role].type = settings.named(keys[0], p[role].type);
    p[role].ld = settings.whole(keys[1], 0);
    p[role].inc = settings.whole(keys[2], 0);
  }
}

std::string scales_text(const Problem& p) {
  Problem usual{.b = p.b};
  set_format(usual, p.a_format);
  std::string text = p.a_format != WeightFormat::none ? fmt::format(" a_format={}", name_of(p.a_format)) : "";
  for (const Role role : {Role::scale_a, Role::scale_b}) {
    const Operand& scale = p[role];
    if (!scale.exists() || (role == Role::scale_a && is_fp4(p.a_format))) continue;
    text += is_blocked(scale) ? fmt::format(" {}={}x{}", name_of(role), scale.block.rows, scale.block.depth)
                              : fmt::format(" {}={}", name_of(role), name_of(scale_of(scale)));
    if (scale.type != usual[role].type) text += fmt::format(" {}_type={}", name_of(role), name_of(scale.type));
  }
  if (p.zeros.exists() && !usual.zeros.exists()) text += " zeros=1";
  if (p.g_idx.exists()) text += " g_idx=1";
  for (const Role role : {Role::scale_a, Role::scale_b, Role::zeros}) {
    if (p[role].ld != 0) text += fmt::format(" ld_{}={}", name_of(role), p[role].ld);
    if (p[role].inc != 0) text += fmt::format(" inc_{}={}", name_of(role), p[role].inc);
  }
  return text;
}

void read_epilogue(const Settings& settings, Problem& p) {
  const Span span = settings.either("bias_per", "row", "column") ? Span::column : Span::row;
  if (settings.text("bias", "none") != "none") p.bias = bias_of(settings.named("bias", Type::f32), span);
  p.activation = settings.named("activation", Activation::none);
  p.gate = settings.named("gate", Gate::none);
  if (!settings.text("epilogue").empty()) {
    set_epilogue(p, settings.text("epilogue"), read_operands(settings, "inputs"), read_operands(settings, "outputs"));
  } else if (!settings.text("inputs").empty() || !settings.text("outputs").empty()) {
    refuse("there are inputs or outputs, but no epilogue");
  }
}

bool has_own_stride(const Problem& p, Role role) {
  return p[role].exists() && (p.ragged != Ragged::none || is_blocked(p[role]));
}

void read_groups(const Settings& settings, Problem& p) {
  const bool is_grouped = !settings.text("groups").empty();
  if (is_grouped && !settings.text("batch").empty()) refuse("groups take the place of a batch: give only one of them");
  if (!is_grouped && !settings.text("ragged").empty()) refuse("ragged is given, but groups is not");
  if (is_grouped) p.ragged = settings.either("ragged", "n", "k") ? Ragged::k : Ragged::n;
  for (const Role role : vectors) {
    const std::string key = fmt::format("stride_{}", name_of(role));
    if (!has_own_stride(p, role) && !settings.text(key).empty()) {
      refuse(fmt::format("{} is given, but {} {}", key,
                         p[role].exists() ? "without groups or blocks a batch shares" : "there is no", name_of(role)));
    }
    p[role].stride = settings.whole(key, has_own_stride(p, role) ? packed_stride : 0);
  }
  const std::string_view gather = settings.text("gather", "0");
  if (!has_word("0 1 a b", gather))
    refuse(fmt::format("gather is {}, not 0, a, or b (which 1 means too)", quote(gather)));
  p.gather = gather == "0" ? Gather::none : gather == "a" ? Gather::a : Gather::b;
  if (!is_grouped && p.gather == Gather::none && !p.g_idx.exists() && !settings.text("routing").empty())
    refuse("routing is given, but there are neither groups nor indices");
  p.gather_from = settings.whole("gather_from", 0);
  if (p.gather_from == 0 && !settings.text("gather_from").empty()) refuse("gather_from is 0: there is nothing to pick");
  p.pointers = settings.either("pointers", "0", "1");
  for (const Role role : roles) {
    const std::string key = fmt::format("stride_{}", name_of(role));
    if ((is_ragged(p, role) || is_indirect(p, role)) && settings.whole(key, 0) != 0)
      refuse(fmt::format("{} is given, but {} has no stride here", key, label_of(p, role)));
  }
}

std::string groups_text(const Problem& p) {
  std::string text = p.ragged == Ragged::k ? " ragged=k" : "";
  for (const Role role : vectors) {
    if (has_own_stride(p, role) && p[role].stride != packed_stride)
      text += fmt::format(" stride_{}={}", name_of(role), p[role].stride);
  }
  if (p.gather != Gather::none) text += p.gather == Gather::a ? " gather=a" : " gather=1";
  if (p.gather_from != 0) text += fmt::format(" gather_from={}", p.gather_from);
  return p.pointers ? text + " pointers=1" : text;
}

std::string size_text(const SizeRange& size) {
  if (size.divisor != 1) return fmt::format("{}/{}", size_keys[size.follows], size.divisor);
  if (size.follows >= 0) return std::string(size_keys[size.follows]);
  if (size.first == size.last) return std::to_string(size.first);
  return fmt::format("{}..{}{}", size.first, size.last, size.step == 1 ? "" : fmt::format(":{}", size.step));
}

std::string types_text(const Problem& p) {
  std::string text = p.a.type == p.b.type || p.a_format != WeightFormat::none
                         ? fmt::format(" type={}", name_of(p.b.type))
                         : fmt::format(" a_type={} b_type={}", name_of(p.a.type), name_of(p.b.type));
  if (p.c.type != p.d.type) text += fmt::format(" c_type={}", name_of(p.c.type));
  if (p.c.type != p.d.type || p.d.type != default_output(p.a.type, p.b.type)) {
    text += fmt::format(" d_type={}", name_of(p.d.type));
  }
  return text;
}

std::string layout_text(const Problem& pattern) {
  std::string lds;
  std::string strides;
  std::string aligns;
  for (const Role role : matrices) {
    const Operand& operand = pattern[role];
    if (operand.ld != 0) lds += fmt::format(" ld{}={}", name_of(role), operand.ld);
    if (operand.stride != packed_stride) strides += fmt::format(" stride_{}={}", name_of(role), operand.stride);
    if (operand.align != 16) aligns += fmt::format(" align_{}={}", name_of(role), operand.align);
  }
  return lds + strides + aligns;
}

std::string operands_text(const Problem& p, std::string_view key, size_t first, size_t count) {
  std::string text;
  for (size_t i = first; i < first + count; ++i) {
    const Operand& operand = p[extra_role(i)];
    const bool is_matrix = operand.span == Span::matrix;
    text += fmt::format("{}{}:{}:{}", text.empty() ? key : ",", label_of(p, extra_role(i)), name_of(operand.span),
                        name_of(operand.type));
    if (operand.ld != 0) text += fmt::format(":ld={}", operand.ld);
    if (operand.stride != (is_matrix ? packed_stride : 0)) {
      text += operand.stride == packed_stride ? ":stride=packed" : fmt::format(":stride={}", operand.stride);
    }
    if (is_matrix && operand.align != 16) text += fmt::format(":align={}", operand.align);
  }
  return text;
}

std::string epilogue_text(const Problem& p) {
  std::string text;
  if (p.bias.exists()) text += fmt::format(" bias={}", name_of(p.bias.type));
  if (p.bias.span == Span::column) text += " bias_per=column";
  if (p.activation != Activation::none) text += fmt::format(" activation={}", name_of(p.activation));
  text += scales_text(p);
  if (p.gate != Gate::none) text += fmt::format(" gate={}", name_of(p.gate));
  if (!p.epilogue) return text;
  const size_t inputs = p.epilogue->inputs.size();
  return fmt::format("{} epilogue='{}'{}{}", text, p.epilogue->text, operands_text(p, " inputs=", 0, inputs),
                     operands_text(p, " outputs=", inputs, p.epilogue->outputs.size()));
}

}  // namespace

std::string to_string(const ProblemRange& range) {
  const Problem& p = range.pattern;
  std::string text =
      fmt::format("m={} n={} k={}", size_text(range.sizes[0]), size_text(range.sizes[1]), size_text(range.sizes[2]));
  const std::string batch = size_text(range.sizes[batch_axis]);
  if (p.ragged == Ragged::none && batch != "1") text += " batch=" + batch;
  text += fmt::format("{} op={}", types_text(p), op_of(p));
  if (p.ragged != Ragged::none) text += " groups=" + batch;
  text += groups_text(p) + layout_text(p) + epilogue_text(p);
  if (p.precision != Precision::standard) text += fmt::format(" precision={}", name_of(p.precision));
  if (p.batch_invariant) text += " batch_invariant=1";
  if (p.constant != Constant::none) text += fmt::format(" constant={}", name_of(p.constant));
  if (p.units != 0) text += fmt::format(" units={}", p.units);
  return text;
}

std::string to_string(const Problem& problem) {
  ProblemRange range{problem, {{{problem.m, problem.m}, {problem.n, problem.n}, {problem.k, problem.k}}}};
  range.sizes[batch_axis] = {problem.batch, problem.batch};
  for (const Role role : roles) {
    Operand& operand = range.pattern[role];
    const Extent extent = extent_of(problem, role);
    const bool has_no_stride = problem.batch <= 1 || is_ragged(problem, role);
    if (std::ranges::count(vectors, role) != 0 && (has_no_stride || operand.stride == packed_size(problem, role)))
      operand.stride = packed_stride;
    if (is_blocked(operand)) {
      const Operand usual = with_usual_steps(problem, role, {});
      if (operand.ld == usual.ld && operand.inc == usual.inc) operand.ld = operand.inc = 0;
    }
    if (operand.span != Span::matrix) continue;
    const int64_t starts =
        operand.ld | operand.stride | (has_ragged_rows(problem, role) || is_indirect(problem, role) ? 1 : 0);
    if ((starts * size_of(operand.type) & operand.align) != 0) operand.align = 16;
    if (has_no_stride || operand.stride == operand.ld * extent.columns) operand.stride = packed_stride;
    if (operand.ld == std::max<int64_t>(extent.rows, 1)) operand.ld = 0;
  }
  if (problem.gather_from == extent_of(problem, Role::index).rows) range.pattern.gather_from = 0;
  return to_string(range);
}

std::string_view name_of(Routing routing) {
  constexpr std::array<std::string_view, 5> names{"even", "skewed", "sparse", "broken", ""};
  return names.at(static_cast<size_t>(routing));
}

ProblemLine parse_line(std::string_view line) {
  const Settings settings(line);
  ProblemRange range;
  for (size_t axis = 0; axis < size_keys.size(); ++axis) range.sizes[axis] = read_size(settings, range, axis);
  Problem& p = range.pattern;
  read_types(settings, p);
  read_op(settings, p);
  for (const Role role : matrices) read_layout(settings, name_of(role), p[role]);
  read_scales(settings, p);
  read_epilogue(settings, p);
  read_groups(settings, p);
  p.precision = settings.named("precision", Precision::standard);
  p.batch_invariant = settings.either("batch_invariant", "0", "1");
  p.constant = settings.named("constant", Constant::none);
  p.units = settings.whole("units", 0);
  const SizeRange& rows = range.sizes[0];
  if (p.gate != Gate::none && rows.first != rows.last && rows.step % 2 != 0)
    refuse("a gate needs an even m: give its range an even step");
  // What is wrong with any problem of a range is wrong with its largest.
  with_sizes(p, {range.sizes[0].last, range.sizes[1].last, range.sizes[2].last, range.sizes[3].last});
  return {.range = range,
          .alpha = settings.scalar("alpha", 1, accumulator(p)),
          .beta = settings.scalar("beta", 0, accumulator(p)),
          .routing = settings.named("routing", Routing::skewed),
          .calls = settings.whole("calls", 1),
          .plan = std::string(settings.text("plan"))};
}

ProblemRange parse_range(std::string_view line) { return parse_line(line).range; }

Problem parse_problem(std::string_view line) {
  const ProblemRange range = parse_range(line);
  if (count(range) != 1) refuse("a range of sizes is not one problem");
  return nth(range, 0);
}

}  // namespace gemmjit
