#pragma once

#include "base/text.hpp"
#include "select/workload.hpp"
#include "verify/device_generator.hpp"
#include "verify/guarded_program.hpp"
#include "verify/request.hpp"

namespace kiln {

/// Makes a workload's inputs from a seed, and the initial values of the outputs that have them.
class InputSource {
 public:
  /// `prepare` is null if the problem has no such plan.
  InputSource(const Workload& workload, const VerifyRequest& request, const Program* prepare, Builder& builder,
              Device& device);

  [[nodiscard]] Arrays make(uint64_t seed) const { return make(seed, {request_.input_scale, request_.pattern}); }
  [[nodiscard]] Arrays make(uint64_t seed, Variation variation) const;

  /// The tensors whose values depend on the seed.
  [[nodiscard]] std::vector<std::string> generated() const { return names_of(generated_); }
  /// False if files decide all the values, or if expected files hold for one seed only.
  [[nodiscard]] bool can_vary() const { return !generated_.empty() && workload_.expected.empty(); }

  /// Whether `DeviceGenerator` can make the values that `make` does.
  [[nodiscard]] bool suits_device() const;
  /// Gives a loaded program the values for `seed`. On a GPU they are made there, which takes microseconds.
  void reload(GuardedProgram& guarded, uint64_t seed);
  /// Frees the device memory that `reload` took.
  void release() { staging_.reset(), staged_seed_.reset(), on_host_.clear(); }

 private:
  struct Generated {
    std::string name;
    const Tensor* tensor;
    const InitSpec* init;
  };

  void generate_in(GuardedProgram& guarded, uint64_t seed);

  const Workload& workload_;
  const VerifyRequest& request_;
  const Program* prepare_;
  Builder& builder_;
  Device& device_;
  std::vector<Generated> generated_;
  std::optional<DeviceGenerator> generator_;
  // The last values that `reload` made: after `prepare` on the device, or else in main memory.
  std::optional<uint64_t> staged_seed_;
  std::optional<GuardedProgram> staging_;
  Arrays on_host_;
};

}  // namespace kiln
