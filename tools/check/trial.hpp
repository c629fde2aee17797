// One set of data for a problem, with its reference: it can judge any number of kernels.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jit/scalar.hpp"
#include "tools/check/factors.hpp"
#include "tools/check/helpers/compare.cuh"

namespace gemmjit {

struct Call {
  Scalar alpha = 1;
  Scalar beta = 0;
  bool in_place = false;  // C and each matrix input lie in an output of their type and layout, if there is one
  Routing routing = Routing::skewed;
};

struct Finding {
  std::string failure;   // empty if the result is right
  double error = 0;      // the relative Frobenius error of D's elements that were compared
  int64_t compared = 0;  // elements of D
  bool skipped_reductions = false;
  uint64_t checksum = 0;  // equal for equal bits
};

// The outputs that are a sum or an amax.
std::vector<Role> reductions_of(const Problem& problem);

// C, or a matrix that the expression reads.
bool is_matrix_input(const Problem& problem, Role role);

class Trial {
 public:
  // Fills the operands. If there are tiles, only those are computed and compared, which takes the simulator
  // and leaves out the reductions.
  Trial(Rig& rig, const Operands& operands, const Call& call, const Data& data, std::vector<helper::Box> tiles = {});
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  [[nodiscard]] kernel::Arguments arguments(int64_t copy = 0) const;

  // `compute` puts a GEMM with those arguments on the rig's stream. A failure gives places within a tile of this size.
  Finding judge(const std::function<void()>& compute, helper::Point tile = {128, 128, 1});

 private:
  // An input, and the output in whose memory it lies.
  struct Alias {
    Role input, output;
  };

  [[nodiscard]] helper::Box in_one_group(helper::Box tile) const;
  void choose_samples(const std::vector<helper::Box>& tiles);
  void choose_aliases();
  void fill() const;
  void withhold_empty_groups() const;
  void fill_input(Role role, Role into, const helper::Box& box) const;
  void compute_reference();
  void set_up_comparison();
  int64_t compare(const helper::Point& tile);
  [[nodiscard]] int halves() const { return halves_of(operands_.problem()); }
  [[nodiscard]] helper::Sum* sums(size_t sample, int half) const;
  [[nodiscard]] helper::Point size_in_d(Role role) const;

  Rig& rig_;
  const Operands& operands_;
  Call call_;
  Data data_;
  Groups groups_;
  bool whole_;
  bool multiplies_;
  helper::Point period_{};
  int64_t sums_per_sample_ = 0;
  std::vector<helper::Sample> samples_;
  std::vector<Alias> aliases_;
  std::vector<Role> outputs_;  // that are compared
  Owned memory_;
  helper::Bytes findings_{};  // the outputs' tallies, and then the reductions' totals
  helper::Sum* sums_ = nullptr;
  char* group_table_ = nullptr;  // each column's group, or each group's range of k
  helper::Compare compare_{};
};

}  // namespace gemmjit
