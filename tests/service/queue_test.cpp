#include <atomic>
#include <csignal>
#include <future>

#include "os/parallel.hpp"
#include "service/queue/store.hpp"
#include "support/daemons.hpp"

namespace kiln::test {
namespace {

std::unique_ptr<Daemon> queue_worker(const Sandbox& box, const std::string& url, const std::string& flags = "") {
  auto worker = std::make_unique<Daemon>(box.command(
      Sandbox::kiln_words(kiln::format("worker --queue {} --lease 1.5 --device {} {} {}", url, box.device(),
                                       box.device() == "host" ? "--allow-host --host-workers 1" : "", flags))));
  REQUIRE(worker->read_line().starts_with("taking jobs"));
  return worker;
}

/// The keys of jobs that are under way, or whose results have not been collected.
std::vector<RedisValue> job_keys(const RedisServer& redis) { return redis.call("KEYS kiln:queue:1:job:*").items; }

std::string attempts_at_only_job(const RedisServer& redis) {
  const std::vector<RedisValue> keys = job_keys(redis);
  return keys.size() == 1 ? redis.call("HGET " + keys[0].text + " attempts").text : "";
}

bool is_empty(const RedisServer& redis) {
  return job_keys(redis).empty() && redis.call("XLEN kiln:queue:1:jobs:host").number == 0 &&
         redis.call("XPENDING kiln:queue:1:jobs:host workers").items.at(0).number == 0;
}

bool has_redis() { return find_program("redis-server").has_value(); }

}  // namespace

TEST_CASE("500 jobs get one result each, though workers are killed and the server is restarted") {
  const Sandbox box;
  RedisServer redis("--appendonly yes");
  std::vector<std::unique_ptr<Daemon>> workers(4);
  for (auto& worker : workers) worker = queue_worker(box, redis.url());
  const Service service(box, "--queue " + redis.url());

  std::atomic<int> answered = 0;
  std::vector<Outcome> outcomes(500);
  auto clients = std::async(std::launch::async, [&] {
    const auto send = [&](int64_t i) {
      const std::string spec = doubling_spec(i % 25 == 0 ? "out[i + n] = 0;" : doubles, any_size);
      outcomes[i] = service.post("run", {{"spec", spec}, {"dims", {{"N", i + 1}}}});
      ++answered;
    };
    parallel_for(500, send, 16);
  });
  for (const int at : {60, 130, 200, 270, 340}) {
    REQUIRE(eventually([&] { return answered >= at; }, 120));
    CHECK(answered < 500);
    if (at == 200) {
      redis.kill();
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      redis.start();
    } else {
      workers[at / 90]->signal(SIGKILL);
      workers[at / 90] = queue_worker(box, redis.url());
    }
  }
  clients.get();
  for (int i = 0; i < 500; ++i) {
    CHECK_MESSAGE(outcomes[i]["status"] == (i % 25 == 0 ? "runtime_error" : "ok"), outcomes[i].output);
    CHECK(outcomes[i]["dims/N"] == std::to_string(i + 1));
  }
  CHECK(service.metric("job_seconds_count") == 500);
  CHECK(eventually([&] { return is_empty(redis); }));
}

TEST_CASE("a dead worker's job is claimed twice at most, and a kernel's own crash is not tried again") {
  const Sandbox box;
  const RedisServer redis;
  const Service service(box, "--queue " + redis.url());
  const std::string job = service.start({{"spec", doubling_spec(spin_for(9))}, {"device", "host"}});
  for (const char* attempt : {"1", "2", "3"}) {
    const auto doomed = queue_worker(box, redis.url());
    REQUIRE(eventually([&] { return attempts_at_only_job(redis) == attempt; }));
  }
  const auto survivor = queue_worker(box, redis.url());
  CHECK_HAS(service.get(job + "?wait=60")["result/error/message"], "3 workers died");

  redis.call("CONFIG RESETSTAT");
  CHECK_HAS(service.post("run", {{"spec", doubling_spec("__trap();")}}).verdict(), "runtime_error");
  CHECK_HAS(redis.call("INFO commandstats").text, "cmdstat_hincrby:calls=1,");
  CHECK(is_empty(redis));
}

TEST_CASE("a slow job keeps its lease, and a worker that was thought dead stores no second result") {
  const Sandbox box;
  const RedisServer redis;
  const Service service(box, "--queue " + redis.url());
  const auto first = queue_worker(box, redis.url());
  const std::string job = service.start_running({{"spec", doubling_spec(spin_for(20))}, {"timeout", 6}});
  const auto second = queue_worker(box, redis.url());
  CHECK(service.get(job + "?wait=2.2")["state"] == "running");
  CHECK(attempts_at_only_job(redis) == "1");

  // With the client stopped too, the result stays in place for the late worker to find.
  first->signal(SIGSTOP);
  service.signal(SIGSTOP);
  REQUIRE(eventually([&] { return redis.call("ZCARD kiln:queue:1:ended").number == 1; }));
  CHECK(attempts_at_only_job(redis) == "2");
  first->signal(SIGCONT);
  first->signal(SIGTERM);
  CHECK(first->wait() == 0);
  CHECK_HAS(redis.call("INFO commandstats").text, "cmdstat_rpush:calls=1,");
  service.signal(SIGCONT);
  CHECK(service.get(job + "?wait=60")["result/status"] == "timeout");
  CHECK(is_empty(redis));
}

TEST_CASE("a job outlives a server that keeps nothing, and cancelling it frees its worker") {
  const Sandbox box;
  RedisServer redis;
  const Service service(box, "--queue " + redis.url());
  const std::string job = service.start({{"spec", doubling_spec(doubles)}, {"device", "host"}});
  REQUIRE(eventually([&] { return job_keys(redis).size() == 1; }));
  redis.kill();
  const auto worker = queue_worker(box, redis.url());
  redis.start();
  CHECK(service.get(job + "?wait=60")["result/status"] == "ok");
  CHECK(service.get("/v1/devices")["devices/0/id"] == "host");

  CHECK(service.send("DELETE", service.start_running({{"spec", doubling_spec(spin_for(60))}}))["state"] == "cancelled");
  CHECK(eventually([&] { return is_empty(redis); }));
}

TEST_CASE("a worker finishes its job when all its processes get SIGTERM, as from Slurm") {
  const Sandbox box;
  const RedisServer redis;
  const Service service(box, "--queue " + redis.url());
  const auto worker = queue_worker(box, redis.url());
  // Once this has run, the process that runs kernels is known to be there.
  const Json body{{"spec", doubling_spec(spin_for(0.3) + doubles)}};
  REQUIRE(service.post("run", body).verdict() == "ok");
  const std::string job = service.start_running(body);
  for (const pid_t child : children_of(worker->pid(), true)) kill(child, SIGTERM);
  worker->signal(SIGTERM);
  CHECK(service.get(job + "?wait=60")["result/status"] == "ok");
  CHECK(worker->wait() == 0);
}

TEST_CASE("workers and clients wait for a server that takes no writes for a time") {
  const Sandbox box;
  const RedisServer redis;
  const RedisServer primary;
  const Service service(box, "--queue " + redis.url());
  const auto worker = queue_worker(box, redis.url());
  const auto errors = [&] {
    const std::string stats = redis.call("INFO stats").text;
    return std::stoi(stats.substr(stats.find(':', stats.find("total_error_replies")) + 1));
  };
  const std::string primary_port = primary.url().substr(primary.url().rfind(':') + 1);
  for (const auto& [stop, resume] :
       std::vector<Named<std::string>>{{"REPLICAOF 127.0.0.1 " + primary_port, "REPLICAOF NO ONE"},
                                       {"CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"},
                                       {"CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"}}) {
    redis.call(stop);
    const int before = errors();
    const std::string job = service.start({{"spec", doubling_spec(doubles)}, {"device", "host"}});
    REQUIRE(eventually([&] { return errors() > before + 12; }));
    redis.call(resume);
    REQUIRE_MESSAGE(service.get(job + "?wait=60")["result/status"] == "ok", stop);
  }
}

TEST_CASE("a worker drains a full server, and a new job waits for that") {
  const Sandbox box;
  const RedisServer redis;
  const Service service(box, "--queue " + redis.url());
  std::vector<std::string> jobs(3);
  for (std::string& job : jobs) job = service.start({{"spec", doubling_spec(doubles)}, {"device", "host"}});
  REQUIRE(eventually([&] { return job_keys(redis).size() == jobs.size(); }));
  redis.call("CONFIG SET maxmemory 1");
  QueueStore store(parse_queue_address(redis.url()));
  store.submit("host", "late", "a job");
  CHECK(!store.await("late").exists);

  const auto worker = queue_worker(box, redis.url());
  for (const std::string& job : jobs) REQUIRE(service.get(job + "?wait=60")["result/status"] == "ok");
  CHECK(is_empty(redis));
  CHECK_HAS(error_from([&] { store.submit("host", "late", "a job"); }), "maxmemory");
}

TEST_CASE("check --queue sends its files, under the service's rules, and says why if it cannot") {
  Sandbox box;
  RedisServer redis("--requirepass p@ss");
  const std::string url = redis.url(":p%40ss@") + "/2";
  const Sandbox far;
  CHECK_HAS(box.kiln("check softmax --queue " + url).errors, "no worker is on the queue");
  CHECK_HAS(box.kiln("check softmax --queue " + redis.url()).errors, "NOAUTH");
  CHECK(far.kiln("worker --allow-host --queue " + redis.url(":wrong@")).code == 5);
  CHECK_HAS(box.kiln("check softmax --queue rediss://127.0.0.1").errors, "no TLS");

  const auto worker = queue_worker(far, url);
  const Outcome wrong = box.kiln("check --json @examples/pose_transposed.yaml --queue " + url);
  CHECK_HAS(wrong.verdict(), "first component negated");
  box.variables.emplace_back("KILN_QUEUE_PASSWORD=p@ss");
  CHECK(box.kiln("check --json @examples/saxpy.yaml --trials 30 --queue " + redis.url() + "/2")["checks/0/passed"] ==
        "30");
  far.write("planted", "hunter2\n");
  box.write("spec.yaml", doubling_spec("\n#define NAME \"" + far.path("planted") + "\"\n#include NAME\n"));
  const Outcome prying = box.ask("check", "spec.yaml --queue " + url);
  CHECK(prying["status"] == "compile_error");
  CHECK(!contains(prying.output, "hunter2"));
  CHECK_HAS(box.run("spec.yaml").output, "hunter2");
  redis.kill();
  CHECK(box.kiln("check softmax --queue " + url).code == 5);
}

TEST_CASE("bench and tune share a queue's GPU workers (GPU)" * doctest::test_suite("gpu") *
          doctest::skip(!has_gpu() || !has_redis())) {
  const RedisServer redis;
  Sandbox far("cuda:0");
  far.use_own_cache();
  const std::array workers{queue_worker(far, redis.url()), queue_worker(far, redis.url())};
  Sandbox box("auto");
  box.use_own_cache();
  box.variables.emplace_back("CUDA_VISIBLE_DEVICES=-1");
  const std::string flags = "pose_transform -D N=4096 --sample-time 0.02 --queue " + redis.url();
  // Other tests hold the GPU too, and a queue's budget includes its waits.
  const Outcome tune = box.ask("tune", flags + " --budget 600");
  CHECK(tune.verdict() == "ok");
  CHECK(tune["searches/0/untried"] == "0");
  CHECK(tune["searches/0/record"].starts_with(box.path("cache")));
  const Outcome bench = box.ask("bench", flags);
  CHECK(bench["runs/0/tuning_record"] == tune["searches/0/record"]);
  CHECK(bench.number("runs/0/timing/speedup") > 0);
  CHECK(box.ask("check", "softmax --queue " + redis.url())["checks/0/passed"] == "24");
}

}  // namespace kiln::test
