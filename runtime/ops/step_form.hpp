#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace kiln {

class StepContext;

/// One key of a library step in a spec.
struct StepKey {
  enum class Kind {
    operand,  // a tensor or a slice that is read; required
    result,   // one that is written; required
    number,   // an expression
    word,     // one of `choices`
  };

  std::string_view name;
  Kind kind;
  std::string_view choices;  ///< separated by spaces; the first is the default
};

/// How a library step is written in a spec, and how it becomes calls.
struct StepForm {
  std::string_view name;
  std::vector<StepKey> keys;
  /// Checks the shapes, and emits the calls.
  void (*emit_calls)(StepContext& step);
};

}  // namespace kiln
