#include "tools/command/inputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/error.hpp"
#include "src/device.hpp"
#include "tools/cache/contents.hpp"
#include "tools/command/terminal.hpp"
#include "tools/workload/reader.hpp"

namespace gemmjit {
namespace {

void read_cache(Reader& reader, const std::string& path) {
  try {
    std::string lines;
    for (const cache::Request& request : cache::Store(path, cache::Access::read).requests().whole)
      lines += request.line + '\n';
    reader.read_text(path, lines);
  } catch (const cache::Failure& failure) {
    reader.refuse(path, failure.what());
  }
}

}  // namespace

Workload read_inputs(const Common& common, const std::vector<Target>& targets, InputRules rules) {
  if (common.inputs.empty() && common.lines.empty()) {
    throw Error(Cause::invalid_argument,
                "no input: name a workload file, - for standard input, or -e 'm=64 n=64 k=64'");
  }
  Reader reader({.args = common.args,
                 .target = targets.empty() ? std::nullopt : std::optional(targets.front()),
                 .keep_ranges = rules.keep_ranges,
                 .ignore_scalars = rules.ignore_scalars,
                 .report = warn});
  for (const std::string& path : common.inputs) {
    if (is_database(path)) {
      read_cache(reader, path);
    } else {
      reader.read_file(path);
    }
  }
  reader.read_lines("-e", common.lines);
  Workload workload = reader.finish();
  if (workload.jobs.empty()) throw Error(Cause::invalid_argument, "no problem could be read, so nothing was done");
  return workload;
}

std::vector<Target> chosen_targets(const Common& common) {
  std::vector<Target> targets;
  const auto add = [&](const Target& target) {
    if (std::find(targets.begin(), targets.end(), target) == targets.end()) targets.push_back(target);
  };
  for (const std::string& name : common.targets) add(parse_target(name));
  if (!targets.empty()) return targets;
  try {
    for (const DeviceInfo& device : open_runtime(Options::from_environment().runtime)->devices()) add(device.target);
  } catch (const Error& error) {
    if (error.cause() != Cause::no_device) throw;
    throw Error(
        Cause::invalid_argument,
        "this machine has no GPU (`gemmjit doctor` says why), so name one: --target gfx942, mi300x, sm_90a, ...");
  }
  return targets;
}

Options library_options(const Common& common) {
  Options options = Options::from_environment();
  if (!common.cache.empty()) options.supply.cache = common.cache;
  if (!common.compiler.empty()) options.supply.compiler.library = common.compiler;
  options.supply.warn = warn;
  options.log = [](Level level, const std::string& message) {
    if (level == Level::warning) warn(message);
  };
  return options;
}

}  // namespace gemmjit
