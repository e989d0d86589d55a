#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "spec/value.hpp"

namespace kiln {

struct Term {
  enum class Kind {
    constant,
    name,
    call,       ///< a function or an operator, named by `text`
    subscript,  ///< the tensor `text`, with an index or a range for each operand
    range,      ///< start, stop and step, each of which may be `omitted`
    omitted,
  };

  Kind kind = Kind::omitted;
  std::string text;
  Value value;
  std::vector<Term> operands;
};

Value evaluate(const Term& term, const Scope& scope);

/// A parsed expression that knows where it was written, so that its errors can say so.
class Expression {
 public:
  Expression() = default;
  Expression(std::string text, Location where, const Limits& limits);
  explicit Expression(const Value& constant);

  /// False for an optional key that was left out.
  explicit operator bool() const { return root_ != nullptr; }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Location& where() const { return where_; }
  [[nodiscard]] const Term& root() const { return *root_; }

  /// The names that it reads, without those of functions.
  [[nodiscard]] std::vector<std::string> names() const;

  [[nodiscard]] Value value(const Scope& scope) const;
  [[nodiscard]] int64_t integer(const Scope& scope) const;
  [[nodiscard]] double number(const Scope& scope) const;
  /// A condition that was left out holds.
  [[nodiscard]] bool holds(const Scope& scope) const;

  /// Runs `work`, adding this expression's text and place to an error from it.
  template <class Work>
  decltype(auto) with_context(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      if (!error.where.file.empty()) throw;
      reject(where_, "in '{}': {}", text_.size() > 80 ? text_.substr(0, 77) + "..." : text_, error.what());
    }
  }

 private:
  std::string text_;
  Location where_;
  std::shared_ptr<const Term> root_;
};

/// Fails unless `name` is a function that takes this many arguments.
void check_call(const std::string& name, size_t arguments);

}  // namespace kiln
