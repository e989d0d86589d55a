#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/hash.hpp"
#include "support/daemons.hpp"

namespace kiln::test {
namespace {

/// For this thread, and the processes that it starts.
bool hide_landlock() {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

}  // namespace

DEVICE_TEST_CASE("a request cannot read a planted file by path, #include or #line") {
  Sandbox box(device);
  box.use_own_cache();
  const std::string secret = "hunter2";
  box.write("planted", secret + " is here\n");
  box.write("planted.yaml", secret + ": 1\n");
  box.write("planted.csv", "1,2\n3," + secret + "\n");
  const Service service(box);
  const Descriptor events = own_descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  for (const char* name : {"planted", "planted.yaml", "planted.csv"}) {
    REQUIRE(inotify_add_watch(events.get(), box.path(name).c_str(), IN_OPEN) >= 0);
  }
  const auto was_opened = [&] {
    std::array<char, 4096> ignored{};
    return read(events.get(), ignored.data(), ignored.size()) > 0;
  };
  const std::string planted = box.path("planted");
  const std::string usual = doubling_spec(doubles);
  const auto with_code = [](const std::string& code, const std::string& keys = "") {
    return doubling_spec("\n" + code + "\n", "grid: [2], block: [128]" + keys);
  };

  std::vector<std::string> specs{with_code("#include <planted>", ", include_dirs: [" + box.path("") + "]")};
  for (const std::string& path : {planted, std::string("planted"), "../../../../../../../.." + planted}) {
    specs.insert(
        specs.end(),
        {"problem: " + path + ".yaml", replace_all(usual, "x: [N]", "x: {shape: [N], init: {file: " + path + ".csv}}"),
         usual.substr(0, usual.find("code: |")) + "source: " + path, with_code("#include \"" + path + "\"")});
  }
  // Kiln's own scan sees no file in these.
  const std::string by_macro = "#define NAME \"" + planted + "\"\n#include NAME";
  const std::string by_line = "#line 1 \"" + planted + "\"\nundeclared;";
  specs.insert(specs.end(), {with_code(by_macro), with_code(by_line),
                             with_code("#include NAME", ", options: ['-DNAME=\"" + planted + "\"']")});
  for (const std::string& spec : specs) {
    INFO(spec);
    const Outcome remote = service.post("run", {{"spec", spec}, {"render", {"text"}}});
    CHECK(remote["status"] != "ok");
    CHECK(remote.code == 200);
    CHECK(!contains(remote.output, secret));
    CHECK(!was_opened());
    // On the command line the same spec does reach the file, though only some versions of NVRTC follow a #line.
    CHECK(box.run_spec(spec).code != 0);
    CHECK((was_opened() || spec == with_code(by_line)));
  }
  for (const Json& body :
       {Json{{"spec", planted + ".yaml"}}, Json{{"spec", usual}, {"inputs", {"x=" + planted + ".csv"}}},
        Json{{"spec", usual}, {"expect", {planted + ".csv"}}}}) {
    CHECK_HAS(service.post("run", body).verdict(), "not among the request's files");
  }

  const Outcome written =
      service.post("run", {{"spec", usual}, {"files", {{planted, "x"}}}, {"output_dir", box.path("out")}});
  CHECK(written.verdict() == "ok");
  CHECK_HAS(read_file(planted), secret);
  CHECK(list_folder(box.path("out")).empty());
}

TEST_CASE("a service takes only listed compiler options") {
  const Sandbox box;
  const Service service(box);
  const auto compile = [&](const std::string& options) {
    return service
        .post("compile", {{"spec", doubling_spec(doubles, "grid: [2], block: [128], options: [" + options + "]")}})
        .verdict();
  };
  CHECK(compile("-O3, --use_fast_math, -lineinfo, -std=c++20, --maxrregcount 64, '-Xptxas -dlcm=ca', -DA=1") == "ok");
  CHECK(compile("'-D A=1 -U B --fmad false -Xptxas -O3,-v'") == "ok");
  for (const char* option : {"--fdevice-time-trace=trace", "-time=times", "--create-pch=a", "-Xptxas --options-file=a",
                             "'-Xptxas=-v,-o=a'", "--maxrregcount=../a", "--options-file=a", "use_fast_math"}) {
    CHECK_HAS(compile(option), "a service does not allow the option");
  }
}

TEST_CASE("a confined compiler precompiles headers, edit after edit" * doctest::skip(!has_recent_toolkit())) {
  const Sandbox box;
  const Service service(box);
  for (const char* header : {"cooperative_groups.h", "cooperative_groups.h", "cuda/std/array"}) {
    const std::string edit = kiln::format("int edit_{}; {}", random_id(), doubles);
    const std::string spec = doubling_spec(edit, "grid: 2, block: 128", kiln::format("#include <{}>", header));
    const Outcome outcome = service.post("compile", {{"spec", spec}});
    CHECK(outcome.verdict() == "ok");
    CHECK_FALSE(contains(outcome.output, "PCH"));
  }
}

TEST_CASE("the host device and bundles need --allow-host") {
  Sandbox box("auto");
  box.variables.emplace_back("CUDA_VISIBLE_DEVICES=-1");
  const Service service(box);
  CHECK_HAS(service.post("run", {{"spec", "softmax"}}).verdict(), "--allow-host");
  CHECK_HAS(service.post("check", {{"spec", "softmax"}, {"device", "host"}}).verdict(), "--allow-host");
  CHECK_HAS(service.post("compile", {{"spec", "softmax"}, {"device", "host"}}).verdict(), "--allow-host");
  CHECK(service.post("compile", {{"spec", "softmax"}}).verdict() == "ok");
  CHECK_HAS(box.ask("compile", "@tests/fixtures/formats/bundle_v1.bundle --server " + service.url).verdict(),
            "--allow-host");
  CHECK_HAS(box.kiln("serve --device host").errors, "--allow-host");
}

TEST_CASE("without Landlock, serve and worker start only if told to") {
  const Sandbox box;
  std::thread([&] {
    CHECK(hide_landlock());
    for (const char* command : {"serve --port 0", "worker --queue redis://127.0.0.1:1"}) {
      const Outcome refused = box.kiln(command);
      CHECK(refused.code == 5);
      CHECK_HAS(refused.errors, "--allow-unconfined");
    }
    CHECK(Service(box, "--allow-unconfined").post("run", {{"spec", doubling_spec(doubles)}}).verdict() == "ok");
  }).join();
}

TEST_CASE("Host, Origin and the token are checked") {
  Sandbox box;
  const Service open(box);
  const auto code = [](const Service& service, const HttpHeaders& headers) {
    return service.send("GET", "/v1/problems", "", headers).code;
  };
  for (const char* host : {"localhost", "LocalHost", "127.0.0.1:9", "[::1]:80"})
    CHECK(code(open, {{"host", host}}) == 200);
  for (const char* host : {"", "site.example", "127.0.0.1.site.example"}) CHECK(code(open, {{"host", host}}) == 403);
  for (const char* host : {"site.example@localhost", "localhost/site.example", "localhost, site.example"})
    CHECK(code(open, {{"host", host}}) == 400);
  CHECK(code(open, {{"origin", open.url}}) == 200);
  for (const char* origin : {"null", "http://site.example", "http://127.0.0.1:1"})
    CHECK(code(open, {{"origin", origin}}) == 403);
  CHECK_HAS(box.kiln("serve --host 0.0.0.0").errors, "needs a token");

  const std::string token = "0123456789abcdef";
  box.write("token", token + "\n");
  box.write("short", "abc");
  CHECK_HAS(box.kiln("serve --token-file short").errors, "at least 16");
  const Service closed(box, "--token-file token");
  CHECK(code(closed, {}) == 401);
  CHECK(code(closed, {{"authorization", "Bearer " + token + "0"}}) == 401);
  CHECK(code(closed, {{"authorization", "Bearer " + token}, {"host", "gpu.example"}}) == 200);
  for (const char* scheme : {"bearer ", "BEARER ", "bEaReR   "})
    CHECK(code(closed, {{"authorization", scheme + token}}) == 200);
  CHECK(code(closed, {{"authorization", "Bearer 0123456789ABCDEF"}}) == 401);
  for (const char* target : {"/healthz", "/healthz?probe=1", "http://localhost/healthz"})
    CHECK(closed.get(target).code == 200);
  CHECK(closed.get("/metrics").code == 401);
  CHECK_HAS(box.ask("compile", "softmax --server " + closed.url).verdict(), "KILN_TOKEN");
  box.variables.push_back("KILN_TOKEN=" + token);
  CHECK(box.ask("compile", "softmax --server " + closed.url).verdict() == "ok");
}

TEST_CASE("each HTTP limit holds") {
  const Sandbox box;
  const std::string post = "POST /v1/run HTTP/1.1\r\nHost: localhost\r\n";
  const std::string health = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n";
  const Service usual(box, "--read-timeout 600");
  CHECK_HAS(raw_exchange(usual.connect(), post + "Content-Length: 268435457\r\n\r\n"), "413");
  const Socket patient = usual.connect();
  CHECK_HAS(raw_exchange(patient, post + "Expect: 100-continue\r\nContent-Length: 268435456\r\n\r\n", "\r\n\r\n"),
            "100 Continue");
  std::vector<Socket> held;
  while (held.size() < 250) CHECK_HAS(raw_exchange(held.emplace_back(usual.connect()), health), "200 OK");
  while (held.size() < 256 && contains(raw_exchange(held.emplace_back(usual.connect()), health), "200 OK")) {
  }
  CHECK_HAS(raw_exchange(usual.connect(), health), "256 connections are open");
  held.clear();
  CHECK(eventually([&] { return usual.get("/healthz").code == 200; }));

  const Service tight(box, "--max-body-bytes 4KiB --timeout 0.2");
  CHECK(tight.send("POST", "/v1/run", std::string(4096, ' ')).code == 400);
  CHECK_HAS(tight.send("POST", "/v1/run", std::string(8 << 20, ' ')).verdict(), "--max-body-bytes");
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  const std::string chunk = "800\r\n" + std::string(2048, ' ') + "\r\n";
  CHECK_HAS(raw_exchange(tight.connect(), chunked + chunk + chunk + chunk), "413");
  CHECK_HAS(raw_exchange(tight.connect(), chunked + "1;" + std::string(100'000, 'a')), "431");
  CHECK_HAS(raw_exchange(tight.connect(), post + "Long: " + std::string(20'000, 'a') + "\r\n\r\n"), "431");
  CHECK_HAS(raw_exchange(tight.connect(), "\x16\x03\x01 hello\r\n\r\n"), "400");

  // A request that has not begun by the deadline gets no answer, so one that was held up is sent again.
  const Service hasty(box, "--read-timeout 0.3");
  for (const std::string& unfinished : {post, post + "Content-Length: 9\r\n\r\n{"}) {
    CHECK(eventually([&] { return contains(raw_exchange(hasty.connect(), unfinished), "408"); }));
  }
  CHECK(hasty.connect().hangs_up(Deadline(20)));

  const Outcome greedy = tight.post("run", {{"spec", doubling_spec(spin_for(5))}, {"timeout", 100}});
  CHECK_HAS(greedy.verdict(), "timed out after 0.2 s");
  CHECK_HAS(greedy.output, "the service holds --timeout to 0.2");
  CHECK_HAS(Service(box, "--job-timeout 0.5").post("run", {{"spec", doubling_spec(spin_for(5))}}).verdict(),
            "--job-timeout");
}

}  // namespace kiln::test
