// Decides whether gemmjit or the vendor's library gets a problem. The table of calls remembers the answer.
#include "src/dropin/server.hpp"

#include "jit/family.hpp"
#include "src/api/caller.hpp"
#include "src/dropin/codes.hpp"
#include "src/warning.hpp"

namespace gemmjit::dropin {
namespace {

Outcome warn_of(const std::exception& error) {
  static std::atomic<bool> warned = false;
  if (!warned.exchange(true)) print_warning(std::string("the vendor's library serves, since ") + error.what());
  return Outcome::failed;
}

Outcome failure(const std::exception& error) {
  if (const auto* own = dynamic_cast<const Error*>(&error)) {
    if (own->cause() == Cause::invalid_argument) return Outcome::empty_or_invalid;
    if (own->cause() == Cause::unsupported) return Outcome::types;
  }
  return warn_of(error);
}

bool serves_all() {
  const std::string choice = environment_variable("GEMMJIT_SERVE");
  if (choice.empty() || choice == "faster" || choice == "all") return choice == "all";
  throw Error(Cause::invalid_argument, "GEMMJIT_SERVE is '" + choice + "'; the choices are faster and all");
}

class Server final : public Caller {
 public:
  Server() : Caller(Options::from_environment()), vendor(context().device().target().vendor) {}

  const Vendor vendor;

 private:
  // Unless it throws, the answer holds for the rest of the run, or until a pending kernel has come.
  KnownCall first_call(const gemmjit_problem& given, Traits traits, const gemmjit_arguments& /*arguments*/) override {
    Device& device = context().device();
    const auto declined = [&](Outcome why) { return KnownCall{{}, {.device = &device}, static_cast<uint8_t>(why)}; };
    // A plan that does without is not known to be faster than the vendor's.
    if (traits.without_scratch != 0) return declined(Outcome::no_memory);
    try {
      const Problem problem = to_problem(given, traits);
      context().dispatcher().record(problem);
      if (const Outcome outcome = judge(problem, device.target()); outcome != Outcome::served) return declined(outcome);
      KnownCall call{needs_of(problem), context().dispatcher().prepare(device, problem, {.may_go_without = true})};
      if (call.prepared.functions.empty()) {
        call.declined = static_cast<uint8_t>(call.prepared.superseded ? Outcome::compiling : Outcome::not_cached);
      }
      return call;
    } catch (const Error& error) {
      if (error.cause() == Cause::out_of_memory) throw;
      return declined(failure(error));
    }
  }

  // Without a timing from `tune`, only the kernels that have been measured against the vendor's serve.
  Outcome judge(const Problem& problem, const Target& target) {
    if (serves_all_) return Outcome::served;
    const std::optional<Tuned> tuned = context().supply().tuned(problem, target);
    if (tuned && tuned->us < tuned->vendor_us) return Outcome::served;
    if (!tuned || tuned->vendor_us == 0) return is_ahead(problem, target) ? Outcome::served : Outcome::untuned;
    if (!problem.epilogue) return Outcome::slower;
    // An expression was timed beside the bare GEMM, and may still beat the vendor's own epilogue.
    return is_ahead(problem, target) ? Outcome::served : Outcome::slower_than_bare;
  }

  bool is_ahead(const Problem& problem, const Target& target) {
    const Type type = part_of(problem.a.type);
    const bool is_complex_tf32 = problem.a.type == Type::c32 && problem.precision == Precision::tf32;
    if (!target.card->ahead || type == Type::f64 || is_complex_tf32) return false;
    // Where the alignment is not known, wide loads are lost. Only f32 from bf16 terms has such a lead to spend.
    if (problem.pointers && (type != Type::f32 || problem.precision != Precision::standard)) return false;
    return context().supply().plan(problem, target).family->is_tuned;
  }

  bool serves_all_ = serves_all();
};

static_assert(int{GEMMJIT_RELU} == int(Activation::relu) && int{GEMMJIT_GELU} == int(Activation::gelu) &&
              int{GEMMJIT_SILU} == int(Activation::silu));

gemmjit_operand operand_in_abi(const NamedOperand& named) {
  const Operand& operand = named.operand;
  const gemmjit_span vector = operand.span == Span::row ? GEMMJIT_PER_ROW : GEMMJIT_SCALAR;
  return {named.name.c_str(), operand.span == Span::matrix ? GEMMJIT_PER_ELEMENT : vector, in_abi(operand.type),
          operand.ld, operand.stride};
}

// The problem names all four types, and has no bias or activation yet.
// The expression is written at each call. Only a first call parses it: the table of calls compares the text.
Outcome run_fused(Caller& caller, gemmjit_problem problem, gemmjit_arguments arguments, const Fusion& fusion) {
  Problem p{.batch = problem.batch,
            .a = {.type = from_abi(problem.a_type)},
            .c = {.type = from_abi(problem.c_type), .ld = problem.ldc, .stride = problem.stride_c},
            .d = {.type = from_abi(problem.d_type)}};
  const LtCall call = write_lt_epilogue(p, fusion.lt, arguments.beta != nullptr ? *arguments.beta : 0);
  if (call.extras.size() > most_extra_operands) return Outcome::epilogue;
  if (arguments.beta != nullptr) arguments.beta = &call.beta;
  problem.activation = static_cast<gemmjit_activation>(p.activation);
  if (p.bias.exists()) {
    problem.bias = GEMMJIT_BIAS_PER_ROW;
    problem.bias_type = in_abi(p.bias.type);
    arguments.bias = fusion[LtOperand::bias];
  }

  const size_t inputs = call.inputs.size();
  std::array<gemmjit_operand, most_extra_operands> operands;
  std::array<void*, most_extra_operands> pointers;
  for (size_t i = 0; i < call.extras.size(); ++i) {
    operands[i] = operand_in_abi(i < inputs ? call.inputs[i] : call.outputs[i - inputs]);
    pointers[i] = const_cast<void*>(fusion[call.extras[i]]);
  }
  if (!call.extras.empty()) {
    problem.epilogue = call.text.c_str();
    problem.inputs = operands.data();
    problem.input_count = inputs;
    problem.outputs = operands.data() + inputs;
    problem.output_count = call.outputs.size();
    arguments.inputs = pointers.data();
    arguments.outputs = pointers.data() + inputs;
  }
  return static_cast<Outcome>(caller.gemm(problem, arguments));
}

// Never destroyed: a program may multiply during its exit.
Server* start() try { return new Server; } catch (const std::exception& error) {
  warn_of(error);
  return nullptr;
}

}  // namespace
}  // namespace gemmjit::dropin

gemmjit::dropin::Outcome gemmjit_dropin_serve(gemmjit::Vendor vendor, const gemmjit_problem* problem,
                                              const gemmjit_arguments* arguments,
                                              const gemmjit::dropin::Fusion* fusion) {
  using namespace gemmjit::dropin;
  static Server* const server = start();
  if (server == nullptr) return Outcome::failed;
  try {
    if (vendor != server->vendor) {
      throw std::runtime_error("gemmjit uses another vendor's GPU; GEMMJIT_RUNTIME can name the program's runtime");
    }
    if (fusion != nullptr) return run_fused(*server, *problem, *arguments, *fusion);
    return static_cast<Outcome>(server->gemm(*problem, *arguments));
  } catch (const std::exception& error) {
    return failure(error);
  }
}
