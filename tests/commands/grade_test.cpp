#include "commands/grade.hpp"

#include "report/grade.hpp"
#include "support/daemons.hpp"

namespace kiln::test {
namespace {

/// A launcher for a problem that reduces x[R, B, D] to y[B, D].
std::string reducing_source(std::string_view result) {
  return kiln::format(R"(__global__ void k(const float* x, float* y, int ranks, int count) {{
  if (threadIdx.x >= count) return;
  float sum = 0;
  for (int r = 0; r < ranks; ++r) sum += x[r * count + threadIdx.x];
  y[threadIdx.x] = {};
}}
void solve(const float* x, float* y, int R, int B, int D) {{ k<<<1, 64>>>(x, y, R, B * D); }}
)",
                      result);
}

constexpr std::string_view grade_quickly = "tries --case tiny --trials 1 ";

void write_candidates(const Sandbox& box) {
  box.write("tries/all_reduce_mean.cu", reducing_source("sum / ranks"));
  box.write("tries/29_logsumexp_across_virtual_ranks.cu", reducing_source("y[1 << 30]"));
  box.write("tries/all_reduce_gelu.cu", reducing_source("nonsense"));
  box.write("tries/softmx.cu", "");
  box.write("tries/notes.txt", "");
}

}  // namespace

DEVICE_TEST_CASE("grade goes on after each kind of failure, and resumes") {
  const Sandbox box(device);
  write_candidates(box);
  const Outcome first = box.ask("grade", std::string(grade_quickly) + "--fresh --report page.html");
  CHECK(first.code == 0);
  CHECK(first["grades/0/status"] == "compile_error");
  CHECK(first["grades/1/problem"] == "all_reduce_logsumexp");
  CHECK(first["grades/1/status"] == "runtime_error");
  CHECK(first["grades/2/status"] == "ok");
  CHECK(first.number("shares/compiles") == doctest::Approx(2.0 / 3));
  CHECK(first.number("shares/right") == doctest::Approx(1.0 / 3));
  CHECK(first["grades/2/speedup"].empty() == (device == "host"));
  CHECK_HAS(first["warnings/0"], "softmx.cu is named after no problem, and is left out; did you mean 'softmax'?");
  CHECK_HAS(first.errors, "[3/3] all_reduce_mean: ok");
  CHECK_HAS(read_file(box.path("page.html")), "1 of 3 (33.3%)");

  box.write("tries/all_reduce_gelu.cu", reducing_source("sum"));
  const Outcome second = box.ask("grade", std::string(grade_quickly) + "--field collectives --count-missing");
  CHECK(second["count"] == "9");
  CHECK(second["grades/0/status"] == "missing");
  CHECK(second["grades/2/status"] == "wrong_result");
  CHECK(second["grades/2/resumed"] == "false");
  CHECK(second["grades/4/resumed"] == "true");
  CHECK_HAS(box.kiln(kiln::format("grade {}--csv --device {}", grade_quickly, device)).output,
            "\nall_reduce_mean,collectives,tries/all_reduce_mean.cu,ok,true,true,");
}

TEST_CASE("grade sends its candidates to the workers of a queue") {
  const Sandbox box;
  const Sandbox elsewhere;
  write_candidates(box);
  const RedisServer redis;
  Daemon worker(elsewhere.command(
      Sandbox::kiln_words("worker --device host --allow-host --host-workers 1 --queue " + redis.url())));
  REQUIRE(worker.read_line().starts_with("taking jobs"));
  const Outcome outcome = box.ask("grade", std::string(grade_quickly) + "--fresh --queue " + redis.url());
  CHECK(outcome["grades/0/status"] == "compile_error");
  CHECK(outcome["grades/2/status"] == "ok");
}

TEST_CASE("grade refuses what it cannot grade") {
  const Sandbox box;
  CHECK_HAS(box.ask("grade", "tries").verdict(), "there is no folder 'tries'");
  write_candidates(box);
  CHECK_HAS(box.ask("grade", "tries --field graphs").verdict(), "no file in it is named after one of the problems");
  CHECK_HAS(box.ask("grade", "tries --faster 1,x").verdict(), "--faster takes numbers");
  CHECK_HAS(box.ask("grade", "tries --case tin").verdict(), "none of the problems has a case 'tin'");
  CHECK_HAS(box.ask("grade", "tries --report a.cu").verdict(), "ends in .html");
  box.write("specs/softmax.yaml", doubling_spec("out[i] = 2 * x[i];"));
  CHECK_HAS(box.ask("grade", "specs")["grades/0/error/message"], "a candidate cannot alter it");
}

TEST_CASE("fast_p counts the right candidates that beat a factor, among all") {
  const GradeResult result{{},
                           {{.file = "a", .compiles = true, .speedup = 1.0},
                            {.file = "b", .compiles = true, .speedup = 2.5},
                            {.file = "c", .compiles = true, .speedup = 900, .flags = {"implausible"}},
                            {.file = "=<d>", .error = Error(Status::wrong_result, "<b>"), .compiles = true},
                            {}},
                           {0.5, 1, 3}};
  const Outcome json = read_outcome(to_json(result));
  CHECK(json.number("shares/right") == 0.6);
  CHECK(json.number("shares/fast_0.5") == 0.4);
  CHECK(json.number("shares/fast_1") == 0.2);
  CHECK(json.number("shares/fast_3") == 0);
  CHECK_HAS(to_text(result), "fast_1    1 of 5 (20.0%)");
  CHECK_HAS(to_csv(result), ",'=<d>,");
  CHECK(!contains(to_html(result), "<b>"));
}

}  // namespace kiln::test
