// Where a problem's entries along a dim are independent, as those of a batch are, the reference can be run on a few.
#pragma once

#include "verify/reference.hpp"

namespace kiln {

/// The entries that are kept along some dims, in order.
using KeptEntries = std::vector<Named<std::vector<int64_t>>>;

/// A problem of its own that is made of some entries of a larger one.
class Subset {
 public:
  /// Fails if the spec does not allow these sizes, or if a shape depends on one of the dims in some other way than by
  /// having it as an axis.
  Subset(const Workload& whole, KeptEntries kept);

  [[nodiscard]] const Workload& workload() const { return part_; }

  /// For each axis of a tensor, the entries that are kept; none where all are.
  [[nodiscard]] std::vector<std::vector<int64_t>> entries_of(const std::string& tensor) const;
  [[nodiscard]] Arrays take(const Arrays& whole) const;
  /// `read(to, first, count)` copies elements of the whole tensor.
  [[nodiscard]] Array take(const std::string& tensor, DType dtype,
                           const std::function<void(void*, int64_t, int64_t)>& read) const;

 private:
  std::vector<Tensor> whole_;
  KeptEntries kept_;
  Workload part_;
};

/// The least size from `wanted` on that a dim's range and `multiple_of` allow, or else its present size.
int64_t allowed_size(const Workload& workload, const std::string& dim, int64_t wanted);

/// The dims that are an axis of every output, and so may turn out to be independent.
std::vector<std::string> batch_like_dims(const Workload& workload);

/// Gives a subset's part of the inputs.
using TakeInputs = std::function<Arrays(const Subset&)>;

/// Those along which the reference, when tried on small parts of its inputs, gives each entry's result from that entry
/// alone, wherever it stands.
std::vector<std::string> independent_dims(const Reference& reference, const TakeInputs& take);

/// `count` entries below `extent`: the last, the first, and others that only the seed decides.
std::vector<int64_t> draw_entries(int64_t extent, int64_t count, uint64_t seed);

}  // namespace kiln
