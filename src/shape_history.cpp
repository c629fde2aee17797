#include "src/shape_history.hpp"

#include <algorithm>

namespace gemmjit {

Problem weight_of(Problem problem) {
  problem.n = problem.batch = 0;
  for (Operand* operand : {&problem.a, &problem.b, &problem.c, &problem.d}) {
    *operand = {.type = operand->type, .ld = operand->ld};
  }
  if (problem.trans_b) problem.b.ld = 0;
  return problem;
}

Problem kind_of(Problem problem) {
  problem.m = problem.n = problem.k = problem.batch = 0;
  for (Operand* operand : {&problem.a, &problem.b, &problem.c, &problem.d}) *operand = {.type = operand->type};
  return problem;
}

Form ShapeHistory::form_for(const Problem& problem) {
  const Problem kind = kind_of(problem);
  const Problem weight = weight_of(problem);
  const std::lock_guard lock(mutex_);
  const auto known =
      std::find_if(weights_.begin(), weights_.end(), [&](const Weight& w) { return w.weight == weight; });
  if (known == weights_.end()) {
    const size_t seen =
        std::count_if(weights_.begin(), weights_.end(), [&](const Weight& w) { return w.kind == kind; });
    if (seen >= weights_per_kind) return Form::open;
    weights_.push_back({kind, weight, {problem}});
    return Form::exact;
  }
  if (std::find(known->exact.begin(), known->exact.end(), problem) != known->exact.end()) return Form::exact;
  if (known->exact.size() >= exact_shapes_per_weight) return Form::open_n;
  known->exact.push_back(problem);
  return Form::exact;
}

}  // namespace gemmjit
