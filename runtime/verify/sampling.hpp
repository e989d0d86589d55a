// Checks of problems whose reference is too large or too slow to run whole.
#pragma once

#include "verify/output_checker.hpp"

namespace kiln {

/// Whether the reference may take long enough for a trial on a sample to be worth its cost.
bool may_be_slow(const Workload& workload, const Plan& reference, std::optional<double> flops);

/// About a 64th of the entries along these independent dims, up to `most_entries` of them together, or fewer if the
/// reference needs more than `bytes` for them. Null if it does for a single entry.
std::shared_ptr<const Sample> draw_sample(const Reference& whole, const std::vector<std::string>& dims, int64_t bytes,
                                          int64_t most_entries, uint64_t seed);

/// A subset's part of a tensor that is at `address` on a device.
Array take_from_device(const Subset& subset, const Tensor& tensor, Device& device, Address address);

/// How many times larger the whole problem is.
double scale_of(const Sample& sample, const Workload& whole);

}  // namespace kiln
