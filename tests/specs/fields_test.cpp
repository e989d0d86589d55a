// The problems in the folders of specs/. tests/oracle holds their operations to PyTorch's.
#include "commands/problems.hpp"
#include "commands/run.hpp"
#include "compile/pool.hpp"
#include "report/layout.hpp"
#include "spec/bundled.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

/// The host device takes the case `tiny`, and a GPU the default shape. One engine serves them all, since opening a GPU
/// takes longer than most of these do.
void run_fields(const std::string& device, const std::vector<std::string>& fields) {
  CompilerPool pool({built_path("kiln"), compile_worker_command});
  Engine engine(pool, default_cache_settings(), [](const std::string&, std::optional<double>) {});
  for (const Spec& problem : bundled_problems({fields})) {
    RunRequest request;
    request.spec = problem.name;
    request.device = device;
    request.case_name = device == "host" ? "tiny" : "full";
    request.seed = 1;
    request.time = false;
    const RunResult result = engine.answer(request);
    INFO(problem.name, ": ", result.error ? error_line(*result.error) : join(result.warnings));
    CHECK((result.checked && !result.error));
    // Nearly all of that problem's results lie far out on a Gaussian's tail, and Kiln is right to say so.
    CHECK((result.warnings.empty() || problem.name == "radial_basis_expansion"));
  }
}

}  // namespace

DEVICE_TEST_CASE("the problems of attention and language pass") {
  run_fields(device, {"attention", "language", "layers"});
}
DEVICE_TEST_CASE("the problems of sequences pass") { run_fields(device, {"sequence"}); }
DEVICE_TEST_CASE("the problems of convolution pass") { run_fields(device, {"convolution"}); }
DEVICE_TEST_CASE("the problems of graphs, collectives and robotics pass") {
  run_fields(device, {"collectives", "graphs", "robotics"});
}
DEVICE_TEST_CASE("the problems of molecules pass") { run_fields(device, {"molecules"}); }
DEVICE_TEST_CASE("the problems of statistics and generative models pass") {
  run_fields(device, {"generative", "statistics"});
}

TEST_CASE("each bundled problem has its own name, and says what a grader needs") {
  for (const BundledSpec& bundled : bundled_specs()) {
    INFO(bundled.path);
    const Spec spec = load_spec(bundled.name, {});
    CHECK((spec.path == bundled.path && spec.name == bundled.name && !spec.description.empty()));
    if (bundled.field == core_field) continue;
    CHECK((spec.baseline && find_named(spec.cases, "tiny") != nullptr && (spec.problem.flops || spec.problem.bytes)));
    for (const DimSpec& dim : spec.problem.dims) CHECK((dim.kind != DimSpec::Kind::free || dim.range));
  }
}

TEST_CASE("a drafted launcher binds to its problem, and is not taken for right") {
  const Sandbox box;
  for (const char* name : {"metropolis_step", "all_reduce_or_popcount", "scatter_add", "cross_entropy"}) {
    REQUIRE(box.kiln(kiln::format("new --problem {}", name)).code == 0);
    CHECK_HAS(box.run(kiln::format("{0} --case tiny --source my_{0}.cu", name)).verdict(), "wrong_result");
  }
}

}  // namespace kiln::test
