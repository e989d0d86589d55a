#include <csignal>

#include "support/daemons.hpp"

namespace kiln::test {

DEVICE_TEST_CASE("a run over HTTP has the fields of one on the command line") {
  const Sandbox box(device);
  const Service service(box);
  const Outcome local = box.run("pose_transform -D N=33 --dtype f64 --seed 5");
  const Outcome remote = service.post("run", {{"spec", "pose_transform"},
                                              {"dims", {{"N", 33}}},
                                              {"dtype", "f64"},
                                              {"seed", 5},
                                              {"device", device},
                                              {"sample_time", 0.25}});
  CHECK(remote.verdict() == "ok");
  CHECK(remote.fields.size() == local.fields.size());
  for (const auto& [path, value] : local.fields) {
    // On a GPU the errors include those of the fastest timed launch, which has inputs of its own.
    const bool may_differ = path.starts_with("timing/") || path.ends_with("/cache") || path.ends_with("/compile_ms") ||
                            (device != "host" && path.starts_with("outputs/"));
    CHECK_MESSAGE((may_differ ? !remote[path].empty() : remote[path] == value), path);
  }

  const Json files{{"pose_transposed.cu", read_file(source_path("examples/pose_transposed.cu"))}};
  const Outcome wrong =
      service.post("run", {{"spec", read_file(source_path("examples/pose_transposed.yaml"))}, {"files", files}});
  CHECK(wrong.code == 200);
  CHECK_HAS(wrong.verdict(), "wrong_result: spec.yaml:5:");
  CHECK_HAS(wrong.verdict(), "first component negated");
  CHECK(service.metric(R"(jobs_total{operation="run",status="wrong_result"})") == 1);
  CHECK(service.metric("job_seconds_count") == 2);
}

TEST_CASE("a malformed request gets 400 and the cause") {
  const Sandbox box;
  const Service service(box);
  for (const auto& [body, cause] : std::vector<Named<std::string>>{
           {"", "not JSON"},
           {"[]", "must have the type \"object\""},
           {"{}", "needs 'spec' or 'problem'"},
           {R"({"spec": "a", "dtpye": "f32"})", "'dtype'"},
           {R"({"spec": "a", "dims": {"N": null}})", "'N' must have the type"},
           {R"({"spec": "a", "seed": 1.5})", "'seed' must have the type"},
           {R"({"spec": "a", "timeout": 0})", "more than 0"},
           {R"({"spec": "a", "trials": 3})", "unknown field 'trials'"},
           {std::string(100'000, '['), "nested"},
           {"[" + replace_all(std::string(30'000, 'x'), "x", "0,") + "0]", "keys and values"}}) {
    const Outcome outcome = service.send("POST", "/v1/run", body);
    CHECK(outcome.code == 400);
    CHECK_HAS(outcome.verdict(), cause);
  }
  CHECK_HAS(service.post("run", {{"spec", "a"}, {"binary_files", {{"a", "a=b"}}}}).verdict(), "not base64");
  CHECK_HAS(service.post("run", {{"spec", "a"}, {"files", {{"a", ""}, {"./a", ""}}}}).verdict(), "two files");
  CHECK(service.get("/v1/run").code == 405);
  CHECK(service.get("/v2/run").code == 404);
  CHECK(service.get("/v1/jobs/0?wait=soon").code == 400);
  CHECK_HAS(service.get("/v1/problems/sofmax").verdict(), "softmax");
}

TEST_CASE("jobs can be polled, awaited and cancelled, and a full queue answers 429") {
  const Sandbox box;
  const Service service(box, "--host-workers 1 --max-queued-jobs 2");
  const Json slow{{"spec", doubling_spec(spin_for(9))}};
  const Json quick{{"spec", doubling_spec(doubles)}};
  const std::string running = service.start_running(slow);
  const std::string dropped = service.start(slow);
  const std::string waiting = service.start(quick);
  CHECK(service.get(waiting + "?wait=0.1")["state"] == "queued");
  CHECK(service.metric("jobs_queued") == 2);
  CHECK(service.post("run", quick).code == 429);

  CHECK(service.send("DELETE", dropped)["state"] == "cancelled");
  CHECK(service.send("DELETE", running)["state"] == "cancelled");
  CHECK(service.get(running).code == 404);
  CHECK(service.get(waiting + "?wait=60")["result/status"] == "ok");
  CHECK(service.get(waiting)["state"] == "done");
  CHECK(eventually([&] { return service.metric(R"(jobs_total{operation="run",status="cancelled"})") == 2; }));

  const std::string body = slow.dump();
  std::optional<Socket> client = service.connect();
  REQUIRE(client->send(
      kiln::format("POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{}", body.size(), body),
      Deadline(5)));
  REQUIRE(eventually([&] { return service.metric("jobs_running") == 1; }));
  client.reset();
  CHECK(eventually([&] { return service.metric(R"(jobs_total{operation="run",status="cancelled"})") == 3; }));
}

TEST_CASE("a job that waits is compiled meanwhile, and a compile error needs no device") {
  Sandbox box;
  box.use_own_cache();
  const Service service(box, "--host-workers 1");
  const std::string running = service.start_running({{"spec", doubling_spec(spin_for(20))}});
  const std::string waiting = service.start({{"spec", doubling_spec(doubles)}});
  CHECK_HAS(service.post("run", {{"spec", doubling_spec("oops;")}}).verdict(), "compile_error: spec.yaml:14");
  REQUIRE(service.send("DELETE", running)["state"] == "cancelled");
  CHECK(service.get(waiting + "?wait=60")["result/kernels/0/cache"] == "compiled");
}

TEST_CASE("SIGTERM drains") {
  const Sandbox box;
  Service service(box, "--host-workers 1");
  const std::string running = service.start_running({{"spec", doubling_spec(spin_for(0.3) + doubles)}});
  const std::string waiting = service.start({{"spec", doubling_spec(doubles)}});
  service.signal(SIGTERM);
  REQUIRE(eventually([&] { return service.get("/healthz").code == 503; }));
  CHECK(service.post("run", {{"spec", "softmax"}}).code == 503);
  CHECK(service.get(running + "?wait=60")["result/status"] == "ok");
  CHECK(service.get(waiting + "?wait=60")["result/status"] == "ok");
  CHECK(service.wait() == 0);
}

LONE_DEVICE_TEST_CASE("--server sends a command with its local files, and brings its files back") {
  const Sandbox far(device);
  const Service service(far);
  const Sandbox box(device);
  const std::string server = " --server " + service.url;
  box.write("common/two.cuh", "constexpr float two = 2;\n");
  box.write("work/spec.yaml", doubling_spec("if (i < n) out[i] = two * x[i]; if (i == 0) printf(\"hello\\n\");",
                                            "grid: [2], block: [128]", "#include \"../common/two.cuh\""));
  box.save("x.npy", DType::f32, {3}, {1, 2, 3});
  const Outcome run = box.run("work/spec.yaml --no-time --output-dir results --input x=" + box.path("x.npy") + server);
  CHECK(run.verdict() == "ok");
  CHECK(run["outputs/out/file"] == "results/out.npy");
  CHECK(box.load("results/out.npy").at(2) == 6);
  CHECK_HAS(run.errors, "hello");
  CHECK_HAS(box.run("work/spec.yaml --no-time --output-dir results --input x=results/out.npy" + server).verdict(),
            "written over");
  CHECK_HAS(box.run("work/spec.yaml --max-spec-bytes 10" + server).verdict(), "--max-spec-bytes");

  const Outcome check = box.kiln("check @examples/pose_transposed.yaml --report page.html" + server);
  CHECK(check.code == 1);
  CHECK_HAS(check.output, "wrote page.html");
  CHECK_HAS(check.errors, "wrong_result: " + source_path("examples/pose_transposed.yaml:5"));
  CHECK_HAS(read_file(box.path("page.html")), "first component negated");
  CHECK(box.kiln("compile softmax --emit cubin" + server).output == box.kiln("compile softmax --emit cubin").output);
  if (device == "host") return;
  CHECK_HAS(box.kiln("bench pose_transform -D N=64 --csv --sample-time 0.01" + server).output,
            "pose_transform,,f32,B=8 N=64,fused");
  CHECK(box.ask("tune", "pose_transform -D N=77 --budget 0.1 --sample-time 0.01" + server).verdict() == "ok");
  CHECK(box.ask("profile", "pose_transform --sample-time 0.01" + server).number("profile/speed_of_light") > 0);
  CHECK(box.ask("check", "work/spec.yaml -D N=256 --trials 1 --sanitize" + server)["checks/0/sanitized/0"] ==
        "memcheck");
}

TEST_CASE("a service takes a launcher as a candidate's source") {
  const Sandbox box;
  const Service service(box);
  const std::string pose = read_file(source_path("examples/launchers/pose_transform.cu"));
  const Json dims{{"N", 9}};
  CHECK(service.post("run", {{"problem", "pose_transform"}, {"source", pose}, {"dims", dims}}).verdict() == "ok");
  const Json files{{"model.py", "load_inline('m', '', '''" + pose + "''')"}};
  CHECK(service.post("run", {{"spec", "pose_transform"}, {"source_file", "model.py"}, {"files", files}, {"dims", dims}})
            .verdict() == "ok");

  const Json included{{"problem", "pose_transform"},
                      {"source", "#include \"pose.cu\""},
                      {"files", {{"pose.cu", pose}}},
                      {"dims", dims}};
  CHECK(service.post("run", included).verdict() == "ok");

  // The starter's kernel is launched as the starter says, whatever else the source has.
  const auto compile = [&](const std::string& source) {
    return service.post("compile", {{"problem", "softmax"}, {"source", source}});
  };
  const std::string kernel = "__global__ void candidate_kernel(const T* x, T* y, long long m, long long n) {}\n";
  const std::string launcher =
      "void solve(const float* x, float* y, int M, int N) { candidate_kernel<<<1, 1>>>(x, y, M, N); }";
  CHECK_HAS(compile("template <class T> " + kernel + launcher)["warnings/0"], "host code was not run");
  CHECK(compile("using T = float; " + kernel + launcher)["variant"] == "candidate.cu");
  CHECK_HAS(compile("using T = float; " + kernel).verdict(), "the starter launches candidate_kernel<T>");

  // g++ may read nothing but its own files, whatever a macro names.
  box.write("secret.h", "#error the secret\n");
  const std::string nosy = kiln::format("#define PATH <{}>\n#include PATH\n{}", box.path("secret.h"), pose);
  const Outcome refused = service.post("compile", {{"problem", "pose_transform"}, {"source", nosy}});
  CHECK(refused["status"] == "compile_error");
  CHECK(!contains(refused.output, "the secret"));
}

DEVICE_TEST_CASE("a candidate for one of the service's own problems cannot alter it") {
  const Sandbox box(device);
  box.write("factor.cuh", "#define FACTOR 2\n");
  box.write("twice.yaml",
            replace_all(doubling_spec(doubles, any_size), R"({steps: [{map: out(i), code: "return 2)",
                        R"({prelude: '#include "factor.cuh"', steps: [{map: out(i), code: "return FACTOR)") +
                "baseline: mine\n");
  const Service service(box, "twice.yaml");
  const Outcome described = service.get("/v1/problems/twice");
  const std::string spec = described["candidate/spec"];
  const std::string zeros = described["candidate/source"];
  const auto submit = [&](Json body) {
    body.emplace("problem", "twice");
    body.emplace("source", zeros);
    return service.post("submit", body);
  };
  CHECK_HAS(submit({{"files", {{"factor.cuh", "#define FACTOR 0\n"}}}}).verdict(), "wrong_result");
  CHECK_HAS(submit({{"files", {{box.path("factor.cuh"), "#define FACTOR 0\n"}}}}).verdict(), "relative names");
  for (const char* key : {"baseline: mine", "cases: {a: {N: 1}}", "outputs: {out: [1]}", "name: other"}) {
    CHECK_HAS(submit({{"spec", spec + key}}).verdict(), "cannot alter it");
  }
  CHECK_HAS(submit({{"spec", "problem: " + box.path("twice.yaml")}}).verdict(), "a variant of its own");
  CHECK_HAS(submit({{"spec", "problem: easy.yaml"}, {"files", {{"easy.yaml", doubling_spec(doubles)}}}}).verdict(),
            "must have 'problem: ");
  CHECK(submit({{"seed", 1}}).code == 400);

  const Json right{{"source", replace_all(zeros, "] = 0;", "] = 2 * x[element];")}};
  const Outcome passed = submit(right);
  CHECK(passed.verdict() == "ok");
  CHECK(passed["record/trials"] == "24");
  CHECK(passed["seed"] != submit(right)["seed"]);
  CHECK((passed["record/flags/0"] == "untimed") == (device == "host"));
  if (device == "host") return;
  CHECK(passed.number("record/timing/speedup") > 0);
  CHECK(passed.number("record/speed_of_light") > 0);
  CHECK_HAS(service.post("disassemble", {{"problem", "twice"}, {"source", zeros}})["kernels/0/emitted"], "STG");
}

TEST_CASE("HEAD gives the headers of GET, and no body") {
  const Sandbox box;
  const Service service(box);
  const std::string job = service.start({{"spec", "no such problem"}}) + "?wait=60";
  for (const std::string& path : {job, {"/healthz"}, {"/v1/openapi.json"}, {"/v1/problems/softmax"}, {"/nothing"}}) {
    const HttpResponse whole = service.exchange({"GET", path});
    const HttpResponse head = service.exchange({"HEAD", path});
    CHECK(head.code == whole.code);
    CHECK(head.headers.at("content-length") == std::to_string(whole.body.size()));
    CHECK(head.headers.at("date").ends_with(" GMT"));
  }
  const std::string rest = " /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
  CHECK_HAS(raw_exchange(service.connect(), "HEAD" + rest + "GET" + rest), "\r\n\r\nHTTP/1.1 200");
  CHECK(service.exchange({"POST", "/metrics"}).headers.at("allow") == "GET, HEAD");
}

TEST_CASE("targets, hosts and framing are read as RFC 9112 asks") {
  const Sandbox box;
  const Service service(box);
  for (const auto& [head, code] : std::vector<Named<std::string>>{
           {"GET http://localhost/healthz HTTP/1.1\r\nHost: site.example", "200"},
           {"GET HTTP://LOCALHOST:1/healthz?a=b HTTP/1.1\r\nHost: localhost", "200"},
           {"GET http://site.example/healthz HTTP/1.1\r\nHost: localhost", "403"},
           {"GET http://localhost?/healthz HTTP/1.1\r\nHost: localhost", "404"},
           {"GET http://site.example@localhost/healthz HTTP/1.1\r\nHost: localhost", "400"},
           {"GET http:///healthz HTTP/1.1\r\nHost: localhost", "400"},
           {"GET ftp://localhost/healthz HTTP/1.1\r\nHost: localhost", "400"},
           {"GET https://localhost/healthz HTTP/1.1\r\nHost: localhost", "421"},
           {"GET /healthz HTTP/1.1", "400"},
           {"GET /healthz HTTP/1.1\r\nHost: localhost\r\nHost: localhost", "400"},
           {"\r\nGET /healthz HTTP/1.1\r\nHost: localhost", "200"},
           {"GET /healthz HTTP/1.0\r\nHost: localhost\r\nExpect: 100-continue", "200"},
           {"GET /healthz HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: gzip", "400"},
           {"GET /healthz HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: gzip, chunked", "501"},
           {std::string(20'000, '\n'), "431"}}) {
    CHECK_MESSAGE(raw_exchange(service.connect(), head + "\r\n\r\n").substr(0, 12) == "HTTP/1.1 " + code, head);
  }
  CHECK(service.send("POST", "/v1/run", "{}", {{"expect", "100-continue"}}).code == 400);
}

}  // namespace kiln::test
