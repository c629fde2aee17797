// A copy of a caller's problem that outlives the call, with the text and the operands of its epilogue.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "src/api/translate.hpp"

namespace gemmjit {

// Both problems that meet here must have been through `traits_of`, so that their lists can be read.
class KeptProblem {
 public:
  explicit KeptProblem(const gemmjit_problem& problem) : problem_(problem) {
    if (problem.epilogue == nullptr) return;
    const auto contents = std::make_shared<Contents>();
    contents->text = problem.epilogue;
    for (size_t i = 0; i < count_of_extras(problem); ++i) {
      gemmjit_operand& extra = contents->extras.at(i) = extra_of(problem, i);
      extra.name = contents->names.at(i).assign(extra.name).c_str();
    }
    problem_.epilogue = contents->text.c_str();
    problem_.inputs = contents->extras.data();
    problem_.outputs = contents->extras.data() + problem.input_count;
    contents_ = contents;
  }

  const gemmjit_problem& operator*() const { return problem_; }

  // The fields whose values say nothing, since only what they point to counts.
  static constexpr bool is_address(size_t offset) {
    return offset == offsetof(gemmjit_problem, epilogue) || offset == offsetof(gemmjit_problem, inputs) ||
           offset == offsetof(gemmjit_problem, outputs);
  }

  // Whether those point to the same, in a problem whose other fields are equal.
  [[nodiscard]] bool has_epilogue_of(const gemmjit_problem& other) const {
    if (problem_.epilogue == nullptr || other.epilogue == nullptr) return problem_.epilogue == other.epilogue;
    for (size_t i = 0; i < count_of_extras(other); ++i) {
      const gemmjit_operand& kept = problem_.inputs[i];
      const gemmjit_operand& given = extra_of(other, i);
      const bool is_alike =
          kept.span == given.span && kept.type == given.type && kept.ld == given.ld && kept.stride == given.stride;
      if (!is_alike || std::strcmp(kept.name, given.name) != 0) return false;
    }
    return std::strcmp(problem_.epilogue, other.epilogue) == 0;
  }

 private:
  struct Contents {
    std::string text;
    std::array<gemmjit_operand, most_extra_operands> extras{};
    std::array<std::string, most_extra_operands> names;
  };

  gemmjit_problem problem_;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace gemmjit
