#include "commands/cache.hpp"

#include "cache/entry.hpp"
#include "compile/stored_binary.hpp"
#include "os/elf.hpp"

namespace kiln {
namespace {

constexpr std::string_view damaged = "(damaged)";

/// Reading it here does not count as a use.
CacheResult::Row describe(const StoredEntry& entry) {
  const std::chrono::duration<double> idle = std::filesystem::file_time_type::clock::now() - entry.used;
  CacheResult::Row row{to_hex(bytes_of(entry.key)), std::string(damaged), entry.bytes, idle.count()};
  if (const std::optional<std::string> payload = read_entry(entry.path, entry.key)) {
    attempt([&] {
      const std::string name = demangle(from_payload(*payload).entry);
      row.kernel = name.empty() ? "(for the host device)" : name.substr(name.starts_with("void ") ? 5 : 0);
      row.kernel = row.kernel.substr(0, row.kernel.find('(', 1));
    });
  }
  return row;
}

void act(CacheResult& report) {
  if (report.settings.folder.empty())
    fail(Status::environment_error, {}, "there is no cache folder: set KILN_CACHE_DIR");
  const CacheFolder folder(report.settings.folder);
  const CacheAction action = report.action;
  if (action == CacheAction::prune) report.removed = folder.prune(report.settings.max_bytes);
  if (action == CacheAction::clear) {
    report.removed = folder.prune(0);
    std::filesystem::remove_all(path_in(report.settings.folder, launcher_headers_folder));
  }

  for (const StoredEntry& entry : folder.entries()) {
    if (entry.is_draft) continue;
    if (action == CacheAction::list) report.rows.push_back(describe(entry));
    if (action == CacheAction::verify && describe(entry).kernel == damaged) {
      report.rows.push_back(describe(entry));
      std::filesystem::remove(entry.path);
      report.removed = {report.removed.entries + 1, report.removed.bytes + entry.bytes};
      continue;
    }
    ++report.entries;
    report.bytes += entry.bytes;
  }
  report.tuning_records = TuningStore(report.settings.folder).count();
}

}  // namespace

CacheResult run_cache_action(CacheAction action, const CacheSettings& settings) {
  CacheResult report{.action = action, .settings = settings};
  report.error = attempt([&] { act(report); });
  return report;
}

}  // namespace kiln
