#pragma once

#include <deque>

#include "os/thread_group.hpp"
#include "service/api/call.hpp"
#include "service/http/metrics.hpp"

namespace kiln {

/// The jobs that a service has taken, from admission until they are forgotten. Thread-safe.
class JobTable {
 public:
  enum class State { queued, running, done, cancelled };

  struct View {
    State state;
    std::shared_ptr<const std::string> result;  ///< as JSON, once it is done
  };

  JobTable(Executor& executor, int64_t most_queued, Metrics& metrics)
      : executor_(executor), most_queued_(most_queued), metrics_(metrics) {}

  /// These two throw a `HttpError` if the queue is full or the board is closed. The first waits, and gives the result.
  std::string perform(const ApiCall& call, const std::function<bool()>& is_abandoned);
  /// Gives the job's id.
  std::string start(ApiCall call);

  /// Waits for the job's end until `gives_up`. Nothing if there is no such job.
  std::optional<View> look(const std::string& id, const Deadline& deadline, const std::function<bool()>& gives_up);
  std::optional<View> cancel(const std::string& id);

  /// From now on it takes no job.
  void close();
  [[nodiscard]] bool is_closed() const;
  /// Whether every job has ended, and those that ended just now have been collected.
  [[nodiscard]] bool is_idle() const;
  [[nodiscard]] Metrics::Load load() const;

 private:
  struct Entry {
    View view{State::queued};
    bool has_started = false;
    bool is_collected = false;
    Stopwatch since_end;
  };

  void admit(const ApiCall& call);
  /// Nothing if it is cancelled.
  std::optional<std::string> run_job(const ApiCall& call, Entry& entry, const std::function<bool()>& is_cancelled);
  void keep(const std::string& id, Entry& entry, std::optional<std::string> result);

  Executor& executor_;
  int64_t most_queued_;
  Metrics& metrics_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool is_closed_ = false;
  Metrics::Load load_;
  int64_t queued_bytes_ = 0;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::deque<Named<int64_t>> ended_;  ///< id: the size of its result; the oldest first
  int64_t ended_bytes_ = 0;
  ThreadGroup threads_;
};

}  // namespace kiln
