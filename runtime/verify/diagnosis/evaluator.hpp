// Computes single elements of the reference's outputs from its text, and only what they depend on. So a thousand edited
// references can be tried at any size, with no compiler and no risk to the device.
#pragma once

#include <atomic>
#include <unordered_map>

#include "plan/plan.hpp"
#include "tensor/array.hpp"
#include "verify/diagnosis/map_code.hpp"

namespace kiln {

/// A reference whose steps are all maps, or can be written as maps.
struct ReferenceCode {
  /// Fails if it has any other step. `scope` has the temps too.
  ReferenceCode(const PlanSpec& plan, Scope scope_with_temps);

  /// Parses the maps again after a change to the prelude, the maps or the scope.
  void parse();

  Scope scope;
  Snippet prelude;
  std::vector<MapSpec> maps;
  std::vector<std::shared_ptr<const MapCode>> trees;
};

/// What a read beyond the end of an axis gives.
enum class Padding : uint8_t { zero, nearest, next_row, wrapped, mirrored, nan };

class Evaluator {
 public:
  struct Options {
    Padding padding = Padding::zero;
    bool has_float_range = false;                  ///< functions overflow and underflow as they do in float
    double most_passes = HUGE_VAL;                 ///< of loops, for each element
    std::atomic<int64_t>* total_passes = nullptr;  ///< that it adds its own to
  };

  /// Both must outlive it.
  Evaluator(const ReferenceCode& reference, const Arrays& inputs, const Options& options);

  /// NaN if nothing writes it. Fails beyond the options' limits.
  double value(const std::string& output, int64_t position);

  bool has_read_outside = false;
  double passes = 0;  ///< for the last element

 private:
  class Frame;
  /// What a map has written so far.
  struct Written {
    std::map<size_t, std::vector<int>> axes;  ///< by tensor: the axis that each of the map's indices always is, or -1
    std::map<size_t, std::unordered_map<int64_t, double>> values;
    std::unordered_map<int64_t, bool> is_done;  ///< by point
  };

  /// An element as the first `steps` maps leave it.
  double value_after(size_t steps, size_t tensor, int64_t position);
  void run_points_that_write(size_t step, size_t tensor, int64_t position);
  void count_pass();

  const ReferenceCode& reference_;
  Options options_;
  int64_t all_passes_ = 0;
  std::vector<const Array*> inputs_;  ///< by tensor, or null
  std::vector<Written> written_;      ///< by step
};

}  // namespace kiln
