#include "src/options.hpp"

#include <cstdlib>

#include "jit/error.hpp"

namespace gemmjit {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Mode parse_mode(const std::string& text) {
  if (text.empty() || text == "wait") return Mode::wait;
  if (text == "background") return Mode::background;
  if (text == "cache_only") return Mode::cache_only;
  throw Error(Cause::invalid_argument, "GEMMJIT_MODE is '" + text + "'; the modes are wait, background and cache_only");
}

}  // namespace

Options Options::from_environment() {
  return {.mode = parse_mode(variable("GEMMJIT_MODE")),
          .supply = SupplyOptions::from_environment(),
          .runtime = variable("GEMMJIT_RUNTIME"),
          .log_file = variable("GEMMJIT_LOG")};
}

}  // namespace gemmjit
