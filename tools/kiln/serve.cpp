// The commands that stay: serve, mcp and worker.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/text.hpp"
#include "commands.hpp"
#include "os/confine.hpp"
#include "os/parallel.hpp"
#include "os/process.hpp"
#include "service/api/mcp.hpp"
#include "service/http/server.hpp"
#include "service/queue/distribute.hpp"
#include "service/workers/worker_pool.hpp"

namespace kiln {
namespace {

/// The first SIGTERM or SIGINT asks for a stop, and a second ends the process. It must be made before any other thread.
class StopSignal {
 public:
  StopSignal() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    std::thread([signals, is_raised = is_raised_] {
      int signal = 0;
      sigwait(&signals, &signal);
      *is_raised = true;
      show_progress("finishing the jobs in hand; a second signal stops at once", {});
      sigwait(&signals, &signal);
      std::_Exit(128 + signal);
    }).detach();
  }

  void raise() const { *is_raised_ = true; }
  bool operator()() const { return *is_raised_; }

 private:
  std::shared_ptr<std::atomic<bool>> is_raised_ = std::make_shared<std::atomic<bool>>(false);
};

void prepare_daemon() {
  // Whoever reads the log may go first.
  std::signal(SIGPIPE, SIG_IGN);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 16384));
  setrlimit(RLIMIT_NOFILE, &files);
}

Policy policy_of(const Invocation& invocation) {
  Policy policy = invocation.service.policy;
  policy.cache_bytes = invocation.cache_bytes;
  // So that a bad setting is an error now, and not in every worker.
  default_cache_settings();
  return policy;
}

std::string token_of(const ServiceOptions& options) {
  if (options.token_file.empty()) return std::string(trim(environment("KILN_TOKEN").value_or("")));
  std::string token(trim(decode_text(read_file(options.token_file))));
  if (token.empty()) reject({options.token_file}, "this file has no token");
  return token;
}

}  // namespace

int serve_command(const Invocation& invocation, const Console& console) {
  const StopSignal should_stop;
  prepare_daemon();
  const Policy policy = policy_of(invocation);
  HttpSettings settings = invocation.service.http;
  settings.token = token_of(invocation.service);
  if (invocation.queue.empty()) require_confinement(policy);
  const Catalog catalog(invocation.service.problems, policy.limits);
  const Socket listener = listen_for_http(settings);

  std::unique_ptr<SharedExecutor> executor;
  if (invocation.queue.empty()) {
    executor = std::make_unique<WorkerPool>(this_program(), policy);
  } else {
    executor = open_queue(invocation);
  }
  HttpServer server(settings, *executor, catalog);
  const std::string url = "http://" + to_string(listener.local_endpoint());
  console.write(console.json ? kiln::format("{{\"version\": 1, \"status\": \"ok\", \"url\": \"{}\"}}\n", url)
                             : kiln::format("listening on {}\n{}", url, to_text(executor->devices())));
  server.serve(listener, should_stop);
  return 0;
}

int mcp_command(const Invocation& invocation, const Console& console) {
  prepare_daemon();
  const Policy policy = policy_of(invocation);
  if (const std::string reason = why_no_confinement(); !reason.empty()) {
    show_progress(reason + ", so a kernel's source can make a compiler read any of this user's files", {});
  }
  const Catalog catalog(invocation.service.problems, policy.limits);
  WorkerPool pool(this_program(), policy);
  serve_mcp(pool, catalog, STDIN_FILENO, console.descriptor());
  return 0;
}

int worker_command(const Invocation& invocation, const Console& console) {
  const StopSignal should_stop;
  prepare_daemon();
  const Policy policy = policy_of(invocation);
  require_confinement(policy);
  const RedisAddress address = parse_queue_address(invocation.queue);
  WorkerPool pool(this_program(), policy);
  const std::vector<DeviceInfo> slots = pool.automatic_devices();
  console.write(console.json ? to_json(DeviceList{slots})
                             : kiln::format("taking jobs from {}\n{}", to_string(address.url.endpoint),
                                            to_text(DeviceList{slots})));
  const auto consume = [&](int64_t i) {
    const Handle<int> stopping(0, [&](int) { should_stop.raise(); });
    consume_jobs({address, slots[i], invocation.service.lease_seconds}, pool, should_stop, show_progress);
  };
  parallel_for(std::ssize(slots), consume, static_cast<int>(slots.size()));
  return 0;
}

std::unique_ptr<SharedExecutor> open_queue(const Invocation& invocation) {
  return std::make_unique<QueueExecutor>(parse_queue_address(invocation.queue), invocation.queue_arch,
                                         TuningStore(default_cache_settings().folder));
}

}  // namespace kiln
