// Floating-point arithmetic. Approximate instructions give the correctly rounded result.
#include "device/host/ptx/instructions/floating.hpp"

#include <cfenv>
#include <limits>

namespace kiln::ptx {
namespace {

/// The 16-bit types are computed in double, in which their products are exact.
void emit_on_halves(Decoder& d, const Type& type, double (*function)(double, double, double),
                    const Operands& arguments) {
  d.ignore("rn");
  const double least = d.take("ftz") ? power_of_two(type.format.least_exponent()) : 0;
  const bool saturates = d.take("sat");
  const bool relu = d.take("relu");
  const auto one = [=, format = type.format](uint32_t a, uint32_t b, uint32_t c) {
    const auto read = [&](uint32_t bits) { return flush_subnormal(format.widen(bits), least); };
    double value = function(read(a), read(b), read(c));
    if (saturates) value = saturate(value);
    if (relu && value <= 0) value = 0;
    const uint32_t bits = format.narrow(value);
    return least > 0 ? format.narrow(read(bits)) : bits;
  };
  d.compute(
      [one, is_pair = type.count == 2](uint32_t a, uint32_t b, uint32_t c) {
        return one(a, b, c) | (is_pair ? one(a >> 16, b >> 16, c >> 16) << 16 : 0);
      },
      d.operand(0), arguments);
}

/// Each form takes three numbers, and ignores those that the instruction lacks.
void emit_arithmetic(Decoder& d, const Lanewise& on_floats, const Lanewise& on_doubles,
                     double (*on_halves)(double, double, double)) {
  const Type type = d.type();
  Operands arguments = d.arguments();
  if (arguments.size() > 3) d.refuse();
  d.ignore("approx full");
  const bool flushes = type.bits != 16 && d.take("ftz");
  for (Operand& argument : arguments) argument = flushes ? flushed(d, type, argument) : argument;
  arguments.resize(3);
  if (type.bits == 16) return emit_on_halves(d, type, on_halves, arguments);
  if (type.name != "f32" && type.name != "f64") d.refuse();
  const Operand& result = d.operand(0);
  set_rounding(d.compute(type.bits == 64 ? on_doubles : on_floats, result, arguments), d.take_rounding());
  if (flushes) d.move(result, flushed(d, type, result), type.bytes());
  if (d.take("sat")) d.compute([](float a) { return saturate(a); }, result, {result});
}

template <class Function, class T>
struct WithThreeArguments {
  T operator()(T a, [[maybe_unused]] T b, [[maybe_unused]] T c) const {
    if constexpr (std::is_invocable_v<Function, T>) {
      return Function{}(a);
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      return Function{}(a, b);
    } else {
      return Function{}(a, b, c);
    }
  }
};

/// The row for a function of one, two or three numbers.
template <class Function>
Decode arithmetic(const Function&) {
  return [](Decoder& d) {
    using OnDoubles = WithThreeArguments<Function, double>;
    emit_arithmetic(d, lanewise<WithThreeArguments<Function, float>>, lanewise<OnDoubles>,
                    [](double a, double b, double c) { return OnDoubles{}(a, b, c); });
  };
}

template <bool IsMaximum>
void decode_float_extreme(Decoder& d) {
  if (d.operand_count() != 3) d.refuse();
  const auto extreme = [](auto a, auto b) { return IsMaximum ? maximum(a, b) : minimum(a, b); };
  const auto unless_nan = [](auto a, auto b) {
    return std::isnan(a) || std::isnan(b) ? a + b : decltype(extreme){}(a, b);
  };
  (d.take("NaN") ? arithmetic(unless_nan) : arithmetic(extreme))(d);
}

void decode_test(Decoder& d) {
  // For each test, a bit for each class that passes.
  constexpr uint32_t nan = 1, infinite = 2, subnormal = 4, normal = 8;
  constexpr std::array<uint32_t, 6> passing{subnormal | normal, infinite, ~nan, nan, normal, subnormal};
  const uint32_t classes = passing.at(d.require_one("finite infinite number notanumber normal subnormal"));
  with_float(d, d.type(), [&]<class T>(T) {
    d.compute([=](T a) {
      const bool is_subnormal = std::fpclassify(a) == FP_SUBNORMAL;
      return (classes & (std::isnan(a) ? nan : std::isinf(a) ? infinite : is_subnormal ? subnormal : normal)) != 0;
    });
  });
}

void decode_copy_sign(Decoder& d) {
  d.with_word(d.type(), [&]<class T>(T) {
    d.compute([](T sign, T size) { return (sign & ~(~T{0} >> 1)) | (size & ~T{0} >> 1); });
  });
}

void run_with_rounding(Warp& warp, const Instruction& instruction, Lanes lanes) {
  std::fesetround(static_cast<int>(instruction.mode));
  instruction.inner(warp, instruction, lanes);
  std::fesetround(FE_TONEAREST);
}

}  // namespace

void set_rounding(Instruction& instruction, Rounding rounding) {
  if (rounding == Rounding::nearest) return;
  instruction.inner = std::exchange(instruction.run, run_with_rounding)[LaneCount::many];
  instruction.mode = rounding == Rounding::zero ? FE_TOWARDZERO : rounding == Rounding::down ? FE_DOWNWARD : FE_UPWARD;
}

Operand flushed(Decoder& d, const Type& type, const Operand& operand) {
  if (type.bits == 64) return d.derive([](double a) { return flush_subnormal(a, 0x1p-1022); }, {operand});
  return d.derive([](float a) { return flush_subnormal(a); }, {operand});
}

Operand widened(Decoder& d, const Type& type, const Operand& operand) {
  if (type.name.starts_with("bf16")) return d.derive([](uint32_t a) { return a << 16; }, {operand});
  if (type.name.starts_with("f16")) return d.derive([](uint32_t a) { return widen_half(a); }, {operand});
  return d.derive([format = type.format](uint32_t a) { return static_cast<float>(format.widen(a)); }, {operand});
}

void add_floating_instructions(InstructionTable& table) {
  table["add.float"] = arithmetic([](auto a, auto b) { return a + b; });
  table["sub.float"] = arithmetic([](auto a, auto b) { return a - b; });
  table["mul.float"] = arithmetic([](auto a, auto b) { return a * b; });
  table["div.float"] = arithmetic([](auto a, auto b) { return a / b; });
  table["mad.float"] = table["fma"] = arithmetic([](auto a, auto b, auto c) { return std::fma(a, b, c); });
  table["neg.float"] = arithmetic([](auto a) { return -a; });
  table["abs.float"] = arithmetic([](auto a) { return std::abs(a); });
  table["min.float"] = decode_float_extreme<false>;
  table["max.float"] = decode_float_extreme<true>;
  table["rcp"] = arithmetic([](auto a) { return 1 / a; });
  table["sqrt"] = arithmetic([](auto a) { return std::sqrt(a); });
  table["rsqrt"] = arithmetic([]<class T>(T a) { return static_cast<T>(1 / std::sqrt(double{a})); });
  table["ex2"] = arithmetic([](auto a) { return std::exp2(a); });
  table["lg2"] = arithmetic([](auto a) { return std::log2(a); });
  table["sin"] = arithmetic([](auto a) { return std::sin(a); });
  table["cos"] = arithmetic([](auto a) { return std::cos(a); });
  table["tanh"] = arithmetic([](auto a) { return std::tanh(a); });
  table["testp"] = decode_test;
  table["copysign"] = decode_copy_sign;
}

}  // namespace kiln::ptx
