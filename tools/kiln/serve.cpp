// The commands that stay: serve, mcp and worker.
#include <sys/resource.h>
#include <unistd.h>
#include <csignal>
#include <thread>
#include "base/text.hpp"
#include "job_flags.hpp"
#include "os/confine.hpp"
#include "os/parallel.hpp"
#include "os/process.hpp"
#include "service/api/mcp.hpp"
#include "service/http/server.hpp"
#include "service/queue/consumer.hpp"
#include "service/workers/worker_pool.hpp"
#include "subcommand.hpp"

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
    // Slurm signals every process of a job, and a child that ended then would pass for a kernel's crash. Children
    // inherit this. Here the signal still comes, since Linux discards none that is blocked.
    std::signal(SIGTERM, SIG_IGN);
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
  // So that a bad setting is an error now, and not in every worker.
  default_cache_settings();
}

Options policy_options(Policy& policy) { return options_of(policy) + Options{cache_size_option(policy.cache_bytes)}; }

Option problems_option(std::vector<std::string>& problems) {
  return {"SPEC", "", &problems, "Problems to offer beside the bundled ones"};
}

std::string read_token(const std::string& file) {
  if (file.empty()) return std::string(trim(environment("KILN_TOKEN").value_or("")));
  std::string token(trim(decode_text(read_file(file))));
  if (token.empty()) reject({file}, "this file has no token");
  return token;
}

class ServeSubcommand final : public Subcommand {
 public:
  Options options() override {
    const OptionRules limit{.is_limit = true};
    return Options{
               problems_option(problems_),
               {"--port", "", &port_, "0 takes any that is free", {.least = 0, .most = 65535}},
               {"--host", "", &http_.endpoint.host,
                "The address to listen on; any but the default, loopback, needs a token"},
               {"--token-file", "", &token_file_, "A file with the token, in place of KILN_TOKEN"},
               {"--tls-cert",
                "",
                &certificate_file_,
                "Serve HTTPS with this PEM certificate, and its chain after it",
                {.form = "FILE"}},
               {"--tls-key",
                "",
                &key_file_,
                "The certificate's private key, if that file lacks it",
                {.form = "FILE", .needs = "--tls-cert"}},
               {"--max-body-bytes", "", &http_.body_bytes, "Size of a request", {.form = "SIZE", .is_limit = true}},
               {"--max-connections", "", &http_.connections, "Connections at once", limit},
               {"--max-queued-jobs", "", &http_.queued_jobs, "Jobs that wait for a worker", limit},
               {"--read-timeout", "", &http_.read_seconds, "Seconds for a request's head, and for an idle connection",
                limit},
           } +
           queue_.options() + policy_options(policy_);
  }

  int run(const Console& console) override {
    const StopSignal should_stop;
    prepare_daemon();
    http_.endpoint.port = static_cast<int>(port_);
    http_.token = read_token(token_file_);
    if (!certificate_file_.empty())
      http_.tls = TlsContext::for_server(certificate_file_, key_file_.empty() ? certificate_file_ : key_file_);
    if (queue_.url.empty()) require_confinement(policy_);
    const Catalog catalog(problems_, policy_.limits);
    const Socket listener = listen_for_http(http_);
    if (!http_.tls && !is_loopback(http_.endpoint.host))
      show_progress("without --tls-cert, anyone on the network can read the token and the requests", {});
    const std::unique_ptr<SharedExecutor> executor =
        queue_.url.empty() ? std::make_unique<WorkerPool>(this_program(), policy_) : queue_.open();
    HttpServer server(http_, *executor, catalog);

    const std::string url = (http_.tls ? "https://" : "http://") + to_string(listener.local_endpoint());
    console.write(console.json ? kiln::format("{{\"version\": 1, \"status\": \"ok\", \"url\": \"{}\"}}\n", url)
                               : kiln::format("listening on {}\n{}", url, to_text(executor->devices())));
    server.serve(listener, should_stop);
    return 0;
  }

 private:
  std::vector<std::string> problems_;
  HttpSettings http_;
  int64_t port_ = default_http_port;
  std::string token_file_;
  std::string certificate_file_;
  std::string key_file_;
  QueueFlags queue_;
  Policy policy_;
};

class McpSubcommand final : public Subcommand {
 public:
  Options options() override {
    return Options{problems_option(problems_)} + without(policy_options(policy_), {"--allow-unconfined"});
  }

  int run(const Console& console) override {
    prepare_daemon();
    if (const std::string reason = why_no_confinement(); !reason.empty()) {
      show_progress(reason + ", so a kernel's source can make a compiler read any of this user's files", {});
    }
    const Catalog catalog(problems_, policy_.limits);
    WorkerPool pool(this_program(), policy_);
    serve_mcp(pool, catalog, STDIN_FILENO, console.descriptor());
    return 0;
  }

 private:
  std::vector<std::string> problems_;
  Policy policy_;
};

class WorkerSubcommand final : public Subcommand {
 public:
  Options options() override {
    return Options{
               {"--queue",
                "",
                &queue_,
                "redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]",
                {.form = "URL", .is_required = true}},
               {"--lease",
                "",
                &lease_seconds_,
                "Seconds of silence after which another worker's job is claimed",
                {.least = 0.5, .most = 3600}},
           } +
           policy_options(policy_);
  }

  int run(const Console& console) override {
    const StopSignal should_stop;
    prepare_daemon();
    require_confinement(policy_);
    const RedisAddress address = parse_queue_address(queue_);
    WorkerPool pool(this_program(), policy_);
    const std::vector<DeviceInfo> slots = pool.automatic_devices();
    console.write(console.json ? to_json(DeviceList{slots})
                               : kiln::format("taking jobs from {}\n{}", to_string(address.url.endpoint),
                                              to_text(DeviceList{slots})));
    const auto consume = [&](int64_t i) {
      const Handle<int> stopping(0, [&](int) { should_stop.raise(); });
      consume_jobs({address, slots[i], lease_seconds_}, pool, should_stop, show_progress);
    };
    parallel_for(std::ssize(slots), consume, static_cast<int>(slots.size()));
    return 0;
  }

 private:
  std::string queue_;
  double lease_seconds_ = default_lease_seconds;
  Policy policy_;
};

}  // namespace

std::shared_ptr<Subcommand> serve_subcommand() { return std::make_shared<ServeSubcommand>(); }

std::shared_ptr<Subcommand> mcp_subcommand() { return std::make_shared<McpSubcommand>(); }

std::shared_ptr<Subcommand> worker_subcommand() { return std::make_shared<WorkerSubcommand>(); }

}  // namespace kiln
