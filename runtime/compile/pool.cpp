#include "compile/pool.hpp"

#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include "base/fields.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/toolchain.hpp"
#include "os/channel.hpp"
#include "os/confine.hpp"
#include "os/process.hpp"
#include "source/shims.hpp"

namespace kiln {
namespace {

struct CompileMessage {
  CompileJob job;
  Limits limits;
  std::string folder;  ///< the pool's, so that a killed worker leaves nothing behind
  bool precompiles = false;

  KILN_FIELDS(job, limits, folder, precompiles)
};

std::string memory_advice(int64_t bytes) {
  return kiln::format("it may use {} of memory (--compile-memory)", format_bytes(bytes));
}

/// Removes the folder of a pool that has died. It is renamed first, so that a running compiler can add nothing to it.
void remove_abandoned(const std::string& folder) {
  std::error_code error;
  std::filesystem::rename(folder, folder + "-abandoned", error);
  if (!error) std::filesystem::remove_all(folder + "-abandoned", error);
}

CompileOutcome answer(CompileMessage request, std::optional<Toolchain>& toolchain, bool confined) {
  // The pool keeps the time.
  request.limits.compile_seconds = HUGE_VAL;
  // NVRTC needs a temporary file to precompile a header, and a confined one may write nowhere else.
  setenv("TMPDIR", request.folder.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no other thread reads it
  const auto work = [&] {
    if (confined) confine_this_thread({toolchain->files_read_by(request.job), {request.folder, "/dev/null"}});
    return toolchain->compile(request.job, request.folder, request.limits);
  };
  try {
    if (!toolchain) toolchain.emplace(find_toolkit(), request.precompiles);
    // Confinement is for good, so each job has a thread of its own.
    return confined ? std::async(std::launch::async, work).get() : work();
  } catch (const Error& error) {
    if (!contains(error.what(), "failed to map segment")) return {error.status, error.what()};
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  return {Status::compile_error, "the compiler ran out of memory; " + memory_advice(request.limits.compile_bytes)};
}

}  // namespace

struct CompilerPool::Worker {
  Channel channel;
  Child child;

  Worker(const Command& command, std::pair<Channel, Channel> ends)
      : channel(std::move(ends.first)), child(command, ends.second.fd(), -1, -1) {}
};

CompilerPool::CompilerPool(std::vector<std::string> worker_command, bool precompiles)
    : worker_command_(std::move(worker_command)), precompiles_(precompiles) {}

CompilerPool::~CompilerPool() = default;

std::unique_ptr<CompilerPool::Worker> CompilerPool::take_worker() {
  {
    const std::scoped_lock lock(mutex_);
    while (!idle_.empty()) {
      std::unique_ptr<Worker> worker = std::move(idle_.back());
      idle_.pop_back();
      // An idle worker has nothing to say, unless it has died.
      if (!wait_readable({worker->channel.fd()}, Deadline(0))) return worker;
    }
  }
  return std::make_unique<Worker>(Command{.words = worker_command_}, Channel::pair());
}

CompileOutcome CompilerPool::compile(const CompileJob& job, const Limits& limits) {
  CompileMessage request{job, limits, "", precompiles_};
  request.limits.trust = {};
  const bool has_slow_headers = std::ranges::any_of(job.system_headers, is_template_library);
  if (borrowed_ && has_slow_headers) {
    const std::unique_lock lock(borrowed_mutex_, std::try_to_lock);
    const auto reply = lock && borrowed_->send(pack(request)) ? borrowed_->receive(Deadline::never()) : std::nullopt;
    if (reply) return unpack<CompileOutcome>(*reply);
  }
  std::optional<ScratchFolder> scratch;
  // The heap for precompiled headers would take too much of a small limit.
  const bool has_room = limits.compile_bytes >= int64_t{4} << 30;
  if (job.uses_nvcc || (precompiles_ && has_slow_headers && has_room)) request.folder = scratch.emplace().path();
  std::unique_ptr<Worker> worker = take_worker();
  worker->child.limit_memory(limits.compile_bytes);

  const Deadline deadline(limits.compile_seconds);
  const auto reply = worker->channel.send(pack(request)) ? worker->channel.receive(deadline) : std::nullopt;
  if (reply) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(worker));
    return unpack<CompileOutcome>(*reply);
  }
  if (deadline.passed()) {
    return {Status::timeout, kiln::format("compiling took more than {} s (--compile-timeout)", limits.compile_seconds)};
  }
  worker->child.kill();
  return {Status::compile_error, kiln::format("the compiler died ({}); {}", describe_end(worker->child.wait()),
                                              memory_advice(limits.compile_bytes))};
}

void CompilerPool::serve(const Channel& other) {
  while (const auto message = other.receive(Deadline::never())) {
    const auto request = unpack<CompileMessage>(*message);
    if (!other.send(pack(compile(request.job, request.limits)))) return;
  }
}

void serve_compiles(bool confined) {
  const Channel channel(own_descriptor(STDIN_FILENO));
  std::atomic<std::shared_ptr<const std::string>> folder;
  std::thread([&] {
    if (!channel.hangs_up(Deadline::never())) return;
    if (const auto left = folder.load()) remove_abandoned(*left);
    // The worker leads its process group, so this also ends an nvcc that is still running.
    kill(-getpid(), SIGKILL);
  }).detach();

  std::optional<Toolchain> toolchain;
  while (const auto message = channel.receive(Deadline::never())) {
    auto request = unpack<CompileMessage>(*message);
    folder = std::make_shared<const std::string>(request.folder);
    if (!channel.send(pack(answer(std::move(request), toolchain, confined)))) break;
  }
  if (const auto left = folder.load()) remove_abandoned(*left);
  _exit(0);
}

}  // namespace kiln
