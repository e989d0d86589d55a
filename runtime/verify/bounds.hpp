// How much error an output may have, before any allowance for the problem's conditioning.
#pragma once

#include "select/workload.hpp"
#include "tensor/compare.hpp"

namespace kiln {

struct OutputBound : Bound {
  bool is_default = true;  ///< the spec states neither atol nor rtol
  int64_t mismatches = 0;  ///< the elements that may be beyond it
  double typical = 0;      ///< the size of the expected values, whatever a few huge ones do to their root mean square
};

/// Fewer values than this say little of an output's typical size.
inline constexpr int64_t fewest_typical_values = 16;

/// For a floating-point output, or for its change, whose values are like these.
double default_atol(const Workload& workload, DType dtype, const Array& values);

/// `inputs` has the initial values of the outputs too.
OutputBound bound_for(const Workload& workload, const TensorSpec& output, const Array& expected, const Summary& summary,
                      const Arrays& inputs);

/// Warns if a kernel that writes zeros, copies an input or does nothing would pass.
void warn_if_easily_met(const Bound& bound, const std::string& output, const Array& expected, const Arrays& inputs,
                        Answer& answer);

/// The fraction bits that a right kernel keeps of its operands: those of T, or of the problem's `precision`.
int operand_bits(const Workload& workload);

/// `value` with this many bits after its leading one.
double round_to_bits(double value, int fraction_bits, bool truncate = false);

}  // namespace kiln
