// What every function of the C interface does on the way in and out.
#pragma once

#include <algorithm>
#include <cstring>

#include "capi/session.hpp"
#include "kiln/kiln.h"

struct kiln_runtime {
  std::shared_ptr<kiln::Session> session;
};

namespace kiln {

kiln_status report_error(const Error& failure, kiln_error** error) noexcept;

/// Runs `work`, turning what it throws into a status and an error.
template <class Work>
kiln_status guarded(kiln_error** error, const Work& work) noexcept {
  if (error != nullptr) *error = nullptr;
  const std::optional<Error> failure = attempt(work);
  return failure ? report_error(*failure, error) : KILN_OK;
}

template <class T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) reject({}, "'{}' is null", name);
  return *pointer;
}

inline std::string_view required_text(const char* text, std::string_view name) { return &required(text, name); }

template <class T>
std::span<const T> required_items(const T* items, size_t count, std::string_view name) {
  return count == 0 ? std::span<const T>() : std::span(&required(items, name), count);
}

/// The same as `guarded` for work that makes a handle, which stays null after a failure.
template <class Made, class Work>
kiln_status making(Made** made, kiln_error** error, const Work& work) noexcept {
  return guarded(error, [&] {
    required(made, "the result") = nullptr;
    *made = new Made(work());  // NOLINT(bugprone-unhandled-exception-at-new): `guarded` catches it
  });
}

/// A struct from a caller who may have been built with an earlier or a later header. Null is all defaults.
template <class Sized>
Sized read_sized(const Sized* given) {
  Sized known{};
  if (given == nullptr) return known;
  if (given->size < sizeof given->size) reject({}, "a struct's 'size' must be set to its sizeof");
  std::memcpy(&known, given, std::min(given->size, sizeof known));
  const auto* bytes = reinterpret_cast<const char*>(given);
  for (size_t i = sizeof known; i < given->size; ++i) {
    if (bytes[i] != 0)
      fail(Status::unsupported, {}, "a struct sets a field that Kiln {} does not have", kiln_version());
  }
  return known;
}

template <class Sized>
void write_sized(Sized known, Sized* wanted) {
  if (required(wanted, "info").size < sizeof known.size) reject({}, "a struct's 'size' must be set to its sizeof");
  known.size = wanted->size;
  std::memcpy(wanted, &known, std::min(known.size, sizeof known));
}

std::optional<DType> dtype_from(kiln_dtype dtype);
KernelSource source_from(const kiln_source& given);

}  // namespace kiln
