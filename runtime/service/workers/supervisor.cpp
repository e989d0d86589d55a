#include "service/workers/supervisor.hpp"

#include "base/pack.hpp"
#include "os/channel.hpp"
#include "os/process.hpp"
#include "service/wire.hpp"

namespace kiln {
namespace {

constexpr double silence_seconds = 10;
/// A worker reads no job until its device is open, which on a busy machine can be slow.
constexpr double handover_seconds = 60;
/// So that nothing which a worker or the driver keeps for each job can grow without bound.
constexpr int64_t most_jobs_for_a_worker = 2000;

std::optional<ScratchFolder> scratch_if_possible() {
  std::optional<ScratchFolder> scratch;
  attempt([&] { scratch.emplace(); });
  return scratch;
}

}  // namespace

class Supervisor::Process {
 public:
  Process(const std::string& program, WorkerSetup setup, std::pair<Channel, Channel> ends = Channel::pair())
      : channel_(std::move(ends.first)),
        child_(command(program), ends.second.fd(), output_.write_end.get(), output_.write_end.get()) {
    output_.write_end = {};
    setup.scratch = scratch_ ? scratch_->path() : "";
    if (!channel_.send(pack(setup))) child_.kill();
  }

  /// Nothing if the worker had gone before it took the job. Throws if it is lost afterwards.
  std::optional<Reply> perform(const Job& job, const Control& control, std::string& printed) {
    ++jobs;
    if (!channel_.send(pack_job(job), Deadline(handover_seconds))) return std::nullopt;
    bool is_accepted = false;
    while (auto message = next_message(control, printed)) {
      using Kind = WorkerMessage::Kind;
      if (message->kind == Kind::accepted) is_accepted = true;
      if (message->kind == Kind::progress) control.progress(message->text, message->share);
      if (message->kind == Kind::overdue) throw Error(Status::timeout, message->text);
      if (message->kind == Kind::reply) return unless_garbled([&] { return unpack_reply(job, message->text); });
    }
    if (!is_accepted) return std::nullopt;
    if (!channel_.hangs_up(Deadline(0)))
      fail(Status::timeout, {}, "the worker gave no sign of life for {} s", silence_seconds);
    fail(Status::runtime_error, {}, "the worker process ended ({}) before it gave a verdict", end());
  }

  void kill() const { child_.kill(); }

  std::string end() {
    kill();
    return describe_end(child_.wait());
  }

  int64_t jobs = 0;

 private:
  [[nodiscard]] Command command(const std::string& program) const {
    Command command{{program, evaluation_worker_command}, {"KILN_TOKEN=", "KILN_QUEUE_PASSWORD="}};
    if (scratch_) command.variables.push_back("TMPDIR=" + scratch_->path());
    return command;
  }

  template <class Read>
  static std::invoke_result_t<Read> unless_garbled(const Read& read) {
    std::invoke_result_t<Read> value;
    if (attempt([&] { value = read(); })) fail(Status::runtime_error, {}, "the worker's answer was garbled");
    return value;
  }

  void relay_output(const Control& control, std::string& printed) {
    std::string text;
    if (!output_.drain(text, SIZE_MAX)) return;
    if (control.print) return control.print(text);
    printed += text.substr(0, most_printed_bytes - printed.size());
  }

  /// Nothing once the worker has gone or fallen silent.
  std::optional<WorkerMessage> next_message(const Control& control, std::string& printed) {
    for (const Deadline silence(silence_seconds); !wait_readable({channel_.fd()}, Deadline(0));) {
      if (silence.passed()) return std::nullopt;
      control.throw_if_cancelled();
      wait_readable({channel_.fd(), output_.open_end()}, Deadline(poll_seconds));
      relay_output(control, printed);
    }
    control.throw_if_cancelled();
    relay_output(control, printed);
    const auto bytes = channel_.receive(Deadline(silence_seconds));
    if (!bytes) return std::nullopt;
    return unless_garbled([&] { return unpack<WorkerMessage>(*bytes); });
  }

  std::optional<ScratchFolder> scratch_ = scratch_if_possible();
  Pipe output_;
  Channel channel_;
  Child child_;
};

Supervisor::Supervisor(std::string program, WorkerSetup setup)
    : program_(std::move(program)), setup_(std::move(setup)) {
  if (setup_.warms_up) start_workers();
}

Supervisor::~Supervisor() = default;

void Supervisor::start_workers() {
  if (!worker_) worker_ = spare_ ? std::move(spare_) : std::make_unique<Process>(program_, setup_);
  // One that opens no device starts in a moment.
  if (setup_.warms_up && !setup_.device.empty() && !spare_) spare_ = std::make_unique<Process>(program_, setup_);
}

void Supervisor::retire_worker() {
  if (worker_) worker_->kill();
  dying_ = std::move(worker_);
  // If this fails, it fails again for the next job.
  if (setup_.warms_up) attempt([&] { start_workers(); });
}

Reply Supervisor::perform_or_throw(const Job& job, const Control& control) {
  std::string printed;
  // The worker and the spare may both have died while they were idle, which is no fault of this job's.
  for (int tries = 1;; ++tries) {
    dying_.reset();
    start_workers();
    std::optional<Reply> reply;
    if (const auto failure = attempt([&] { reply = worker_->perform(job, control, printed); })) {
      reply = failed_reply(job, *failure);
      reply->lost_device = true;
    }
    if (reply) {
      reply->printed = std::move(printed);
      return std::move(*reply);
    }
    if (tries == 3) fail(Status::environment_error, {}, "no worker would start ({}) {}", worker_->end(), printed);
    ++workers_lost_;
    retire_worker();
  }
}

Reply Supervisor::perform(const Job& job, const Control& control) {
  Reply reply;
  try {
    if (const auto failure = attempt([&] { reply = perform_or_throw(job, control); }))
      reply = failed_reply(job, *failure);
  } catch (const Cancelled&) {
    ++workers_lost_;
    retire_worker();
    throw;
  }
  // On the host, a kernel that faulted did so in the worker's own memory.
  const Answer& answer = reply.answer();
  const bool has_faulted = answer.device && answer.device->target.on_host &&
                           !std::holds_alternative<CompileRequest>(job) &&
                           (answer.status() == Status::runtime_error || answer.status() == Status::timeout);
  if (reply.lost_device || has_faulted) ++workers_lost_;
  if (reply.lost_device || has_faulted || (worker_ && worker_->jobs >= most_jobs_for_a_worker)) retire_worker();
  return reply;
}

}  // namespace kiln
