// A result as rocblas-bench, hipblaslt-bench or ckProfiler prints it. People's parsers count on every column and blank.
#pragma once

#include <string>
#include <string_view>

#include "tools/workload/workload.hpp"

namespace gemmjit {

struct Timed {
  Job job;
  std::string plan;
  int split_k = 1;
  double us = 0;
  double error = 0;  // against the reference
};

// `arguments` is the command line less the program's name.
std::string rocblas_result(std::string_view arguments, const Timed& timed);
std::string hipblaslt_result(std::string_view arguments, const Timed& timed);
std::string ck_result(std::string_view arguments, const Timed& timed);

}  // namespace gemmjit
