#include "tools/bench/floor.hpp"

#include <algorithm>
#include <limits>

namespace gemmjit {
namespace {

static_assert(std::size(helper::Move{}.inputs) >= roles.size(), "all but D may be inputs, and one more is empty");

// The whole lines among so many bytes from where an operand starts. It has fewer if its matrices overlap.
helper::Lines lines_of(const helper::Bytes& memory, double bytes) {
  char* const aligned = memory.data - reinterpret_cast<uintptr_t>(memory.data) % sizeof(helper::Line);
  return {reinterpret_cast<helper::Line*>(aligned),
          std::min(memory.size, static_cast<helper::i64>(bytes)) / helper::i64{sizeof(helper::Line)}};
}

}  // namespace

double Floor::operations_per_us(Type type) {
  if (rates_.contains(type)) return rates_[type];
  const Type output = size_of(type) <= 2 ? Type::f16 : type;
  // Whole waves of 256 x 128 tiles, for long enough that their start and end cost little.
  const Problem large = canonical({.m = 4096,
                                   .n = int64_t{64} * rig_.target().units,
                                   .k = size_of(type) <= 2 ? 8192 : 2048,
                                   .trans_a = true,
                                   .a = {type},
                                   .b = {type},
                                   .c = {output},
                                   .d = {output}});
  const Operands operands(rig_, large, {.least_aligned = false});
  const Trial trial(rig_, operands, {}, random_data);
  double least_us = std::numeric_limits<double>::infinity();
  for (Contender& contender : peer_.finalists(stopwatch_, large, trial, 1)) {
    for (int round = 0; round < 3; ++round) stopwatch_.time(contender.lap);
    least_us = std::min(least_us, contender.lap.quantile(0));
  }
  return rates_[type] = operations(large) / least_us;
}

double Floor::arithmetic_us(const Problem& p) {
  if (!peer_.present()) return 0;
  if (launch_us_ == 0) {
    Lap lap = stopwatch_.capture_spaced(256, [](int64_t /*call*/) {});
    for (int round = 0; round < 5; ++round) stopwatch_.time(lap);
    launch_us_ = lap.median();
  }
  // Matrix units take 8-bit operands at twice the 16-bit rate, TF32 at half, and f32 as six products of bf16 terms.
  const int bytes = p.a_format != WeightFormat::none ? 2 : std::max(size_of(p.a.type), size_of(p.b.type)) / parts_of(p);
  const bool split = bytes == 4 && p.precision != Precision::strict && rig_.target().vendor == Vendor::nvidia;
  double rate = operations_per_us(bytes <= 2 || split ? Type::f16 : part_of(p.a.type));
  if (bytes == 1) rate *= 2;
  if (split) rate /= p.a.type == Type::f32 && p.precision == Precision::tf32 ? 2 : 6;
  return rate > 0 ? launch_us_ + operations(p) / rate : 0;
}

Lap Floor::traffic(const Operands& operands, const Call& call, int64_t calls) {
  const Problem& p = operands.problem();
  const int64_t busy = Groups(p, call.routing).busy();
  Lap lap = stopwatch_.capture(calls, [&](int64_t copy) {
    helper::Move move{};
    helper::Lines* input = move.inputs;
    helper::Lines* output = move.outputs;
    for (const Role role : moved_roles(p, call.beta != 0.0)) {
      *(is_written(p, role) ? output++ : input++) =
          lines_of(operands.memory_of(role, copy), least_bytes(p, role, busy));
    }
    std::ranges::sort(move.inputs, input, std::greater{}, &helper::Lines::count);
    std::ranges::sort(move.outputs, output, std::greater{}, &helper::Lines::count);
    rig_.run(move);
  });
  stopwatch_.replay(lap);
  return lap;
}

}  // namespace gemmjit
