#include "service/api/catalog.hpp"

#include "base/text.hpp"
#include "commands/new.hpp"
#include "commands/request_files.hpp"
#include "os/files.hpp"
#include "spec/bundled.hpp"

namespace kiln {
namespace {

Catalog::Entry read_entry(const std::string& reference, SentFiles files, const Limits& limits) {
  const Spec spec = load_spec(reference, limits);
  if (!spec.problem.reference && !spec.problem.verify) {
    reject({reference}, "a problem for candidates needs a 'reference' or 'verify': they could read expected files");
  }
  const NewResult starter = draft_candidate(std::string(candidate_name), spec, reference);
  return {spec.name, spec, reference, std::move(files), starter.files.at(0).value, starter.files.at(1).value};
}

}  // namespace

Catalog::Catalog(const std::vector<std::string>& paths, const Limits& limits) {
  for (const std::string& path : paths) {
    const std::string absolute = path_in(real_path("."), path);
    Entry entry = read_entry(absolute, files_to_send({.spec = absolute, .limits = limits}), limits);
    if (find_named(given_, entry.name) != nullptr ||
        find_bundled_spec(entry.name).value_or(BundledSpec{}).field == core_field) {
      reject({absolute}, "there is already a problem named '{}'; give this one a 'name'", entry.name);
    }
    given_.push_back(std::move(entry));
  }
}

const Catalog::Entry* Catalog::find(std::string_view name) const {
  if (const Entry* entry = find_named(given_, name)) return entry;
  const auto bundled = find_bundled_spec(name);
  if (!bundled) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (!bundled_.contains(bundled->name)) bundled_.emplace(bundled->name, read_entry(bundled->name, {}, {}));
  return &bundled_.at(bundled->name);
}

const Catalog::Entry& Catalog::at(std::string_view name) const {
  if (const Entry* entry = find(name)) return *entry;
  name = name.substr(0, 64);
  std::vector<std::string> names = names_of(given_);
  for (const BundledSpec& bundled : bundled_specs()) names.push_back(bundled.name);
  reject({}, "unknown problem '{}'{}", name, suggestion(name, names));
}

std::vector<Spec> Catalog::specs() const {
  std::vector<Spec> all;
  for (const BundledSpec& bundled : bundled_specs()) {
    if (find_named(given_, bundled.name) == nullptr) all.push_back(at(bundled.name).spec);
  }
  for (const Entry& entry : given_) all.push_back(entry.spec);
  return all;
}

}  // namespace kiln
