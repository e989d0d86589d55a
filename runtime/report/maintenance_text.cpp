// Text for the commands that look after the machine and its files: bundle, cache, doctor and new.
#include "base/text.hpp"
#include "report/layout.hpp"
#include "report/text.hpp"

namespace kiln {
namespace {

std::string format_age(double seconds) {
  if (seconds < 120) return kiln::format("{:.0f} s", seconds);
  if (seconds < 7200) return kiln::format("{:.0f} min", seconds / 60);
  return seconds < 172800 ? kiln::format("{:.0f} h", seconds / 3600) : kiln::format("{:.0f} days", seconds / 86400);
}

}  // namespace

std::string to_text(const BundleResult& report) {
  if (report.path.empty()) return "";
  std::string text = kiln::format("{}\n", report.spec);
  for (const auto& [arch, shapes, kernels] : report.parts) {
    add_rows(text, arch, {kiln::format("{} for {}", count_of(kernels, "kernel"), count_of(shapes, "shape"))});
  }
  add_rows(text, "wrote", {kiln::format("{}, {}", report.path, format_bytes(report.bytes))});
  add_rows(text, "note", report.notes);
  add_rows(text, "warning", report.warnings);
  return printable(text + "ok\n");
}

std::string to_text(const NewResult& draft) {
  std::string text;
  add_rows(text, "wrote", names_of(draft.files));
  add_rows(text, "note", draft.notes);
  add_rows(text, "next", {"kiln run " + draft.files.front().name});
  return printable(text);
}

std::string to_text(const CacheResult& report) {
  if (report.error) return "";
  std::vector<std::vector<std::string>> rows{{"key", "size", "unused for", "kernel"}};
  for (const auto& [key, kernel, bytes, idle_seconds] : report.rows) {
    rows.push_back({key.substr(0, 12), format_bytes(bytes), format_age(idle_seconds), kernel});
  }
  std::string text = report.settings.folder + "\n" + (report.rows.empty() ? "" : format_table(rows, "<>><"));
  if (report.action != CacheAction::stats && report.action != CacheAction::list) {
    add_rows(text, report.action == CacheAction::verify ? "damaged" : "removed",
             {kiln::format("{}, {}{}", count_of(report.removed.entries, "entry", "entries"),
                           format_bytes(report.removed.bytes),
                           report.action == CacheAction::verify && report.removed.entries > 0 ? ", now removed" : "")});
  }
  add_rows(text, "kernels",
           {kiln::format("{}, {} of {}", count_of(report.entries, "entry", "entries"), format_bytes(report.bytes),
                         format_bytes(report.settings.max_bytes))});
  add_rows(text, "tuning", {count_of(report.tuning_records, "record")});
  return printable(text);
}

std::string to_text(const DoctorResult& result) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, ok, detail, remedy] : result.findings) {
    rows.push_back({ok ? "ok" : "missing", name, detail});
    if (!ok) rows.push_back({"", "", "so " + remedy});
  }
  return printable(format_table(rows, "<<<") + (result.error ? "" : "ok\n"));
}

}  // namespace kiln
