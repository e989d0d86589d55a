// What is wrong with an output, worked out from the data alone. A finding is a statement that was tested on every
// element that it speaks of; where chance could explain a match, there is none.
#pragma once

#include "base/fields.hpp"
#include "tensor/compare.hpp"

namespace kiln {

struct Finding {
  std::string kind;  ///< part of the public contract
  std::string text;
  bool is_cause = true;   ///< false if it says only where the errors lie, or how large they are
  bool is_exact = false;  ///< if an edit of the reference gives the same output, with no number fitted to it

  KILN_FIELDS(kind, text, is_cause, is_exact)
};

struct WrongElement {
  Shape index;
  double got = 0;
  double expected = 0;
  bool is_unwritten = false;
  std::string got_text;  ///< with every digit of an integer, which a double may not hold
  std::string expected_text;

  KILN_FIELDS(index, got, expected, is_unwritten, got_text, expected_text)
};

/// The output seen as a matrix, and cut into cells.
struct ErrorMap {
  int64_t rows = 0;
  int64_t columns = 0;
  std::string row_axes;
  std::string column_axes;
  std::vector<std::vector<float>> cells;  ///< the share of each that is wrong

  KILN_FIELDS(rows, columns, row_axes, column_axes, cells)
};

struct Diagnosis {
  std::string output;
  int64_t elements = 0;
  int64_t wrong = 0;
  std::vector<WrongElement> worst;
  std::vector<Finding> findings;  ///< causes first
  ErrorMap map;

  KILN_FIELDS(output, elements, wrong, worst, findings, map)
};

struct WrongOutput {
  std::string output;
  Array got;
  Array expected;
  Bound bound;
  Comparison comparison;
  uint8_t integer_poison = 0;
  bool is_ill_conditioned = false;
  std::vector<std::string> axes;  ///< each extent as the spec writes it
  std::optional<Array> initial;   ///< of an output that is read as well as written
  /// If the arrays are a sample: for each axis, the entries that they have, or none where they have all.
  std::vector<std::vector<int64_t>> sampled_entries;

  /// An element's indices in the whole output.
  [[nodiscard]] Shape index_of(int64_t at) const;
};

/// "'y' is wrong in 3 of 8 elements; the worst, at [5], is 1 and should be 2".
std::string describe(const WrongOutput& wrong_output);

Diagnosis diagnose(const WrongOutput& wrong_output);

}  // namespace kiln
