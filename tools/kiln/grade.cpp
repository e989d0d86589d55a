// grade: done in a worker process, or by the workers of a queue.
#include "report/grade.hpp"

#include <set>

#include "base/text.hpp"
#include "commands/request_files.hpp"
#include "job_flags.hpp"
#include "os/process.hpp"
#include "service/workers/supervisor.hpp"
#include "subcommand.hpp"

namespace kiln {
namespace {

std::string models_in(const DeviceList& list) {
  std::set<std::string> models;
  for (const DeviceInfo& device : list.devices) models.insert(device.name);
  return join({models.begin(), models.end()});
}

class GradeSubcommand final : public Subcommand {
 public:
  Options options() override {
    return options_of(request_) + flags_.queue.options() +
           Options{{"--csv", "", &flags_.csv, "Print the table as CSV", {.excludes = "--json"}},
                   {"--report", "", &flags_.page, "Also write a page with charts", {.form = "FILE.html"}},
                   cache_size_option(flags_.cache_bytes)};
  }

  int run(const Console& console) override {
    check_page_name(flags_.page);
    Cache cache(default_cache_settings(flags_.cache_bytes));
    GradeResult result =
        grade_folder(request_, flags_.queue.url.empty() ? in_worker() : in_queue(), cache, show_progress);
    if (!flags_.page.empty()) write_page(flags_.page, to_html(result), result);
    return flags_.csv ? console.report(result, to_csv(result)) : console.report(result);
  }

 private:
  SubmitResult submit(const SubmitRequest& request) {
    return std::get<SubmitResult>(executor_->perform(request, {}).result);
  }

  /// A candidate that loses the device or the worker costs only its own grade.
  Grader in_worker() {
    executor_ = std::make_unique<Supervisor>(this_program(), WorkerSetup{.cache_bytes = flags_.cache_bytes});
    return {[this](const SubmitRequest& request) { return submit(request); }, 1, models_in(list_devices())};
  }

  Grader in_queue() {
    constexpr int most_jobs_at_once = 64;
    std::unique_ptr<SharedExecutor> queue = flags_.queue.open();
    const std::string devices = flags_.queue.arch + " " + models_in(queue->devices());
    executor_ = std::move(queue);
    const auto send = [this](SubmitRequest request) {
      request.limits.trust.files = std::make_shared<SentFiles>(files_to_send(request));
      return submit(request);
    };
    return {send, most_jobs_at_once, devices};
  }

  GradeRequest request_;
  JobFlags flags_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace

std::shared_ptr<Subcommand> grade_subcommand() { return std::make_shared<GradeSubcommand>(); }

}  // namespace kiln
