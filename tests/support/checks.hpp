#pragma once

#include "base/error.hpp"
#include "base/text.hpp"
#include "support/basics.hpp"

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

}  // namespace kiln::test
