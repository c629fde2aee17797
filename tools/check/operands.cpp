#include "tools/check/operands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "jit/integers.hpp"
#include "jit/quantised.hpp"
#include "tools/simulator/control.hpp"

namespace gemmjit {
namespace {

constexpr int64_t guard_bytes = 16384;
constexpr int64_t allocator_alignment = 256;
constexpr int64_t most_rotated_bytes = int64_t{8} << 30;

// How far past an allocator's boundary a buffer starts.
int64_t misalignment(const helper::Matrix& matrix, int align, const Placement& placement) {
  if (placement.least_aligned) return align % allocator_alignment;
  const int64_t steps = (matrix.ld | matrix.stride) * matrix.format.bytes;
  const bool needs_offset = matrix.ld != 0 && align < 16 && steps % (2 * int64_t{align}) == 0;
  return needs_offset ? align : 0;
}

// In elements, from the first of one matrix to its last.
int64_t length_of(const helper::Matrix& x, const helper::Point& size) {
  return (size.row - 1) * x.step + (size.column - 1) * x.ld + x.parts;
}

void shuffle(helper::Matrix& x, const helper::Point& size, Role role, const Placement& placement) {
  const int64_t per_line = 16 / x.format.bytes;
  int64_t multiplier = size.batch * 5 / 13 + static_cast<int64_t>(role) + 2;
  while (std::gcd(multiplier, size.batch) != 1) ++multiplier;
  x.shuffle = {size.batch, multiplier, placement.least_aligned ? per_line / x.parts : 1,
               static_cast<helper::u64>(role)};
  x.stride = round_up(length_of(x, size) + 2 * per_line, allocator_alignment / x.format.bytes);
}

}  // namespace

helper::Format format_of(Type type) {
  const TypeInfo& info = info_of(type);
  return {static_cast<helper::Encoding>(info.encoding), size_of(part_of(type)), info.mantissa_bits, info.exponent_bias,
          info.largest};
}

Operands::Operands(Rig& rig, const Problem& problem, const Placement& placement) : rig_(rig), problem_(problem) {
  for (const Role role : roles) {
    const Operand& operand = problem[role];
    const Extent extent = extent_of(problem, role);
    Buffer& b = buffers_.at(static_cast<size_t>(role));
    const int parts = parts_of(operand.type);
    b = {.matrix = {nullptr,
                    format_of(operand.type),
                    operand.ld * parts,
                    operand.stride * parts,
                    is_blocked(operand) ? operand.inc : parts,
                    {},
                    parts},
         .size = {extent.rows, extent.columns, operand.stride == 0 ? 1 : problem.batch},
         .align = operand.align};
    if (is_indirect(problem, role) && volume(b.size) != 0) shuffle(b.matrix, b.size, role, placement);
    // Their alignment says nothing of their pointers.
    if (!placement.least_aligned && (is_indirect(problem, role) || is_blocked(operand))) b.align = 16;
  }
  // Bytes whose poison is any NaN's.
  buffers_.back() = {{nullptr, format_of(Type::e5m2), 0, 0}, {placement.scratch_bytes, 1, 1}, allocator_alignment};
  for (Buffer& b : buffers_) {
    if (volume(b.size) == 0) continue;
    const int64_t last = (b.size.batch - 1) * b.matrix.stride + (b.matrix.shuffle.offsets - 1) * b.matrix.parts;
    b.span.size = (last + length_of(b.matrix, b.size)) * b.matrix.format.bytes;
  }
  if (rig.simulator() != nullptr || rig.bare_operands()) {
    place_apart(placement);
  } else {
    place_together(placement);
  }
  for (const Role role : roles) {
    Buffer& b = buffers_.at(static_cast<size_t>(role));
    if (b.matrix.shuffle.count != 0) make_pointers(b);
    // A store that reaches into another group may be overwritten by the right one.
    if (rig.simulator() != nullptr && problem.ragged != Ragged::none && is_written(problem, role))
      rig.simulator()->declare_single_writer(b.span.data);
    if (rig.simulator() != nullptr && is_constant(problem, role))
      rig.simulator()->declare_constant(b.span.data, b.span.size);
  }
}

void Operands::make_pointers(Buffer& b) {
  const int64_t element = b.matrix.format.bytes;
  std::vector<char*> pointers;
  for (int64_t i = 0; i < copies_ * b.size.batch; ++i)
    pointers.push_back(b.matrix.data + i / b.size.batch * copy_bytes_ + b.matrix.start(i % b.size.batch) * element);
  const size_t bytes = pointers.size() * sizeof(char*);
  b.pointers = static_cast<char**>(memory_.emplace_back(rig_.device().allocate(bytes)).get());
  rig_.device().upload(static_cast<void*>(b.pointers), static_cast<void*>(pointers.data()), bytes, rig_.stream());
  rig_.wait();
  if (rig_.simulator() == nullptr) return;

  std::ranges::sort(pointers);
  std::vector<simulator::Gap> gaps;
  size_t end = 0;
  for (const char* pointer : pointers) {
    const size_t start = pointer - b.span.data;
    if (start != end) gaps.push_back({end, start - end});
    end = start + length_of(b.matrix, b.size) * element;
  }
  gaps.push_back({end, b.span.size - end});
  rig_.simulator()->exclude(b.span.data, gaps);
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
  if (placement.copies > 1) {
    const int64_t room = std::min<int64_t>(most_rotated_bytes, rig_.device().free_bytes() / 4);
    copies_ = std::clamp<int64_t>(room / copy_bytes_, 1, placement.copies);
  }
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

helper::Matrix Operands::view(Role role, int half) const {
  const Gate gate = problem_.gate;
  helper::Matrix x = matrix(role == Role::a && gate == Gate::separate && half == 1 ? Role::up : role);
  const Span span = problem_[role].span;
  if (span == Span::own) return {};
  if (x.parts == 2 && x.data != nullptr) x.data += half * x.format.bytes;
  if (span == Span::column) x.ld = x.parts;
  if (span < Span::matrix && span != Span::row) x.step = 0;
  const bool follows_product =
      role == Role::a ? gate != Gate::separate : role == Role::c || role == Role::bias || role == Role::scale_a;
  if (gate == Gate::none || !follows_product || x.data == nullptr) return x;
  helper::i64& down = role == Role::a && problem_.trans_a ? x.ld : x.step;
  x.data += half * (gate == Gate::interleaved ? 1 : problem_.m / 2) * down * x.format.bytes;
  if (gate == Gate::interleaved) down *= 2;
  return x;
}

int64_t Operands::bytes() const {
  int64_t total = 0;
  for (const Buffer& b : buffers_) total += b.guarded.size;
  return total - buffer(scratch_role).guarded.size;
}

kernel::Arguments Operands::arguments(int64_t copy) const {
  kernel::Arguments arguments{.scratch = matrix(scratch_role).data};
  for (const Role role : roles) {
    const Buffer& b = buffer(role);
    if (b.span.size != 0) set_pointer(arguments, role, memory_of(role, copy).data);
    if (b.pointers != nullptr)
      set_pointer(arguments, role, static_cast<void*>(b.pointers + copy % copies_ * b.size.batch));
  }
  return arguments;
}

helper::Bytes Operands::memory_of(Role role, int64_t copy) const {
  const helper::Bytes& span = buffer(role).span;
  return {span.data + copy % copies_ * (span.size != 0 ? copy_bytes_ : 0), span.size};
}

void Operands::upload(Role role, std::span<const int32_t> values, int64_t matrix) const {
  if (values.empty()) return;
  const helper::Matrix& x = buffer(role).matrix;
  rig_.device().upload(x.data + x.start(matrix) * x.format.bytes, values.data(), values.size_bytes(), rig_.stream());
  rig_.wait();
}

void Operands::withhold(Role role, std::span<const int64_t> matrices) const {
  const Buffer& b = buffer(role);
  const int64_t length = length_of(b.matrix, b.size);
  if (b.span.size == 0 || b.matrix.stride < length) return;
  std::vector<simulator::Gap> gaps;
  for (const int64_t matrix : matrices) {
    const int64_t offset = b.matrix.start(matrix) * b.matrix.format.bytes;
    const int64_t bytes = length * b.matrix.format.bytes;
    gaps.push_back({static_cast<size_t>(offset), static_cast<size_t>(bytes)});
    if (rig_.simulator() == nullptr) rig_.run(helper::Set{{b.span.data + offset, bytes}, poison_byte(b.matrix.format)});
  }
  if (rig_.simulator() != nullptr) rig_.simulator()->exclude(b.span.data, gaps);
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
    const bool is_erased = role < roles.size() && is_written(problem_, roles.at(role));
    const auto scan = [&](char* begin, char* end) {
      auto* const strays = static_cast<helper::Strays*>(memory.get()) + role;
      rig_.run(helper::Scan{{begin, end - begin}, poison_byte(b.matrix.format), strays});
    };
    scan(b.guarded.data, b.span.data);
    scan(b.span.data + (is_erased ? 0 : b.span.size), b.guarded.data + b.guarded.size);
  }
  rig_.device().download(found.data(), memory.get(), sizeof found, rig_.stream());

  std::string text;
  for (size_t role = 0; role < role_count; ++role) {
    if (found.at(role).count == 0) continue;
    const Buffer& b = buffers_.at(role);
    const auto offset = static_cast<int64_t>(~found.at(role).not_first - reinterpret_cast<uintptr_t>(b.span.data));
    text += fmt::format("{}{} bytes were written outside {}, the first ", text.empty() ? "" : "; ",
                        found.at(role).count, role < roles.size() ? label_of(problem_, roles.at(role)) : "scratch");
    if (offset < 0) {
      text += fmt::format("{} bytes before it", -offset);
    } else if (offset >= b.span.size) {
      text += fmt::format("{} bytes past its end", offset - b.span.size);
    } else {
      text +=
          fmt::format("in its padding{}, at element {}", problem_.ragged == Ragged::n ? " or past the last end" : "",
                      offset / b.matrix.format.bytes / b.matrix.parts);
    }
  }
  return text;
}

}  // namespace gemmjit
