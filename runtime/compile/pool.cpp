#include "compile/pool.hpp"

#include <unistd.h>

#include <cmath>
#include <csignal>
#include <future>
#include <thread>

#include "base/channel.hpp"
#include "base/confine.hpp"
#include "base/pack.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "compile/host_compiler.hpp"
#include "compile/nvrtc.hpp"

namespace kiln {
namespace {

struct Order {
  CompileJob job;
  std::string folder;  ///< the pool's, so that a killed worker leaves nothing behind
  int64_t log_bytes = 0;
  int64_t memory_bytes = 0;

  static void fields(auto& self, auto& visit) { visit(self.job, self.folder, self.log_bytes, self.memory_bytes); }
};

std::string memory_advice(int64_t bytes) {
  return kiln::format("it may use {} of memory (--compile-memory)", format_bytes(bytes));
}

Confinement confinement_of(const Order& order, const Toolkit& toolkit) {
  Confinement confinement{toolkit.include_folders};
  if (order.job.backend == Backend::nvrtc) return confinement;
  const std::string prefix = folder_of(folder_of(real_path(find_host_compiler())));
  for (const std::string& root : {prefix, std::string("/usr"), std::string("/")}) {
    for (const char* part : {"bin", "include", "lib", "lib64", "libexec"})
      confinement.readable.push_back(path_in(root, part));
  }
  confinement.readable.emplace_back("/etc/ld.so.cache");
  confinement.writable = {order.folder, "/dev/null"};
  return confinement;
}

/// The compilers that a worker keeps between its orders.
struct Workshop {
  bool confined;
  std::optional<Toolkit> toolkit;
  std::optional<NvrtcCompiler> nvrtc;

  CompileOutcome compile(const Order& order, const Limits& limits) {
    const bool is_for_host = order.job.backend == Backend::host;
    if (!toolkit) toolkit = find_toolkit();
    if (!is_for_host && !nvrtc) nvrtc.emplace(*toolkit);
    const auto work = [&] {
      if (confined) confine_this_thread(confinement_of(order, *toolkit));
      return is_for_host ? compile_for_host(order.job, *toolkit, order.folder, limits)
                         : nvrtc->compile(order.job, limits);
    };
    // Confinement is for good, so each order has a thread of its own.
    return confined ? std::async(std::launch::async, work).get() : work();
  }
};

CompileOutcome fulfil(const Order& order, Workshop& workshop) {
  // The pool keeps the time.
  const Limits limits{.log_bytes = order.log_bytes, .compile_seconds = HUGE_VAL};
  try {
    return workshop.compile(order, limits);
  } catch (const Error& error) {
    if (!contains(error.what(), "failed to map segment")) return {error.status, error.what()};
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  return {Status::compile_error, "the compiler ran out of memory; " + memory_advice(order.memory_bytes)};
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
  std::optional<ScratchFolder> scratch;
  if (job.backend == Backend::host) scratch.emplace();
  std::unique_ptr<Worker> worker = take_worker();
  worker->child.limit_memory(limits.compile_bytes);

  const Deadline deadline(limits.compile_seconds);
  const Order order{job, scratch ? scratch->path() : "", limits.log_bytes, limits.compile_bytes};
  const auto reply = worker->channel.send(pack(order)) ? worker->channel.receive(deadline) : std::nullopt;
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
    // The worker leads its process group, so this also ends a g++ that is still running.
    if (channel.hangs_up(Deadline::never())) kill(-getpid(), SIGKILL);
  }).detach();

  Workshop workshop{confined};
  while (const auto message = channel.receive(Deadline::never())) {
    if (!channel.send(pack(fulfil(unpack<Order>(*message), workshop)))) break;
  }
  _exit(0);
}

}  // namespace kiln
