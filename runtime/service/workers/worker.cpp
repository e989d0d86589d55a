#include "service/workers/worker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/pack.hpp"
#include "compile/pool.hpp"
#include "os/channel.hpp"
#include "os/process.hpp"
#include "service/wire.hpp"

namespace kiln {
namespace {

constexpr double heartbeat_seconds = 0.25;
/// How long a launch has, beyond its limit, to stop itself and say where it was.
constexpr double grace_seconds = 3;

Reply dispatch_job(Engine& engine, const Job& job) {
  return std::visit([&](const auto& request) { return Reply{engine.answer(request)}; }, job);
}

/// The folder that a request from elsewhere names is its sender's, so the outputs go back in the reply.
Reply with_outputs_returned(Engine& engine, RunRequest request) {
  const ScratchFolder scratch;
  const std::filesystem::path senders = std::exchange(request.output_dir, scratch.path());
  Reply reply{engine.answer(request)};
  for (OutputReport& output : std::get<RunResult>(reply.result).outputs) {
    if (output.file.empty()) continue;
    std::string bytes = read_file(output.file);
    output.file = senders / base_name(output.file);
    reply.outputs.push_back({output.file, std::move(bytes)});
  }
  return reply;
}

class Worker {
 public:
  Worker(const Channel& channel, WorkerSetup setup)
      : channel_(channel),
        setup_(std::move(setup)),
        pool_(compiler_command(this_program(), setup_.confines_compilers), true),
        engine_(pool_, default_cache_settings(setup_.cache_bytes),
                [this](const std::string& text, std::optional<double> share) { say({Kind::progress, text, share}); }) {
    engine_.prefer_device(setup_.device);
  }

  [[noreturn]] void serve() {
    std::thread([this] { send_heartbeats(); }).detach();
    if (setup_.warms_up) warm_up();
    while (true) {
      is_busy_ = false;
      const auto message = channel_.receive(Deadline::never());
      if (!message) die();
      is_busy_ = true;
      say({Kind::accepted});
      const Job job = unpack_job(*message);
      const Reply reply = perform_job(engine_, job);
      std::fflush(nullptr);
      say({Kind::reply, pack_reply(job, reply)});
    }
  }

 private:
  using Kind = WorkerMessage::Kind;

  void say(const WorkerMessage& message) {
    const std::scoped_lock lock(mutex_);
    if (!channel_.send(pack(message))) die();
  }

  /// It leads its process group, so this also ends whatever it has started.
  [[noreturn]] void die() const {
    std::error_code ignored;
    if (!setup_.scratch.empty()) std::filesystem::remove_all(setup_.scratch, ignored);
    kill(-getpid(), SIGKILL);
    _exit(1);
  }

  void send_heartbeats() {
    while (!channel_.hangs_up(Deadline(heartbeat_seconds))) {
      if (const auto limit = engine_.watchdog().overdue_by(grace_seconds)) {
        say({Kind::overdue, kiln::format("timed out after {} s ({})", limit->seconds, limit->flag)});
      } else if (is_busy_) {
        say({Kind::alive});
      }
    }
    die();
  }

  /// Whatever fails here fails again in the job that needs it. A job that is waiting comes before the rest of it.
  void warm_up() {
    const std::jthread compiling([this] {
      const CompileJob job{
          .arch = std::string(default_arch), .name = "k", .files = {{"k.cu", "__global__ void k() {}"}}};
      attempt([&] { pool_.compile(job, {}); });
    });
    if (setup_.device.empty()) return;
    attempt([&] {
      Device& device = engine_.device(setup_.device);
      if (!wait_readable({channel_.fd()}, Deadline(0))) device.warm_up();
    });
  }

  const Channel& channel_;
  WorkerSetup setup_;
  std::mutex mutex_;
  std::atomic<bool> is_busy_ = true;
  CompilerPool pool_;
  Engine engine_;
};

}  // namespace

Reply perform_job(Engine& engine, const Job& job) {
  const auto* run = std::get_if<RunRequest>(&job);
  const bool returns_outputs = run != nullptr && run->limits.trust.files && !run->output_dir.empty();
  Reply reply;
  const auto failure =
      attempt([&] { reply = returns_outputs ? with_outputs_returned(engine, *run) : dispatch_job(engine, job); });
  if (failure) reply = failed_reply(job, *failure);
  reply.lost_device = engine.has_lost_a_device();
  return reply;
}

void serve_evaluations() {
  const Channel channel(own_descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 100)));
  dup2(own_descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
  // So that what a kernel printed before a crash is not lost with it.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  const auto setup = channel.receive(Deadline::never());
  if (!setup) _exit(1);
  Worker(channel, unpack<WorkerSetup>(*setup)).serve();
}

}  // namespace kiln
