#pragma once

#include <memory>
#include "commands/job.hpp"
#include "console.hpp"

namespace kiln {

/// One of the program's commands. The command line sets its options, and then it is run.
class Subcommand {
 public:
  Subcommand() = default;
  Subcommand(const Subcommand&) = delete;
  Subcommand& operator=(const Subcommand&) = delete;
  virtual ~Subcommand() = default;

  virtual Options options() { return {}; }
  /// Gives the program's exit code.
  virtual int run(const Console& console) = 0;
};

struct SubcommandEntry {
  std::string name;
  std::string help;
  std::shared_ptr<Subcommand> subcommand;
};

/// Sets the options of the subcommand that the words name, and gives it. Null once the help or the version has been
/// printed. Fails with `invalid_input` on flags that make no sense.
Subcommand* parse_command_line(std::vector<std::string> words, const std::vector<SubcommandEntry>& entries,
                               const Console& console);

/// `words` are the whole command line, which --watch runs again.
std::shared_ptr<Subcommand> job_subcommand(Job job, const std::vector<std::string>& words);
std::shared_ptr<Subcommand> grade_subcommand();
std::shared_ptr<Subcommand> serve_subcommand();
std::shared_ptr<Subcommand> mcp_subcommand();
std::shared_ptr<Subcommand> worker_subcommand();
std::shared_ptr<Subcommand> bundle_subcommand();
std::shared_ptr<Subcommand> compare_subcommand();
std::shared_ptr<Subcommand> cache_subcommand();
std::shared_ptr<Subcommand> new_subcommand();
std::shared_ptr<Subcommand> doctor_subcommand();
std::shared_ptr<Subcommand> list_subcommand();
std::shared_ptr<Subcommand> devices_subcommand();

inline Option cache_size_option(std::optional<int64_t>& bytes) {
  return {"--max-cache-size",
          "",
          &bytes,
          "The cache on disk; KILN_CACHE_SIZE, or 10GiB",
          {.form = "SIZE", .least = 0, .is_limit = true}};
}

}  // namespace kiln
