// The byte format of cache keys, cache entries and messages to workers. A number is 8 bytes, little-endian; a string
// or a list is its length and then its items; a struct is what its `fields` function, or a free `wire_fields`, visits.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.hpp"

namespace kiln {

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

struct Packer {
  std::string bytes;

  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (requires { wire_fields(value, *this); }) {
      wire_fields(value, *this);
    } else if constexpr (std::is_floating_point_v<T>) {
      put(std::bit_cast<int64_t>(double{value}));
    } else if constexpr (MayBeAbsent<T>) {
      put(static_cast<bool>(value));
      if (value) put(*value);
    } else if constexpr (IsVariant<T>) {
      put(value.index());
      std::visit([this](const auto& held) { this->put(held); }, value);
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (PackedAsNumber<T>) {
      const auto number = static_cast<int64_t>(value);
      bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      put(std::string_view(value).size());
      bytes.append(value);
    } else if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else {
      T::fields(value, *this);
    }
  }
};

struct Unpacker {
  std::string_view rest;

  template <class... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest.size()) fail(Status::environment_error, {}, "a packed record is cut short");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  int64_t number() {
    int64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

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
  void get(T& value) {
    if constexpr (requires { wire_fields(value, *this); }) {
      wire_fields(value, *this);
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(std::bit_cast<double>(number()));
    } else if constexpr (MayBeAbsent<T> && requires { value.has_value(); }) {
      if (number() != 0) value = next<typename T::value_type>();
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
      value = take(number());
    } else if constexpr (requires { value.emplace_back(); }) {
      for (int64_t left = number(); left > 0; --left) get(value.emplace_back());
    } else {
      T::fields(value, *this);
    }
  }
};

template <class... Fields>
std::string pack(const Fields&... fields) {
  Packer packer;
  packer(fields...);
  return std::move(packer.bytes);
}

template <class T>
T unpack(std::string_view bytes) {
  T value{};
  Unpacker{bytes}(value);
  return value;
}

}  // namespace kiln
