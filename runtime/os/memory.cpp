#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include <sys/resource.h>
#include <optional>
#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {

namespace {

/// The number that follows a word in a file, or that starts the file if `key` is empty.
std::optional<int64_t> number_after(std::string_view key, const std::string& path) {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  int64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* reclaimable;  ///< a key in memory.stat
};
constexpr CgroupFiles cgroup_v1{"/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                                "total_inactive_file"};
constexpr CgroupFiles cgroup_v2{"/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"};

/// Slurm sets its limit on a group above the process's own, and a container sees its group as the root.
int64_t room_in_cgroups(const std::string& root) {
  int64_t room = INT64_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const CgroupFiles& files = controllers.empty() ? cgroup_v2 : cgroup_v1;
    for (size_t end = 0; end != std::string::npos; end = (group + "/").find('/', end + 1)) {
      const std::string folder = root + files.mount + group.substr(0, end) + "/";
      const std::optional<int64_t> limit = number_after("", folder + files.limit);
      if (!limit) continue;
      const int64_t used = number_after("", folder + files.usage).value_or(0) -
                           number_after(files.reclaimable, folder + "memory.stat").value_or(0);
      room = std::min(room, *limit - std::clamp<int64_t>(used, 0, *limit));
    }
  }
  return room;
}

int64_t room_under(int resource, std::string_view usage, const std::string& root) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > INT64_MAX) return INT64_MAX;
  const int64_t used = 1024 * number_after(usage, root + "/proc/self/status").value_or(0);
  return std::max<int64_t>(static_cast<int64_t>(limit.rlim_cur) - used, 0);
}

}  // namespace

Pages map_pages(int64_t bytes, int64_t guard_bytes) {
  const auto give_up = [&] {
    fail(Status::runtime_error, {}, "cannot allocate {} of main memory: {}", format_bytes(bytes), system_message());
  };
  const size_t total = std::max<int64_t>(bytes + 2 * guard_bytes, 1);
  void* base = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) give_up();
  Pages pages(static_cast<std::byte*>(base) + guard_bytes, [base, total](std::byte*) { munmap(base, total); });
  if (mprotect(pages.get(), bytes, PROT_READ | PROT_WRITE) != 0) give_up();
  // Faulting in a large tensor 4 KiB at a time takes longer than filling it.
  if (bytes >= 8 << 20) madvise(pages.get(), bytes, MADV_HUGEPAGE);
  return pages;
}

int64_t available_memory(const std::string& root) {
  const int64_t unused = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024;
  return std::min({1024 * number_after("MemAvailable:", root + "/proc/meminfo").value_or(unused), room_in_cgroups(root),
                   room_under(RLIMIT_AS, "VmSize:", root), room_under(RLIMIT_DATA, "VmData:", root)});
}

}  // namespace kiln
