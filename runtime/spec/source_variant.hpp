// `--source` is short for a spec that names the problem and has one `call` step.
#pragma once

#include "spec/spec.hpp"

namespace kiln {

struct SourceRequest {
  std::string path;
  std::string function;  ///< empty to leave the choice to Kiln
  std::vector<std::string> include_dirs;
  std::vector<std::string> options;

  KILN_FIELDS(path, function, include_dirs, options)
};

/// The spec with a variant that calls the source's launcher, in place of its own. Each of `settings` that the problem
/// lacks and the source mentions becomes a param.
Spec with_source_variant(const Spec& spec, const SourceRequest& source, const std::vector<std::string>& settings,
                         const Limits& limits);

}  // namespace kiln
