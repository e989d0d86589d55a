#pragma once

#include "command_line.hpp"
#include "commands/engine.hpp"
#include "os/files.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kiln {

/// Where a command's answer goes. From construction on, anything else that is written to standard output, a kernel's
/// printf for one, goes to standard error, so that the answer stands alone.
class Console {
 public:
  explicit Console(bool as_json);

  void write(std::string_view bytes) const;
  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] int descriptor() const { return output_.get(); }

  /// Prints a result in the chosen form, and gives the exit code.
  template <class Report>
  [[nodiscard]] int report(const Report& result) const {
    return report(result, json ? to_json(result) : to_text(result));
  }
  /// The same for an answer that is already in some form.
  [[nodiscard]] int report(const Answer& answer, std::string_view printed) const;

  const bool json;

 private:
  Descriptor output_;
};

/// On standard error: news always, and a bar if that is a terminal.
void show_progress(const std::string& text, std::optional<double> share);
void clear_progress();

/// Each gives the program's exit code.
int evaluate_command(const Invocation& invocation, Engine& engine, const Console& console);
/// For check, bench and tune, whose kernels run in worker processes: this machine's or a queue's.
int supervised_command(const Invocation& invocation, const Console& console);
int remote_command(const Invocation& invocation, const Console& console);
int serve_command(const Invocation& invocation, const Console& console);
int mcp_command(const Invocation& invocation, const Console& console);
int worker_command(const Invocation& invocation, const Console& console);
int compile_command(const Request& request, Engine& engine, const Console& console);
int new_command(const DraftOrder& order, const Limits& limits, Compiler& compiler, const Console& console);
int bundle_command(const Request& request, Engine& engine, const Console& console);
int list_command(const Request& request, const Console& console);
int devices_command(const Console& console);

std::unique_ptr<SharedExecutor> open_queue(const Invocation& invocation);

/// What --emit gave: moved to files in --output-dir, whose paths it gives, or else printed.
std::vector<std::string> write_emitted(std::vector<KernelReport>& kernels, const Request& request);
int print_emitted(const std::vector<KernelReport>& kernels, const std::string& summary, const Request& request,
                  const Console& console);

/// Runs the program with these arguments, and again whenever one of the request's files is saved.
[[noreturn]] void watch_command(const Request& request, std::vector<std::string> words, const Console& console);

}  // namespace kiln
