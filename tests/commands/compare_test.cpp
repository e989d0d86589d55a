#include "report/json.hpp"
#include "support/clocked_engine.hpp"

namespace kiln::test {
namespace {

std::string saved_run(double median, double spread = 0, const char* extra = "") {
  return kiln::format(R"({{"status": "ok", "variant": "v", "dtype": "f32", "dims": {{"N": 8}}, {}
      "timing": {{"median_us": {}, "p10_us": {}, "p90_us": {}, "samples": 9}}}})",
                      extra, median, median - spread, median + spread);
}

Outcome compare_texts(const std::string& before, const std::string& after, const std::string& arguments = "--json") {
  const Sandbox box;
  box.write("a.json", before);
  box.write("b.json", after);
  return box.kiln("compare a.json b.json " + arguments);
}

TEST_CASE("compare tells a change from noise") {
  const auto verdict = [](const std::string& before, const std::string& after, const char* arguments = "--json") {
    const Outcome outcome = compare_texts(before, after, arguments);
    return kiln::format("{} {} {}", outcome["runs/0/verdict"], outcome["status"], outcome.code);
  };
  CHECK(verdict(saved_run(100), saved_run(104)) == "slower regression 1");
  CHECK(verdict(saved_run(100), saved_run(96)) == "faster ok 0");
  CHECK(verdict(saved_run(100), saved_run(102)) == "within_noise ok 0");
  CHECK(verdict(saved_run(100), saved_run(104), "--json --threshold 5") == "within_noise ok 0");
  CHECK(verdict(saved_run(100, 10), saved_run(110, 10)) == "within_noise ok 0");
  CHECK(verdict(saved_run(3), saved_run(3.2)) == "within_noise ok 0");
  CHECK(verdict(saved_run(100), R"({"status": "compile_error"})") == "failed regression 1");
  CHECK_HAS(compare_texts(saved_run(100), saved_run(150), "").output, "+50.0%  slower");
  CHECK_HAS(compare_texts(saved_run(1), saved_run(1, 0, R"("device_name": "other",)"))["warnings/0"],
            "the devices differ");
}

TEST_CASE("compare pairs the variants of two benchmarks") {
  const Sandbox box;
  const auto bench = [&](const char* block, const char* mistake) {
    box.write("spec.yaml", tunable_spec("32", mistake, block));
    return to_json(ClockedEngine(box).bench());
  };
  const std::string before = bench("32", "");
  const Outcome outcome = compare_texts(before, bench("128", ""));
  CHECK(outcome["runs/0/after/variant"] == "tuned");
  CHECK(outcome["runs/0/verdict"] == "faster");
  CHECK(outcome["runs/1/verdict"] == "within_noise");
  CHECK(compare_texts(before, bench("32", "out[i] = 0;"))["runs/0/verdict"] == "failed");
}

TEST_CASE("compare refuses what it cannot compare") {
  const std::string run = saved_run(1);
  CHECK_HAS(compare_texts(run, replace_all(run, "\"N\": 8", "\"N\": 9")).verdict(),
            "invalid_input: a.json:: no run that was timed");
  CHECK_HAS(compare_texts(run, replace_all(run, "timing", "other")).verdict(),
            "b.json:: the run at f32 N=8 was not timed");
  for (const std::string& text :
       {std::string(), std::string("[1]"), std::string("{}"), run.substr(0, 40), std::string(1000, '['), saved_run(0)})
    CHECK_HAS(compare_texts(run, text).verdict(), "invalid_input: b.json");
}

}  // namespace
}  // namespace kiln::test
