// Gives the readers any bytes at all. `tools/dev fuzz` runs it.
#include <cstdint>
#include <cstdlib>

#include "../reading.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto reading = gemmjit::testing::read(
      {data, size}, {.args = size % 2 == 0 ? "" : "gemm_splitk 4 0 1 2 0 1 16", .keep_ranges = true});
  const std::string_view broken = gemmjit::testing::broken_rule(reading);
  if (broken.empty()) return 0;
  fmt::print(stderr, "{}\n{}{}", broken, reading.lines, reading.messages);
  std::abort();
}
