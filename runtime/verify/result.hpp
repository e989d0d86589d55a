#pragma once

#include "select/result.hpp"
#include "tensor/compare.hpp"
#include "verify/diagnosis/diagnosis.hpp"

namespace kiln {

struct OutputReport {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  std::optional<Comparison> comparison;
  Tolerance tolerance;
  std::string file;  ///< where it was written
  int64_t allowed_mismatches = 0;
  bool by_change = false;          ///< it was held to a bound on its change too
  std::optional<int64_t> sampled;  ///< the elements that were compared, if not all

  KILN_FIELDS(name, dtype, shape, comparison, tolerance, file, allowed_mismatches, by_change, sampled)
};

/// How a variant's outputs compare with the reference's.
struct VerifyResult : CompileResult {
  std::optional<uint64_t> seed;
  double input_scale = 1;
  bool checked = false;
  std::string checked_against;
  std::vector<OutputReport> outputs;
  std::vector<Diagnosis> diagnoses;
  std::optional<double> flops;
  double bytes = 0;
  std::string pattern;

  /// The most by any output.
  [[nodiscard]] double tolerance_used() const {
    double most = 0;
    for (const OutputReport& output : outputs)
      most = std::max(most, output.comparison.value_or(Comparison{}).tolerance_used);
    return most;
  }

  KILN_FIELDS_AFTER(CompileResult, seed, input_scale, checked, checked_against, outputs, diagnoses, flops, bytes,
                    pattern)
};

}  // namespace kiln
