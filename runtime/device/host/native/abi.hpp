// The contract between the host device and a kernel that Kiln 0.3 built for the CPU. Bundles hold such kernels, so it
// cannot change.
#pragma once

namespace kiln_host {

/// A thread's stack has this size and this alignment, so an address on it is known from the stack pointer alone.
constexpr unsigned long stack_bytes = 1 << 20;
/// A thread that has come this close to the end of its stack has overflowed it.
constexpr unsigned long stack_margin = 64 << 10;

struct Site {
  const char* file;
  int line;
};

struct Span {
  void* data;
  unsigned long bytes;
};

enum class WarpOp { sync, shuffle, ballot, match, active };

struct WarpResult {
  unsigned long value;  ///< the source lane's value, or a mask of lanes
  unsigned lanes;       ///< those that took part
};

struct BarrierResult {
  int agreed;  ///< how many came with a nonzero predicate
};

/// What a kernel's threads call. One object serves all the threads of the block that an OS thread is running.
class Runtime {
 public:
  /// Returns only if the access is allowed. `caller` is the address of the code that makes it.
  virtual void access(unsigned long address, unsigned long bytes, bool write, const void* caller) = 0;
  virtual BarrierResult barrier(bool predicate, Site site) = 0;
  virtual WarpResult warp(WarpOp op, unsigned mask, unsigned long value, unsigned source, Site site) = 0;
  virtual void yield() = 0;
  virtual void print(const char* text) = 0;
  /// Ends the launch. `address`, unless it is 0, is described after `what`.
  virtual void fault(const char* what, unsigned long address, Site site) = 0;

 protected:
  ~Runtime() = default;
};

/// Where one OS thread's copies of the kernel's built-in variables are. Each index is three unsigned numbers.
struct Variables {
  unsigned* thread_index;
  unsigned* block_index;
  unsigned* block_extent;
  unsigned* grid_extent;
  void* dynamic_shared;
};

using Attach = Variables(Runtime*);
/// Each argument starts at the next multiple of 8 bytes.
using Entry = void(const void* arguments);
using Symbol = Span(int index);

}  // namespace kiln_host
