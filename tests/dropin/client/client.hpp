// What the two vendors' cases share.
#pragma once

#include <array>
#include <complex>

#include "rig/rig.hpp"
#include "src/dropin/tally.hpp"

namespace gemmjit::testing {

using dropin::Outcome;

// What the drop-in did with the one GEMM that `call` makes, which must succeed.
inline Outcome outcome_of(const std::function<int()>& call) {
  const dropin::Tally* tally = dropin::Tally::shared();
  REQUIRE(tally != nullptr);
  std::array<uint64_t, dropin::outcomes> before{};
  for (int i = 0; i < dropin::outcomes; ++i) before[i] = tally->calls(Outcome(i));
  CHECK(call() == 0);
  std::vector<Outcome> counted;
  for (int i = 0; i < dropin::outcomes; ++i)
    counted.insert(counted.end(), tally->calls(Outcome(i)) - before[i], Outcome(i));
  REQUIRE(counted.size() == 1);
  return counted[0];
}

// Every size differs from every other, so that no two arguments can change places unnoticed.
constexpr gemmjit_problem padded{
    .m = 24, .n = 12, .k = 40, .op_a = GEMMJIT_OP_T, .lda = 44, .ldb = 48, .ldc = 28, .ldd = 28};

constexpr gemmjit_problem in_batch(gemmjit_problem problem) {
  problem.batched = 1;
  problem.batch = 3;
  problem.stride_a = 1100;
  problem.stride_b = 600;
  problem.stride_c = problem.stride_d = 400;
  return problem;
}

constexpr float two = 2;
constexpr float minus_three = -3;

// D = 2 A B - 3 C, as the scalars above say.
class Scaled : public Gemm {
 public:
  Scaled(Rig& rig, const gemmjit_problem& given, bool in_place = true) : Gemm(rig.device(), given) {
    alpha = two;
    beta = minus_three;
    if (in_place) work_in_place();
  }

  void check(const std::function<int()>& call, Outcome expected = Outcome::served) {
    reset_d();
    CHECK(outcome_of(call) == expected);
    CHECK(is_right());
  }
};

// The matrices of a batch as arrays of pointers on the device, last first.
class Arrays {
 public:
  Arrays(Rig& rig, const Gemm& gemm) : batch_(gemm.problem.batch) {
    const gemmjit_problem& p = gemm.problem;
    const gemmjit_arguments& x = gemm.arguments;
    const int64_t input = p.a_type == GEMMJIT_BF16 ? 2 : 4;
    std::vector<const char*> all;
    for (const auto& [first, bytes] : {std::pair{x.a, p.stride_a * input},
                                       {x.b, p.stride_b * input},
                                       {x.c, p.stride_c * 4},
                                       {x.d, p.stride_d * 4}}) {
      for (int64_t i = batch_ - 1; i >= 0; --i) all.push_back(static_cast<const char*>(first) + i * bytes);
    }
    memory_ = rig.device().allocate(std::ssize(all) * 8);
    rig.device().upload(memory_.get(), all.data(), std::ssize(all) * 8, nullptr);
  }

  // Of A, B, C or D.
  template <typename T = void>
  [[nodiscard]] T** of(char letter) const {
    return static_cast<T**>(memory_.get()) + (letter - 'A') * batch_;
  }

 private:
  int64_t batch_;
  Owned memory_;
};

// A 1 by 1 by 1 product in a type that Gemm lacks, with 2, -3, 4, 5 and 1 in `numbers`, and 37 in `expected`.
template <typename T>
void check_typed(Rig& rig, const std::array<T, 5>& numbers, T expected,
                 const std::function<int(const T* alpha, const T* a, const T* b, const T* beta, T* c)>& call,
                 Outcome outcome = Outcome::served) {
  const Owned memory = rig.device().allocate(3 * 32 * sizeof(T));
  const auto at = [&](int index) { return static_cast<T*>(memory.get()) + index * 32; };
  for (int index = 0; index < 3; ++index) rig.device().upload(at(index), &numbers[2 + index], sizeof(T), nullptr);
  CHECK(outcome_of([&] { return call(&numbers[0], at(0), at(1), &numbers[1], at(2)); }) == outcome);
  T found{};
  rig.device().download(&found, at(2), sizeof found, nullptr);
  CHECK(found == expected);
}

constexpr std::array<uint16_t, 5> half_numbers{0x4000, 0xc200, 0x4400, 0x4500, 0x3c00};
constexpr uint16_t half_37 = 0x50a0;
constexpr std::array<double, 5> double_numbers{2, -3, 4, 5, 1};

// With A conjugated: 2i (1 - 2i) (3 + i) + (1 - i) (2 + i).
template <typename T>
alignas(16) constexpr std::array<std::complex<T>, 5> complex_numbers{{{0, 2}, {1, -1}, {1, 2}, {3, 1}, {2, 1}}};
template <typename T>
constexpr std::complex<T> complex_result{13, 9};

}  // namespace gemmjit::testing
