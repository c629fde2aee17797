// The instructions that only work on a thread's registers.
#include <fmt/core.h>

#include <cmath>

#include "simulator/nvidia/ptx_executor.hpp"

namespace gemmjit::simulator {
namespace {

using Special = uint32_t (*)(const Thread&);

Special special_named(const std::string& name) {
  if (name == "laneid") return [](const Thread& t) { return t.lane.index; };
  if (name == "tid.x") return [](const Thread& t) { return t.lane.position.x; };
  if (name == "ctaid.x") return [](const Thread& t) { return t.workgroup().position.x; };
  if (name == "cluster_ctarank" || name == "cluster_ctaid.x") return [](const Thread& t) { return t.workgroup().rank; };
  if (name == "cluster_nctarank" || name == "cluster_nctaid.x")
    return [](const Thread& t) { return t.gpu.dispatch().cluster; };
  if (name == "clusterid.x") return [](const Thread& t) { return t.workgroup().position.x / t.gpu.dispatch().cluster; };
  if (name == "nclusterid.x") return [](const Thread& t) { return t.gpu.dispatch().grid.x / t.gpu.dispatch().cluster; };
  if (name == "dynamic_smem_size")
    return [](const Thread& t) { return static_cast<uint32_t>(t.gpu.dispatch().dynamic_shared_bytes); };
  throw BadPtx(fmt::format("the simulator does not know %{}", name));
}

// Either side may be a vector of the parts of the other.
Action move(Decoder& d) {
  const int bits = d.type().bits;
  const std::vector<Slot> to = d.values();
  if (const std::string name = d.special_register(); !name.empty()) {
    d.needs(90, name.find("cluster") != std::string::npos);
    return [to, special = special_named(name)](Thread& t) { t[to[0]] = special(t); };
  }
  return [=, from = d.values()](Thread& t) {
    const Type part{.bits = bits / static_cast<int>(from.size())};
    uint64_t whole = 0;
    for (size_t i = 0; i < from.size(); ++i) whole |= part.element(t[from[i]], 0) << i * part.bits;
    for (size_t i = 0; i < to.size(); ++i) t[to[i]] = whole >> i * (bits / to.size());
  };
}

Action compare(Decoder& d) {
  const std::string_view test = d.expect({"eq", "ne", "lt", "le", "gt", "ge"});
  const bool if_less = test == "ne" || test[0] == 'l';
  const bool if_equal = test == "eq" || test == "le" || test == "ge";
  const bool if_greater = test == "ne" || test[0] == 'g';
  const Type& type = d.type({"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64", "f32", "f64"});
  return [=, &type, result = d.value(), a = d.value(), b = d.value()](Thread& t) {
    const auto holds = [&](auto x, auto y) {
      return (if_less && x < y) || (if_equal && x == y) || (if_greater && x > y);
    };
    t[result] = type.kind == Type::floating         ? holds(decode(type, t[a]), decode(type, t[b]))
                : type.kind == Type::signed_integer ? holds(type.integer(t[a]), type.integer(t[b]))
                                                    : holds(t[a] & type.mask(), t[b] & type.mask());
  };
}

Action select(Decoder& d) {
  d.type();
  return [result = d.value(), a = d.value(), b = d.value(), first = d.predicate()](Thread& t) {
    t[result] = t.holds(first) ? t[a] : t[b];
  };
}

template <typename T>
struct Operands {
  T a, b, c;
};

// Its `count` operands come as `type` has them.
template <typename Compute>
Action on_integers(Decoder& d, const Type& type, int count, Compute compute) {
  const Slot result = d.value();
  const Slot a = d.value();
  const Slot b = count > 1 ? d.value() : a;
  const Slot c = count > 2 ? d.value() : a;
  return [=, &type](Thread& t) {
    const auto value = [&](Slot slot) { return static_cast<uint64_t>(type.integer(t[slot])); };
    t[result] = static_cast<uint64_t>(compute(Operands<uint64_t>{value(a), value(b), value(c)})) & type.mask();
  };
}

// On each element of a pair. A double holds the exact result of the narrow types' arithmetic, or is near enough.
Action on_floats(Decoder& d, const Type& type, int count, double (*compute)(Operands<double>)) {
  d.take("rn");
  const double least = d.take("ftz") ? std::ldexp(1.0, 2 - (1 << (type.exponent_bits - 1))) : 0;
  const Slot result = d.value();
  const Slot a = d.value();
  const Slot b = count > 1 ? d.value() : a;
  const Slot c = count > 2 ? d.value() : a;
  return [=, &type](Thread& t) {
    const auto flushed = [&](double x) { return std::fabs(x) < least ? std::copysign(0.0, x) : x; };
    uint64_t word = 0;
    for (int i = 0; i < type.count; ++i) {
      const auto value = [&](Slot slot) { return flushed(decode(type, type.element(t[slot], i))); };
      word |= encode(type, flushed(compute({value(a), value(b), value(c)}))) << i * type.bits;
    }
    t[result] = word;
  };
}

const Type& number_type(Decoder& d, int capability_for_bf16) {
  const Type& type = d.type({"u16", "u32", "u64", "s16", "s32", "s64", "f16", "f16x2", "bf16", "bf16x2", "f32", "f64"});
  d.needs(capability_for_bf16, type.name.starts_with("bf16"));
  return type;
}

template <auto compute>
Action binary(Decoder& d) {
  const Type& type = number_type(d, 90);
  if (type.kind == Type::floating) return on_floats(d, type, 2, compute);
  d.take("lo");
  return on_integers(d, type, 2, compute);
}

Action fused(Decoder& d) {
  d.expect({"rn"});
  const Type& type = number_type(d, 80);
  if (type.kind != Type::floating) throw BadPtx("it takes only floats");
  return on_floats(d, type, 3, [](Operands<double> x) { return std::fma(x.a, x.b, x.c); });
}

template <bool is_max>
Action extreme(Decoder& d) {
  const Type& type = number_type(d, 80);
  if (type.kind != Type::floating) {
    return on_integers(d, type, 2, [is_signed = type.kind == Type::signed_integer](auto x) {
      return (is_signed ? static_cast<int64_t>(x.a) < static_cast<int64_t>(x.b) : x.a < x.b) == is_max ? x.b : x.a;
    });
  }
  constexpr auto of = [](Operands<double> x) { return is_max ? std::fmax(x.a, x.b) : std::fmin(x.a, x.b); };
  if (!d.take("NaN")) return on_floats(d, type, 2, of);
  return on_floats(d, type, 2,
                   [](Operands<double> x) { return std::isunordered(x.a, x.b) ? x.a + x.b : decltype(of){}(x); });
}

// The result is rounded correctly, which the hardware's is not.
template <auto compute>
Action approximate(Decoder& d) {
  d.expect({"approx", "rn"});
  return on_floats(d, d.type({"f32", "f16", "f16x2", "bf16", "bf16x2"}), 1,
                   [](Operands<double> x) { return compute(x.a); });
}

template <int count, auto compute>
Action bitwise(Decoder& d) {
  return on_integers(d, d.type({"pred", "b16", "b32", "b64"}), count, compute);
}

template <bool leftwards>
Action shift(Decoder& d) {
  const Type& type = leftwards ? d.type({"b16", "b32", "b64"})
                               : d.type({"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64"});
  return on_integers(d, type, 2, [&type](auto x) -> uint64_t {
    const auto by = static_cast<uint32_t>(x.b);
    if (type.kind == Type::signed_integer) return static_cast<int64_t>(x.a) >> std::min(by, 63U);
    return by > 63 ? 0 : leftwards ? x.a << by : x.a >> by;
  });
}

Action extract_field(Decoder& d) {
  const Type& type = d.type({"u32", "s32"});
  return on_integers(d, type, 3, [&type](auto x) -> int64_t {
    const Type field{.kind = type.kind, .bits = std::min<int>(x.c & 0xff, 32)};
    return field.bits == 0 ? 0 : field.integer(static_cast<int64_t>(x.a) >> std::min<int>(x.b & 0xff, 32));
  });
}

// A selector's top bit fills the byte with its sign.
Action permute(Decoder& d) {
  return on_integers(d, d.type({"b32"}), 3, [](auto x) {
    uint32_t word = 0;
    for (int i = 0; i < 4; ++i) {
      const uint32_t selector = x.c >> 4 * i;
      const uint32_t byte = (x.b << 32 | x.a) >> 8 * (selector & 7) & 0xff;
      word |= ((selector & 8) != 0 ? byte / 128 * 0xff : byte) << 8 * i;
    }
    return word;
  });
}

Action look_up(Decoder& d) {
  d.type({"b32"});
  return [result = d.value(), a = d.value(), b = d.value(), c = d.value(), table = d.value()](Thread& t) {
    uint64_t word = 0;
    for (int row = 0; row < 8; ++row) {
      const auto matching = [&](Slot slot, int bit) { return (row & bit) != 0 ? t[slot] : ~t[slot]; };
      if ((t[table] >> row & 1) != 0) word |= matching(a, 4) & matching(b, 2) & matching(c, 1);
    }
    t[result] = word;
  };
}

Action convert_to_integer(Decoder& d, const Type& to, const Type& from) {
  if (from.kind != Type::floating)
    return [&to, &from, result = d.value(), a = d.value()](Thread& t) { t[result] = to.integer(from.integer(t[a])); };
  const bool truncates = d.expect({"rni", "rzi"}) == "rzi";
  if (to.bits > 32) throw BadPtx("the simulator converts floats to at most 32 bits");
  const auto most = static_cast<double>(to.mask() >> (to.kind == Type::signed_integer ? 1 : 0));
  const double least = to.kind == Type::signed_integer ? -most - 1 : 0;
  d.take("sat");
  return [=, &from, result = d.value(), a = d.value()](Thread& t) {
    const double x = decode(from, t[a]);
    t[result] =
        std::isnan(x) ? 0 : static_cast<int64_t>(std::clamp(truncates ? std::trunc(x) : std::rint(x), least, most));
  };
}

// A pair comes from a pair, or from two operands of which the first gives its upper half.
Action convert(Decoder& d) {
  const Type& to = d.type();
  const Type& from = d.type();
  if (to.kind == Type::untyped || from.kind == Type::untyped) throw BadPtx("it takes no untyped bits");
  if (to.kind != Type::floating) return convert_to_integer(d, to, from);
  const bool narrows = from.kind != Type::floating || to.mantissa_bits < from.mantissa_bits;
  const std::string_view mode = narrows ? d.expect({"rn", "rna", "rz"}) : d.take_any({"rn"});
  const Rounding rounding = mode == "rna"  ? Rounding::nearest_away
                            : mode == "rz" ? Rounding::toward_zero
                                           : Rounding::nearest_even;
  const bool saturates = to.bits == 8 ? !d.expect({"satfinite"}).empty() : d.take("satfinite");
  const bool rectifies = d.take("relu");
  d.needs(80, to.count > from.count || to.name == "bf16" || to.name == "tf32" || rectifies);
  d.needs(90, to.name == "tf32" && mode != "rna");
  d.needs(89, to.bits == 8 || (from.bits == 8 && from.kind == Type::floating));
  const Slot result = d.value();
  const Slot high = d.value();
  return [=, &to, &from, low = to.count > from.count ? d.value() : high](Thread& t) {
    uint64_t word = 0;
    for (int i = 0; i < to.count; ++i) {
      const double x = decode(from, from.element(t[i == 0 ? low : high], i % from.count));
      word |= encode(to, rectifies && x < 0 ? 0 : x, rounding, saturates) << i * to.bits;
    }
    t[result] = word;
  };
}

Action sleep(Decoder& d) {
  d.type({"u32"});
  d.value();
  return [](Thread&) {};
}

Action trap(Decoder& /*d*/) {
  return [](Thread& t) { fault(t.lane, "traps"); };
}

}  // namespace

std::span<const Opcode> arithmetic_opcodes() {
  static constexpr Opcode opcodes[]{
      {"mov", 0, move},
      {"setp", 0, compare},
      {"selp", 0, select},
      {"add", 0, binary<[](auto x) { return x.a + x.b; }>},
      {"sub", 0, binary<[](auto x) { return x.a - x.b; }>},
      {"mul", 0, binary<[](auto x) { return x.a * x.b; }>},
      {"fma", 0, fused},
      {"min", 0, extreme<false>},
      {"max", 0, extreme<true>},
      {"ex2", 0, approximate<[](double x) { return std::exp2(x); }>},
      {"lg2", 0, approximate<[](double x) { return std::log2(x); }>},
      {"rcp", 0, approximate<[](double x) { return 1 / x; }>},
      {"sqrt", 0, approximate<[](double x) { return std::sqrt(x); }>},
      {"rsqrt", 0, approximate<[](double x) { return 1 / std::sqrt(x); }>},
      {"tanh", 75, approximate<[](double x) { return std::tanh(x); }>},
      {"and", 0, bitwise<2, [](auto x) { return x.a & x.b; }>},
      {"or", 0, bitwise<2, [](auto x) { return x.a | x.b; }>},
      {"xor", 0, bitwise<2, [](auto x) { return x.a ^ x.b; }>},
      {"not", 0, bitwise<1, [](auto x) { return ~x.a; }>},
      {"shl", 0, shift<true>},
      {"shr", 0, shift<false>},
      {"bfe", 0, extract_field},
      {"prmt", 0, permute},
      {"lop3", 0, look_up},
      {"cvt", 0, convert},
      {"nanosleep", 70, sleep},
      {"trap", 0, trap},
  };
  return opcodes;
}

}  // namespace gemmjit::simulator
