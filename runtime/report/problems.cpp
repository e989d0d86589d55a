// What `list` prints.
#include "base/text.hpp"
#include "report/json.hpp"
#include "report/json_parts.hpp"
#include "report/layout.hpp"
#include "report/text.hpp"
#include "spec/bundled.hpp"

namespace kiln {
namespace {

/// Empty unless the spec is a bundled one.
std::string field_of(const Spec& spec) {
  const auto bundled = find_bundled_spec(spec.name);
  return bundled && bundled->path == spec.path ? bundled->field : "";
}

std::vector<std::string> variant_names(const Spec& spec) {
  return names_of(spec.variants.empty() ? spec.inherited : spec.variants);
}

std::string tensors_text(const std::vector<TensorSpec>& tensors) {
  std::vector<std::string> texts;
  for (const TensorSpec& tensor : tensors) {
    std::vector<std::string> extents;
    for (const Expression& extent : tensor.shape) extents.push_back(extent.text());
    texts.push_back(
        kiln::format("{}[{}]{}", tensor.name, join(extents), tensor.dtype ? " " + tensor.dtype.text() : ""));
  }
  return join(texts);
}

std::string problem_in_full(const Spec& spec) {
  std::vector<std::string> dims;
  for (const DimSpec& dim : spec.problem.dims) dims.push_back(kiln::format("{}={}", dim.name, dim.value.text()));
  std::vector<std::string> scalars;
  for (const ScalarSpec& scalar : spec.problem.scalars)
    scalars.push_back(kiln::format("{}={}", scalar.name, scalar.value.text()));
  std::vector<std::string> dtypes;
  for (const DType dtype : spec.problem.dtypes) dtypes.emplace_back(name_of(dtype));
  std::string text = kiln::format("{}{}{}\n", spec.name, spec.description.empty() ? "" : ": ", spec.description);
  const auto add = [&](std::string_view label, const std::string& row) {
    if (!row.empty()) add_rows(text, label, {row});
  };
  add("origin", spec.origin);
  add("dims", join(dims, " "));
  add("scalars", join(scalars, " "));
  add("dtypes", join(dtypes));
  add("inputs", tensors_text(spec.problem.inputs));
  add("outputs", tensors_text(spec.problem.outputs));
  add("variants", join(variant_names(spec)));
  add("cases", join(names_of(spec.cases)));
  return text;
}

}  // namespace

std::string to_text(const std::vector<Spec>& specs) {
  if (specs.size() == 1) return printable(problem_in_full(specs[0]));
  std::vector<Named<std::vector<std::vector<std::string>>>> tables;
  for (const Spec& spec : specs) {
    if (tables.empty() || tables.back().name != field_of(spec)) tables.push_back({field_of(spec), {}});
    tables.back().value.push_back({spec.name, spec.description});
  }
  std::vector<std::string> groups;
  for (const auto& [field, rows] : tables)
    groups.push_back((field.empty() ? "others" : field) + "\n" + format_table(rows, "<<"));
  return printable(join(groups, "\n"));
}

std::string to_json(const std::vector<Spec>& specs) {
  OrderedJson list = OrderedJson::array();
  for (const Spec& spec : specs) {
    OrderedJson json{{"name", spec.name},
                     {"description", spec.description},
                     {"dims", names_of(spec.problem.dims)},
                     {"scalars", names_of(spec.problem.scalars)},
                     {"inputs", names_of(spec.problem.inputs)},
                     {"outputs", names_of(spec.problem.outputs)},
                     {"variants", variant_names(spec)},
                     {"cases", names_of(spec.cases)}};
    for (const DType dtype : spec.problem.dtypes) json["dtypes"].push_back(name_of(dtype));
    if (spec.baseline) json["baseline"] = spec.baseline->name;
    if (const std::string field = field_of(spec); !field.empty()) json["field"] = field;
    if (!spec.origin.empty()) json["origin"] = spec.origin;
    list.push_back(json);
  }
  return dump_report(Status::ok, {{"problems", list}});
}

}  // namespace kiln
