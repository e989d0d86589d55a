// How a command is cut into jobs and put together again, on the host device with a made-up clock.
#include <mutex>
#include <thread>

#include "report/json.hpp"
#include "report/render.hpp"
#include "service/queue/distribute.hpp"
#include "service/wire.hpp"
#include "service/workers/recovery.hpp"
#include "service/workers/worker.hpp"
#include "support/clocked_engine.hpp"

namespace kiln::test {
namespace {

/// As a supervisor would, with a new engine in the place of a new process.
class Restarting final : public Executor {
 public:
  explicit Restarting(const Sandbox& box, std::string uuid = "", Progress progress = {})
      : box_(box), clock_{.uuid = std::move(uuid), .faults_are_fatal = true}, progress_(std::move(progress)) {
    restart();
  }

  Reply perform(const Job& job, const Control& control) override {
    const std::scoped_lock lock(mutex_);
    control.throw_if_cancelled();
    ++jobs;
    if (const auto* tune = std::get_if<TuneRequest>(&job)) last_budget = Deadline(tune->budget_seconds);
    const Reply reply = perform_job(**engine_, unpack_job(pack_job(job)));
    if (reply.lost_device) restart();
    return unpack_reply(job, pack_reply(job, reply));
  }

  template <class Asked>
  [[nodiscard]] Asked job() const {
    return engine_->request<Asked>();
  }

  int jobs = 0;
  Deadline last_budget{0};

 private:
  void restart() { engine_.emplace(box_, clock_, progress_); }

  const Sandbox& box_;
  Clock clock_;
  Progress progress_;
  std::mutex mutex_;
  std::optional<ClockedEngine> engine_;
};

/// As a queue's worker does each job.
class Recovering final : public Executor {
 public:
  explicit Recovering(Executor& inner) : inner_(inner) {}
  Reply perform(const Job& job, const Control& control) override {
    const std::scoped_lock lock(mutex_);
    return perform_with_recovery(job, inner_, control);
  }

 private:
  Executor& inner_;
  std::mutex mutex_;
};

std::string runs_in(const Reply& reply) {
  std::vector<std::string> runs;
  for (const RunResult& run : part_of<SeriesResult>(reply.result)->runs) {
    runs.push_back(kiln::format("{} {} {}", run.case_name, run.variant, run.time() ? "timed" : name_of(run.status())));
  }
  return join(runs, "; ");
}

Outcome outcome_of(const Reply& reply) { return read_outcome(render(reply.result, ReportForm::json)); }

constexpr const char* cases_a_and_b = "cases: {a: {N: 100}, b: {N: 200}}\n";

}  // namespace

TEST_CASE("a check of many variants is one job, until one of them loses the device") {
  for (const int reach : {0, 1}) {
    std::string spec =
        "{inputs: {x: [4]}, outputs: {y: [4]}, reference: {steps: [copy: {from: x, to: y}]}, variants: {";
    for (int i = 0; i < 20; ++i)
      spec += kiln::format("v{}: {{steps: [{{map: y(i), code: 'return x(i + {});'}}]}},", i, i == 3 ? reach : 0);
    const Sandbox box;
    Restarting executor(box);
    box.write("spec.yaml", spec + "}}");
    auto job = executor.job<CheckRequest>();
    job.trials = 1;
    const Outcome outcome = outcome_of(perform_with_recovery(job, executor, {}));
    CHECK(outcome["checks/3/passed"] == (reach == 0 ? "1" : "0"));
    CHECK(outcome["checks/19/passed"] == "1");
    CHECK((executor.jobs <= 2) == (reach == 0));
  }
}

TEST_CASE("bench goes on without a variant that loses the device, be that the baseline") {
  const Sandbox box;
  Restarting executor(box);
  box.write("spec.yaml", tunable_spec("32", "if (blockDim.x == 32) out[n] = 0;") + cases_a_and_b);
  const Reply reply = perform_with_recovery(executor.job<BenchRequest>(), executor, {});
  CHECK(runs_in(reply) == "a tuned runtime_error; a plain timed; b tuned runtime_error; b plain timed");
  CHECK(reply.answer().status() == Status::runtime_error);

  box.write("spec.yaml", tunable_spec("32", "if (blockDim.x == 8) out[n] = 0;"));
  CHECK(runs_in(perform_with_recovery(executor.job<BenchRequest>(), executor, {})) ==
        " plain runtime_error;  tuned timed");
}

TEST_CASE("tune goes on past points that lose the device, at once or only when timed") {
  const Sandbox box;
  Restarting executor(box);
  box.write("spec.yaml", tunable_spec("32, 64, 96, 128",
                                      "static __device__ int launches; if (i == 0) ++launches; "
                                      "if (blockDim.x == 64 || (blockDim.x == 96 && launches > 1)) out[n] = 0;"));
  const Outcome outcome = outcome_of(perform_with_recovery(executor.job<TuneRequest>(), executor, {}));
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["searches/0/trials/0/settings/BLOCK"] == "128");
  CHECK(outcome["searches/0/trials/3/status"] == "runtime_error");
  CHECK_HAS(outcome["searches/0/trials/4/message"], "in a timed launch");
  CHECK(outcome["searches/0/resumed"] == "0");
  CHECK(outcome["searches/0/untried"] == "0");
}

TEST_CASE("a wait for the GPU's lock costs tune none of its budget, in later cases or after a fault") {
  const Sandbox box;
  const ScopedVariable locks("KILN_LOCK_DIR", box.path(""));
  constexpr double wait = 0.5;
  std::optional<FileLock> other;
  Restarting executor(box, "card", [&](const std::string&, std::optional<double> share) {
    if (share) return;
    std::this_thread::sleep_for(std::chrono::duration<double>(wait));
    other.reset();
  });
  for (const std::string& spec :
       {tunable_spec("32") + cases_a_and_b, tunable_spec("32", "if (blockDim.x == 32) out[n] = 0;")}) {
    box.write("spec.yaml", spec);
    other.emplace(box.path("kiln-gpu-card.lock"), FileLock::Mode::shared, [] { FAIL("held"); });
    const auto job = executor.job<TuneRequest>();
    const Deadline by_the_wall(job.budget_seconds);
    CHECK(outcome_of(perform_with_recovery(job, executor, {})).verdict() == "ok");
    CHECK(executor.last_budget.seconds_left() - by_the_wall.seconds_left() > 0.9 * wait);
  }
}

TEST_CASE("a check that is spread out gives the answer of one that is not") {
  const Sandbox box;
  Restarting executor(box);
  for (const char* mistake : {"", "if (n > 330 && i == 0) out[0] = 0;"}) {
    box.write("spec.yaml", tunable_spec("32", mistake));
    auto job = executor.job<CheckRequest>();
    job.seed = 7;
    job.trials = 20;
    const Outcome whole = outcome_of(executor.perform(job, {}));
    const int before = executor.jobs;
    const Outcome parts = outcome_of(distribute(job, executor, {}, {}));
    CHECK(executor.jobs - before > 2);
    CHECK((whole.verdict() == "ok") == (*mistake == '\0'));
    CHECK(parts.verdict() == whole.verdict());
    for (const auto& [path, value] : whole.fields) {
      if (!path.ends_with("/cache") && !path.ends_with("/compile_ms")) CHECK_MESSAGE(parts[path] == value, path);
    }
    CHECK(parts.fields.size() == whole.fields.size());
  }
}

TEST_CASE("a search that is spread out keeps its record with its client, who sends it with later jobs") {
  const Sandbox box;
  Restarting inner(box);
  Recovering executor(inner);
  const TuningStore store(box.path("client"));
  box.write("spec.yaml", tunable_spec("16, 32, 64, 96, 128, 256", "if (blockDim.x == 96) out[n] = 0;") + cases_a_and_b);
  const Outcome first = outcome_of(distribute(inner.job<TuneRequest>(), executor, store, {}));
  CHECK(first.verdict() == "ok");
  CHECK(first["searches/1/trials/0/settings/BLOCK"] == "128");
  CHECK(first["searches/1/trials/6/status"] == "runtime_error");
  CHECK(first["searches/1/resumed"] == "0");
  CHECK(first.number("runs/0/timing/speedup") > 1);
  CHECK(read_tuning_record(first["searches/1/record"]).trials.size() == 7);
  CHECK(store.count() == 2);
  CHECK(TuningStore(box.path("cache")).count() == 0);

  CHECK(outcome_of(distribute(inner.job<TuneRequest>(), executor, store, {}))["searches/0/resumed"] == "7");
  const Reply bench = distribute(inner.job<BenchRequest>(), executor, store, {});
  CHECK(runs_in(bench) == "a tuned timed; a plain timed; b tuned timed; b plain timed");
  CHECK(outcome_of(bench)["runs/0/params/BLOCK"] == "128");
}

TEST_CASE("a submission's record has its time, its score and its flags") {
  const Sandbox box;
  ClockedEngine engine(box);
  box.write("spec.yaml", replace_all(tunable_spec("512", "", "512"), "  plain:", "  plain:\n    prefer: false"));
  auto request = engine.request<SubmitRequest>();
  request.trials = 2;
  const Outcome outcome = read_outcome(to_json(engine->answer(request)));
  CHECK(outcome["record/trials"] == "4");
  CHECK(outcome.number("record/timing/median_us") == 494);
  CHECK(outcome.number("record/timing/baseline_median_us") == 230);
  CHECK(outcome.number("record/speed_of_light") > 0);
  CHECK(outcome["record/flags/0"] == "slower_than_baseline");
  CHECK(outcome["record/flags/1"] == "");
}

}  // namespace kiln::test
