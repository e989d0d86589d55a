#include "os/memory.hpp"

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

int64_t available_with(const std::map<std::string, std::string>& files) {
  const Sandbox box;
  box.write("proc/meminfo", "MemTotal: 90 kB\nMemFree: 1 kB\nMemAvailable: 50 kB\n");
  for (const auto& [name, text] : files) box.write(name, text);
  return available_memory(box.path(""));
}

TEST_CASE("available memory is the least that the machine and each cgroup above the process leave") {
  CHECK(available_with({}) == 50 * 1024);
  CHECK(available_with({{"proc/self/cgroup", "0::/job/step\n"},
                        {"sys/fs/cgroup/job/step/memory.max", "max\n"},
                        {"sys/fs/cgroup/job/memory.max", "9000\n"},
                        {"sys/fs/cgroup/job/memory.current", "5000\n"},
                        {"sys/fs/cgroup/job/memory.stat", "anon 3000\ninactive_file 2000\n"}}) == 6000);
  CHECK(available_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "7000\n"}}) == 7000);
  CHECK(available_with({{"proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/1f\n"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n"},
                        {"sys/fs/cgroup/memory/memory.usage_in_bytes", "8100\n"}}) == 0);
}

TEST_CASE("tensors beyond ulimit -v are refused before they are made") {
  Sandbox box;
  box.launcher = {"prlimit", "--as=2147483648"};
  box.variables = {"MALLOC_ARENA_MAX=1"};
  CHECK_HAS(box.run_spec("inputs: {x: [1 << 28]}\noutputs: {y: [1 << 28]}\n"
                         "variants: {v: {steps: [{copy: {from: x, to: y}}]}}",
                         "--no-check")
                .verdict(),
            "--max-memory-percent");
}

}  // namespace
}  // namespace kiln::test
