// The byte format of cache keys, cache entries and messages to workers. A number is 8 bytes, little-endian; a string
// or a list is its length and then its items; a struct is what its `fields` function visits, in order.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace kiln {

template <class T>
concept PackedAsNumber = std::is_integral_v<T> || std::is_enum_v<T>;

struct Packer {
  std::string bytes;

  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (PackedAsNumber<T>) {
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
  void get(T& value) {
    if constexpr (PackedAsNumber<T>) {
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
