// The flags that say where a job is done and what becomes of its result, and what is done about each.
#pragma once

#include "commands/job.hpp"
#include "console.hpp"
#include "service/executor.hpp"

namespace kiln {

struct QueueFlags {
  std::string url;
  std::string arch;

  /// `excludes` is a flag that cannot go with --queue, if there is one.
  Options options(std::string_view excludes = {});
  [[nodiscard]] std::unique_ptr<SharedExecutor> open() const;
};

struct JobFlags {
  std::string server;
  QueueFlags queue;
  std::optional<int64_t> cache_bytes;
  bool watch = false;
  bool is_watched = false;  ///< so standard input leads to the compilers of the process that watches
  bool csv = false;
  std::string page;         ///< where the report goes as HTML
  std::string emit_folder;  ///< for what `compile --emit` gives
  std::string trust_file;   ///< for the process that `check --sanitize` starts
};

/// So that a slip cannot put the page of --report over a spec or a source.
void check_page_name(const std::string& page);
/// A failure goes into the answer, which may have taken minutes and must not be lost.
void write_page(const std::string& page, const std::string& html, Answer& answer);

/// Has the service at `flags.server` do a job, and gives the exit code.
int run_remotely(const Job& job, const JobFlags& flags, const Console& console);

/// What --emit gave: moved to files in a folder, whose paths it gives, or else printed.
std::vector<std::string> write_emitted(std::vector<KernelReport>& kernels, const std::string& form,
                                       const std::string& folder);
int print_emitted(const std::vector<KernelReport>& kernels, const std::string& form, const std::string& summary,
                  const Console& console);

/// Runs the program with these arguments, and again whenever one of the request's files is saved.
[[noreturn]] void watch_files(const Request& request, std::vector<std::string> words, const Console& console);

}  // namespace kiln
