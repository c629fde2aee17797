// What rocblas-bench and hipblaslt-bench print: a header of column names, then rows of values.
#include <algorithm>

#include "tools/workload/format.hpp"
#include "tools/workload/formats/amd_tools.hpp"

namespace gemmjit {
namespace {

// The record is the header and the row, each cut where the measurements begin, joined by a newline.
std::optional<Job> read_row(std::string_view row, Findings& findings) {
  std::string_view header = take_until(row, "\n");
  const bool is_rocblas = take_word(header) == "rocblas";
  Fields fields;
  while (!header.empty()) fields.add(unquoted(take_until(header, ",")), unquoted(take_until(row, ",")));
  if (!is_rocblas) {
    if (!fields.has("a_type")) fields.add("precision", fields.text("d_type"));
    return hipblaslt_job(fields, Strides::used, findings);
  }
  if (!fields.has("function") || !fields.has("a_type")) {
    reject("this result does not say its function and type; run rocblas-bench with --log_function_name --log_datatype");
  }
  return rocblas_job(fields, Strides::used, findings);
}

class ResultTableFormat : public Format {
  bool take(std::string_view line, int64_t number, Findings& findings) override {
    if (contains(line, "-Gflops") && contains(line, "transB")) return take_header(line);
    if (header_.empty() || trimmed(line).empty()) return false;
    if (std::count(line.begin(), line.end(), separator_) < columns_ || contains(line, "{")) return false;
    if (findings.has_commands()) return true;  // the row repeats the command before it
    std::string record = header_ + '\n';
    const std::string_view separator(&separator_, 1);
    for (int64_t column = 0; column < columns_; ++column) {
      std::string cell(take_until(line, separator));
      std::replace(cell.begin(), cell.end(), ',', '.');  // where semicolons part the cells, commas are decimal
      record += cell + ',';
    }
    findings.record(number, record, read_row, Findings::Role::echo);
    return true;
  }

  bool take_header(std::string_view line) {
    const size_t first_separator = line.find_first_of(",;\t", line.find("transB"));
    if (first_separator == std::string_view::npos) return false;
    separator_ = line[first_separator];
    std::string names(line.substr(0, line.rfind(separator_, line.find("-Gflops"))));
    names.erase(0, names.rfind(':') + 1);  // hipblaslt-bench numbers its solutions: `[0]:`
    std::replace(names.begin(), names.end(), separator_, ',');
    columns_ = std::count(names.begin(), names.end(), ',') + 1;
    header_ = (contains(line, "rocblas-Gflops") ? "rocblas " : "hipblaslt ") + names;
    return true;
  }

  std::string header_;
  char separator_ = ',';
  int64_t columns_ = 0;
};

}  // namespace

std::unique_ptr<Format> result_table_format() { return std::make_unique<ResultTableFormat>(); }

}  // namespace gemmjit
