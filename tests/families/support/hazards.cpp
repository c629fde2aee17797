#include "hazards.hpp"

#include <fmt/core.h>

namespace gemmjit::testing {

void check_sizes(const Kernel& kernel) {
  Simulated gpu(kernel.target);
  const Plan whole = parse_plan(kernel.plan);
  Plan split = whole;
  split.split_k = 3;
  const auto problem = [](std::string_view sizes) {
    return parse_problem(fmt::format("{} type=f16 op=TN align=2", sizes));
  };

  for (int64_t tail = 0; tail <= 64; ++tail) {
    gpu.check(problem(fmt::format("m={} n={} k={}", 1 + tail, 65 - tail, 8 + tail)), whole, open_form);
  }
  for (const Plan& plan : {whole, split}) {
    gpu.check(problem("m=128 n=128 k=133"), plan, open_form);
    gpu.check(problem("m=33 n=17 k=70 lda=71 ldb=73 ldc=35 ldd=37"), plan, open_form, {.alpha = 2, .beta = -1});
    gpu.check(problem("m=33 n=17 k=70"), plan, open_form, {.beta = 1, .in_place = true});
    gpu.check(problem("m=33 n=17 k=70"), plan, open_form, {.alpha = 0, .beta = 2});
    gpu.check(problem("m=33 n=17 k=70"), plan, open_form, {.alpha = 0, .beta = 0});
  }
  // Offsets beyond 32 bits, from an ld and from a stride of each operand.
  gpu.check(problem("m=75 n=4101 k=24 ldc=1049101 ldd=1049101"), whole, open_form, {.beta = 1});
  gpu.check(problem("m=4101 n=4101 k=24 lda=1049101 ldb=1049101"), whole, open_form);
  gpu.check(problem("m=9 n=9 k=200 batch=2 stride_a=4294967297 stride_b=4294967297 stride_c=4294967297 "
                    "stride_d=4294967297"),
            split, open_form, {.beta = 1});
  gpu.check(problem("m=4 n=4 k=8 batch=70000"), whole, open_form);
}

void check_planned(Simulated& gpu, std::string_view line, std::span<const Form> in_forms, const Call& call) {
  const Problem problem = parse_problem(line);
  gpu.check(problem, choose_plan(problem, gpu.target()), in_forms, call);
}

std::vector<double> times_one(Simulated& gpu, const Plan& plan, Type type, const std::vector<double>& values,
                              std::string_view keys) {
  const Problem p =
      parse_problem(fmt::format("m={} n=1 k=9 type={} d_type=f32 op=TN {}", values.size(), name_of(type), keys));
  const Operands operands(gpu.rig(), p, {});
  const helper::Matrix& a = operands.matrix(Role::a);
  const helper::Matrix& b = operands.matrix(Role::b);
  for (int64_t k = 0; k < p.k; ++k) {
    b.store(k, encode(b.format, k == 0 ? 1 : 0));
    for (int64_t row = 0; row < p.m; ++row) a.store(row * p.a.ld + k, encode(a.format, k == 0 ? values[row] : 0));
  }
  kernel::Arguments arguments = operands.arguments();
  arguments.alpha = 1;
  launch(gpu.rig().context().prepare({p, gpu.target(), plan, Form::exact}), arguments, gpu.rig().stream());
  gpu.rig().wait();
  std::vector<double> products;
  for (int64_t row = 0; row < p.m; ++row) products.push_back(operands.matrix(Role::d).value(row));
  return products;
}

}  // namespace gemmjit::testing
