// What expressions mean: C's arithmetic, on 64-bit integers that may not overflow and doubles that may not either.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "base/text.hpp"
#include "spec/expression.hpp"
#include "spec/occupancy.hpp"

namespace kiln {
namespace {

using Arguments = std::span<const Value>;
__extension__ using Wide = __int128;

Value checked(Wide result) {
  if (result != static_cast<int64_t>(result)) reject({}, "the result overflows 64 bits");
  return static_cast<int64_t>(result);
}

Value checked(double result) {
  if (!std::isfinite(result)) reject({}, "the result is not a finite number");
  return result;
}

Value checked(bool result) { return int64_t{result}; }

bool is_integer(const Value& value) { return std::holds_alternative<int64_t>(value); }

/// Applies `op` to two integers, or else to two doubles.
template <class Op>
Value numeric(Arguments a, Op op = {}) {
  if (is_integer(a[0]) && is_integer(a[1])) return checked(op(Wide{to_integer(a[0])}, Wide{to_integer(a[1])}));
  for (const Value& value : a.first(2)) {
    if (std::holds_alternative<LargeUnsigned>(value)) reject({}, "{} is too large to compute with", to_source(value));
  }
  const auto result = op(to_number(a[0]), to_number(a[1]));
  // An infinity that was written carries through, as in -inf.
  if (std::isinf(result) && (std::isinf(to_number(a[0])) || std::isinf(to_number(a[1])))) return double(result);
  return checked(result);
}

template <class Op>
Value binary(Arguments a) {
  return numeric<Op>(a);
}

const Value& divisor(Arguments a) {
  if (to_number(a[1]) == 0) reject({}, "division by zero");
  return a[1];
}

int shift_count(Arguments a) {
  const int64_t count = to_integer(a[1]);
  if (count < 0 || count > 63) reject({}, "cannot shift by {} bits", count);
  return static_cast<int>(count);
}

Value equal(Arguments a) {
  if (std::holds_alternative<DType>(a[0]) && std::holds_alternative<DType>(a[1])) return checked(a[0] == a[1]);
  return binary<std::equal_to<>>(a);
}

template <class Op>
Value extreme(Arguments a) {
  Value best = a[0];
  for (const Value& other : a.subspan(1)) {
    best = numeric(std::array{other, best}, [](auto x, auto y) { return Op{}(x, y) ? x : y; });
  }
  return best;
}

Wide ceil_div(Arguments a) {
  const Wide x = to_integer(a[0]);
  const Wide y = to_integer(divisor(a));
  return x / y + Wide{x % y != 0 && (x < 0) == (y < 0)};
}

Value next_pow2(Arguments a) {
  return checked(Wide{std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(to_integer(a[0]), 1)))});
}

Value log2(Arguments a) {
  if (to_number(a[0]) <= 0) reject({}, "log2 needs a positive number, not {}", to_source(a[0]));
  if (!is_integer(a[0])) return std::log2(to_number(a[0]));
  return static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(to_integer(a[0])))) - 1;
}

Value size_of_type(Arguments a) {
  const auto* dtype = std::get_if<DType>(a.data());
  if (dtype == nullptr) reject({}, "sizeof takes a type, such as T");
  return size_of(*dtype);
}

Value clamp(Arguments a) {
  if (to_number(a[1]) > to_number(a[2]))
    reject({}, "clamp's range [{}, {}] is empty", to_source(a[1]), to_source(a[2]));
  return extreme<std::less<>>(std::array{extreme<std::greater<>>(a.first(2)), a[2]});
}

struct Function {
  std::string_view name;
  size_t arguments;
  Value (*apply)(Arguments);
  size_t most_arguments = arguments;
};

// Those without `apply` need the scope, or their operands' terms.
constexpr std::array<Function, 26> functions{{
    {"+", 2, binary<std::plus<>>},
    {"-", 2, binary<std::minus<>>},
    {"*", 2, binary<std::multiplies<>>},
    {"/", 2, [](Arguments a) { return numeric<std::divides<>>(std::array{a[0], divisor(a)}); }},
    {"%", 2, [](Arguments a) { return checked(Wide{to_integer(a[0])} % to_integer(divisor(a))); }},
    {"<<", 2, [](Arguments a) { return checked(Wide{to_integer(a[0])} << shift_count(a)); }},
    {">>", 2, [](Arguments a) { return Value{to_integer(a[0]) >> shift_count(a)}; }},
    {"<", 2, binary<std::less<>>},
    {">", 2, binary<std::greater<>>},
    {"<=", 2, binary<std::less_equal<>>},
    {">=", 2, binary<std::greater_equal<>>},
    {"==", 2, equal},
    {"!=", 2, [](Arguments a) { return checked(to_integer(equal(a)) == 0); }},
    {"min", 2, extreme<std::less<>>, SIZE_MAX},
    {"max", 2, extreme<std::greater<>>, SIZE_MAX},
    {"clamp", 3, clamp},
    {"ceil_div", 2, [](Arguments a) { return checked(ceil_div(a)); }},
    {"round_up", 2, [](Arguments a) { return checked(ceil_div(a) * to_integer(a[1])); }},
    {"next_pow2", 1, next_pow2},
    {"log2", 1, log2},
    {"sqrt", 1, [](Arguments a) { return checked(std::sqrt(to_number(a[0]))); }},
    {"floor", 1, [](Arguments a) { return is_integer(a[0]) ? a[0] : to_integer(std::floor(to_number(a[0]))); }},
    {"sizeof", 1, size_of_type},
    {"blocks_per_sm", 2, nullptr, 3},
    {"stride", 2, nullptr},
    {"reinterpret", 1, nullptr},
}};

Value stride(const Term& term, const Scope& scope) {
  const Tensor* tensor = find_named(scope.tensors, term.operands[0].text);
  if (tensor == nullptr || term.operands[0].kind != Term::Kind::name) {
    reject({}, "stride takes a tensor's name and an axis");
  }
  const int64_t axis = to_integer(evaluate(term.operands[1], scope));
  const int64_t rank = std::ssize(tensor->shape);
  if (axis < -rank || axis >= rank) reject({}, "'{}' has no axis {}: its rank is {}", tensor->name, axis, rank);
  return tensor->all_strides()[axis < 0 ? axis + rank : axis];
}

/// At least 1, since that is what __launch_bounds__ takes.
Value blocks_per_sm(Arguments a, const Scope& scope) {
  const BlockUse block{to_integer(a[0]), to_integer(a[1]), a.size() > 2 ? to_integer(a[2]) : 0};
  const auto [least, most] = std::minmax({block.threads - 1, block.registers, block.shared_bytes});
  if (least < 0 || most > INT32_MAX) {
    reject({}, "blocks_per_sm cannot take {} threads, {} registers and {} shared bytes", block.threads, block.registers,
           block.shared_bytes);
  }
  if (!scope.values.contains("arch")) reject({}, "blocks_per_sm needs a device, and none is known here");
  const Target target{.arch = static_cast<int>(to_integer(scope.values.at("arch"))),
                      .max_shared = to_integer(scope.values.at("max_shared"))};
  return std::max<int64_t>(occupancy_of(block, target).blocks, 1);
}

Value evaluate_call(const Term& term, const Scope& scope) {
  const auto truth = [&](size_t operand) { return to_number(evaluate(term.operands[operand], scope)) != 0; };
  if (term.text == "?") return evaluate(term.operands[truth(0) ? 1 : 2], scope);
  if (term.text == "&&") return checked(truth(0) && truth(1));
  if (term.text == "||") return checked(truth(0) || truth(1));
  if (term.text == "stride") return stride(term, scope);
  if (term.text == "reinterpret") reject({}, "reinterpret takes a tensor, and belongs directly in 'args'");

  std::vector<Value> arguments;
  arguments.reserve(term.operands.size());
  for (const Term& operand : term.operands) arguments.push_back(evaluate(operand, scope));
  if (term.text == "blocks_per_sm") return blocks_per_sm(arguments, scope);
  return find_named(functions, term.text)->apply(arguments);
}

Value look_up(const std::string& name, const Scope& scope) {
  if (const auto found = scope.values.find(name); found != scope.values.end()) return found->second;
  if (find_named(scope.tensors, name) != nullptr) reject({}, "'{}' is a tensor, and a number is needed here", name);
  if (name == "true" || name == "false") return checked(name == "true");
  if (const auto dtype = parse_dtype(name)) return *dtype;
  if (const auto number = named_number(name)) return *number;
  std::vector<std::string> known;
  for (const auto& entry : scope.values) known.push_back(entry.first);
  reject({}, "unknown name '{}'{}", name, known.empty() ? "" : suggestion(name, known));
}

}  // namespace

void check_call(const std::string& name, size_t arguments) {
  const Function* function = find_named(functions, name);
  if (function == nullptr) {
    std::vector<std::string> known = names_of(functions);
    std::erase_if(known, [](const std::string& other) { return !is_identifier(other); });
    reject({}, "unknown function '{}'{}", name, suggestion(name, known));
  }
  if (arguments < function->arguments || arguments > function->most_arguments) {
    reject({}, "{} takes {}, not {}", name, count_of(static_cast<int64_t>(function->arguments), "argument"), arguments);
  }
}

Value evaluate(const Term& term, const Scope& scope) {
  switch (term.kind) {
    case Term::Kind::constant: return term.value;
    case Term::Kind::name: return look_up(term.text, scope);
    case Term::Kind::call: return evaluate_call(term, scope);
    default: reject({}, "a slice of '{}' stands where a number is needed", term.text);
  }
}

}  // namespace kiln
