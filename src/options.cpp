#include "src/options.hpp"

#include <cstdlib>

#include "jit/error.hpp"

namespace gemmjit {
namespace {

Mode parse_mode(const std::string& text) {
  if (text.empty() || text == "wait") return Mode::wait;
  if (text == "background") return Mode::background;
  if (text == "cache_only") return Mode::cache_only;
  throw Error(Cause::invalid_argument, "GEMMJIT_MODE is '" + text + "'; the modes are wait, background and cache_only");
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Options Options::from_environment() {
  return {.mode = parse_mode(environment_variable("GEMMJIT_MODE")),
          .supply = SupplyOptions::from_environment(),
          .runtime = environment_variable("GEMMJIT_RUNTIME"),
          .log_file = environment_variable("GEMMJIT_LOG")};
}

}  // namespace gemmjit
