#include "trace/datum.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/pack.hpp"

namespace kiln {
namespace {

using Kind = Datum::Kind;

constexpr std::array<std::pair<DType, int64_t>, 15> scalar_types{{
    {DType::u8, 0},
    {DType::i8, 1},
    {DType::i16, 2},
    {DType::i32, 3},
    {DType::i64, 4},
    {DType::f16, 5},
    {DType::f32, 6},
    {DType::f64, 7},
    {DType::boolean, 11},
    {DType::bf16, 15},
    {DType::f8_e5m2, 23},
    {DType::f8_e4m3, 24},
    {DType::u16, 27},
    {DType::u32, 28},
    {DType::u64, 29},
}};

[[noreturn]] void reject_kind(const Datum& datum, std::string_view wanted) {
  constexpr std::array names{"nothing, or an undefined tensor",
                             "an integer",
                             "a real number",
                             "a truth value",
                             "text",
                             "a tensor",
                             "a list",
                             "options",
                             "a slice"};
  fail(Status::runtime_error, {}, "it needs {}, and is given {}", wanted, names.at(static_cast<size_t>(datum.kind)));
}

struct DatumReader {
  static constexpr int most_depth = 2 * kiln_launcher::most_axes;
  static constexpr int64_t most_values = 1 << 18;

  Unpacker from;
  const std::function<Datum(int64_t)>& tensor_of;
  int64_t values = 0;

  Datum read(int depth) {
    Datum datum;
    datum.kind = static_cast<Kind>(from.number());
    datum.bits = from.number();
    if (datum.kind < Kind::none || datum.kind > Kind::slice || depth > most_depth) {
      fail(Status::runtime_error, {}, "the launcher sent a damaged message");
    }
    if (++values > most_values) fail(Status::unsupported, {}, "a call may have up to {} values", most_values);
    if (datum.kind == Kind::text) datum.bytes = from.take(datum.bits);
    if (datum.kind == Kind::tensor) datum = tensor_of(from.number());
    for (int64_t i = 0; datum.kind >= Kind::list && i < datum.bits; ++i) datum.items.push_back(read(depth + 1));
    return datum;
  }
};

}  // namespace

Datum::Datum(double value) : kind(Kind::real), bits(std::bit_cast<int64_t>(value)) {}

Datum Datum::list(std::vector<Datum> items) {
  Datum datum;
  datum.kind = Kind::list;
  datum.items = std::move(items);
  return datum;
}

Datum Datum::text(std::string bytes) {
  Datum datum;
  datum.kind = Kind::text;
  datum.bytes = std::move(bytes);
  return datum;
}

const View& Datum::tensor() const {
  if (!is_tensor()) reject_kind(*this, "a tensor");
  if (is_complex) fail(Status::unsupported, {}, "a complex tensor cannot be used here; use view_as_real");
  return view;
}

const std::string& Datum::string() const {
  if (kind != Kind::text) reject_kind(*this, "text");
  return bytes;
}

int64_t Datum::integer() const {
  if (kind != Kind::integer && kind != Kind::boolean) reject_kind(*this, "an integer");
  return bits;
}

double Datum::number() const {
  if (!is_number()) reject_kind(*this, "a number");
  return kind == Kind::real ? std::bit_cast<double>(bits) : static_cast<double>(bits);
}

Shape Datum::integers() const {
  if (*this && kind != Kind::list) return {integer()};
  Shape values;
  for (const Datum& item : items) values.push_back(item.integer());
  return values;
}

const Datum& Datum::operator[](size_t i) const {
  static const Datum nothing;
  return i < items.size() ? items[i] : nothing;
}

Datum decode_datum(std::string_view message, const std::function<Datum(int64_t)>& tensor_of) {
  return DatumReader{{message}, tensor_of}.read(0);
}

std::string encode_datum(const Datum& datum, const std::function<kiln_launcher::TensorInfo(const Datum&)>& describe) {
  if (datum.kind == Kind::text) return pack(datum.kind, datum.bytes);
  if (datum.is_tensor()) {
    const auto bytes = std::bit_cast<std::array<char, sizeof(kiln_launcher::TensorInfo)>>(describe(datum));
    return pack(datum.kind, std::string_view(bytes.data(), bytes.size()));
  }
  std::string message = pack(datum.kind, datum.kind >= Kind::list ? std::ssize(datum.items) : datum.bits);
  for (const Datum& item : datum.items) message += encode_datum(item, describe);
  return message;
}

DType dtype_of_scalar_type(int64_t number) {
  const auto* found = std::ranges::find(scalar_types, number, &std::pair<DType, int64_t>::second);
  if (found == scalar_types.end()) fail(Status::unsupported, {}, "Kiln has no dtype for the ScalarType {}", number);
  return found->first;
}

int64_t scalar_type_of(DType dtype) {
  const auto* found = std::ranges::find(scalar_types, dtype, &std::pair<DType, int64_t>::first);
  if (found == scalar_types.end()) fail(Status::unsupported, {}, "a launcher cannot take {}", name_of(dtype));
  return found->second;
}

}  // namespace kiln
