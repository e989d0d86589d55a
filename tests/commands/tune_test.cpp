#include "kiln/kiln.h"
#include "report/json.hpp"
#include "report/text.hpp"
#include "select/tuning.hpp"
#include "support/clocked_engine.hpp"

namespace kiln::test {
namespace {

/// Each trial's point and status, in the record's order.
std::string trials_of(const TuneResult& series) {
  std::vector<std::string> trials;
  for (const TuningTrial& trial : series.searches.at(0).record.trials) {
    trials.push_back(kiln::format("{} {}", to_string(trial.point), name_of(trial.status)));
  }
  return join(trials, "; ");
}

/// The variant and block size that `run` takes, and whether a record chose them.
std::string choice_of(ClockedEngine& engine, RunRequest request) {
  request.time = false;
  const RunResult result = engine->answer(request);
  if (result.error) return result.error->what();
  return kiln::format("{} {}{}", result.variant, to_setting(result.params.at(0).value),
                      result.tuning_record.empty() ? "" : " tuned");
}

TEST_CASE("tune skips what cannot launch, reports what is wrong, and run takes the best of the rest") {
  Sandbox box;
  box.use_own_cache();
  box.write("spec.yaml", tunable_spec("32, 64, 128, 256, 2048, 4096", "if (blockDim.x == 128) out[i] = 0;"));
  ClockedEngine engine(box);
  const TuneResult series = engine.tune();
  CHECK(trials_of(series) ==
        "tuned BLOCK=64 ok; tuned BLOCK=32 ok; plain ok; tuned BLOCK=256 ok; tuned BLOCK=128 wrong_result; "
        "tuned BLOCK=2048 invalid_input");
  const Outcome json = read_outcome(to_json(series));
  CHECK(json.verdict() == "ok");
  CHECK(json["searches/0/points"] == "6");
  CHECK(json["searches/0/trials/0/settings/BLOCK"] == "64");
  CHECK(json["runs/0/automatic"] == "true");
  CHECK(json.number("runs/0/timing/speedup") == doctest::Approx(230.0 / 174));
  for (const char* part : {"best      174.0 us: tuned BLOCK=64", "untuned   206.0 us: tuned BLOCK=32",
                           "wrong     tuned BLOCK=128: ", "skipped   tuned BLOCK=2048: ", "never chosen"}) {
    CHECK_HAS(to_text(series), part);
  }

  CHECK(choice_of(engine, engine.request<RunRequest>()) == "tuned 64 tuned");
  CHECK(engine.bench().runs.at(0).time()->median_us == 174);
  CHECK(choice_of(engine, engine.request<RunRequest>({{"BLOCK", "16"}})) == "tuned 16");
  RunRequest request = engine.request<RunRequest>();
  request.variant = "plain";
  CHECK(choice_of(engine, request) == "plain 8 tuned");
  request = engine.request<RunRequest>();
  request.use_tuning = false;
  CHECK(choice_of(engine, request) == "tuned 32");

  CHECK(box.kiln("cache clear --json").number("removed_entries") > 0);
  ClockedEngine later(box);
  CHECK(choice_of(later, later.request<RunRequest>()) == "tuned 64 tuned");
  ClockedEngine elsewhere(box, {.name = "Another card"});
  CHECK(choice_of(elsewhere, elsewhere.request<RunRequest>()) == "tuned 32");
}

TEST_CASE("run takes the nearest record that applies") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("64, 256", "", "N < 50000 ? 16 : 32"));
  ClockedEngine likes_large(box, {.best_block = 256});
  REQUIRE(likes_large.tune({{"N", "40"}}).status() == Status::ok);
  ClockedEngine engine(box, {.best_block = 64});
  REQUIRE(engine.tune({{"N", "4000"}}).status() == Status::ok);

  const auto at = [&](const char* n) { return choice_of(engine, engine.request<RunRequest>({{"N", n}})); };
  CHECK(at("300") == "tuned 256 tuned");
  CHECK(at("500") == "tuned 64 tuned");
  // The nearest record's point does not apply; then neither does; then the spec's own choice is another.
  CHECK(at("20") == "tuned 64 tuned");
  CHECK(at("3") == "tuned 16");
  CHECK(at("50000") == "tuned 32");
}

TEST_CASE("a bundle keeps the records of cards of its size, and the kernels that they choose") {
  Sandbox box;
  box.use_own_cache();
  box.write("spec.yaml", tunable_spec("32"));
  ClockedEngine engine(box, {.best_block = 8, .sm_count = 7});
  REQUIRE(engine.tune().status() == Status::ok);
  for (const char* arguments :
       {"--sm-count 7 -o 7.bundle", "--sm-count 9 -o 9.bundle", "--sm-count 7 --no-tuning -o 0.bundle"})
    REQUIRE(box.kiln(kiln::format("bundle spec.yaml --arch host {}", arguments)).code == 0);
  box.variables = {"KILN_CACHE_DIR=" + box.path("empty")};
  CHECK(box.run("7.bundle")["variant"] == "plain");
  for (const char* untuned : {"7.bundle --no-tuning", "9.bundle", "0.bundle"})
    CHECK(box.run(untuned)["variant"] == "tuned");
}

TEST_CASE("the library follows tuning records too") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32"));
  const auto variant_in_library = [&] {
    const std::string cache = box.path("cache");
    const kiln_runtime_options options{.size = sizeof options, .device = "host", .cache_dir = cache.c_str()};
    kiln_runtime* runtime = nullptr;
    kiln_problem* problem = nullptr;
    kiln_program* program = nullptr;
    kiln_binding* binding = nullptr;
    kiln_binding_info info{.size = sizeof info, .variant = "none"};
    kiln_open(&options, &runtime, nullptr);
    kiln_load(runtime, box.path("spec.yaml").c_str(), &problem, nullptr);
    kiln_specialise(problem, nullptr, &program, nullptr);
    kiln_new_binding(program, &binding, nullptr);
    kiln_describe_binding(binding, &info, nullptr);
    std::string variant = info.variant;
    kiln_binding_free(binding);
    kiln_program_free(program);
    kiln_problem_free(problem);
    kiln_runtime_free(runtime);
    return variant;
  };
  CHECK(variant_in_library() == "tuned");
  const DeviceInfo host = list_devices().devices.back();
  ClockedEngine engine(box, {.best_block = 8, .name = host.name, .sm_count = host.target.sm_count});
  REQUIRE(engine.tune({{"N", "500"}}).status() == Status::ok);
  CHECK(variant_in_library() == "plain");
}

TEST_CASE("an edit to a header that a kernel reads retires its records") {
  const Sandbox box;
  box.write("edit.cuh", "// one\n");
  box.write("spec.yaml", tunable_spec("32, 64", "#include \"edit.cuh\""));
  ClockedEngine engine(box);
  REQUIRE(engine.tune().status() == Status::ok);
  box.write("edit.cuh", "// two\n");
  CHECK(choice_of(engine, engine.request<RunRequest>()) == "tuned 32");
  box.write("edit.cuh", "// one\n");
  CHECK(choice_of(engine, engine.request<RunRequest>()) == "tuned 64 tuned");
}

TEST_CASE("tune goes on after an interruption, a spent budget and a fault") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32, 64, 96, 128, 256", "if (blockDim.x == 96) out[n] = 0;"));
  ClockedEngine interrupted(box, {}, [](const std::string& text, std::optional<double>) {
    if (text.starts_with("2 of 6")) throw std::runtime_error("interrupted");
  });
  CHECK(interrupted.tune().status() == Status::environment_error);

  ClockedEngine engine(box, {.faults_are_fatal = true});
  auto hurried = engine.request<TuneRequest>();
  hurried.budget_seconds = 1e-9;
  const TuneResult second = engine->answer(hurried);
  CHECK(second.searches.at(0).resumed == 2);
  CHECK(second.searches.at(0).untried == 3);
  CHECK_HAS(join(second.notes), "the budget ran out");
  CHECK_HAS(read_outcome(to_json(engine.tune())).verdict(), "tuned BLOCK=96: out-of-bounds write");

  ClockedEngine restarted(box);
  const TuneResult last = restarted.tune();
  CHECK(last.searches.at(0).resumed == 4);
  CHECK(trials_of(last) ==
        "tuned BLOCK=128 ok; tuned BLOCK=64 ok; tuned BLOCK=32 ok; plain ok; tuned BLOCK=256 ok; "
        "tuned BLOCK=96 runtime_error");
  hurried.fresh = true;
  CHECK(trials_of(restarted->answer(hurried)) == "tuned BLOCK=32 ok");
}

TEST_CASE("a search that finds nothing right fails, and is not used") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32, 64", "out[i] = 0;"));
  ClockedEngine engine(box);
  CHECK_HAS(read_outcome(to_json(engine.tune())).verdict(), "wrong_result: :: no point passed");
  CHECK(engine.run().tuning_record.empty());
}

TEST_CASE("a damaged record is replaced, and a later version's is left alone") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32, 64"));
  ClockedEngine engine(box);
  const std::string path = engine.tune().searches.at(0).path;
  const std::string whole = read_file(path);

  for (const std::string& damaged :
       {whole.substr(0, whole.size() / 2), std::string("[]"), replace_all(whole, "\"ok\"", "\"fine\""),
        replace_all(whole, "300", "null"), replace_all(whole, "300", "8e78")}) {
    write_file(path, {damaged});
    CHECK(choice_of(engine, engine.request<RunRequest>()) == "tuned 32");
    CHECK_HAS(join(engine.run().warnings), "cannot use the tuning record");
  }
  CHECK_HAS(join(engine.tune().warnings), "it is replaced");
  CHECK(read_file(path) == whole);

  const std::string later = replace_all(whole, "\"version\": 1", "\"version\": 2");
  write_file(path, {later});
  CHECK(engine.tune().status() == Status::unsupported);
  CHECK(read_file(path) == later);
}

TEST_CASE("a tuning record of version 1 opens whole, under its own name") {
  const std::string fixture = source_path("tests/fixtures/formats/tuning_v1.json");
  const TuningRecord record = read_tuning_record(fixture);
  CHECK(record.dims.at("N") == 300);
  CHECK(to_string(record.untuned) == "tuned BLOCK=32");
  CHECK(record.trials.at(0).median_us == 174);
  CHECK(record.trials.at(4).status == Status::wrong_result);

  // The name and the source digest must not change either, or a stored record would not be found.
  const Sandbox box;
  box.write("spec.yaml", read_file(source_path("tests/fixtures/formats/tuning_v1.yaml")));
  box.write("cache/tuning/doubling/35cb9140cba837ec-3c9560949b5e330b.json", read_file(fixture));
  ClockedEngine engine(box);
  CHECK(choice_of(engine, engine.request<RunRequest>()) == "tuned 64 tuned");
}

GPU_TEST_CASE("tune leaves a record that run uses, after a point that faults") {
  Sandbox box("cuda:0");
  box.use_own_cache();
  box.write("spec.yaml", tunable_spec("32, 64, 128, 2048", "if (blockDim.x == 64) __trap();"));
  const Outcome faulted = box.kiln("tune spec.yaml --json");
  CHECK(faulted.verdict() == "ok");
  CHECK(faulted["searches/0/untried"] == "0");
  std::vector<std::string> faults;
  for (int i = 0; i < faulted.number("searches/0/points"); ++i) {
    const std::string trial = kiln::format("searches/0/trials/{}/", i);
    if (faulted[trial + "status"] == "runtime_error") faults.push_back(faulted[trial + "settings/BLOCK"]);
  }
  CHECK(join(faults) == "64");
  const Outcome tuned = box.kiln("tune spec.yaml --json");
  REQUIRE(tuned.verdict() == "ok");
  CHECK(tuned["searches/0/resumed"] == faulted["searches/0/points"]);
  const Outcome run = box.run("spec.yaml");
  CHECK(run["tuning_record"] == tuned["searches/0/record"]);
  CHECK(run["variant"] == tuned["searches/0/trials/0/variant"]);
}

}  // namespace
}  // namespace kiln::test
