#pragma once

#include "evaluate/request.hpp"
#include "evaluate/result.hpp"

namespace kiln {

/// Answers requests, keeping the cache and the devices warm between them. A failure comes back in the result.
class Engine {
 public:
  Engine(Compiler& compiler, std::string cache_folder) : compiler_(compiler), cache_(std::move(cache_folder)) {}

  /// Specialises, compiles or reuses, launches, checks and times.
  Result run(const Request& request);

  /// Specialises and compiles. It needs no GPU.
  Result compile(const Request& request);

 private:
  Result answer(const std::function<void(Result&)>& work);
  const Toolkit& toolkit();
  Builder& builder();
  Device& device(const std::string& id);

  Compiler& compiler_;
  Cache cache_;
  std::optional<Toolkit> toolkit_;
  std::optional<Builder> builder_;
  std::map<std::string, std::unique_ptr<Device>> devices_;
};

}  // namespace kiln
