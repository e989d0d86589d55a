// The process that evaluates kernels, and what it and its supervisor say to each other. They talk over a socket of
// their own, so nothing that a kernel prints, and no exit code, can pass for a verdict.
#pragma once

#include "base/fields.hpp"
#include "commands/engine.hpp"
#include "service/executor.hpp"

namespace kiln {

/// Not a command for users: the program is started with it to be a worker.
inline constexpr const char* evaluation_worker_command = "evaluation-worker";

/// The first message to a worker. Each later one is a job.
struct WorkerSetup {
  std::string device;  ///< that it prefers; if empty, it is chosen as on the command line
  bool warms_up = false;
  bool confines_compilers = false;
  std::optional<int64_t> cache_bytes;
  std::string scratch;  ///< its temporary folder, which it removes if it outlives its supervisor

  KILN_FIELDS(device, warms_up, confines_compilers, cache_bytes, scratch)
};

struct WorkerMessage {
  enum class Kind {
    accepted,  ///< it has a job, and is to blame for whatever follows
    alive,     ///< several times a second, while it has work
    progress,
    overdue,  ///< a launch has outlasted its limit and cannot be stopped from within
    reply,
  };

  Kind kind = Kind::alive;
  std::string text;
  std::optional<double> share;

  KILN_FIELDS(kind, text, share)
};

/// Does a job in this process.
Reply perform_job(Engine& engine, const Job& job);

/// A worker's life: answers the jobs that arrive on standard input, and dies with its supervisor.
[[noreturn]] void serve_evaluations();

}  // namespace kiln
