// What a generated kernel computes, in a form that can still be fused with others.
//
// A formula is a C++ expression. Each operand has a letter, and for the operand `a` a formula may use:
//
//   a      its element, converted to `C`, which is the type to compute in
//   a_int  its element as a 64-bit integer
//   a_ptr  the address of its element, from which the formula may read anywhere in that tensor
//
// It may call the functions of kernel_sources/tensor_operations/formulas.cuh.
#pragma once

#include "trace/datum.hpp"

namespace kiln {

/// The `tensor` of a view that needs no memory: its element at a point is that point's offset.
inline constexpr size_t index_tensor = SIZE_MAX;

/// A number, a view, or a formula over other terms.
struct LoopTerm {
  char name = 'a';
  Datum value;
  std::string formula;
  DType dtype = DType::f32;   ///< `C` is the type to compute this one in
  DType stored = DType::f32;  ///< the formula's value is rounded to it
  std::vector<LoopTerm> operands;
};

struct Reduction {
  std::string_view combine;   ///< of `u` and `v`
  std::string_view identity;  ///< a `C`
  bool needs_terms = false;   ///< whether an empty row is an error
};

inline constexpr Reduction sum_reduction{"u + v", "0"};
inline constexpr Reduction product_reduction{"u * v", "1"};
// NaN wins in these two.
inline constexpr Reduction max_reduction{"u != u || u > v ? u : v", "kiln::lowest<C>()", true};
inline constexpr Reduction min_reduction{"u != u || u < v ? u : v", "kiln::highest<C>()", true};

/// One reduction of each row. Later formulas know its result by its name.
struct Pass {
  char name = 'x';
  Reduction reduction;
  std::string formula = "a";
  std::string finish;     ///< what the result is replaced by. It may use only results and numbers
  bool is_index = false;  ///< whether it combines 64-bit integers, and not `C`
};

struct Loop {
  enum class Kind {
    map,      // stores the formula at each point
    scatter,  // runs it as a statement, which writes through `out_ptr`
    reduce,   // makes the passes, and stores the formula for each row
    rows,     // makes the passes, and stores the formula at each point
    scan,     // stores the running value of the one pass
  };

  Kind kind = Kind::map;
  View out;  ///< this and all the views among the terms have one shape
  LoopTerm term;
  std::vector<Pass> passes;
  std::vector<bool> is_reduced;  ///< the axes along a row
  int64_t parts = 1;             ///< the blocks that share a row; their results lie next to one another
  std::string label;

  /// Whether any of its own formulas has this word.
  [[nodiscard]] bool mentions(std::string_view word) const;
};

bool mentions(std::string_view formula, std::string_view word);

}  // namespace kiln
