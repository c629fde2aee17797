// PyTorch's TunableOp CSV: `GemmTunableOp_Half_TN,tn_4096_8_1024_ld_1024_1024_4096,solution,time`. Only the first two
// cells matter, and neither can hold a separator, so it is no matter how a spreadsheet has parted or quoted them.
#include "tools/workload/fields.hpp"
#include "tools/workload/format.hpp"

namespace gemmjit {
namespace {

constexpr std::string_view marker = "TunableOp_";
constexpr std::string_view between_cells = ",;\t \"'|";

std::string_view take_cell(std::string_view& row) {
  row.remove_prefix(std::min(row.size(), row.find_first_not_of(between_cells)));
  const std::string_view cell = row.substr(0, row.find_first_of(between_cells));
  row.remove_prefix(cell.size());
  return cell;
}

// Takes the next of the names that underscores join. Those of fp8 types hold an underscore themselves.
Type take_type(std::string_view& names) {
  std::string_view name = take_until(names, "_");
  if (name == "Float8") name = take_until(names, "_");
  return look_up<Type>("type", name,
                       {{"float Float tf32", Type::f32},
                        {"double Double", Type::f64},
                        {"c10::complex<float>", Type::c32},
                        {"c10::complex<double>", Type::c64},
                        {"Half", Type::f16},
                        {"BFloat16", Type::bf16},
                        {"e4m3fn", Type::e4m3},
                        {"e5m2", Type::e5m2},
                        {"e4m3fnuz", Type::e4m3fnuz},
                        {"e5m2fnuz", Type::e5m2fnuz}});
}

void read_operation(std::string_view operation, Problem& p) {
  const std::string_view kind = take_until(operation, marker);
  if (!is_among(kind, "Gemm GemmAndBias GemmStridedBatched ScaledGemm")) {
    reject("the operation {} is not supported", quote(kind));
  }
  if (operation.starts_with("tf32")) p.precision = Precision::tf32;
  const bool scaled = kind == "ScaledGemm";
  p.a.type = take_type(operation);
  p.b.type = scaled ? take_type(operation) : p.a.type;
  p.c.type = p.d.type = scaled ? take_type(operation) : p.a.type;
  const Scale scale = scaled ? Scale::scalar : Scale::none;
  set_scales(p, scale, scale);
  if (kind == "GemmAndBias") p.bias = bias_of(p.d.type);
}

void read_parameters(std::string_view parameters, Problem& p) {
  const auto number = [&](std::string_view name) { return whole_number(name, take_until(parameters, "_")); };
  const std::string op = lower_case(take_until(parameters, "_"));
  if (op.size() != 2 || op.find_first_not_of("ntc") != std::string::npos)
    reject("the parameters begin with {}, not nn, nt, tn or tt, or those with c", quote(op));
  p.trans_a = op[0] != 'n';
  p.trans_b = op[1] != 'n';
  p.conj_a = op[0] == 'c';
  p.conj_b = op[1] == 'c';
  p.m = number("m");
  p.n = number("n");
  p.k = number("k");
  p.a.stride = p.b.stride = p.c.stride = p.d.stride = packed_stride;
  while (!parameters.empty()) {
    const std::string_view name = take_until(parameters, "_");
    if (name == "B") {
      p.batch = number("the batch");
    } else if (name == "ld") {
      p.a.ld = number("lda");
      p.b.ld = number("ldb");
      p.c.ld = p.d.ld = number("ldc");
    } else if (name == "rw") {
      if (number("rw") != 0) set_scales(p, Scale::vector, Scale::vector);
    } else if (name == "bias" && parameters == "None") {
      parameters = {};
    } else if (name == "bias") {
      p.bias = bias_of(take_type(parameters));
    } else {
      reject("the parameter {} is not known, and may change the maths", quote(name));
    }
  }
}

// PyTorch records whatever stride a tensor has, and that of a single column is never used.
void ignore_idle_ld(Problem& p) {
  for (const auto& [operand, extent] :
       {std::pair{&p.a, extent_a(p)}, {&p.b, extent_b(p)}, {&p.c, extent_d(p)}, {&p.d, extent_d(p)}}) {
    if (extent.columns == 1 && operand->ld < extent.rows) operand->ld = 0;
  }
}

// The optional last cell is a hipBLASLt profile record, which has what the parameters leave out.
void read_signature(std::string_view signature, Job& job) {
  Fields fields = Fields::from_map(signature);
  Problem& p = job.problem;
  job.alpha = fields.scalar("alpha", 1);
  job.beta = fields.scalar("beta", 0);
  p.a.stride = fields.whole("stride_a", packed_stride);
  p.b.stride = fields.whole("stride_b", packed_stride);
  p.c.stride = p.d.stride = fields.whole("stride_c", packed_stride);
  p.activation =
      look_up<Activation>("activation", lower_case(fields.text("activation activation_type", "none")),
                          {{"none", Activation::none}, {"relu", Activation::relu}, {"gelu", Activation::gelu}});
}

std::optional<Job> read_row(std::string_view row, Findings& findings) {
  Job job;
  const std::string_view operation = take_word(row);
  const std::string_view parameters = take_word(row);
  read_operation(operation, job.problem);
  if (contains(operation, "Batched") && !contains(parameters, "_B_"))
    reject("the row is cut short: it has no batch count");
  if (contains(row, "{") && !contains(row, "}")) reject("the row is cut short: its last cell has no closing brace");
  read_parameters(parameters, job.problem);
  ignore_idle_ld(job.problem);
  if (contains(row, "{")) {
    read_signature(row, job);
  } else if (job.problem.batch > 1) {
    findings.note("TunableOp does not record the strides of a batch; they are read as packed");
  }
  return job;
}

class TunableOpFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    const size_t found = line.find(marker);
    if (found == std::string_view::npos) return false;
    line.remove_prefix(line.find_last_of(between_cells, found) + 1);
    const std::string_view operation = take_cell(line);
    if (!contains(operation, "Gemm") || contains(operation, "(")) return false;  // PyTorch's verbose log, not a row
    const std::string_view parameters = take_cell(line);
    const bool has_more = line.find_first_not_of(between_cells) != std::string_view::npos;
    if (!has_more && is_cut_short(operation, parameters, findings.is_unended(number))) {
      findings.skip(number, "the row is cut short: it ends sooner than the one before it");
      is_tuned_ = has_ld_ = false;
      return true;
    }
    is_tuned_ = has_more;
    has_ld_ = contains(parameters, "_ld_");
    record_.assign(operation).append(" ").append(parameters);
    if (contains(line, "{")) record_.append(" ").append(line.substr(line.find('{')));
    findings.record(number, record_, read_row);
    return true;
  }

  // Untuned rows end with their parameters, and old ones with k, so only the row before tells that more was to come.
  [[nodiscard]] bool is_cut_short(std::string_view operation, std::string_view parameters, bool is_unended) const {
    if (is_unended && is_tuned_) return true;
    if (!has_ld_ || !(is_unended || is_tuned_)) return false;
    if (operation.starts_with("Scaled") && !contains(parameters, "_bias_")) return true;
    take_until(parameters, "_ld_");
    return std::count(parameters.begin(), parameters.end(), '_') < 2 || parameters.ends_with('_');
  }

  bool is_tuned_ = false;  // the row before
  bool has_ld_ = false;
  std::string record_;
};

}  // namespace

std::unique_ptr<Format> tunableop_format() { return std::make_unique<TunableOpFormat>(); }

}  // namespace gemmjit
