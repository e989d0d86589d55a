// Values as bytes, for cache keys and entries, bundles, and messages between processes.
//
//   a number      8 bytes, little-endian
//   a string      its length, then its bytes
//   a list, a map its length, then its items
//   an optional   0, or 1 and its value
//   a variant     its index, then its value
//   a struct      positional: its fields in order
//                 named: a count, then each field's name and its packed value, both as strings
//
// The named form can grow: a field that is missing keeps its default. The positional form is for bytes that only one
// version of Kiln reads.
#pragma once

#include <bit>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/fields.hpp"

namespace kiln {

enum class PackFormat {
  positional,
  named,
  strictly_named,  // reading fails on an unknown field that is not empty, zero or false
};

template <class T>
concept PackedAsNumber = std::is_integral_v<T> || std::is_enum_v<T>;

/// An optional or a shared pointer.
template <class T>
concept MayBeAbsent = requires(T value) {
  value.reset();
  *value;
};

template <class T>
concept IsVariant = requires(const T& value) { value.valueless_by_exception(); };

/// How an Error is packed.
struct ErrorFields {
  Status status = Status::ok;
  std::string message;
  Location where;
  std::string detail;

  KILN_FIELDS(status, message, where, detail)

  /// Fails on a status that is none.
  [[nodiscard]] Error to_error() const;
};

/// Takes the first of some names that are separated by commas.
std::string_view take_name(std::string_view& names);

struct Packer {
  PackFormat format = PackFormat::positional;
  std::string bytes;

  template <class... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }

  /// Leaves room for a number that is not known yet, and gives its place.
  size_t reserve_number();
  void set_number(size_t place, size_t number);
  /// A named field's value goes between these two.
  size_t begin_field(std::string_view name);
  void end_field(size_t place) { set_number(place, bytes.size() - place - sizeof(int64_t)); }

 private:
  void put_number(int64_t number);
  void put_string(std::string_view text);

  template <class T>
  void put_field(std::string_view name, const T& value) {
    const size_t place = begin_field(name);
    put(value);
    end_field(place);
  }

  template <class T>
  void put_struct(const T& value) {
    const bool is_named = format != PackFormat::positional;
    const size_t count_place = is_named ? reserve_number() : 0;
    size_t count = 0;
    const auto put_fields = [&](std::string_view names, const auto&... fields) {
      count += sizeof...(fields);
      ((is_named ? put_field(take_name(names), fields) : put(fields)), ...);
    };
    value.visit_fields(put_fields);
    if (is_named) set_number(count_place, count);
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, Error>) {
      put(ErrorFields{value.status, value.what(), value.where, value.detail});
    } else if constexpr (std::is_floating_point_v<T>) {
      put_number(std::bit_cast<int64_t>(double{value}));
    } else if constexpr (MayBeAbsent<T>) {
      put(static_cast<bool>(value));
      if (value) put(*value);
    } else if constexpr (IsVariant<T>) {
      put(value.index());
      std::visit([this](const auto& held) { this->put(held); }, value);
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (PackedAsNumber<T>) {
      put_number(static_cast<int64_t>(value));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      put_string(value);
    } else if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      put_struct(value);
    }
  }
};

struct Unpacker;

/// The fields of one struct in the named form.
class NamedFields {
 public:
  explicit NamedFields(Unpacker& from);

  /// The packed value, if there is such a field.
  std::optional<std::string_view> take(std::string_view name);
  /// Fails if a field that has not been taken holds anything.
  void refuse_the_rest() const;

 private:
  std::vector<std::pair<std::string_view, std::string_view>> fields_;
};

struct Unpacker {
  std::string_view rest;
  PackFormat format = PackFormat::positional;

  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

  std::string_view take(size_t count);
  int64_t number();
  std::string_view string() { return take(number()); }

 private:
  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  template <class... Kinds>
  void get_variant(std::variant<Kinds...>& value) {
    int64_t index = number();
    if (index < 0 || index >= int64_t{sizeof...(Kinds)}) {
      fail(Status::environment_error, {}, "a packed record is damaged");
    }
    ((index-- == 0 ? get(value.template emplace<Kinds>()) : void()), ...);
  }

  template <class T>
  void get_field(NamedFields& fields, std::string_view name, T& value) {
    if (const auto packed = fields.take(name)) Unpacker{*packed, format}.get(value);
  }

  template <class T>
  void get_struct(T& value) {
    std::optional<NamedFields> named;
    if (format != PackFormat::positional) named.emplace(*this);
    const auto get_fields = [&](std::string_view names, auto&... fields) {
      ((named ? get_field(*named, take_name(names), fields) : get(fields)), ...);
    };
    value.visit_fields(get_fields);
    if (named && format == PackFormat::strictly_named) named->refuse_the_rest();
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, std::optional<Error>>) {
      if (number() != 0) value = next<ErrorFields>().to_error();
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(std::bit_cast<double>(number()));
    } else if constexpr (MayBeAbsent<T> && requires { value.has_value(); }) {
      if (number() != 0) get(value.emplace());
    } else if constexpr (MayBeAbsent<T>) {
      using Held = std::remove_const_t<typename T::element_type>;
      if (number() != 0) value = std::make_shared<Held>(next<Held>());
    } else if constexpr (IsVariant<T>) {
      get_variant(value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (int64_t left = number(); left > 0; --left) get(value[next<typename T::key_type>()]);
    } else if constexpr (PackedAsNumber<T>) {
      value = static_cast<T>(number());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = string();
    } else if constexpr (requires { value.emplace_back(); }) {
      for (int64_t left = number(); left > 0; --left) get(value.emplace_back());
    } else {
      get_struct(value);
    }
  }
};

template <class... Values>
std::string pack(const Values&... values) {
  Packer packer;
  packer(values...);
  return std::move(packer.bytes);
}

template <class T>
std::string pack_named(const T& value) {
  Packer packer{PackFormat::named};
  packer(value);
  return std::move(packer.bytes);
}

template <class T>
T unpack(std::string_view bytes, PackFormat format = PackFormat::positional) {
  T value{};
  Unpacker{bytes, format}(value);
  return value;
}

}  // namespace kiln
