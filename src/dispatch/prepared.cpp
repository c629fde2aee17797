#include "src/dispatch/prepared.hpp"

namespace gemmjit {

void launch(const Prepared& prepared, kernel::Arguments arguments, Stream stream) {
  arguments.shape = prepared.shape;
  const auto launches = [&](void* scratch) {
    arguments.scratch = scratch;
    for (size_t i = 0; i < prepared.functions.size(); ++i) {
      prepared.device->launch(prepared.functions[i], prepared.schedule.launches[i], arguments, stream);
    }
    if (!prepared.functions.empty()) prepared.device->mark_if_watched(stream);
  };
  if (arguments.scratch != nullptr || prepared.schedule.scratch_bytes == 0) return launches(arguments.scratch);
  prepared.device->scratch().lend(prepared.schedule.scratch_bytes, stream, arguments.d, std::cref(launches));
}

}  // namespace gemmjit
