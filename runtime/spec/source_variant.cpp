#include "spec/source_variant.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "os/embedded.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

std::string yaml_string(const std::string& text) {
  return '"' + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n") + '"';
}

std::string yaml_strings(std::vector<std::string> items) {
  std::ranges::transform(items, items.begin(), yaml_string);
  return "[" + join(items) + "]";
}

}  // namespace

Spec with_source_variant(const Spec& spec, const SourceRequest& source, const std::vector<std::string>& settings,
                         const Limits& limits) {
  const std::string text = read_text(source.path, {limits.source_bytes, "--max-source-bytes"}, limits.trust);
  std::vector<std::string> params;
  for (const std::string& name : std::set(settings.begin(), settings.end())) {
    const bool is_known =
        find_named(spec.problem.dims, name) != nullptr || find_named(spec.problem.scalars, name) != nullptr;
    if (!is_known && is_identifier(name) && contains(text, name)) params.push_back(name + ": 0");
  }
  // The new spec has no folder, so that its paths are as they were given.
  const std::string name = base_name(source.path);
  std::vector<Named<std::string>> files = spec.files;
  files.push_back(
      {name, kiln::format("{{problem: {}, variants: {{{}: {{params: {{{}}}, steps: [{{call: {}, source: {}, "
                          "include_dirs: {}, options: {}}}]}}}}}}",
                          yaml_string(spec.name), yaml_string(name), join(params), yaml_string(source.function),
                          yaml_string(source.path), yaml_strings(source.include_dirs), yaml_strings(source.options))});
  Spec extended = parse_spec(files, limits);
  extended.path = spec.path;
  return extended;
}

}  // namespace kiln
