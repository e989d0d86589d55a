#include <cmath>

#include "report/json_parts.hpp"

namespace kiln {
namespace {

/// JSON has no numbers for these.
OrderedJson element_value(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

}  // namespace

OrderedJson diagnosis_json(const Diagnosis& diagnosis) {
  OrderedJson json{{"output", diagnosis.output},
                   {"elements", diagnosis.elements},
                   {"wrong_elements", diagnosis.wrong},
                   {"findings", OrderedJson::array()},
                   {"worst", OrderedJson::array()}};
  for (const Finding& finding : diagnosis.findings) {
    json["findings"].push_back({{"kind", finding.kind}, {"text", finding.text}, {"is_cause", finding.is_cause}});
  }
  for (const WrongElement& element : diagnosis.worst) {
    json["worst"].push_back({{"index", element.index},
                             {"got", element.is_unwritten ? "unwritten" : element_value(element.got)},
                             {"expected", element_value(element.expected)}});
  }
  return json;
}

OrderedJson check_json(const Check& check) {
  OrderedJson json{{"variant", check.variant},
                   {"passed", check.passed},
                   {"shapes", check.shapes},
                   {"tolerance_used", check.tolerance_used},
                   {"skipped", check.skipped}};
  if (!check.why_not_run.empty()) json["why_not_run"] = check.why_not_run;
  if (check.emulated > 0) json["emulated_trials"] = check.emulated;
  if (!check.sanitized.empty()) json["sanitized"] = check.sanitized;
  if (check.failure) json["failure"] = result_json(*check.failure);
  if (check.smallest) json["smallest"] = result_json(*check.smallest);
  if (!check.replay.empty()) json["replay"] = check.replay;
  return json;
}

}  // namespace kiln
