#pragma once

#include "commands/engine.hpp"
#include "commands/options.hpp"
#include "select/workload.hpp"

namespace kiln {

struct BundleResult : Answer {
  struct Part {
    std::string arch;
    int64_t shapes = 0;
    int64_t kernels = 0;
  };

  std::string path;  ///< set once it is written
  int64_t bytes = 0;
  std::vector<Part> parts;
};

/// Writes the spec, and every kernel that `run` or the library needs for some shapes, dtypes and architectures. It
/// needs no GPU.
struct BundleRequest : Request {
  using Result = BundleResult;

  std::vector<std::string> archs;
  std::vector<std::string> dtypes;
  std::vector<std::string> cases;
  std::vector<std::string> ranges;
  std::string output;
  std::optional<int64_t> sm_count;
};

Options options_of(BundleRequest& request);
void perform(const BundleRequest& request, Engine& engine, BundleResult& result);

}  // namespace kiln
