// The specs that come with Kiln. Each is specs/NAME.yaml or specs/FIELD/NAME.yaml, and is known by its name alone.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// Of the specs that are in no folder. These are the ones with tuned kernels.
inline constexpr std::string_view core_field = "core";

struct BundledSpec {
  std::string name;
  std::string field;
  std::string path;
};

/// The core field first, and then the others in order. This and the next read no spec.
std::vector<BundledSpec> bundled_specs();
std::optional<BundledSpec> find_bundled_spec(std::string_view name);

}  // namespace kiln
