// Work that is done in another process, whether that is a child or is on another machine.
#pragma once

#include <variant>

#include "commands/job.hpp"

namespace kiln {

inline constexpr size_t most_printed_bytes = 64 << 10;

struct Reply {
  JobResult result;
  bool lost_device = false;
  std::string printed;                      ///< by kernels, unless it went to `Control::print`
  std::vector<Named<std::string>> outputs;  ///< path: bytes, for a request whose files were sent

  [[nodiscard]] Answer& answer() { return answer_of(result); }
  [[nodiscard]] const Answer& answer() const { return answer_of(result); }
};

/// A reply of the kind that the job gives, with nothing in it but an error.
inline Reply failed_reply(const Job& job, const Error& error) {
  Reply reply{blank_result(job)};
  reply.answer().error = error;
  return reply;
}

/// Whether the job falls into parts that can be done apart: a check's variants and trials, or the cases of the others.
inline bool has_parts(const Job& job) {
  return std::holds_alternative<CheckRequest>(job) || part_of<CasesRequest>(job) != nullptr;
}

/// Thrown out of a job that is no longer wanted. It is no `Error`, so that nothing takes it for a verdict.
struct Cancelled {};

/// How a job's owner follows it. Several threads may call `is_cancelled` and `started` at once.
struct Control {
  std::function<bool()> is_cancelled = [] { return false; };  ///< asked every `poll_seconds`, or nearly
  std::function<void()> started = [] {};                      ///< it has left the queue; this may be repeated
  Progress progress = [](const std::string&, std::optional<double>) {};
  std::function<void(std::string_view)> print;  ///< takes what kernels print, as it comes

  void throw_if_cancelled() const {
    if (is_cancelled()) throw Cancelled{};
  }
};

inline constexpr double poll_seconds = 0.1;

class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Whatever goes wrong comes back in the reply. It throws only `Cancelled`.
  virtual Reply perform(const Job& job, const Control& control) = 0;
};

/// An executor for a service: it has several devices, and is thread-safe.
class SharedExecutor : public Executor {
 public:
  [[nodiscard]] virtual DeviceList devices() = 0;
  /// How many of its own worker processes a fault, a hang, a kill or a cancellation has ended.
  [[nodiscard]] virtual int64_t workers_lost() const { return 0; }
};

}  // namespace kiln
