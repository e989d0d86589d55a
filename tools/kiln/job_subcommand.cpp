// run, check, compile, bench, tune and profile: done here, in worker processes, by a queue or by a service.
#include <unistd.h>
#include <cstdio>
#include "base/pack.hpp"
#include "commands/request_files.hpp"
#include "compile/pool.hpp"
#include "job_flags.hpp"
#include "os/confine.hpp"
#include "os/process.hpp"
#include "report/layout.hpp"
#include "report/render.hpp"
#include "service/queue/distribute.hpp"
#include "service/workers/recovery.hpp"
#include "service/workers/supervisor.hpp"
#include "service/workers/worker.hpp"
#include "subcommand.hpp"

namespace kiln {

namespace {

class JobSubcommand final : public Subcommand {
 public:
  JobSubcommand(Job job, std::vector<std::string> words) : job_(std::move(job)), words_(std::move(words)) {}

  Options options() override {
    Options options = job_options(job_);
    options.push_back(
        {"--server", "", &flags_.server, "Have a service do it; local files go with it", {.form = "URL"}});
    options.push_back(cache_size_option(flags_.cache_bytes));
    if (has_parts(job_)) options = options + flags_.queue.options("--server");
    if (has_parts(job_) || is<ProfileRequest>()) {
      options.push_back({"--report", "", &flags_.page, "Also write a page with charts", {.form = "FILE.html"}});
    }
    if (is<RunRequest>()) options.push_back({"--watch", "", &flags_.watch, "Run again whenever a file is saved"});
    if (is<RunRequest>()) options.push_back({"--watched", "", &flags_.is_watched, ""});
    if (is<BenchRequest>())
      options.push_back({"--csv", "", &flags_.csv, "Print the table as CSV", {.excludes = "--json"}});
    if (is<CheckRequest>()) options.push_back({"--trust", "", &flags_.trust_file, "", {.needs = "--under-sanitizer"}});
    if (is<CompileRequest>()) {
      options.push_back(
          {"--output-dir", "", &flags_.emit_folder, "Write what --emit gives there, a file for each kernel"});
    }
    return options;
  }

  int run(const Console& console) override {
    complete_request();
    if (flags_.watch) watch_files(request_of(job_), words_, console);
    if (!flags_.server.empty()) return run_remotely(job_, flags_, console);

    Reply reply = perform();
    clear_progress();
    std::fputs(printable(reply.printed).c_str(), stderr);
    if (!flags_.page.empty()) write_page(flags_.page, render(reply.result, ReportForm::html), reply.answer());
    if (const auto* compile = std::get_if<CompileRequest>(&job_);
        compile != nullptr && !compile->emit.empty() && !reply.answer().error) {
      auto& result = std::get<CompileResult>(reply.result);
      if (!flags_.emit_folder.empty()) {
        for (const std::string& path : write_emitted(result.kernels, compile->emit, flags_.emit_folder))
          result.note("wrote " + path);
      } else if (!console.json) {
        return print_emitted(result.kernels, compile->emit, render(reply.result, ReportForm::text), console);
      }
    }
    const ReportForm form = console.json ? ReportForm::json : flags_.csv ? ReportForm::csv : ReportForm::text;
    return console.report(reply.answer(), render(reply.result, form));
  }

 private:
  template <class Asked>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<Asked>(job_);
  }

  void complete_request() {
    if (!flags_.trust_file.empty()) request_of(job_).limits.trust = unpack<Trust>(read_file(flags_.trust_file));
    if (flags_.page.empty()) return;
    check_page_name(flags_.page);
    part_of<TimedRequest>(job_)->measures_roof = true;
  }

  Reply perform() {
    const CacheSettings cache = default_cache_settings(flags_.cache_bytes);
    // A sanitizer follows only the process that it starts.
    const bool is_sanitized = is<CheckRequest>() && std::get<CheckRequest>(job_).under_sanitizer;
    if (has_parts(job_) && !is_sanitized) return perform_in_workers();
    const bool confines = request_of(job_).limits.trust.files && why_no_confinement().empty();
    pool_.emplace(compiler_command(this_program(), confines));
    if (flags_.is_watched) pool_->borrow(Channel(own_descriptor(STDIN_FILENO)));
    return perform_job(engine_.emplace(*pool_, cache, show_progress), job_);
  }

  /// So that one variant's fault does not end the others' runs.
  Reply perform_in_workers() {
    const Control control{.progress = show_progress,
                          .print = [](std::string_view text) { write_all(STDERR_FILENO, text); }};
    if (!flags_.queue.url.empty()) {
      Request& request = request_of(job_);
      request.limits.trust.files = std::make_shared<SentFiles>(files_to_send(request));
      return flags_.queue.open()->perform(job_, control);
    }
    Supervisor supervisor(this_program(), {.cache_bytes = flags_.cache_bytes});
    return perform_with_recovery(job_, supervisor, control);
  }

  Job job_;
  std::vector<std::string> words_;
  JobFlags flags_;
  // Members, so that the answer is printed before the GPU is closed, which is slow.
  std::optional<CompilerPool> pool_;
  std::optional<Engine> engine_;
};

}  // namespace

void check_page_name(const std::string& page) {
  if (page.empty() || page.ends_with(".html") || page.ends_with(".htm")) return;
  reject({}, "--report takes a file that ends in .html, not '{}'", page);
}

void write_page(const std::string& page, const std::string& html, Answer& answer) {
  const auto failure = attempt([&] { write_file(page, {html}); });
  if (!failure) answer.note("wrote " + page);
  if (failure && answer.error) answer.warn(failure->what());
  if (!answer.error) answer.error = failure;
}

Options QueueFlags::options(std::string_view excludes) {
  return {{"--queue", "", &url, "Hand the work to the workers of a Redis queue", {.form = "URL", .excludes = excludes}},
          {"--arch", "", &arch, "Which of the queue's workers, such as sm_90", {.needs = "--queue"}}};
}

std::unique_ptr<SharedExecutor> QueueFlags::open() const {
  return std::make_unique<QueueExecutor>(parse_queue_address(url), arch, TuningStore(default_cache_settings().folder));
}

std::shared_ptr<Subcommand> job_subcommand(Job job, const std::vector<std::string>& words) {
  return std::make_shared<JobSubcommand>(std::move(job), words);
}

}  // namespace kiln
