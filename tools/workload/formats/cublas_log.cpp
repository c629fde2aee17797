// The log of CUBLAS_LOGINFO_DBG=1: a line that names the function, then `i!  name: type=...; val=...` for each
// argument.
#include "tools/workload/format.hpp"
#include "tools/workload/formats/cuda_names.hpp"
#include "tools/workload/limits.hpp"

namespace gemmjit {
namespace {

void read_types(std::string_view function, Fields& fields, Problem& p, Findings& findings) {
  if (contains(function, "Ex")) {
    p.a.type = cuda_type(fields.text("Atype"));
    p.b.type = cuda_type(fields.text("Btype"));
    p.c.type = cuda_type(fields.text("Ctype"));
  } else {
    p.a.type = p.b.type = p.c.type = look_up<Type>("function", function.substr(0, 11),
                                                   {{"cublasSgemm", Type::f32},
                                                    {"cublasDgemm", Type::f64},
                                                    {"cublasHgemm", Type::f16},
                                                    {"cublasCgemm", Type::c32},
                                                    {"cublasZgemm", Type::c64}});
  }
  apply_cuda_math(fields.text("computeType", function.starts_with("cublasH") ? "COMPUTE_16F" : ""), p, findings);
  apply_cuda_math(fields.text("MathMode"), p, findings);
}

// The record is the function's name and its arguments as `name=value`.
std::optional<Job> read_call(std::string_view record, Findings& findings) {
  const std::string_view function = take_word(record);
  const bool strided = contains(function, "StridedBatched");
  if (contains(function, "Grouped")) reject("grouped GEMMs are not supported");
  Fields fields;
  for (auto word = take_word(record); !word.empty(); word = take_word(record)) {
    const std::string_view name = take_until(word, "=");
    fields.add(name, word);
  }
  Problem p{.m = fields.whole("m"),
            .n = fields.whole("n"),
            .k = fields.whole("k"),
            .batch = contains(function, "Batched") ? fields.whole("batchCount") : 1,
            .trans_a = fields.transposed("transa"),
            .trans_b = fields.transposed("transb"),
            .conj_a = fields.conjugated("transa"),
            .conj_b = fields.conjugated("transb"),
            .a = {.ld = fields.whole("lda"), .stride = strided ? fields.whole("strideA") : 0},
            .b = {.ld = fields.whole("ldb"), .stride = strided ? fields.whole("strideB") : 0},
            .c = {.ld = fields.whole("ldc"), .stride = strided ? fields.whole("strideC") : 0},
            .pointers = contains(function, "Batched") && !strided};
  read_types(function, fields, p, findings);
  p.d = p.c;
  findings.note("cuBLAS logs only the addresses of alpha and beta; they are read as 1 and 0");
  return Job{.problem = p};
}

class CublasLogFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    const size_t mark = line.find('!');
    if (mark == 0 || mark == std::string_view::npos) return false;
    std::string_view text = line.substr(mark + 1);
    if (line[mark - 1] == 'I' && text.starts_with(" cuBLAS")) {
      finish(findings);
      take_until(text, "cublasStatus_t");
      const std::string_view function = trimmed(take_until(text, "("));
      if (contains(function, "gemm") || contains(function, "Gemm")) record_ = function;
      first_line_ = number;
      return true;
    }
    if (line[mark - 1] != 'i') return false;
    if (!record_.empty() && record_.size() < limits::line_bytes) take_argument(text);
    return !record_.empty();
  }

  void take_argument(std::string_view text) {
    const bool is_last = contains(text, "MathMode=");
    const std::string_view name = is_last ? "MathMode" : trimmed(take_until(text, ":"));
    take_until(text, is_last ? "MathMode=" : "val=");
    const std::string_view value = unquoted(take_until(text, "("));
    if (!value.empty() && value != "POINTER") record_.append(" ").append(name).append("=").append(value);
  }

  void finish(Findings& findings) override {
    if (!record_.empty()) findings.record(first_line_, record_, read_call);
    record_.clear();
  }

  std::string record_;
  int64_t first_line_ = 0;
};

}  // namespace

std::unique_ptr<Format> cublas_log_format() { return std::make_unique<CublasLogFormat>(); }

}  // namespace gemmjit
