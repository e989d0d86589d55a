// What a Python file's names stand for, as far as that can be told without running it.
#pragma once

#include <map>
#include <optional>

#include "source/python_tokens.hpp"

namespace kiln {

class PythonNames {
 public:
  /// It keeps views of the statements. `self.x` and `x` are one name.
  explicit PythonNames(std::span<const PythonStatement> statements);

  /// The expressions whose sum the name is where it stands. Nothing if it has no value, or one that depends on how the
  /// file runs.
  [[nodiscard]] std::optional<std::vector<PythonTokens>> terms_of(const PythonToken& name) const;

 private:
  enum class Effect { sets, adds, hides, unknown };

  struct Assignment {
    Effect effect;
    PythonTokens value;
    int line;       ///< on which the statement ends
    int block_end;  ///< code before this line runs only after the statement has
  };

  void read_parameters(PythonTokens head, int block_end, int body_end);
  void read(PythonTokens tokens, int block_end);

  std::map<std::string, std::vector<Assignment>> assignments_;
};

}  // namespace kiln
