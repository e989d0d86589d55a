#include "commands/sanitize.hpp"

#include "base/pack.hpp"
#include "base/text.hpp"
#include "commands/replay.hpp"
#include "compile/sanitizer_log.hpp"
#include "os/process.hpp"
#include "os/toolkit.hpp"

namespace kiln {
namespace {

/// One of each kind, twice. A tool slows kernels by up to a hundred times.
constexpr int64_t most_sanitized_trials = 8;

Locator locator_for(const Program& program) {
  return [&program](std::string_view line, const Location& in_unit) {
    std::optional<Location> found;
    for (const BuiltKernel& kernel : program.kernels) {
      // Each kernel's files are numbered from the start, so the line's function decides between them.
      const auto place = kernel.map.locate(in_unit);
      if (place && (!found || contains(line, kernel.label.substr(0, kernel.label.find('<'))))) found = place;
    }
    return found;
  };
}

}  // namespace

std::string find_sanitizer(const Target& target) {
  if (target.on_host)
    fail(Status::unsupported, {}, "--sanitize needs a GPU; the host device checks every access without it");
  if (const auto path = find_toolkit().program("compute-sanitizer")) return *path;
  fail(Status::environment_error, {},
       "--sanitize needs compute-sanitizer, which this toolkit lacks; conda-forge has cuda-sanitizer-api");
}

void sanitize(const CheckRequest& request, const Target& target, const Program& program,
              std::vector<std::string>& clean) {
  CheckRequest inner = request;
  inner.sanitize = false;
  inner.under_sanitizer = true;
  inner.trials = std::min(request.trials, most_sanitized_trials);
  inner.limits.launch_seconds = request.limits.reference_seconds;
  const ScratchFolder scratch;
  write_file(scratch / "trust", {pack(request.limits.trust)});
  for (const std::string tool : {"memcheck", "racecheck", "synccheck"}) {
    Command command{{find_sanitizer(target), "--tool", tool, "--log-file", scratch / tool, "--print-limit", "4",
                     "--show-backtrace", "device", "--report-api-errors", "no", "--target-processes",
                     "application-only", this_program()}};
    command.own_group = false;
    std::ranges::move(check_arguments(inner), std::back_inserter(command.words));
    if (request.limits.trust.files) command.words.insert(command.words.end(), {"--trust", scratch / "trust"});
    const Finished finished = run_process(command, Deadline::never(), request.limits.log_bytes);

    const std::string log = file_exists(scratch / tool) ? read_file(scratch / tool) : "";
    if (const auto fault = read_sanitizer_log(log, locator_for(program))) {
      // A line about the tool itself, such as a GPU that it does not support, is no fault of the kernel's.
      const std::string_view message = fault->what();
      const bool is_tools_own = contains(message, "not supported") || contains(message, "Internal Sanitizer Error") ||
                                message.starts_with("Error: Target");
      throw Error(is_tools_own ? Status::environment_error : fault->status, kiln::format("{}: {}", tool, message),
                  fault->where, fault->detail);
    }
    if (finished.code != 0 || !contains(log, "SUMMARY:")) {
      fail(Status::environment_error, {}, "the run under {} did not finish: {}", tool, trim(finished.errors));
    }
    clean.push_back(tool);
  }
}

}  // namespace kiln
