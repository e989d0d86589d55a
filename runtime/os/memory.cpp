#include "os/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {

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

int64_t available_memory() {
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (int64_t kib = 0; word == "MemAvailable:" && meminfo >> kib) return kib * 1024;
  }
  return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

}  // namespace kiln
