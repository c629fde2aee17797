#pragma once

#include "../compile/support.hpp"
#include "cache/store.hpp"

namespace gemmjit::testing {

// A made-up kernel, last used at time `number`.
inline cache::Kernel made_up(int number, size_t bytes = 3000) {
  const std::string name = std::to_string(number);
  return {.info = {.key = cache::digest({name}),
                   .compiler_id = "0123456789abcdef",
                   .release = std::string(cache::this_release()),
                   .target = "gfx90a@104",
                   .m = number,
                   .bytes = static_cast<int64_t>(bytes),
                   .created = number,
                   .used = number},
          .source = "source " + name,
          .code = "code " + name + std::string(bytes, static_cast<char>('a' + number % 26))};
}

inline cache::TunedPlan made_up_plan(const std::string& plan, int64_t ns, const std::string& release = "1") {
  return {.problem = "m=1 n=1 k=1", .target = "gfx90a@104", .release = release, .plan = plan, .ns = ns};
}

// Kernels 0 to count - 1, and a tuned plan.
inline void fill(const std::string& path, int count) {
  cache::Store store(path, cache::Access::write);
  store.write([&] {
    store.put(made_up_plan("precious", 1000));
    for (int number = 0; number < count; ++number) store.put(made_up(number));
  });
}

// The files in a folder whose names hold `part`.
inline std::vector<std::string> files_with(const std::string& folder, const std::string& part) {
  std::vector<std::string> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (contains(entry.path().filename().string(), part)) files.push_back(entry.path());
  }
  return files;
}

}  // namespace gemmjit::testing
