// JSON for the commands that look after the machine and its files: bundle, cache, doctor and new.
#include "base/text.hpp"
#include "report/json.hpp"
#include "report/json_parts.hpp"

namespace kiln {

std::string to_json(const BundleResult& report) {
  OrderedJson json = answer_json(report);
  if (!report.path.empty()) json.update({{"file", report.path}, {"bytes", report.bytes}});
  json["targets"] = OrderedJson::array();
  for (const auto& [arch, shapes, kernels] : report.parts) {
    json["targets"].push_back({{"arch", arch}, {"shapes", shapes}, {"kernels", kernels}});
  }
  json.update({{"notes", report.notes}, {"warnings", report.warnings}});
  return dump_report(report.status(), json);
}

std::string to_json(const NewResult& draft) {
  return dump_report(draft.status(), {{"files", names_of(draft.files)}, {"notes", draft.notes}});
}

std::string to_json(const CacheResult& report) {
  OrderedJson json = answer_json(report);
  json.update({{"folder", report.settings.folder},
               {"max_bytes", report.settings.max_bytes},
               {"entries", report.entries},
               {"bytes", report.bytes},
               {"tuning_records", report.tuning_records},
               {"removed_entries", report.removed.entries},
               {"removed_bytes", report.removed.bytes}});
  if (report.action == CacheAction::list || report.action == CacheAction::verify) {
    OrderedJson& rows = json[report.action == CacheAction::list ? "kernels" : "damaged"] = OrderedJson::array();
    for (const auto& [key, kernel, bytes, idle_seconds] : report.rows) {
      rows.push_back({{"key", key}, {"name", kernel}, {"bytes", bytes}, {"idle_seconds", idle_seconds}});
    }
  }
  return dump_report(report.status(), json);
}

std::string to_json(const DoctorResult& result) {
  OrderedJson json = answer_json(result);
  for (const auto& [name, ok, detail, remedy] : result.findings) {
    json["checks"][name] = {{"ok", ok}, {"detail", detail}};
    if (!ok) json["checks"][name]["remedy"] = remedy;
  }
  return dump_report(result.status(), json);
}

}  // namespace kiln
