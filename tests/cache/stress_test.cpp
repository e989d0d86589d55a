// The cache with many users, with users that die, and at its size cap.
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <thread>

#include "cache/cache.hpp"
#include "cache/entry.hpp"
#include "os/process.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

/// Polls for up to a minute.
bool comes_true(const std::function<bool()>& condition) {
  for (const Deadline deadline(60); !deadline.passed(); std::this_thread::yield()) {
    if (condition()) return true;
  }
  return false;
}

/// Whether any key's lock is held.
bool is_compiling(const Sandbox& box) {
  const Descriptor ledger = own_descriptor(open(box.path("cache/kernels/ledger.kiln").c_str(), O_RDWR | O_CLOEXEC));
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 1};
  return ledger && fcntl(ledger.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

TEST_CASE("32 processes that want one kernel compile it once") {
  Sandbox box;
  box.use_own_cache();
  std::vector<Outcome> outcomes(32);
  {
    std::vector<std::jthread> threads;
    for (Outcome& outcome : outcomes)
      threads.emplace_back([&] { outcome = box.kiln("compile gp_posterior --arch sm_90 --json"); });
  }
  std::map<std::string, int> origins;
  for (const Outcome& outcome : outcomes) ++origins[outcome["kernels/0/cache"]];
  CHECK(origins["compiled"] == 1);
  CHECK(origins["disk"] == 31);
}

TEST_CASE("a process that is killed while compiling holds nobody up") {
  Sandbox box;
  box.use_own_cache();
  const std::string arguments = "compile gp_posterior -DN=250 --variant fused --arch sm_90 --json";
  Command command{.words = {built_path("kiln")}, .variables = box.variables};
  for (const std::string_view word : split(arguments, ' ')) command.words.emplace_back(word);
  Child holder(command, -1, -1, -1);
  REQUIRE(comes_true([&] { return is_compiling(box); }));
  holder.kill();
  CHECK(holder.wait() == -SIGKILL);
  CHECK(comes_true([&] { return !is_compiling(box); }));
  CHECK(box.kiln(arguments)["kernels/0/cache"] == "compiled");
  CHECK(box.kiln(arguments)["kernels/0/cache"] == "disk");
}

TEST_CASE("a process that is killed while writing leaves the old entry whole, and a draft that is pruned") {
  const ScratchFolder root;
  const CacheFolder folder(root.path());
  const Digest key = sha256("key");
  const std::string payload(32 << 20, 'x');
  folder.write(key, payload, INT64_MAX);

  const pid_t writer = fork();
  if (writer == 0) {
    const Descriptor held = folder.lock(key, Deadline::never());
    while (true) folder.write(key, payload, INT64_MAX);
  }
  // Stopped first, so that it is known to be in the middle of a write when it dies.
  const bool caught = comes_true([&] {
    kill(writer, SIGCONT);
    if (folder.entries().size() < 2) return false;
    kill(writer, SIGSTOP);
    waitpid(writer, nullptr, WUNTRACED);
    return folder.entries().size() == 2;
  });
  CHECK(folder.prune(INT64_MAX).bytes == 0);
  CHECK_FALSE(folder.lock(key, Deadline(0.01)));
  kill(writer, SIGKILL);
  waitpid(writer, nullptr, 0);
  REQUIRE(caught);

  CHECK(folder.entries().size() == 2);
  CHECK(folder.prune(INT64_MAX).entries == 0);
  CHECK(folder.entries().size() == 1);
  CHECK((folder.read(key) == payload));
}

TEST_CASE("the least recently used entries go at the size cap, on disk and in memory") {
  const ScratchFolder root;
  for (const std::string& folder : {root.path(), std::string()}) {
    // Room for three, with their headers and the tenth that eviction frees.
    const CacheSettings settings{folder, 3700};
    Cache memory(settings);
    const auto in_cache = [&](const auto& use) {
      Cache fresh(settings);
      return use(folder.empty() ? memory : fresh);
    };
    const auto store = [&](const char* name) {
      in_cache([&](Cache& cache) { cache.store(sha256(name), std::string(1000, 'x')); });
    };
    const auto has = [&](const char* name) {
      return in_cache([&](Cache& cache) { return cache.find(sha256(name)).has_value(); });
    };
    for (const char* name : {"a", "b", "c"}) store(name);
    CHECK(has("a"));
    store("d");
    CHECK_FALSE(has("b"));
    for (const char* name : {"a", "c", "d"}) CHECK(has(name));
  }
}

TEST_CASE("a hit costs the same with 50,000 entries as with 50") {
  const ScratchFolder few;
  const ScratchFolder many;
  for (const auto& [root, count] : {std::pair{&few, 50}, {&many, 50'000}}) {
    const CacheFolder folder(root->path());
    for (int i = 0; i < count; ++i)
      write_entry(folder.path_of(sha256(std::to_string(i))), sha256(std::to_string(i)), "payload");
  }
  // The best of many, in turns, so that a busy machine affects neither.
  std::array<double, 2> best{HUGE_VAL, HUGE_VAL};
  for (int round = 0; round < 1000; ++round) {
    Cache cache({(round % 2 == 0 ? few : many).path()});
    const Digest key = sha256(std::to_string(round / 2 % 50));
    const Stopwatch watch;
    const bool hit = cache.find(key).has_value();
    best.at(round % 2) = std::min(best.at(round % 2), watch.seconds());
    REQUIRE(hit);
  }
  CHECK(best[1] < 2 * best[0]);
}

}  // namespace
}  // namespace kiln::test
