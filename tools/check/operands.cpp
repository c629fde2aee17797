#include "tools/check/operands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "jit/integers.hpp"
#include "tools/simulator/control.hpp"

namespace gemmjit {
namespace {

constexpr int64_t guard_bytes = 16384;
constexpr int64_t allocator_alignment = 256;
constexpr int64_t most_rotated_bytes = int64_t{2} << 30;
constexpr std::array<std::string_view, role_count> role_names{"A",    "B",       "C",       "D",
                                                              "bias", "scale_a", "scale_b", "scratch"};

int64_t scale_length(Scale scale, int64_t vector) {
  if (scale == Scale::none) return 0;
  return scale == Scale::scalar ? 1 : vector;
}

// How far past an allocator's boundary a buffer starts.
int64_t misalignment(const helper::Matrix& matrix, int align, const Placement& placement) {
  if (placement.least_aligned) return align % allocator_alignment;
  const int64_t steps = (matrix.ld | matrix.stride) * matrix.format.bytes;
  const bool needs_offset = matrix.ld != 0 && align < 16 && steps % (2 * int64_t{align}) == 0;
  return needs_offset ? align : 0;
}

}  // namespace

helper::Format format_of(Type type) {
  using helper::Encoding;
  switch (type) {
    case Type::f32:
      return {Encoding::ieee, 4, 23, 127, std::numeric_limits<float>::max()};
    case Type::f16:
      return {Encoding::ieee, 2, 10, 15, 65504};
    case Type::bf16:
      return {Encoding::ieee, 2, 7, 127, 0x1.fep127};
    case Type::f64:
      return {Encoding::ieee, 8, 52, 1023, std::numeric_limits<double>::max()};
    case Type::i8:
      return {Encoding::integer, 1, 0, 0, 127};
    case Type::i32:
      return {Encoding::integer, 4, 0, 0, std::numeric_limits<int32_t>::max()};
    case Type::e4m3:
      return {Encoding::finite, 1, 3, 7, 448};
    case Type::e5m2:
      return {Encoding::ieee, 1, 2, 15, 57344};
    case Type::e4m3fnuz:
      return {Encoding::fnuz, 1, 3, 8, 240};
    case Type::e5m2fnuz:
      return {Encoding::fnuz, 1, 2, 16, 57344};
  }
  return {};
}

Operands::Operands(Rig& rig, const Problem& problem, const Placement& placement) : rig_(rig), problem_(problem) {
  const auto matrices = [&](const Operand& operand, Extent extent) {
    return Buffer{.matrix = {nullptr, format_of(operand.type), operand.ld, operand.stride},
                  .size = {extent.rows, extent.columns, operand.stride == 0 ? 1 : problem.batch},
                  .align = operand.align};
  };
  const auto vector = [](Type type, int64_t length, int align) {
    return Buffer{.matrix = {nullptr, format_of(type), 0, 0}, .size = {length, 1, 1}, .align = align};
  };
  const Epilogue& e = problem.epilogue;
  const int64_t bias_length = e.bias_per_column ? problem.n : problem.m;
  buffers_ = {matrices(problem.a, extent_a(problem)),
              matrices(problem.b, extent_b(problem)),
              matrices(problem.c, extent_d(problem)),
              matrices(problem.d, extent_d(problem)),
              vector(e.bias_type, e.bias ? bias_length : 0, size_of(e.bias_type)),
              vector(Type::f32, scale_length(e.scale_a, problem.m), 4),
              vector(Type::f32, scale_length(e.scale_b, problem.n), 4),
              vector(Type::e5m2, placement.scratch_bytes, allocator_alignment)};  // bytes whose poison is any NaN's
  for (Buffer& b : buffers_) {
    if (volume(b.size) == 0) continue;
    b.span.size = (b.matrix.offset({b.size.row - 1, b.size.column - 1, b.size.batch - 1}) + 1) * b.matrix.format.bytes;
  }
  if (rig.simulator() != nullptr || rig.bare_operands()) {
    place_apart(placement);
  } else {
    place_together(placement);
  }
}

void Operands::place_apart(const Placement& placement) {
  const int64_t guard = rig_.bare_operands() ? 0 : guard_bytes;
  for (Buffer& b : buffers_) {
    if (b.span.size == 0) continue;
    const int64_t before = guard + misalignment(b.matrix, b.align, placement);
    b.guarded.size = before + b.span.size + guard;
    b.guarded.data = static_cast<char*>(memory_.emplace_back(rig_.device().allocate(b.guarded.size)).get());
    b.matrix.data = b.span.data = b.guarded.data + before;
    if (rig_.simulator() != nullptr) rig_.simulator()->confine(b.span.data, b.span.size);
  }
}

// The first copy, the other copies, then scratch.
void Operands::place_together(const Placement& placement) {
  for (Buffer& b : buffers_) {
    if (b.span.size != 0) b.guarded.size = round_up(b.span.size + 2 * guard_bytes + 16, 1024);
  }
  Buffer& scratch = buffers_.back();
  copy_bytes_ = bytes();
  copies_ = std::clamp<int64_t>(most_rotated_bytes / copy_bytes_, 1, placement.copies);
  char* const start =
      static_cast<char*>(memory_.emplace_back(rig_.borrow(copies_ * copy_bytes_ + scratch.guarded.size)).get());
  char* next = start;
  for (Buffer& b : buffers_) {
    if (b.span.size == 0) continue;
    b.guarded.data = &b == &scratch ? start + copies_ * copy_bytes_ : next;
    b.matrix.data = b.span.data = b.guarded.data + guard_bytes + misalignment(b.matrix, b.align, placement);
    next += b.guarded.size;
  }
}

int64_t Operands::bytes() const {
  int64_t total = 0;
  for (const Buffer& b : buffers_) total += b.guarded.size;
  return total - buffer(Role::scratch).guarded.size;
}

kernel::Arguments Operands::arguments(int64_t copy) const {
  const auto pointer = [&](Role role) -> void* {
    char* const first = matrix(role).data;
    return first == nullptr ? nullptr : first + copy % copies_ * copy_bytes_;
  };
  return {.a = pointer(Role::a),
          .b = pointer(Role::b),
          .c = pointer(Role::c),
          .d = pointer(Role::d),
          .bias = pointer(Role::bias),
          .scale_a = static_cast<float*>(pointer(Role::scale_a)),
          .scale_b = static_cast<float*>(pointer(Role::scale_b)),
          .scratch = matrix(Role::scratch).data};
}

void Operands::poison(Role role) const {
  rig_.run(helper::Set{buffer(role).guarded, poison_byte(matrix(role).format)});
}

void Operands::spread() const {
  const auto* first = std::find_if(buffers_.begin(), buffers_.end(), [](const Buffer& b) { return b.span.size != 0; });
  const int64_t lines = copy_bytes_ / int64_t{sizeof(helper::Line)};
  rig_.run(helper::Repeat{reinterpret_cast<helper::Line*>(first->guarded.data), lines, lines * copies_});
}

std::string Operands::stray_writes() const {
  std::array<helper::Strays, role_count> found{};
  const Owned memory = rig_.borrow(sizeof found);
  rig_.run(helper::Set{{static_cast<char*>(memory.get()), sizeof found}, 0});
  for (size_t role = 0; role < role_count; ++role) {
    const Buffer& b = buffers_.at(role);
    const auto scan = [&](char* begin, char* end) {
      auto* const strays = static_cast<helper::Strays*>(memory.get()) + role;
      rig_.run(helper::Scan{{begin, end - begin}, poison_byte(b.matrix.format), strays});
    };
    scan(b.guarded.data, b.span.data);
    scan(b.span.data + (static_cast<Role>(role) == Role::d ? 0 : b.span.size), b.guarded.data + b.guarded.size);
  }
  rig_.device().download(found.data(), memory.get(), sizeof found, rig_.stream());

  std::string text;
  for (size_t role = 0; role < role_count; ++role) {
    if (found.at(role).count == 0) continue;
    const Buffer& b = buffers_.at(role);
    const auto offset = static_cast<int64_t>(~found.at(role).not_first - reinterpret_cast<uintptr_t>(b.span.data));
    text += fmt::format("{}{} bytes were written outside {}, the first ", text.empty() ? "" : "; ",
                        found.at(role).count, role_names.at(role));
    if (offset < 0) {
      text += fmt::format("{} bytes before it", -offset);
    } else if (offset >= b.span.size) {
      text += fmt::format("{} bytes past its end", offset - b.span.size);
    } else {
      text += fmt::format("in its padding, at element {}", offset / b.matrix.format.bytes);
    }
  }
  return text;
}

}  // namespace gemmjit
