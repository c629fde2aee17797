// The device memory of one problem: its operands and scratch, each between guard bands.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "jit/problem.hpp"
#include "tools/check/helpers/matrix.cuh"
#include "tools/check/helpers/memory.cuh"
#include "tools/check/rig.hpp"

namespace gemmjit {

// Scratch memory has the buffer after the operands'.
constexpr Role scratch_role = Role::count;
constexpr size_t role_count = roles.size() + 1;

helper::Format format_of(Type type);  // of a complex one's parts

// The sums that make an element of D.
constexpr int halves_of(const Problem& p) { return p.gate != Gate::none ? 2 : parts_of(p); }

struct Placement {
  int64_t scratch_bytes = 0;
  // Pointers get no more alignment than the problem promises. Else they are as an allocator would give them, unless
  // the problem's alignment can only come from an offset.
  bool least_aligned = true;
  int64_t copies = 1;  // of the operands, for a benchmark to rotate over; it may get fewer. They share one scratch.
};

class Operands {
 public:
  // The problem is canonical and not empty.
  Operands(Rig& rig, const Problem& problem, const Placement& placement);

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] int64_t copies() const { return copies_; }
  [[nodiscard]] int64_t bytes() const;  // that one copy spans

  // Of the first copy. An operand that the problem lacks has no data.
  [[nodiscard]] const helper::Matrix& matrix(Role role) const { return buffer(role).matrix; }
  [[nodiscard]] helper::Point size(Role role) const { return buffer(role).size; }

  // The same, indexed as D is: a vector repeats, and with a gate, what follows the product's rows has only those of the
  // gate (half 0) or of the up. The halves of a complex operand are its real and its imaginary parts. A keeps its
  // transpose. What has a shape of its own has no data here.
  [[nodiscard]] helper::Matrix view(Role role, int half = 0) const;

  // The pointers of a copy; the caller adds alpha and beta.
  [[nodiscard]] kernel::Arguments arguments(int64_t copy = 0) const;

  // Where an operand of a copy lies. The arguments point there too, unless they have an array of pointers for it.
  [[nodiscard]] helper::Bytes memory_of(Role role, int64_t copy = 0) const;

  void upload(Role role, std::span<const int32_t> values, int64_t matrix = 0) const;

  // Poisons these matrices of an operand, unless they share memory with others. In the simulator it is a fault to read
  // them instead, until the next call.
  void withhold(Role role, std::span<const int64_t> matrices) const;

  void poison(Role role) const;  // with its padding and guard bands
  void spread() const;           // makes every copy like the first

  // Looks for writes to guard bands, and anywhere in an output, which must have been erased. Says where; empty if
  // nowhere.
  [[nodiscard]] std::string stray_writes() const;

 private:
  struct Buffer {
    helper::Matrix matrix{};
    helper::Point size{};
    int align = 16;
    helper::Bytes span{};       // from the first element to the last
    helper::Bytes guarded{};    // and with its guard bands
    char** pointers = nullptr;  // the array of them for each copy
  };

  [[nodiscard]] const Buffer& buffer(Role role) const { return buffers_.at(static_cast<size_t>(role)); }
  void place_apart(const Placement& placement);
  void place_together(const Placement& placement);
  void make_pointers(Buffer& b);

  Rig& rig_;
  Problem problem_;
  std::array<Buffer, role_count> buffers_;
  std::vector<Owned> memory_;
  int64_t copies_ = 1;
  int64_t copy_bytes_ = 0;
};

}  // namespace gemmjit
