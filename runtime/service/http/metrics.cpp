#include "service/http/metrics.hpp"

#include "base/format.hpp"

namespace kiln {

void Metrics::count_job(std::string_view operation, std::string_view status, double seconds) {
  const std::scoped_lock lock(mutex_);
  ++jobs_[kiln::format(R"(operation="{}",status="{}")", operation, status)];
  ++job_count_;
  job_seconds_ += seconds;
  for (size_t i = 0; i < bounds.size(); ++i) within_.at(i) += seconds <= bounds.at(i) ? 1 : 0;
}

void Metrics::count_response(int code) {
  const std::scoped_lock lock(mutex_);
  ++responses_[code];
}

std::string Metrics::text(const Load& load, int64_t workers_lost) const {
  std::string text;
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help) {
    text += kiln::format("# HELP kiln_{0} {2}\n# TYPE kiln_{0} {1}\n", name, type, help);
  };
  const auto single = [&](std::string_view name, std::string_view type, std::string_view help, int64_t value) {
    family(name, type, help);
    text += kiln::format("kiln_{} {}\n", name, value);
  };
  single("jobs_queued", "gauge", "Jobs that wait for a worker.", load.queued);
  single("jobs_running", "gauge", "Jobs that a worker has.", load.running);
  single("workers_lost_total", "counter", "Workers that a fault, a hang, a kill or a cancellation ended.",
         workers_lost);

  const std::scoped_lock lock(mutex_);
  family("jobs_total", "counter", "Jobs that have ended.");
  for (const auto& [labels, count] : jobs_) text += kiln::format("kiln_jobs_total{{{}}} {}\n", labels, count);
  family("job_seconds", "histogram", "From a job's admission to its end.");
  for (size_t i = 0; i < bounds.size(); ++i) {
    text += kiln::format("kiln_job_seconds_bucket{{le=\"{}\"}} {}\n", bounds.at(i), within_.at(i));
  }
  text +=
      kiln::format("kiln_job_seconds_bucket{{le=\"+Inf\"}} {0}\nkiln_job_seconds_sum {1}\nkiln_job_seconds_count {0}\n",
                   job_count_, job_seconds_);
  family("http_responses_total", "counter", "HTTP responses.");
  for (const auto& [code, count] : responses_)
    text += kiln::format("kiln_http_responses_total{{code=\"{}\"}} {}\n", code, count);
  return text;
}

}  // namespace kiln
