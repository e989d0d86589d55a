#include "service/http/job_table.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "service/http/stream.hpp"

namespace kiln {
namespace {

constexpr int64_t most_queued_bytes = int64_t{2} << 30;
constexpr size_t most_kept_results = 4096;
constexpr int64_t most_kept_bytes = 256 << 20;
/// How long a service that is stopping waits for a result to be fetched.
constexpr double collection_seconds = 3;

}  // namespace

void JobTable::admit(const ApiCall& call) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) throw HttpError{503, "the service is stopping"};
  if (load_.queued >= most_queued_) {
    throw HttpError{429, kiln::format("{} jobs are waiting (the service's --max-queued-jobs)", load_.queued)};
  }
  if (load_.queued > 0 && queued_bytes_ + call.bytes > most_queued_bytes) {
    throw HttpError{429, kiln::format("the jobs that are waiting hold {} of files", format_bytes(queued_bytes_))};
  }
  ++load_.queued;
  queued_bytes_ += call.bytes;
}

std::optional<std::string> JobTable::run_job(const ApiCall& call, Entry& entry,
                                             const std::function<bool()>& is_cancelled) {
  const Stopwatch watch;
  const auto started = [&] {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(entry.has_started, true)) return;
    if (entry.view.state == State::queued) entry.view.state = State::running;
    --load_.queued;
    ++load_.running;
    queued_bytes_ -= call.bytes;
  };
  std::optional<std::string> result;
  std::string_view status = "cancelled";
  const auto conclude = [&](const Reply& reply) {
    result = reply_json(reply, call.renderings);
    status = name_of(reply.answer().status());
  };
  try {
    if (const auto failure = attempt([&] { conclude(call.perform(executor_, {is_cancelled, started})); })) {
      conclude(failed_reply(call.job, *failure));
    }
  } catch (const Cancelled&) {
    result.reset();
  }
  started();
  metrics_.count_job(call.operation, status, watch.seconds());
  const std::scoped_lock lock(mutex_);
  --load_.running;
  return result;
}

std::string JobTable::perform(const ApiCall& call, const std::function<bool()>& is_abandoned) {
  admit(call);
  Entry entry;
  std::optional<std::string> result = run_job(call, entry, is_abandoned);
  if (!result) throw HttpError{400, "the client hung up, so its job was cancelled"};
  return std::move(*result);
}

std::string JobTable::start(ApiCall call) {
  admit(call);
  std::string id = random_id();
  const auto entry = std::make_shared<Entry>();
  const auto work = [this, id, entry, call = std::move(call)](bool has_thread) {
    keep(id, *entry, run_job(call, *entry, [&] {
           const std::scoped_lock lock(mutex_);
           return !has_thread || entry->view.state == State::cancelled;
         }));
  };
  {
    const std::scoped_lock lock(mutex_);
    entries_[id] = entry;
  }
  if (const auto failure = attempt([&] { threads_.start([work] { work(true); }); })) {
    work(false);
    throw HttpError{503, failure->what()};
  }
  return id;
}

void JobTable::keep(const std::string& id, Entry& entry, std::optional<std::string> result) {
  const std::scoped_lock lock(mutex_);
  if (!result || entry.view.state == State::cancelled) {
    entries_.erase(id);
    return;
  }
  ended_bytes_ += ended_.emplace_back(Named<int64_t>{id, std::ssize(*result)}).value;
  entry.view = {State::done, std::make_shared<const std::string>(std::move(*result))};
  entry.since_end = {};
  for (; ended_.size() > 1 && (ended_.size() > most_kept_results || ended_bytes_ > most_kept_bytes);
       ended_.pop_front()) {
    entries_.erase(ended_.front().name);
    ended_bytes_ -= ended_.front().value;
  }
  changed_.notify_all();
}

std::optional<JobTable::View> JobTable::look(const std::string& id, const Deadline& deadline,
                                             const std::function<bool()>& gives_up) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return std::nullopt;
  const std::shared_ptr<Entry> entry = found->second;
  while (entry->view.state < State::done && !deadline.passed() && !gives_up()) {
    changed_.wait_for(lock, std::chrono::duration<double>(std::min(deadline.seconds_left(), poll_seconds)));
  }
  entry->is_collected = entry->view.state == State::done;
  return entry->view;
}

std::optional<JobTable::View> JobTable::cancel(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const auto node = entries_.extract(id);
  if (!node) return std::nullopt;
  View& view = node.mapped()->view;
  if (view.state != State::done) view.state = State::cancelled;
  changed_.notify_all();
  return view;
}

void JobTable::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
}

bool JobTable::is_closed() const {
  const std::scoped_lock lock(mutex_);
  return is_closed_;
}

bool JobTable::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return load_.queued + load_.running == 0 && std::ranges::all_of(entries_, [](const auto& item) {
           const Entry& entry = *item.second;
           return entry.view.state == State::done &&
                  (entry.is_collected || entry.since_end.seconds() > collection_seconds);
         });
}

Metrics::Load JobTable::load() const {
  const std::scoped_lock lock(mutex_);
  return load_;
}

}  // namespace kiln
