#include "compile/pool.hpp"

#include <unistd.h>

#include <cmath>
#include <csignal>
#include <future>
#include <thread>

#include "base/fields.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "compile/nvrtc.hpp"
#include "os/channel.hpp"
#include "os/confine.hpp"
#include "os/process.hpp"

namespace kiln {
namespace {

struct CompileMessage {
  CompileJob job;
  int64_t log_bytes = 0;
  int64_t memory_bytes = 0;

  KILN_FIELDS(job, log_bytes, memory_bytes)
};

std::string memory_advice(int64_t bytes) {
  return kiln::format("it may use {} of memory (--compile-memory)", format_bytes(bytes));
}

/// The compilers that a worker keeps between its orders.
struct Compilers {
  bool confined;
  std::optional<Toolkit> toolkit;
  std::optional<NvrtcCompiler> nvrtc;

  CompileOutcome compile(const CompileMessage& request, const Limits& limits) {
    if (!toolkit) toolkit = find_toolkit();
    if (!nvrtc) nvrtc.emplace(*toolkit);
    const auto work = [&] {
      if (confined) confine_this_thread({toolkit->include_folders});
      return nvrtc->compile(request.job, limits);
    };
    // Confinement is for good, so each order has a thread of its own.
    return confined ? std::async(std::launch::async, work).get() : work();
  }
};

CompileOutcome answer(const CompileMessage& request, Compilers& compilers) {
  // The pool keeps the time.
  const Limits limits{.log_bytes = request.log_bytes, .compile_seconds = HUGE_VAL};
  try {
    return compilers.compile(request, limits);
  } catch (const Error& error) {
    if (!contains(error.what(), "failed to map segment")) return {error.status, error.what()};
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  return {Status::compile_error, "the compiler ran out of memory; " + memory_advice(request.memory_bytes)};
}

}  // namespace

struct CompilerPool::Worker {
  Channel channel;
  Child child;

  Worker(const Command& command, std::pair<Channel, Channel> ends)
      : channel(std::move(ends.first)), child(command, ends.second.fd(), -1, -1) {}
};

CompilerPool::CompilerPool(std::vector<std::string> worker_command) : worker_command_(std::move(worker_command)) {}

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
  std::unique_ptr<Worker> worker = take_worker();
  worker->child.limit_memory(limits.compile_bytes);

  const Deadline deadline(limits.compile_seconds);
  const CompileMessage request{job, limits.log_bytes, limits.compile_bytes};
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

void serve_compiles(bool confined) {
  const Channel channel(own_descriptor(STDIN_FILENO));
  std::thread([&] {
    if (channel.hangs_up(Deadline::never())) kill(-getpid(), SIGKILL);
  }).detach();

  Compilers compilers{confined};
  while (const auto message = channel.receive(Deadline::never())) {
    const auto request = unpack<CompileMessage>(*message);
    if (!channel.send(pack(answer(request, compilers)))) break;
  }
  _exit(0);
}

}  // namespace kiln
