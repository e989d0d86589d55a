#include <csignal>

#include "support/daemons.hpp"

namespace kiln::test {
namespace {

/// out = 2 x, with a variant for each of these names and bodies.
std::string spec_with(const std::vector<Named<std::string>>& variants, const std::string& keys = "") {
  std::string spec = doubling_spec("");
  spec.resize(spec.find("  mine:"));
  for (const auto& [name, body] : variants) {
    const std::string whole = doubling_spec(body, any_size);
    spec += "  " + name + whole.substr(whole.find("  mine:") + 6);
  }
  return spec + keys;
}

}  // namespace

TEST_CASE("check survives the end of its worker, and takes no verdict from what a kernel prints") {
  Sandbox box;
  box.use_own_cache();
  box.write("spec.yaml", spec_with({{"killed", spin_for(20)},
                                    {"lies", R"(printf("{\"status\": \"ok\"}\n"); __trap();)"},
                                    {"right", doubles}}));
  Daemon check(box.command(Sandbox::kiln_words("check spec.yaml --trials 2 --device host --json")));
  // A worker that has compiled a kernel has taken the job.
  REQUIRE(eventually([&] { return box.kiln("cache --json").number("entries") > 0; }));
  for (const pid_t worker : children_of(check.pid())) kill(worker, SIGKILL);
  std::string printed;
  for (std::string line; !(line = check.read_line()).empty();) printed += line;
  const Outcome outcome = read_outcome(printed);
  CHECK_HAS(outcome["checks/0/failure/error/message"], "the worker process ended (signal 9)");
  CHECK_HAS(outcome["checks/0/replay"], "--variant killed");
  CHECK_HAS(outcome["checks/1/failure/error/message"], "__trap() was called");
  CHECK(outcome["checks/2/passed"] == "2");
}

GPU_TEST_CASE("check, bench and tune go on after a kernel has lost the GPU") {
  const Sandbox box("cuda:0");
  const std::string faults = "out[i - (1LL << 40)] = 0;";
  box.write("spec.yaml", spec_with({{"faults", faults}, {"hangs", spin_for(5)}, {"right", doubles}},
                                   "cases: {a: {N: 100}, b: {N: 200}}\n"));
  const Outcome check = box.ask("check", "spec.yaml --trials 2 --timeout 0.3");
  CHECK(check["checks/0/failure/status"] == "runtime_error");
  CHECK(check["checks/1/failure/status"] == "timeout");
  CHECK(check["checks/2/passed"] == "2");

  const Outcome bench = box.ask("bench", "spec.yaml --timeout 0.3 --sample-time 0.01");
  CHECK(bench["status"] == "runtime_error");
  for (const int first : {0, 3}) {
    CHECK(bench[kiln::format("runs/{}/status", first)] == "runtime_error");
    CHECK(bench[kiln::format("runs/{}/status", first + 1)] == "timeout");
    CHECK(bench.number(kiln::format("runs/{}/timing/median_us", first + 2)) > 0);
  }

  const Outcome tune = box.ask("tune", "spec.yaml --case a --fresh --timeout 0.3 --sample-time 0.01");
  CHECK(tune.verdict() == "ok");
  CHECK(tune["searches/0/untried"] == "0");
  CHECK(tune["searches/0/trials/0/variant"] == "right");
}

DEVICE_TEST_CASE("a fault, a hang or a kill ends one job, and the next is untouched") {
  Sandbox box(device);
  box.use_own_cache();
  const Service service(box, "--host-workers 1");
  const Json right{{"spec", doubling_spec(doubles)}, {"sample_time", 0.001}};
  REQUIRE(service.post("run", right).verdict() == "ok");

  const std::string faulting = service.start({{"spec", doubling_spec("out[i - (1LL << 40)] = 0;")}});
  const std::string hanging = service.start({{"spec", doubling_spec(spin_for(5))}, {"timeout", 0.2}});
  CHECK(service.post("run", right).verdict() == "ok");
  CHECK(service.get(faulting + "?wait=60")["result/status"] == "runtime_error");
  CHECK(service.get(hanging + "?wait=60")["result/status"] == "timeout");
  CHECK(service.metric("workers_lost_total") == 2);

  REQUIRE(service.post("run", right).verdict() == "ok");
  const auto cached = [&] { return box.kiln("cache --json").number("entries"); };
  const double before = cached();
  const std::string killed = service.start_running({{"spec", doubling_spec(spin_for(20))}});
  // A worker that has compiled the kernel has taken the job.
  REQUIRE(eventually([&] { return cached() > before; }));
  for (const pid_t worker : children_of(service.pid())) kill(worker, SIGKILL);
  CHECK_HAS(service.get(killed + "?wait=60")["result/error/message"], "ended (signal 9)");
  CHECK(service.post("run", right).verdict() == "ok");

  for (const pid_t idle : children_of(service.pid())) kill(idle, SIGKILL);
  CHECK(service.post("run", right).verdict() == "ok");
}

TEST_CASE("a worker that freezes is given up on") {
  Sandbox box;
  box.use_own_cache();
  const Service service(box, "--host-workers 1");
  const std::string job = service.start_running({{"spec", doubling_spec(spin_for(20))}});
  REQUIRE(eventually([&] { return box.kiln("cache --json").number("entries") > 0; }));
  for (const pid_t worker : children_of(service.pid())) kill(worker, SIGSTOP);
  const Outcome outcome = service.get(job + "?wait=120");
  CHECK(outcome["result/status"] == "timeout");
  CHECK_HAS(outcome["result/error/message"], "no sign of life");
}

DEVICE_TEST_CASE("workers and their compilers die with their parent, and leave no file") {
  Sandbox box(device);
  box.write("tmp/keep", "");
  box.variables.push_back("TMPDIR=" + box.path("tmp"));
  Service service(box, "--host-workers 1");
  const Json spinning{{"spec", doubling_spec(spin_for(25))}};
  REQUIRE(service.post("compile", spinning).verdict() == "ok");
  CHECK(service.get(service.start_running(spinning) + "?wait=1")["state"] == "running");
  std::vector<pid_t> workers;
  REQUIRE(eventually([&] { return (workers = children_of(service.pid(), true)).size() >= 4; }));
  service.signal(SIGKILL);
  CHECK(eventually([&] { return std::ranges::none_of(workers, is_running); }, 12));
  CHECK(list_folder(box.path("tmp")) == std::vector<std::string>{"keep"});
}

}  // namespace kiln::test
