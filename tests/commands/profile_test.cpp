#include <unistd.h>

#include <fstream>

#include "device/cuda/metrics.hpp"
#include "device/cuda/profiler.hpp"
#include "measure/bottleneck.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "support/clocked_engine.hpp"

namespace kiln::test {
namespace {

TEST_CASE("profile gives times, resources and the roofline where there are no counters, and says so") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32"));
  ClockedEngine engine(box);
  const ProfileResult result = engine->answer(engine.request<ProfileRequest>());
  const Outcome outcome = read_outcome(to_json(result));
  REQUIRE(outcome.verdict() == "ok");
  CHECK(outcome.number("profile/steps/0/time_us") == 100 + 10 + 96);
  CHECK(outcome["profile/steps/0/block/0"] == "32");
  CHECK(outcome.number("profile/steps/0/occupancy_percent") == 50);
  CHECK(outcome.number("profile/flops_per_byte") == 125);
  CHECK(outcome.number("profile/ridge_flops_per_byte") ==
        doctest::Approx(outcome.number("profile/roof_gflop_per_s") / outcome.number("profile/roof_gb_per_s")));
  CHECK(outcome.number("profile/speed_of_light") ==
        doctest::Approx(300'000 / outcome.number("profile/roof_gflop_per_s") / 1e3 / 206));
  CHECK(outcome["timing/baseline_launches"] == "1");
  CHECK_HAS(to_text(result), "counters  not read: this device has none");

  const Outcome on_host = box.ask("profile", "spec.yaml");
  CHECK(on_host.verdict() == "ok");
  CHECK(on_host.number("profile/steps/0/registers") > 0);
  CHECK(on_host["profile/steps/0/time_us"].empty());
}

TEST_CASE("a time below the physical floor is implausible, and a large speed-up is not") {
  const Sandbox box;
  const auto run = [&](const char* flops) {
    box.write("spec.yaml", replace_all(tunable_spec("1024", "", "1024"), "1000 * N", flops));
    ClockedEngine engine(box, {.best_block = 1024, .peaks = Peaks{1e12, 1e12, 1 << 20}});
    return read_outcome(to_json(engine.run()));
  };
  const Outcome fast = run("100e6");
  CHECK(fast.number("timing/speedup") > 10);
  CHECK(fast["timing/implausible"] == "false");
  const Outcome impossible = run("120e6");
  CHECK(impossible["timing/implausible"] == "true");
  CHECK_HAS(impossible["warnings/0"], "at least 120.0 us for the spec's FLOPs");
}

TEST_CASE("occupancy follows the scarcest resource") {
  const auto on_hopper = [](uint32_t threads, int64_t registers, int64_t shared) {
    const Occupancy found = occupancy_of({threads, registers, shared}, nominal_target("sm_90"));
    return kiln::format("{} {} {}", found.blocks, found.percent, found.limit);
  };
  CHECK(on_hopper(256, 32, 0) == "8 100 ");
  CHECK(on_hopper(128, 208, 0) == "2 12.5 registers");
  CHECK(on_hopper(128, 32, 100 << 10) == "2 12.5 shared memory");
  CHECK(on_hopper(32, 16, 0) == "32 50 the block's size");
}

TEST_CASE("the counters of several kernels are weighted by time, and name the bottleneck") {
  const auto kernel = [](double nanoseconds, double dram) -> MetricValues {
    return {{"gpu__time_duration.sum", nanoseconds},
            {"dram__throughput.avg.pct_of_peak_sustained_elapsed", dram},
            {"sm__throughput.avg.pct_of_peak_sustained_elapsed", 10},
            {"smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio", 3},
            {"smsp__average_warps_issue_stalled_wait_per_issue_active.ratio", 1}};
  };
  const Counters counters = combine_metrics({kernel(30'000, 90), kernel(10'000, 10)});
  CHECK(counters.dram_percent == 70);
  CHECK(counters.stalls[0].value == 75);
  CHECK(std::isnan(counters.l2_hit_percent));
  CHECK(median_metrics({{kernel(9, 1)}, {kernel(2, 7)}, {kernel(4, NAN)}, {kernel(1, 3)}, {kernel(5, NAN)}})[0] ==
        kernel(4, 3));

  ProfileResult result;
  result.profile = {{{.launches = 1, .microseconds = 40, .counters = counters},
                     {.launches = 1, .microseconds = 40, .counters = combine_metrics({kernel(40'000, 10)})},
                     {.launches = 10, .microseconds = 40}}};
  name_bottlenecks(nominal_target("sm_90"), result);
  CHECK_HAS(result.profile->steps[0].bottleneck, "memory bandwidth: DRAM is 70% busy");
  CHECK_HAS(result.profile->steps[1].bottleneck, "other warps at a barrier");
  CHECK_HAS(result.profile->steps[2].bottleneck, "launch overhead");
}

TEST_CASE("a metric that a chip lacks costs it no other" * doctest::skip(!Profiler::is_built_in())) {
  std::vector<std::string> expected = wanted_metrics();
  REQUIRE(std::erase(expected, "dram__bytes_op_write.sum") == 1);
  CHECK(join(Profiler::metrics_on("GH100")) == join(expected));
  REQUIRE(std::erase_if(expected, [](const std::string& name) { return contains(name, "gmma"); }) == 1);
  for (const char* chip : {"GA100", "GA102", "AD102"}) CHECK(join(Profiler::metrics_on(chip)) == join(expected));
}

bool may_read_counters() {
  std::string line;
  for (std::ifstream settings("/proc/driver/nvidia/params"); std::getline(settings, line);) {
    if (line == "RmProfilingAdminOnly: 0") return has_gpu();
  }
  return has_gpu() && geteuid() == 0;
}

TEST_CASE("counters tell a strided read from a dense one (GPU, alone)" * doctest::test_suite("gpu") *
          doctest::skip(!may_read_counters())) {
  const Sandbox box("cuda:0");
  box.write("spec.yaml", R"(
dims: {N: 1 << 20}
inputs: {x: [8 * N]}
outputs: {dense: [N], strided: [N]}
variants: {v: {steps: [{map: dense(i), code: "return x(i);"}, {map: strided(i), code: "return x(8 * i);"}]}})");
  const Outcome outcome = box.ask("profile", "spec.yaml");
  REQUIRE(outcome.verdict() == "ok");
  CHECK(outcome["profile/why_no_counters"] == "");
  CHECK(outcome.number("profile/steps/0/counters/load_sectors_per_request") == doctest::Approx(4));
  CHECK(outcome.number("profile/steps/1/counters/load_sectors_per_request") == doctest::Approx(32));
  CHECK(outcome.number("profile/steps/0/counters/dram_bytes") >= 4 << 20);
  CHECK(outcome["profile/steps/1/counters/stalls/0/reason"] == "long_scoreboard");
  CHECK_HAS(outcome["profile/steps/1/bottleneck"], "loads are not coalesced");
  CHECK(box.ask("profile", "gp_posterior --variant library").number("profile/steps/1/counters/kernels") >= 1);
}

}  // namespace
}  // namespace kiln::test
