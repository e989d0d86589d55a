#pragma once

#include <doctest/doctest.h>

#include <ostream>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"

#define CHECK_HAS(text, part)                \
  do {                                       \
    const std::string whole_text(text);      \
    INFO(whole_text);                        \
    CHECK(kiln::contains(whole_text, part)); \
  } while (false)

namespace kiln::test {

/// "file:line: message" for the error that `work` throws, or "no error".
template <class Work>
std::string error_from(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return to_string(error.where) + ": " + error.what();
  }
  return "no error";
}

/// A file of the source tree: the current folder's if it is one, so that tests built elsewhere still find theirs.
std::string source_path(const std::string& relative);

}  // namespace kiln::test
