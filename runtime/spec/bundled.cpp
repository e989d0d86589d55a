#include "spec/bundled.hpp"

#include <algorithm>

#include "os/embedded.hpp"

namespace kiln {
namespace {

constexpr std::string_view specs_folder = "specs/";

/// Empty for a file that is no spec.
std::string_view spec_name_of(std::string_view path) {
  if (!path.starts_with(specs_folder)) return {};
  path.remove_prefix(path.rfind('/') + 1);
  return path.substr(0, path.rfind('.'));
}

BundledSpec bundled_at(std::string_view path) {
  const std::string_view rest = path.substr(specs_folder.size());
  const size_t slash = rest.find('/');
  return {std::string(spec_name_of(path)), std::string(slash == rest.npos ? core_field : rest.substr(0, slash)),
          embedded_path(path)};
}

}  // namespace

std::vector<BundledSpec> bundled_specs() {
  std::vector<BundledSpec> all;
  for (const EmbeddedFile& file : embedded_files()) {
    if (!spec_name_of(file.name).empty()) all.push_back(bundled_at(file.name));
  }
  std::ranges::sort(all, {}, [](const BundledSpec& each) { return std::pair(each.field != core_field, each.path); });
  return all;
}

std::optional<BundledSpec> find_bundled_spec(std::string_view name) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (!name.empty() && spec_name_of(file.name) == name) return bundled_at(file.name);
  }
  return std::nullopt;
}

}  // namespace kiln
