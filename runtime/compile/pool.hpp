#pragma once

#include <mutex>

#include "compile/compiler.hpp"
#include "os/channel.hpp"

namespace kiln {

/// Not a command for users: the program is started with it to be a worker.
inline constexpr const char* compile_worker_command = "compile-worker";
/// After that word, for a worker whose compilers may read nothing but their own installation and their job.
inline constexpr const char* confined_flag = "--confined";

inline std::vector<std::string> compiler_command(const std::string& program, bool confined) {
  return confined ? std::vector<std::string>{program, compile_worker_command, confined_flag}
                  : std::vector<std::string>{program, compile_worker_command};
}

/// Compiles in worker processes: only a process can be stopped mid-compile or held to a memory limit, and processes
/// compile in parallel where NVRTC's threads do not. Each concurrent call has a worker, which is kept for the next.
class CompilerPool final : public Compiler {
 public:
  /// `worker_command` must lead to `serve_compiles`. Precompiling slow headers makes a first compile slower and later
  /// ones much faster, so it is for a pool that will see many.
  explicit CompilerPool(std::vector<std::string> worker_command, bool precompiles = false);
  ~CompilerPool() override;

  CompileOutcome compile(const CompileJob& job, const Limits& limits) override;

  /// Does the jobs of another process's pool, until that hangs up.
  void serve(const Channel& other);
  /// From now on, jobs with slow headers go to the pool that serves the other end, when that is free.
  void borrow(Channel other) { borrowed_ = std::move(other); }

 private:
  struct Worker;

  std::unique_ptr<Worker> take_worker();

  std::vector<std::string> worker_command_;
  bool precompiles_;
  std::optional<Channel> borrowed_;
  std::mutex borrowed_mutex_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> idle_;
};

/// A worker's life: answers the jobs that arrive on standard input, and dies with the pool.
[[noreturn]] void serve_compiles(bool confined);

}  // namespace kiln
