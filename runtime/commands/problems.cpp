#include "commands/problems.hpp"

#include <algorithm>
#include <set>

#include <boost/algorithm/string/predicate.hpp>

#include "base/text.hpp"
#include "spec/bundled.hpp"

namespace kiln {

Options options_of(ProblemFilter& filter) {
  return {{"--field", "", &filter.fields, "Only the problems of these fields", {.takes_commas = true}},
          {"--match", "", &filter.match, "Only those with this text in their name, description or origin"}};
}

std::vector<Spec> bundled_problems(const ProblemFilter& filter) {
  const std::vector<BundledSpec> all = bundled_specs();
  std::set<std::string> fields;
  for (const BundledSpec& each : all) fields.insert(each.field);
  for (const std::string& field : filter.fields) {
    if (!fields.contains(field))
      reject({}, "unknown field '{}'{}", field, suggestion(field, {fields.begin(), fields.end()}));
  }
  std::vector<Spec> chosen;
  for (const BundledSpec& each : all) {
    if (!filter.fields.empty() && std::ranges::count(filter.fields, each.field) == 0) continue;
    Spec spec = load_spec(each.name, {});
    if (boost::icontains(join({spec.name, spec.description, spec.origin}, "\n"), filter.match))
      chosen.push_back(std::move(spec));
  }
  if (chosen.empty()) reject({}, "no problem matches '{}'", filter.match);
  return chosen;
}

}  // namespace kiln
