#include <atomic>
#include <fstream>
#include <numeric>

#include "os/parallel.hpp"
#include "support/daemons.hpp"

namespace kiln::test {
namespace {

struct Errand {
  std::string operation;
  Json body;
  std::string status;
};

/// Of each 60, six fault, hang or are malformed. N tells one job's answer from another's.
Errand errand(int64_t number, bool on_gpu) {
  const auto with = [&](const std::string& body, const char* status, const char* operation = "run") {
    const std::string spec = doubling_spec(body, any_size);
    return Errand{operation, {{"spec", spec}, {"dims", {{"N", number % 997 + 1}}}, {"seed", number}}, status};
  };
  Errand found = with(doubles, "ok");
  switch (number % 60) {
    case 0: found = with("out[i - (1LL << 40)] = 0;", "runtime_error"); break;
    case 10: found = with("__trap();", "runtime_error"); break;
    case 20:
      found = with(spin_for(5), "timeout");
      found.body["timeout"] = 0.05;
      break;
    case 30: found = {"run", {{"spec", number}}, "invalid_input"}; break;
    case 40: found = {"run", {{"spec", "dims: ["}}, "invalid_input"}; break;
    case 50: found = with("oops;", "compile_error"); break;
    default:
      if (number % 7 == 0) found = with("if (i < n) out[i] = 3 * x[i];", "wrong_result");
      if (number % 7 == 1) (found = with(doubles, "ok", "check")).body["trials"] = 2;
      if (number % 7 == 2) (found = with(doubles, "ok", "compile")).body.erase("seed");
  }
  if (on_gpu && found.operation == "run") found.body["sample_time"] = 0.001;
  return found;
}

/// Empty if the answer is the right one, and to this job.
std::string complaint(const Service& service, int64_t number, bool on_gpu) {
  auto [operation, body, status] = errand(number, on_gpu);
  Outcome outcome;
  std::string prefix;
  if (number % 3 == 1) {
    body["operation"] = operation;
    outcome = service.post("jobs", body);
    if (outcome.code == 202) {
      const std::string path = "/v1/jobs/" + outcome["id"];
      outcome = service.get(path + "?wait=300");
      if (service.send("DELETE", path).output != outcome.output) return "its result changed";
      prefix = "result/";
    }
  } else {
    outcome = service.post(operation, body);
  }
  const bool is_its_own =
      !body.contains("dims") || !outcome[prefix + "error/message"].empty() ||
      outcome[prefix + (operation == "check" ? "runs/0/" : "") + "dims/N"] == body["dims"]["N"].dump();
  const std::string seed = outcome[prefix + "seed"];
  const bool is_right =
      outcome[prefix + "status"] == status && is_its_own && (seed.empty() || seed == std::to_string(number));
  return is_right ? "" : kiln::format("job {} should be {}: {}", number, status, outcome.output);
}

int64_t resident_kib(pid_t process) {
  std::ifstream status(kiln::format("/proc/{}/status", process));
  for (std::string word; status >> word;) {
    if (int64_t kib = 0; word == "VmRSS:" && status >> kib) return kib;
  }
  return 0;
}

}  // namespace

DEVICE_TEST_CASE("mixed jobs from 32 clients each get one right answer, with flat memory") {
  const bool on_gpu = device != "host";
  const int64_t jobs = on_gpu ? 600 : 5000;
  const Sandbox box(device);
  const Service service(box);
  const auto send = [&](int64_t first, int64_t end) {
    std::vector<std::string> complaints(end - first);
    parallel_for(end - first, [&](int64_t i) { complaints[i] = complaint(service, first + i, on_gpu); }, 32);
    std::erase(complaints, "");
    CHECK_MESSAGE(complaints.empty(), complaints.size(), " were wrong; ", complaints.empty() ? "" : complaints[0]);
  };
  const auto descriptors = [&] { return list_folder(kiln::format("/proc/{}/fd", service.pid())).size(); };
  send(0, jobs / 5);
  const int64_t early_kib = resident_kib(service.pid());
  const size_t early_descriptors = descriptors();
  send(jobs / 5, jobs);
  MESSAGE("the service held ", early_kib, " KiB after ", jobs / 5, " jobs, and ", resident_kib(service.pid()),
          " after ", jobs);
  CHECK(resident_kib(service.pid()) - early_kib < 4096);
  CHECK(eventually([&] { return descriptors() <= early_descriptors + 2 * core_count(); }));

  // One in 60 is refused before it becomes a job.
  CHECK(service.metric("job_seconds_count") == jobs - (jobs + 29) / 60);
  CHECK(service.metric("jobs_queued") + service.metric("jobs_running") == 0);
}

}  // namespace kiln::test
