#include "src/api/caller.hpp"

namespace gemmjit {
namespace {

// A graph keeps what it is given, so it is never given a fallback kernel.
bool still_serves(const KnownCall& call, Stream stream) {
  const Prepared& prepared = call.prepared;
  return !prepared.superseded ||
         (!*prepared.superseded && (call.declined != 0 || !prepared.device->is_capturing(stream)));
}

bool suits(const CallKey& key, const gemmjit_arguments& arguments) {
  const Traits given = traits_of(*key.problem, arguments);
  const uint64_t worse = given.loose_bits & ~uint64_t{key.traits.loose_bits};
  if (!reads_c(arguments)) return (worse & ~Traits::all_bits_of(Traits::c)) == 0;
  return worse == 0 && given.c_is_like_d == key.traits.c_is_like_d;
}

uint8_t run(const gemmjit_problem& problem, const KnownCall& call, const gemmjit_arguments& given) {
  if (call.declined != 0) {
    call.prepared.device->mark_if_watched(given.stream);
  } else if (!call.needs.empty) {
    launch(call.prepared, to_arguments(problem, given, call.needs, call.prepared), given.stream);
  }
  return call.declined;
}

}  // namespace

uint8_t Caller::gemm(const gemmjit_problem& problem, const gemmjit_arguments& arguments) {
  Traits traits = traits_of(problem, arguments);
  try {
    return look_up_and_run(problem, traits, arguments);
  } catch (const NoScratch& shortage) {
    const std::string cause = std::string("there is no memory for scratch (") + shortage.what() + ")";
    traits.without_scratch = 1;
    try {
      const uint8_t declined = look_up_and_run(problem, traits, arguments);
      if (!warned_.exchange(true))
        context_.options().log(Level::warning, cause + ", so another kernel serves, whose last bits may differ");
      return declined;
    } catch (const NoScratch&) {
      throw Error(Cause::out_of_memory, cause + ", which every plan of a reduction needs");
    } catch (const Error& error) {
      throw Error(Cause::out_of_memory, cause + ", and " + error.what());
    }
  }
}

uint8_t Caller::look_up_and_run(const gemmjit_problem& problem, Traits traits, const gemmjit_arguments& arguments) {
  if (const Device* device = context_.device_if_started()) {
    CallTable::Reader reader(table_);
    if (const KnownCall* call = reader.find(problem, traits, device); call && still_serves(*call, arguments.stream)) {
      const uint8_t declined = run(problem, *call, arguments);
      reader.count_hit();
      return declined;
    }
  }
  const KnownCall call = first_call(problem, traits, arguments);
  if (!call.needs.empty) {
    table_.insert({KeptProblem(problem), traits, call.prepared.device}, call);
    run(problem, call, arguments);
  }
  ++misses_;
  return call.declined;
}

KnownCall Caller::first_call(const gemmjit_problem& problem, Traits traits, const gemmjit_arguments& arguments) {
  // Bad arguments are refused before anything is started, compiled or logged.
  const Problem checked = to_problem(problem, traits);
  const Needs needs = needs_of(checked);
  if (needs.empty) return {needs};
  to_arguments(problem, arguments, needs, {});
  Device& device = context_.device();
  const bool is_kept = context_.options().mode == Mode::background && device.is_capturing(arguments.stream);
  const Demands demands{.is_kept = is_kept, .without_scratch = traits.without_scratch != 0};
  return {needs, context_.dispatcher().prepare(device, checked, demands)};
}

KeyedCall Caller::prepare(const gemmjit_problem& problem, const gemmjit_arguments& example) {
  const Traits traits = traits_of(problem, example);
  const Problem checked = to_problem(problem, traits);
  Prepared prepared = context_.prepare(checked);
  return {{KeptProblem(problem), traits, prepared.device}, {needs_of(checked), std::move(prepared)}};
}

void Caller::launch(const KeyedCall& prepared, const gemmjit_arguments& arguments) {
  if (suits(prepared.key, arguments) && &context_.device() == prepared.key.device) {
    try {
      run(*prepared.key.problem, prepared.call, arguments);
      CallTable::Reader(table_).count_hit();
      return;
    } catch (const NoScratch&) {  // another plan may need none
    }
  }
  gemm(*prepared.key.problem, arguments);
}

gemmjit_counters Caller::counters() const {
  const KernelLoader& loader = context_.loader();
  const uint64_t hits = table_.hits();
  return {sizeof(gemmjit_counters), hits + misses_, hits, loader.compiles, loader.disk_hits, loader.wait_ns};
}

}  // namespace gemmjit
