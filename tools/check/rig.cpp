#include "tools/check/rig.hpp"

#include <algorithm>

#include "jit/error.hpp"
#include "jit/integers.hpp"
#include "tools/check/helpers/compare.cuh"
#include "tools/check/helpers/fill.cuh"
#include "tools/check/helpers/memory.cuh"
#include "tools/simulator/control.hpp"

namespace gemmjit {

std::string_view embedded_helper(std::string_view file);

namespace {

simulator::Control* start_simulator(const std::optional<Target>& target) {
  if (!target) return nullptr;
  simulator::Control& control = simulator::control(target->arch);
  control.set_gpus({{.arch = target->arch, .units = target->units}});
  return &control;
}

Options context_options(const RigOptions& rig) {
  Options options = rig.context;
  options.mode = Mode::wait;
  options.log_file.clear();
  if (rig.simulate) options.runtime = options.supply.compiler.library = simulator::library_path(rig.simulate->arch);
  return options;
}

std::map<std::type_index, Function> load_helpers(Context& context, Device& device) {
  const Module module = context.build(helper_source(device.target()));
  const auto named = [&](const std::string& name) { return device.function(module, "helper_" + name, 0); };
  return {{typeid(helper::Fill), named("Fill")},
          {typeid(helper::Reference), named("Reference")},
          {typeid(helper::Compare), named("Compare")},
          {typeid(helper::Erase), named("Erase")},
          {typeid(helper::Set), named("Set")},
          {typeid(helper::Scan), named("Scan")},
          {typeid(helper::Repeat), named("Repeat")},
          {typeid(helper::Move), named("Move")},
          {typeid(helper::CompareTotals), named("CompareTotals")}};
}

}  // namespace

Source helper_source(const Target& target) {
  Source source{.name = "helper_Fill",
                .text = "#define GEMMJIT_HELPERS_ON_GPU\n",
                .arch = target.arch,
                .vendor = target.vendor,
                .options = {"-std=c++17"}};
  if (target.vendor == Vendor::amd) source.options.emplace_back("-O3");
  for (const std::string file :
       {"basics", "matrix", "fill", "factor", "reference", "functions", "interval", "compare", "memory", "kernels"}) {
    source.text += embedded_helper("helpers/" + file + ".cuh");
  }
  return source;
}

Rig::Rig(const RigOptions& options)
    : simulator_(start_simulator(options.simulate)),
      bare_operands_(options.bare_operands),
      context_(context_options(options)),
      device_(context_.runtime().select(options.ordinal)),
      stream_(device_.create_stream()) {
  if (simulator_ == nullptr) helpers_ = load_helpers(context_, device_);
}

bool Rig::healthy() {
  try {
    wait();
    return true;
  } catch (const Error&) {
    return false;
  }
}

Owned Rig::borrow(int64_t bytes) {
  if (simulator_ != nullptr) return device_.allocate(bytes);
  auto block =
      std::find_if(blocks_.begin(), blocks_.end(), [&](const Block& b) { return !b.lent && b.bytes >= bytes; });
  if (block == blocks_.end()) {
    wait();
    std::erase_if(blocks_, [](const Block& b) { return !b.lent; });
    const int64_t size = round_up(bytes + 1, int64_t{128} << 20);
    // In order of size, so that the first that fits is the smallest.
    const auto larger = std::find_if(blocks_.begin(), blocks_.end(), [&](const Block& b) { return b.bytes > size; });
    block = blocks_.insert(larger, {device_.allocate(size), size});
  }
  block->lent = true;
  return {block->memory.get(), [this](void* memory) {
            for (Block& b : blocks_) b.lent = b.lent && b.memory.get() != memory;
          }};
}

void Rig::launch_helper(std::type_index helper, int64_t items, std::span<const std::byte> parameters) {
  constexpr int threads = 256;
  // Those that end with atomics want few threads. The others are balanced best by many small workgroups.
  const bool tallies = helper == typeid(helper::Compare) || helper == typeid(helper::Erase);
  const int64_t blocks = std::min<int64_t>(ceil_div(items, threads), int64_t{target().units} * (tallies ? 4 : 128));
  device_.launch_plain(helpers_.at(helper), {.grid = {static_cast<uint32_t>(blocks), 1, 1}, .threads = threads},
                       parameters, stream());
}

}  // namespace gemmjit
