#include <doctest/doctest.h>

#include <random>
#include <set>

#include "jit/error.hpp"
#include "jit/problem_text.hpp"

namespace gemmjit {
namespace {

void check_refused(std::string_view line, std::string_view reason, Cause cause = Cause::invalid_argument) {
  try {
    parse_problem(line);
    FAIL_CHECK("accepted: ", std::string(line));
  } catch (const Error& error) {
    const std::string message = error.what();
    CHECK_MESSAGE(message.find(reason) != std::string::npos, message);
    CHECK(error.cause() == cause);
  }
}

bool is_accepted(const Problem& problem) {
  try {
    canonical(problem);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

TEST_CASE("a problem has one spelling") {
  const Problem p = canonical({.m = 6,
                               .n = 4,
                               .k = 8,
                               .trans_a = true,
                               .a = {.type = Type::f16, .align = 256, .stride = 5},
                               .b = {.type = Type::f16, .align = 4},
                               .bias = bias_of(Type::f16, Span::none),
                               .precision = Precision::strict});
  CHECK(p.a == Operand{.type = Type::f16, .align = 16, .ld = 8});
  CHECK(p.b.align == 4);
  CHECK(p.d == Operand{.align = 8, .ld = 6});
  CHECK(p.bias == Problem{}.bias);
  CHECK(p.precision == Precision::standard);
  CHECK(to_string(p) == "m=6 n=4 k=8 type=f16 d_type=f32 op=TN align_b=4");
}

TEST_CASE("a bad problem is refused with its cause") {
  CHECK_THROWS_WITH(canonical({.m = 1, .n = -2}), "n is negative (-2)");
  check_refused("m=4 n=4 k=-1", "k is negative");
  check_refused("m=4 n=4 k=9 op=TN lda=8", "lda=8 is too short: A needs at least 9");
  check_refused("m=4 n=0 k=4 ldd=3", "ldd=3 is too short");
  check_refused("m=4 n=4 k=4 batch=2 stride_d=15", "overlap");
  check_refused("m=4 n=4 k=4 align_a=2", "A is aligned to 2 bytes");
  check_refused("m=4294967296 n=4294967296 k=1", "overflows");
  check_refused("m=4 n=4 k=4 ldb=4611686018427387904", "overflows");
  check_refused("m=99999999999999999999 n=1 k=1", "not a whole number");
  check_refused("m=4 n=4 k=4 type=half", "unknown type 'half'; there are: f32 f16");
  check_refused("m=4 n=4 k=4 op=XY", "op is 'XY'");
  check_refused("m=4 n=4 k=4 m=5", "m is given twice");
  check_refused("m=4 n=4 k=4 ldz=5", "unknown key 'ldz'");
  check_refused("m=4 n=9..1 k=4", "is empty");
  check_refused("m=4 n=1..9 k=4", "not one problem");
}

TEST_CASE("complex problems have conjugates and imaginary parts, and no epilogue") {
  CHECK(to_string(parse_problem("m=4 n=4 k=4 type=c64 op=cr bias=c64")) == "m=4 n=4 k=4 type=c64 op=CR bias=c64");
  CHECK(to_string(parse_problem("m=4 n=4 k=4 op=CR")) == "m=4 n=4 k=4 type=f32 op=TN");
  for (const char* text : {"-1e+1+2e-1i", "(-10, 0.2)", "-10+i0.2", "(-10+0.2j)"})
    CHECK(to_scalar(text) == Scalar(-10, 0.2));
  CHECK(to_scalar("-2e-1i") == Scalar(0, -0.2));
  for (const char* text : {"", "i", "1,2", "1+2", "1+i", "1+infi", "(1,)"}) CHECK(!to_scalar(text));
  check_refused("m=4 n=4 k=4 beta=2i", "beta is 0+2i, but only a complex problem's has an imaginary part");
  check_refused("m=4 n=4 k=4 type=c32 align=4", "its c32 elements need 8");
  check_refused("m=4 n=4 k=4 a_type=c32", "the product of c32 and f32", Cause::unsupported);
  check_refused("m=4 n=4 k=4 type=c32 d_type=f32", "D of type f32", Cause::unsupported);
  check_refused("m=4 n=4 k=4 type=i8 d_type=c32", "D of type c32", Cause::unsupported);
  check_refused("m=4 n=4 k=4 epilogue='x + r' inputs=r:row:c32", "r of type c32", Cause::unsupported);
  for (const std::string more : {"activation=relu", "epilogue='2 * x'", "scale_a=scalar", "op=TN a_format=mxfp4"})
    check_refused("m=4 n=4 k=32 type=c32 " + more, "not supported with complex types", Cause::unsupported);
}

TEST_CASE("the supported types") {
  for (const std::string words :
       {"type=f32", "type=f16", "type=bf16 c_type=f32 d_type=bf16", "type=f64 bias=f64",
        "type=i8 bias=i32 activation=relu", "a_type=e4m3 b_type=e5m2 d_type=f16", "type=e5m2fnuz d_type=f32",
        "a_type=e4m3fnuz b_type=f16", "a_type=f16 b_type=e5m2 d_type=f32", "type=e4m3 d_type=e4m3",
        "a_type=e4m3 b_type=bf16", "type=i8 d_type=f32", "type=i8 d_type=bf16 scale_a=vector activation=gelu"}) {
    CHECK_NOTHROW(parse_problem("m=1 n=1 k=1 " + words));
  }
  for (const std::string words :
       {"a_type=f16 b_type=bf16", "type=f16 d_type=bf16", "type=f32 d_type=f16", "type=i32", "type=i8 d_type=f64",
        "type=e8m0", "a_type=e4m3 b_type=e4m3fnuz", "a_type=e4m3 b_type=f32", "a_type=e4m3 b_type=f16 d_type=bf16",
        "type=f64 d_type=e4m3", "type=i8 activation=gelu", "type=i8 scale_a=scalar", "type=f64 bias=f32"}) {
    check_refused("m=1 n=1 k=1 " + words, "not supported", Cause::unsupported);
  }
}

TEST_CASE("D is refused exactly when two of its elements share an address") {
  std::mt19937 random(3);
  const auto up_to = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  for (int round = 0; round < 5000; ++round) {
    Problem p{.m = up_to(4), .n = up_to(6), .k = 1, .batch = up_to(6)};
    p.d = {.ld = p.m + up_to(30) - 1, .stride = up_to(40) - 1};
    std::set<int64_t> addresses;
    for (int64_t i = 0; i < p.m * p.n * p.batch; ++i) {
      addresses.insert(i % p.m + i / p.m % p.n * p.d.ld + i / (p.m * p.n) * p.d.stride);
    }
    CHECK(is_accepted(p) == (std::ssize(addresses) == p.m * p.n * p.batch));
  }
}

TEST_CASE("a line can say any problem") {
  std::mt19937 random(5);
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    const auto type = static_cast<Type>(below(10));
    const auto operand = [&](Type usual) {
      return Operand{below(6) == 0 ? static_cast<Type>(below(10)) : usual, 2 << below(5), int64_t{below(2)} * below(40),
                     int64_t{below(3)} * below(400)};
    };
    const Type output = default_output(type, type);
    Problem given{below(9), below(9), below(9),      below(3),      below(2) == 0,   below(2) == 0,
                  false,    false,    operand(type), operand(type), operand(output), operand(output)};
    given.bias = bias_of(static_cast<Type>(below(4)), std::array{Span::none, Span::row, Span::column}.at(below(3)));
    set_scales(given, static_cast<Scale>(below(3)), static_cast<Scale>(below(3)));
    given.activation = static_cast<Activation>(below(4));
    given.precision = static_cast<Precision>(below(3));
    given.constant = static_cast<Constant>(below(4));
    given.units = below(3);
    given.batch_invariant = below(2) == 0;
    if (!is_accepted(given)) continue;
    ++accepted;
    const Problem problem = canonical(given);
    CHECK_MESSAGE(parse_problem(to_string(problem)) == problem, to_string(problem));
  }
  CHECK(accepted > 1000);
}

TEST_CASE("a line of groups or quantised operands is printed as it is read") {
  for (const std::string words : {
           "type=bf16 op=TN groups=128",
           "type=bf16 op=NT groups=128 ragged=k",
           "type=f16 op=TN groups=4 stride_bias=0 gather=1 gather_from=7 stride_a=0 bias=f16",
           "type=f32 op=NT groups=1 ragged=k gather=a",
           "batch=500 type=f32 op=NN pointers=1",
           "type=e4m3 op=TN scale_a=128x128 scale_b=1x128",
           "type=e4m3 op=TN scale_a=128x128 scale_a_type=e8m0 scale_b=1x128 ld_scale_b=1 inc_scale_b=16",
           "a_type=e4m3 b_type=bf16 op=TN groups=3 scale_a=128x128",
           "type=f16 op=TN a_format=gptq scale_a=1x32 g_idx=1",
           "type=bf16 op=TN a_format=awq scale_a=1x128 scale_a_type=f16",
           "type=bf16 op=TN a_format=packed scale_a=1x64 zeros=1",
           "type=bf16 op=TN groups=32 a_format=mxfp4 gate=interleaved epilogue='d = gate * up'",
           "type=f16 op=TN a_format=nvfp4",
       }) {
    const std::string line = "m=256 n=16 k=512 " + words;
    CHECK(to_string(parse_problem(line)) == line);
  }
  CHECK(parse_line("m=1 n=1 k=1 groups=2").routing == Routing::skewed);
  CHECK(parse_line("m=1 n=1 k=1 gather=1 routing=broken").routing == Routing::broken);
}

TEST_CASE("a line can say any problem with groups or quantised operands") {
  std::mt19937 random(7);
  const auto one_of = [&](std::initializer_list<const char*> words) {
    return std::string(" ") + std::data(words)[random() % words.size()];
  };
  const auto rarely = [&](std::initializer_list<const char*> words) { return random() % 4 == 0 ? one_of(words) : ""; };
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    std::string line = one_of({"m=0", "m=16", "m=144"});
    line += one_of({"n=0", "n=1", "n=130"});
    line += one_of({"k=0", "k=32", "k=160", "k=77"});
    line += one_of({"op=TN", "op=TN", "op=NT", "op=TT", "op=NN"});
    line += one_of({"", "batch=3", "groups=1", "groups=3", "groups=3 ragged=k", "batch=2 pointers=1", "pointers=1"});
    line += one_of({"type=f16", "type=e4m3 scale_a=128x128", "type=e4m3 scale_b=1x32", "type=bf16 a_format=gptq",
                    "type=f16 a_format=awq", "type=f16 a_format=packed", "type=f16 a_format=packed zeros=1",
                    "type=bf16 a_format=mxfp4", "type=bf16 scale_a=vector"});
    line += rarely({"gather=1", "gather=a", "gather=1 gather_from=5", "gather=a gather_from=300"});
    line += rarely({"gate=halves epilogue=gate*up", "gate=separate epilogue=gate*up", "bias=f32", "g_idx=1"});
    line += rarely({"ld_scale_a=1", "ld_scale_a=50", "inc_scale_a=1", "inc_scale_b=200", "ld_zeros=1", "inc_zeros=9"});
    line += rarely({"stride_scale_a=0", "stride_scale_a=999", "stride_zeros=0", "stride_a=0", "stride_bias=0"});
    line += rarely({"lda=164", "ldb=170", "align=4", "align_b=8"});
    Problem problem;
    try {
      problem = parse_problem(line);
    } catch (const Error&) {
      continue;
    }
    ++accepted;
    INFO(line, " is printed as ", to_string(problem));
    REQUIRE(parse_problem(to_string(problem)) == problem);
    REQUIRE(canonical(problem) == problem);
  }
  CHECK(accepted > 4000);
}

TEST_CASE("bad groups and quantised operands are refused with their cause") {
  const auto invalid = [](const std::string& words, std::string_view reason) {
    check_refused("m=16 n=4 k=64 " + words, reason);
  };
  invalid("groups=2 batch=2", "give only one");
  invalid("ragged=k", "groups is not");
  invalid("groups=2 ragged=m", "not n or k");
  invalid("routing=even", "neither groups nor indices");
  invalid("gather=c", "gather is 'c'");
  invalid("gather_from=3", "it needs a gather");
  invalid("gather=1 gather_from=0", "nothing to pick");
  invalid("groups=2 stride_d=64", "D has no stride here");
  invalid("groups=2 ragged=k stride_d=3", "overlap");
  invalid("batch=2 pointers=1 stride_a=4096", "A has no stride here");
  invalid("batch=2 bias=f32 stride_bias=16", "a batch shares bias");
  invalid("type=e4m3 scale_a=128", "ROWSxDEPTH");
  invalid("type=e4m3 scale_a=vector ld_scale_a=2", "has no blocks");
  invalid("type=f16 op=TN a_type=f16 a_format=awq", "takes the place of a_type");
  check_refused("m=1 n=2147483648 k=1 groups=2", "32 bits");

  const auto unsupported = [](const std::string& line, std::string_view reason) {
    check_refused(line, reason, Cause::unsupported);
  };
  unsupported("m=16 n=4 k=64 groups=2 pointers=1", "arrays of pointers");
  unsupported("m=16 n=4 k=64 gather=a gate=halves epilogue=gate*up", "cannot be gathered");
  unsupported("m=16 n=4 k=64 type=bf16 scale_a=1x32", "fp8 and 4-bit");
  unsupported("m=16 n=4 k=64 type=e4m3 scale_a=1x32 groups=2 ragged=k", "ragged k");
  unsupported("m=16 n=4 k=64 type=f32 op=TN a_format=gptq", "f16 or bf16");
  unsupported("m=16 n=4 k=64 type=f16 op=NN a_format=gptq", "transposed");
  unsupported("m=16 n=4 k=60 type=f16 op=TN a_format=gptq", "multiple of 8");
  unsupported("m=12 n=4 k=64 type=f16 op=TN a_format=awq", "multiple of 8 rows");
  unsupported("m=16 n=4 k=48 type=f16 op=TN a_format=mxfp4", "multiple of 32");
  unsupported("m=16 n=4 k=64 type=f16 op=TN a_format=nvfp4 scale_a=1x32", "for each 16 of k");
  unsupported("m=16 n=4 k=64 type=f16 op=TN a_format=mxfp4 g_idx=1", "only 4-bit integers");
}

TEST_CASE("the strides that a range leaves out follow its sizes") {
  const ProblemRange range = parse_range("m=2..7:2 n=m k=5 batch=1..2 lda=8 op=NT");
  CHECK(to_string(range) == "m=2..6:2 n=m k=5 batch=1..2 type=f32 op=NT lda=8");
  CHECK(parse_range(to_string(range)) == range);
  REQUIRE(count(range) == 6);
  CHECK(nth(range, 0) == parse_problem("m=2 n=2 k=5 lda=8 op=NT"));
  CHECK(nth(range, 5) ==
        parse_problem("m=6 n=6 k=5 batch=2 op=NT lda=8 ldb=6 stride_a=40 stride_b=30 stride_c=36 stride_d=36"));
}

}  // namespace gemmjit
