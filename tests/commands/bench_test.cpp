#include "report/csv.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "support/clocked_engine.hpp"

namespace kiln::test {
namespace {

/// "case variant* median" for each run, or its status in place of the median.
std::string summary(const BenchResult& series) {
  std::vector<std::string> runs;
  for (const RunResult& run : series.runs) {
    runs.push_back(kiln::format(
        "{} {}{} {}", run.case_name, run.variant, run.automatic.value_or(false) ? "*" : "",
        run.time() != nullptr ? kiln::format("{}", run.time()->median_us) : std::string(name_of(run.status()))));
  }
  return join(runs, ";");
}

constexpr const char* two_cases = "cases: {a: {N: 100}, b: {N: 2}}\n";

TEST_CASE("bench takes every case and every variant that applies") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32") + two_cases);
  ClockedEngine engine(box);
  const BenchResult series = engine.bench();
  CHECK(summary(series) == "a tuned* 206;a plain 230;b plain* 230");

  const Outcome json = read_outcome(to_json(series));
  CHECK(json.verdict() == "ok");
  CHECK(json["runs/0/case"] == "a");
  CHECK(json["runs/0/checked"] == "true");
  CHECK(json["runs/0/timing/l2"] == "cold");
  CHECK(json.number("runs/0/timing/speedup") == doctest::Approx(230.0 / 206));
  CHECK(json.number("runs/0/timing/copy_us") == 104);
  CHECK_HAS(json["runs/2/skipped/tuned"], "BLOCK <= 8 * N");
  // The device does 2 * 32^3 FLOPs in 101 us, so the first case's 100,000 outlast the copy and the second's do not.
  CHECK(json["runs/0/timing/bound"] == "compute");
  CHECK(json.number("runs/0/timing/share_of_ceiling") == doctest::Approx(1e5 / 65536 * 101 / 206));
  CHECK(json["runs/2/timing/bound"] == "memory");
  CHECK(json.number("runs/2/timing/share_of_ceiling") == doctest::Approx(104.0 / 230));
  CHECK_HAS(to_text(series), "a     f32 N=100  tuned *  206.0 us    0.0%     1.12x      75%  of FLOPs\n");

  auto request = engine.request<BenchRequest>();
  request.cases = {"a"};
  request.variant = "tuned";
  request.sampling.warm_l2 = true;
  const BenchResult one = engine->answer(request);
  CHECK(summary(one) == "a tuned* 106;a plain 130");
  CHECK_FALSE(one.runs.at(1).checked);
  CHECK(summary(engine.bench({{"N", "50"}})) == " tuned* 206; plain 230");

  request.cases = {"c"};
  CHECK_HAS(read_outcome(to_json(engine->answer(request))).verdict(), "unknown case 'c'");
  request.cases = {"b", "a"};
  const BenchResult partly = engine->answer(request);
  CHECK(summary(partly) == "b  invalid_input;a tuned* 106;a plain 130");
  CHECK_HAS(read_outcome(to_json(partly)).verdict(), "'tuned' does not apply");
}

TEST_CASE("in bench a wrong variant gets no time, and the rest go on") {
  const Sandbox box;
  for (const auto& [mistake, message] :
       {std::pair{"if (blockDim.x == 32 && i == 7) out[i] = 0;", "'out' is wrong in 1 of 300"},
        {"static int launches; if (blockDim.x == 32 && i == 0 && launches++ > 0) out[i] = 0;", "in a timed launch"}}) {
    box.write("spec.yaml", tunable_spec("32", mistake));
    ClockedEngine engine(box);
    const BenchResult series = engine.bench();
    CHECK(summary(series) == " tuned* wrong_result; plain 230");
    CHECK(series.status() == Status::wrong_result);
    CHECK_HAS(to_text(series), message);
  }
}

TEST_CASE("CSV has a line for each run, and text in it stays text") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32") + "cases: {'=a,\"b': {N: 100}}\n");
  ClockedEngine engine(box);
  const std::string csv = to_csv(engine.bench());
  const auto lines = split(trim(csv), '\n');
  REQUIRE(lines.size() == 3);
  CHECK(lines[0] ==
        "spec,case,dtype,dims,variant,params,automatic,status,checked,device_name,l2,median_us,p10_us,p90_us,samples,"
        "speedup,gb_per_s,gflop_per_s,bound,share_of_ceiling,message");
  CHECK_HAS(lines[1],
            "doubling,\"'=a,\"\"b\",f32,N=100,tuned,BLOCK=32,true,ok,true,Clocked,cold,206,206,206,5,1.1165,");
}

TEST_CASE("bench waits for other users of the device, and runs wait for bench") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32"));
  const ScopedVariable locks("KILN_LOCK_DIR", box.path(""));
  std::optional<FileLock> other;
  int waits = 0;
  ClockedEngine engine(box, {.uuid = "card"}, [&](const std::string& text, std::optional<double> share) {
    if (share) return;
    CHECK(text.starts_with("waiting for another Kiln process"));
    ++waits;
    other.reset();
  });
  const auto hold = [&](FileLock::Mode mode) {
    other.emplace(box.path("kiln-gpu-card.lock"), mode, [] { FAIL("held"); });
  };

  hold(FileLock::Mode::shared);
  CHECK(engine.run().status() == Status::ok);
  CHECK(waits == 0);
  CHECK(engine.bench().status() == Status::ok);
  CHECK(waits == 1);
  hold(FileLock::Mode::exclusive);
  CHECK(engine.run().status() == Status::ok);
  CHECK(waits == 2);

  const ScopedVariable no_locks("KILN_LOCK_DIR", box.path("absent"));
  CHECK_HAS(join(engine.bench().warnings), "set KILN_LOCK_DIR");
}

TEST_CASE("bench and tune refuse the host device") {
  const Sandbox box;
  for (const char* command : {"bench", "tune"}) {
    const Outcome outcome = box.kiln(kiln::format("{} gp_posterior --device host --json", command));
    CHECK(outcome.code == 5);
    CHECK_HAS(outcome.verdict(), "unsupported: :: this needs a GPU");
  }
  CHECK(box.kiln("bench gp_posterior --csv --json").code == 2);
}

GPU_TEST_CASE("bench times each variant beside the baseline and the ceilings") {
  const Sandbox box;
  const Outcome outcome = box.kiln("bench gp_posterior --case small --sample-time 0.02 --json");
  REQUIRE(outcome.verdict() == "ok");
  const auto run_with = [&](const char* field, const char* value) {
    for (int i = 0; i < 9; ++i) {
      if (outcome[kiln::format("runs/{}/{}", i, field)] == value) return kiln::format("runs/{}/", i);
    }
    return std::string("none");
  };
  CHECK(outcome.number(run_with("automatic", "true") + "timing/baseline_median_us") ==
        outcome.number(run_with("variant", "library") + "timing/median_us"));
  CHECK(outcome.number("runs/1/timing/ceiling_gflop_per_s") > 0);
  CHECK(outcome.number("runs/1/timing/copy_us") > 0);
  CHECK(box.kiln("bench linear --dtype f8_e4m3 -DM=64 --sample-time 0.02 --json")
            .number("runs/0/timing/ceiling_gflop_per_s") > 0);
  CHECK_HAS(box.kiln("bench softmax -DM=8 --warm --csv --sample-time 0.02").output, ",warm,");
}

}  // namespace
}  // namespace kiln::test
