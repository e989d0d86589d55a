#include "service/api/catalog.hpp"

#include "base/text.hpp"
#include "commands/new.hpp"
#include "commands/request_files.hpp"
#include "os/files.hpp"

namespace kiln {

Catalog::Catalog(const std::vector<std::string>& paths, const Limits& limits) {
  for (const std::string& name : bundled_spec_names()) add(name, {}, {});
  for (const std::string& path : paths) {
    const std::string absolute = path_in(real_path("."), path);
    add(absolute, files_to_send({.spec = absolute, .limits = limits}), limits);
  }
}

void Catalog::add(const std::string& reference, SentFiles files, const Limits& limits) {
  Spec spec = load_spec(reference, limits);
  if (find(spec.name) != nullptr)
    reject({reference}, "there is already a problem named '{}'; give this one a 'name'", spec.name);
  if (!spec.problem.reference && !spec.problem.verify) {
    reject({reference}, "a problem for candidates needs a 'reference' or 'verify': they could read expected files");
  }
  const NewResult starter = draft_candidate(std::string(candidate_name), spec, reference);
  entries_.push_back(
      {spec.name, spec, reference, std::move(files), starter.files.at(0).value, starter.files.at(1).value});
}

const Catalog::Entry* Catalog::find(std::string_view name) const { return find_named(entries_, name); }

const Catalog::Entry& Catalog::at(std::string_view name) const {
  if (const Entry* entry = find(name)) return *entry;
  name = name.substr(0, 64);
  reject({}, "unknown problem '{}'{}", name, suggestion(name, names_of(entries_)));
}

std::vector<Spec> Catalog::specs() const {
  std::vector<Spec> all;
  for (const Entry& entry : entries_) all.push_back(entry.spec);
  return all;
}

}  // namespace kiln
