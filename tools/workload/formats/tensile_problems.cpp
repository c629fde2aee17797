// A Tensile file's ProblemType and ProblemSizes.
#include <array>

#include "jit/epilogue/lt.hpp"
#include "tools/workload/formats/amd_tools.hpp"
#include "tools/workload/formats/tensile.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

constexpr std::string_view harmless_in_tensile =
    "UseBeta HighPrecisionAccumulate SilentHighPrecisionAccumulate Activation "
    "ActivationHPA ActivationFuncCall ActivationComputeDataType ActivationNoGuard SupportUserArgs "
    "AssignedDerivedParameters "
    "TileAwareSelection BiasDataTypeList BiasSrc SetConstStrideBias UseInitialStrides UseInitialStridesAB "
    "UseInitialStridesCD DataTypeE DataTypeAmaxD";

using Numbers = std::vector<int64_t>;

std::pair<Type, Type> types_named(std::string_view name) {
  using enum Type;
  const std::string lower = lower_case(name);
  return look_up<std::pair<Type, Type>>("DataType", lower,
                                        {{"s single x xfloat32", {f32, f32}},
                                         {"d double", {f64, f64}},
                                         {"c complexsingle", {c32, c32}},
                                         {"z complexdouble", {c64, c64}},
                                         {"h half", {f16, f16}},
                                         {"b bfloat16", {bf16, bf16}},
                                         {"i8 int8", {i8, i8}},
                                         {"i int32", {i32, i32}},
                                         {"f8 float8", {e4m3, e4m3}},
                                         {"b8 bfloat8", {e5m2, e5m2}},
                                         {"f8b8", {e4m3, e5m2}},
                                         {"b8f8", {e5m2, e4m3}},
                                         {"f8n", {e4m3fnuz, e4m3fnuz}},
                                         {"b8n", {e5m2fnuz, e5m2fnuz}},
                                         {"f8b8n", {e4m3fnuz, e5m2fnuz}},
                                         {"b8f8n", {e5m2fnuz, e4m3fnuz}}});
}

void read_tensile_types(Fields& fields, Job& job, Findings& findings) {
  Problem& p = job.problem;
  const std::string_view input = fields.text("DataType", "s");
  const std::string_view output = fields.text("DestDataType", input);
  p.a.type = types_named(fields.text("DataTypeA", input)).first;
  p.b.type = types_named(fields.text("DataTypeB", input)).second;
  p.c.type = p.d.type = types_named(output).first;
  job.native_fp8 = !lower_case(input).ends_with('n');
  const Type compute = types_named(fields.text("ComputeDataType", output)).first;
  const bool widened = size_of(compute) <= 2 && fields.is_on("HighPrecisionAccumulate");
  if (!widened)
    apply_compute_type(fmt::format("{}_r", is_fp8(compute) ? "f8" : name_of(part_of(compute))), p, findings);
  if (lower_case(fields.text("F32XdlMathOp", input)).starts_with('x')) apply_compute_type("xf32_r", p, findings);
}

// Of a bias or of the alphas: 1 is along m, 2 along n, and 3 is as FactorDimArgs says.
Span read_span(const TensileType& type, Fields& fields, std::string_view name) {
  const bool is_along_n = type.bias_axis != nullptr && type.bias_axis->text == "1";
  return look_up<Span>(name, lower_case(fields.text(name, "0")),
                       {{"0 false", Span::none},
                        {"1 true", Span::row},
                        {"2", Span::column},
                        {"3", is_along_n ? Span::column : Span::row}});
}

void read_bias(const TensileType& type, Fields& fields, const Problem& p, LtEpilogue& lt) {
  lt.bias_span = read_span(type, fields, "UseBias");
  lt.has_bias = lt.bias_span != Span::none;
  if (!lt.has_bias) return;
  if (lower_case(fields.text("BiasSrc", "d")) != "d") {
    reject("a BiasSrc other than D is not supported: it sums an input, which an epilogue does not see");
  }
  const std::vector<Yaml>& strides = type.problem_type["SetConstStrideBias"].items;
  const auto is_zero = [](const Yaml& pair) { return !pair.items.empty() && pair.items.back().text == "0"; };
  if (!std::all_of(strides.begin(), strides.end(), is_zero))
    reject("a bias for each matrix of a batch is not supported");
  const std::vector<Yaml>& able = type.problem_type["BiasDataTypeList"].items;
  const Yaml* chosen = type.bias_type != nullptr || able.empty() ? type.bias_type : able.data();
  if (chosen != nullptr) lt.bias_type = types_named(chosen->text).first;
  if (chosen == nullptr && !is_fp8(p.d.type)) lt.bias_type = p.d.type;
}

// TensileLite, hipBLASLt's dialect, says in the ProblemType what its kernels can do, and beside the sizes what to run.
LtEpilogue read_epilogue(const TensileType& type, Fields& fields, Problem& p, Findings& findings) {
  LtEpilogue lt{.has_aux = fields.is_on("UseE"),
                .is_gradient = fields.is_on("Gradient"),
                .aux = {.stride = packed_stride},
                .alphas = {.span = read_span(type, fields, "UseScaleAlphaVec")},
                .has_scale_c = fields.is_on("UseScaleCD"),
                .has_scale_d = fields.is_on("UseScaleCD"),
                .has_amax_d = fields.is_on("OutputAmaxD")};
  if (lt.has_aux && fields.has("DataTypeE")) lt.aux_type = types_named(fields.text("DataTypeE")).first;
  read_bias(type, fields, p, lt);
  const auto scale =
      look_up<Scale>("UseScaleAB", lower_case(fields.text("UseScaleAB", "0")),
                     {{"0 false", Scale::none}, {"1 true scalar", Scale::scalar}, {"vector", Scale::vector}});
  set_scales(p, scale, scale);
  std::string activation = lower_case(fields.text("ActivationType", "all"));
  if (activation.ends_with("all")) {
    const bool is_used = fields.is_on("Activation");
    if (is_used && type.activation == nullptr)
      findings.note("Activation names no one function; the problems are read without it");
    const Yaml* setting = is_used ? type.activation : nullptr;
    if (setting != nullptr && setting->kind == Yaml::Kind::list && !setting->items.empty())
      setting = setting->items.data();
    activation = setting == nullptr ? "none" : lower_case((*setting)["Enum"].text);
  }
  if (lt.is_gradient && is_among(activation, "drelu dgelu")) activation.erase(0, 1);
  lt.activation = look_up<Activation>("activation", activation,
                                      {{"none", Activation::none},
                                       {"relu", Activation::relu},
                                       {"gelu", Activation::gelu},
                                       {"silu swish", Activation::silu}});
  return lt;
}

Numbers numbers_in(const Yaml& list, std::string_view name) {
  Numbers numbers;
  for (const Yaml& item : list.items) numbers.push_back(whole_number(name, item.text));
  return numbers;
}

[[noreturn]] void too_many() { reject("the Range holds more problems than the limit of {}", limits::problems); }

// [v], [first, last], [first, step, last] or [first, step, growth of the step, last].
Numbers values_of(const Yaml& item) {
  Numbers given = numbers_in(item, "a size of the Range");
  if (given.empty() || given.size() > 4) reject("an item of a Range takes one to four numbers");
  if (given.size() == 1) return given;
  int64_t step = given[given.size() == 2 ? 0 : 1];
  const int64_t growth = given.size() == 4 ? given[2] : 0;
  if (given.back() < given[0]) reject("an item of the Range is empty: it ends before it begins");
  Numbers values{given[0]};
  while (step <= given.back() - values.back() && values.back() != given.back()) {
    if (std::ssize(values) == limits::problems) too_many();
    values.push_back(values.back() + step);
    if (__builtin_add_overflow(step, growth, &step)) break;
  }
  return values;
}

// Every combination. A bare number means "equal to that index", and so does a missing size, of index 0.
std::vector<Numbers> expand_range(const Yaml& range, size_t size_count) {
  if (range.items.empty() || range.items.size() > size_count + 4)
    reject("a Range takes up to {} items", size_count + 4);
  std::vector<Numbers> rows(1);
  for (size_t index = 0; index < std::max(size_count, range.items.size()); ++index) {
    if (index >= range.items.size() || range.items[index].kind == Yaml::Kind::scalar) {
      const int64_t source =
          index < range.items.size() ? whole_number("an index of the Range", range.items[index].text) : 0;
      if (source >= static_cast<int64_t>(index))
        reject("item {} of the Range follows index {}, which is not before it", index, source);
      for (Numbers& row : rows) row.push_back(row[source]);
      continue;
    }
    const Numbers values = values_of(range.items[index]);
    if (std::ssize(rows) * std::ssize(values) > limits::problems) too_many();
    std::vector<Numbers> longer;
    for (const Numbers& row : rows) {
      for (const int64_t value : values) longer.emplace_back(row).push_back(value);
    }
    rows = std::move(longer);
  }
  return rows;
}

// [M, N, batch, K] or [M, N, K], then perhaps ldd, ldc, lda and ldb.
void set_sizes(Problem& p, Numbers row, size_t size_count) {
  if (row.size() != size_count && row.size() != size_count + 4) {
    reject("there are {} sizes, where this ProblemType takes {}, or {} with leading dimensions", row.size(), size_count,
           size_count + 4);
  }
  row.resize(size_count + 4);
  p.m = row[0];
  p.n = row[1];
  p.batch = size_count == 4 ? row[2] : 1;
  p.k = row[size_count - 1];
  const auto lay_out = [&](Operand& operand, size_t position, Extent extent) {
    operand.ld = row[size_count + position];
    operand.stride = packed_stride;
    raise_ld(operand, extent);
  };
  lay_out(p.d, 0, extent_d(p));
  lay_out(p.c, 1, extent_d(p));
  lay_out(p.a, 2, extent_a(p));
  lay_out(p.b, 3, extent_b(p));
}

// [stride of an element, ld, stride of a matrix], each -1 for packed.
void set_strides(Operand& operand, const Yaml& strides) {
  const std::array<int64_t*, 3> fields{nullptr, &operand.ld, &operand.stride};
  for (size_t i = 0; i < std::min(strides.items.size(), fields.size()); ++i) {
    if (strides.items[i].text == "-1") continue;
    const int64_t stride = whole_number(quote(strides.key), strides.items[i].text);
    if (i == 0 && stride != 1) reject("a stride between the elements of a column is not supported");
    if (i > 0) *fields[i] = stride;
  }
}

}  // namespace

std::vector<Job> tensile_jobs(const TensileType& type, const Yaml& size_entry, double beta, Findings& findings) {
  Fields fields;
  for (const Yaml& item : type.problem_type.items) {
    if (item.kind != Yaml::Kind::scalar || !item.text.empty()) fields.add(item.key, item.text);
  }
  const std::string_view operation = fields.text("OperationType", "GEMM");
  if (operation != "GEMM") reject("the OperationType {} is not a plain GEMM", quote(operation));
  if (fields.is_on("GroupedGemm")) reject("grouped GEMMs are not supported");
  Job pattern{.problem = {.trans_a = fields.is_on("TransposeA"),
                          .trans_b = fields.is_on("TransposeB", true),
                          .conj_a = fields.is_on("ComplexConjugateA"),
                          .conj_b = fields.is_on("ComplexConjugateB"),
                          .pointers = !fields.is_on("StridedBatched", true)}};
  read_tensile_types(fields, pattern, findings);
  const LtEpilogue lt = read_epilogue(type, fields, pattern.problem, findings);
  const size_t size_count = fields.is_on("Batched") ? 4 : 3;
  pattern.beta = fields.is_on("UseBeta", true) ? beta : 0;
  fields.expect_only(harmless_in_tensile, findings);

  const bool has_strides = size_entry.kind == Yaml::Kind::map;
  if (!is_among(size_entry.key, "Exact Range")) reject("sizes given as {} are not supported", quote(size_entry.key));
  const std::vector<Numbers> rows =
      size_entry.key == "Range" ? expand_range(size_entry, size_count)
                                : std::vector(1, numbers_in(has_strides ? size_entry["sizes"] : size_entry, "a size"));
  std::vector<Job> jobs(rows.size(), pattern);
  for (size_t i = 0; i < rows.size(); ++i) {
    Problem& p = jobs[i].problem;
    set_sizes(p, rows[i], size_count);
    set_strides(p.a, size_entry["stridesA"]);
    set_strides(p.b, size_entry["stridesB"]);
    set_strides(p.c, size_entry["stridesC"]);
    set_strides(p.d, size_entry["stridesD"]);
    jobs[i].beta = set_lt_epilogue(p, lt, pattern.beta.real()).beta;
  }
  return jobs;
}

}  // namespace gemmjit
