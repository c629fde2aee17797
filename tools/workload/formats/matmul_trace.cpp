// The traces of cuBLASLt and hipBLASLt: `[Trace][cublasLtMatmul] A=0x... Adesc=[type=R_16BF rows=8 cols=4 ld=8] ...`.
#include <utility>

#include "jit/epilogue/lt.hpp"
#include "tools/workload/format.hpp"
#include "tools/workload/formats/cuda_names.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

constexpr std::string_view harmless_in_trace =
    "scaleType biasPointer fastAccumulationMode fastAccumulationFlag fastAccum epilogueAuxPointer";

Fields pairs_in(std::string_view text) {
  Fields fields;
  for (auto word = take_word(text); !word.empty(); word = take_word(text)) {
    const std::string_view name = take_until(word, "=");
    if (!name.empty()) fields.add(name, word);
  }
  return fields;
}

Fields descriptor(std::string_view record, std::string_view name) {
  take_until(record, fmt::format("{}=[", name));
  if (!contains(record, "]")) reject("the record is cut short: it has no {}", name);
  return pairs_in(take_until(record, "]"));
}

struct Matrix {
  Operand operand;
  Extent extent;
  int64_t batch = 1;
  bool row_major = false;
  bool pointers = false;
};

Matrix read_matrix(std::string_view record, std::string_view name, Findings& findings) {
  Fields fields = descriptor(record, name);
  const std::string_view mode = fields.text("batchMode", "STRIDED");
  if (!contains(mode, "STRIDED") && !contains(mode, "POINTER"))
    reject("the batchMode {} is not supported", quote(mode));
  const Matrix matrix{.operand = {.type = cuda_type(fields.text("type")),
                                  .ld = fields.whole("ld"),
                                  .stride = fields.whole("stridedBatchOffset strideBatch batch_stride", 0)},
                      .extent = {fields.whole("rows"), fields.whole("cols")},
                      .batch = fields.whole("batchCount batch_count", 1),
                      .row_major = look_up<bool>("order", fields.text("order", "ORDER_COL"),
                                                 {{"ORDER_COL", false}, {"ORDER_ROW", true}}),
                      .pointers = contains(mode, "POINTER")};
  fields.expect_only("", findings);
  return matrix;
}

Scale read_scale(Fields& fields, std::string_view pointer, std::string_view mode) {
  const std::string_view kind = fields.text(mode, "SCALAR_32F");
  if (!contains(kind, "SCALAR") && !contains(kind, "OUTER_VEC"))
    reject("block scales ({}) are not supported", quote(kind));
  if (fields.text(pointer, "0") == "0") return Scale::none;
  return contains(kind, "SCALAR") ? Scale::scalar : Scale::vector;
}

std::optional<Type> read_optional_type(Fields& fields, std::string_view names) {
  return fields.text(names).empty() ? std::nullopt : std::optional(cuda_type(fields.text(names)));
}

bool has_scalar_scale(Fields& fields, std::string_view pointer, std::string_view mode) {
  const Scale scale = read_scale(fields, pointer, mode);
  if (scale == Scale::vector) reject("a vector for {} is not supported", pointer);
  return scale == Scale::scalar;
}

void read_epilogue(Fields& fields, Vendor vendor, Job& job) {
  Problem& p = job.problem;
  set_scales(p, read_scale(fields, "aScalePointer", "aScaleMode"), read_scale(fields, "bScalePointer", "bScaleMode"));
  LtEpilogue lt = lt_epilogue(vendor, fields.text("epilogue", "EPILOGUE_DEFAULT"));
  lt.bias_type = read_optional_type(fields, "biasDataType biasType");
  lt.bias_stride = fields.whole("biasBatchStride", 0);
  lt.aux_type = read_optional_type(fields, "epilogueAuxDataType");
  lt.aux = {.ld = fields.whole("epilogueAuxLd", 0), .stride = fields.whole("epilogueAuxBatchStride", packed_stride)};
  lt.has_scale_c = has_scalar_scale(fields, "cScalePointer", "cScaleMode");
  lt.has_scale_d = has_scalar_scale(fields, "dScalePointer", "dScaleMode");
  lt.has_scale_aux = has_scalar_scale(fields, "epilogueAuxScalePointer", "epilogueAuxScaleMode");
  lt.has_amax_d = fields.text("amaxDPointer", "0") != "0";
  lt.has_amax_aux = fields.text("epilogueAuxAmaxPointer", "0") != "0";
  const std::string_view mode = fields.text("pointerMode");
  if (mode.ends_with("VECTOR")) reject("a beta for each row is not supported");
  if (contains(mode, "VECTOR")) lt.alphas.span = Span::row;
  if (mode.ends_with("BETA_ZERO")) job.beta = 0;
  job.beta.real(set_lt_epilogue(p, lt, job.beta.real()).beta);
}

// A scalar in device memory is logged as `?`.
Scalar read_scalar(Fields& fields, std::string_view name, double otherwise, Findings& findings) {
  if (fields.text(name) != "?") return fields.scalar(name, otherwise);
  findings.note(fmt::format("the log does not show {}; it is read as 1", name));
  return 1;
}

std::optional<Job> read_trace(std::string_view record, Findings& findings) {
  Fields compute = descriptor(record, "computeDesc");
  const Matrix a = read_matrix(record, "Adesc", findings);
  const Matrix b = read_matrix(record, "Bdesc", findings);
  const Matrix d = read_matrix(record, "Ddesc", findings);
  Fields call = pairs_in(record.substr(record.rfind(']') + 1));
  Job job{.alpha = read_scalar(call, "alpha", 1, findings), .beta = read_scalar(call, "beta", 0, findings)};
  const Matrix c = contains(record, "Cdesc=[type") ? read_matrix(record, "Cdesc", findings) : d;
  if (c.row_major != d.row_major && job.beta != 0.0) reject("C and D in different orders are not supported");
  if (a.pointers != d.pointers || b.pointers != d.pointers || (c.pointers != d.pointers && job.beta != 0.0))
    reject("arrays of pointers are not supported beside strided matrices");

  const bool trans_a = compute.transposed("transa transA");
  const bool trans_b = compute.transposed("transb transB");
  Problem& p = job.problem = {.m = d.extent.rows,
                              .n = d.extent.columns,
                              .k = trans_a ? a.extent.rows : a.extent.columns,
                              .batch = d.batch,
                              .trans_a = trans_a != a.row_major,
                              .trans_b = trans_b != b.row_major,
                              .conj_a = compute.conjugated("transa transA"),
                              .conj_b = compute.conjugated("transb transB"),
                              .a = a.operand,
                              .b = b.operand,
                              .c = c.row_major == d.row_major ? c.operand : d.operand,
                              .d = d.operand,
                              .pointers = d.pointers};
  read_epilogue(compute, record.starts_with("cublas") ? Vendor::nvidia : Vendor::amd, job);
  if (d.row_major) transpose(p);
  apply_cuda_math(compute.text("computeType"), p, findings);
  p.units = compute.whole("smCountTarget", 0);
  compute.expect_only(harmless_in_trace, findings);
  return job;
}

// A record may be wrapped over lines. It ends with its stream, or else where other text begins.
class MatmulTraceFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    const size_t start = line.find("Trace][");
    if (start != std::string_view::npos) {
      finish(findings);
      line.remove_prefix(start + std::string_view("Trace][").size());
      const std::string_view function = take_until(line, "]");
      if (!function.ends_with("atmul")) return true;
      record_ = function;
      first_line_ = number;
    } else if (first_line_ == 0 || trimmed(line).empty()) {
      return false;
    } else if (!contains(line, "=") || contains(line, "][") || record_.size() > limits::line_bytes) {
      finish(findings);
      return false;
    }
    append(line);
    if (contains(line, "stream=")) finish(findings);
    return true;
  }

  // Every address becomes 0 or 1, so that the calls of one problem have the same text.
  void append(std::string_view text) {
    record_ += ' ';
    while (!text.empty()) {
      const size_t value = text.find("=0");
      if (value == std::string_view::npos) break;
      record_ += text.substr(0, value + 2);
      text.remove_prefix(value + 2);
      if (!text.starts_with('x') && !text.starts_with('X')) continue;
      size_t end = 1;
      while (end < text.size() && text[end] != ']' && !is_blank(text[end])) ++end;
      if (text.substr(1, end - 1) != "0") record_.back() = '1';
      text.remove_prefix(end);
    }
    record_ += text;
  }

  void finish(Findings& findings) override {
    if (first_line_ == 0) return;
    findings.record(first_line_, std::string_view(record_).substr(0, record_.find("outOfPlace=")), read_trace,
                    Findings::Role::echo);
    record_.clear();
    first_line_ = 0;
  }

  std::string record_;
  int64_t first_line_ = 0;  // 0 between records
};

}  // namespace

std::unique_ptr<Format> matmul_trace_format() { return std::make_unique<MatmulTraceFormat>(); }

}  // namespace gemmjit
