// An argument or a result of one of a launcher's calls, and its form in a message.
#pragma once

#include <functional>
#include <optional>

#include "source/shims/torch/kiln_protocol.h"
#include "tensor/view.hpp"

namespace kiln {

/// The accessors fail on a value of another kind, since a launcher may send anything.
struct Datum {
  using Kind = kiln_launcher::Kind;

  Kind kind = Kind::none;
  int64_t bits = 0;
  std::string bytes;
  View view;
  bool is_complex = false;  ///< then `view` has the real parts, and each imaginary part lies just after its own
  std::vector<Datum> items;

  Datum() = default;
  // NOLINTBEGIN(google-explicit-constructor): operations are written in terms of one another
  Datum(View tensor) : kind(Kind::tensor), view(std::move(tensor)) {}
  Datum(int64_t value) : kind(Kind::integer), bits(value) {}
  Datum(int value) : Datum(int64_t{value}) {}
  Datum(double value);
  // NOLINTEND(google-explicit-constructor)
  static Datum list(std::vector<Datum> items);
  static Datum text(std::string bytes);

  explicit operator bool() const { return kind != Kind::none; }
  [[nodiscard]] bool is_tensor() const { return kind == Kind::tensor; }
  [[nodiscard]] bool is_number() const { return kind >= Kind::integer && kind <= Kind::boolean; }

  [[nodiscard]] const View& tensor() const;
  [[nodiscard]] const std::string& string() const;
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] double number() const;
  /// These three give `absent` for an argument that was left out.
  [[nodiscard]] int64_t integer_or(int64_t absent) const { return *this ? integer() : absent; }
  [[nodiscard]] bool flag(bool absent = false) const { return *this ? number() != 0 : absent; }
  [[nodiscard]] Datum value_or(const Datum& absent) const { return *this ? *this : absent; }
  /// A list of integers. One integer stands for a list of it, and nothing for an empty list.
  [[nodiscard]] Shape integers() const;
  /// An item of a list; nothing beyond its end.
  [[nodiscard]] const Datum& operator[](size_t i) const;
};

/// `tensor_of` gives the tensor that a handle stands for.
Datum decode_datum(std::string_view message, const std::function<Datum(int64_t)>& tensor_of);
std::string encode_datum(const Datum& datum, const std::function<kiln_launcher::TensorInfo(const Datum&)>& describe);

/// To and from the numbers of PyTorch's ScalarType.
DType dtype_of_scalar_type(int64_t number);
int64_t scalar_type_of(DType dtype);

}  // namespace kiln
