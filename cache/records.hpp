// What a cache holds. All of it is plain text and numbers, so the cache needs to know nothing of GEMMs.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace gemmjit::cache {

// The XXH3-128 of the parts, each with its length, as 32 hex digits.
std::string digest(std::initializer_list<std::string_view> parts);

// Milliseconds since 1970: the unit of every time that is stored.
int64_t now();

// All that is known of a kernel, less its source and code. Unique on key and compiler_id.
struct KernelInfo {
  std::string key;
  std::string compiler_id;
  std::string compiler;  // its name, for people
  std::string release;   // of gemmjit
  std::string target;    // the one it was first planned for: gfx942@304
  std::string name;      // of the main entry point
  std::string problem;   // the one it was first compiled for
  std::string plan;
  std::string form;
  std::string reason;   // why that plan
  std::string options;  // for the compiler, one a line
  std::string type;     // of A; this and the sizes repeat `problem`, for filters
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 0;
  int64_t compile_ms = 0;
  int64_t bytes = 0;  // of the code; set by the store
  int64_t created = 0;
  int64_t used = 0;
};

struct Kernel {
  KernelInfo info;
  std::string source;
  std::string code;
};

// A problem, or a range of them, that was asked for: what `warm` rebuilds after an upgrade.
struct Request {
  std::string line;
  std::string target;
  std::string form;  // the form of kernel that was asked for; empty if that was left to `warm`
};

// Unique on problem, target and release.
struct TunedPlan {
  std::string problem;
  std::string target;
  std::string plan;
  std::string release;
  double us = 0;
  double planner_us = 0;  // what the planner's own choice took; 0 if it was not timed
  double vendor_us = 0;   // and the vendor's library
  int64_t created = 0;
};

}  // namespace gemmjit::cache
