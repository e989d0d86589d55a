#include "device/host/native/block_runner.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <random>
#include <tuple>
#include <utility>

namespace kiln {
namespace {

namespace context = boost::context::detail;
using State = Fibre::State;

constexpr size_t warp_size = 32;
constexpr const char* still_running = "the kernel was still running";
/// A thread that spins on memory must let the thread that it waits for run.
constexpr int64_t accesses_per_turn = 1 << 16;

std::vector<size_t> turns(size_t count, ThreadOrder order) {
  std::vector<size_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  if (order == ThreadOrder::descending) std::ranges::reverse(indices);
  if (order == ThreadOrder::shuffled) std::ranges::shuffle(indices, std::minstd_rand(count + 12345));
  return indices;
}

Dim3 index_at(uint64_t position, const Dim3& extent) {
  return {static_cast<uint32_t>(position % extent.x), static_cast<uint32_t>(position / extent.x % extent.y),
          static_cast<uint32_t>(position / extent.x / extent.y)};
}

void publish(unsigned* variable, const Dim3& value) { std::memcpy(variable, &value, sizeof value); }

}  // namespace

BlockRunner::BlockRunner(const HostLaunch& launch, ThreadOrder order, Stacks& stacks, Signals& signals)
    : launch_(launch),
      signals_(signals),
      prints_(order == ThreadOrder::ascending),
      variables_(launch.module.attach(this)),
      memory_{.tensors = launch.regions,
              .shared = {{"dynamic shared memory", reinterpret_cast<Address>(variables_.dynamic_shared),
                          launch.geometry.shared_bytes}}},
      fibres_(launch.geometry.block.volume()),
      warp_order_(turns((fibres_.size() + warp_size - 1) / warp_size, order)),
      lane_order_(turns(warp_size, order)) {
  launch.module.map_into(memory_);
  publish(variables_.block_extent, launch.geometry.block);
  publish(variables_.grid_extent, launch.geometry.grid);

  constexpr uint64_t spacing = kiln_host::stack_bytes;
  if (const auto needed = static_cast<int64_t>(spacing * (fibres_.size() + 1)); stacks.bytes < needed) {
    stacks = {map_pages(needed, tensor_guard_bytes), needed};
    madvise(stacks.pages.get(), needed, MADV_NOHUGEPAGE);
  }
  for (size_t i = 0; i < fibres_.size(); ++i) {
    Fibre& fibre = fibres_[i];
    fibre.index = index_at(i, launch.geometry.block);
    fibre.stack = {(reinterpret_cast<Address>(stacks.pages.get()) / spacing + 1 + i) * spacing, spacing};
    // Staggered, to keep the tops out of each other's cache sets.
    const uint64_t usable = spacing - i % 128 * 576;
    fibre.context = context::make_fcontext(host_pointer(fibre.stack.start + usable), usable, fibre_main);
  }
}

void BlockRunner::fibre_main(context::transfer_t from) {
  auto& runner = *static_cast<BlockRunner*>(from.data);
  runner.scheduler_ = from.fctx;
  runner.in_kernel_.store(true, std::memory_order_release);
  while (true) {
    runner.launch_.module.entry(runner.launch_.arguments.data());
    runner.suspend(State::done);
  }
}

void BlockRunner::resume(Fibre& fibre) {
  current_ = &fibre;
  accesses_until_yield_ = accesses_per_turn;
  ticked_ = false;
  publish(variables_.thread_index, fibre.index);
  fibre.context = context::jump_fcontext(fibre.context, this).fctx;
  if (fault_) raise(*fault_, fibre);
  if (signals_.stop) raise({.what = still_running, .site = fibre.site, .status = Status::timeout}, fibre);
}

void BlockRunner::suspend(State state) {
  in_kernel_.store(false, std::memory_order_release);
  current_->state = state;
  scheduler_ = context::jump_fcontext(scheduler_, nullptr).fctx;
  in_kernel_.store(true, std::memory_order_release);
}

void BlockRunner::abandon(const Fault& fault) {
  in_kernel_ = false;
  fault_ = fault;
  suspend(State::done);
}

void BlockRunner::run(uint64_t block) {
  block_ = index_at(block, launch_.geometry.grid);
  publish(variables_.block_index, block_);
  memory_.poison_shared();
  for (Fibre& fibre : fibres_) fibre.state = State::ready;

  for (bool more = true; more;) {
    for (const size_t warp : warp_order_) {
      run_warp(std::span(fibres_).subspan(warp * warp_size, std::min(warp_size, fibres_.size() - warp * warp_size)));
    }
    more = false;
    for (Fibre& fibre : fibres_) {
      more = more || fibre.state == State::yielded || fibre.state == State::ready;
      if (fibre.state == State::yielded) fibre.state = State::ready;
    }
    more = more || release_barrier();
  }
}

void BlockRunner::run_warp(std::span<Fibre> warp) {
  // Bounded, since a warp may be voting in a loop on something that another warp has yet to write.
  for (int round = 0; round < 4096; ++round) {
    for (const size_t lane : lane_order_) {
      if (lane < warp.size() && warp[lane].state == State::ready) resume(warp[lane]);
    }
    if (!complete_warp_ops(warp)) return;
  }
}

bool BlockRunner::release_barrier() {
  const auto first_in = [&](State state) { return std::ranges::find(fibres_, state, &Fibre::state); };
  if (const auto stuck = first_in(State::in_warp_op); stuck != fibres_.end()) {
    const std::string what = kiln::format(
        "some lanes in the mask {:#010x} never reach this warp operation, or reach it with another mask; it is waited "
        "on",
        stuck->mask);
    raise({.what = what.c_str(), .site = stuck->site}, *stuck);
  }
  const auto waiting = first_in(State::at_barrier);
  if (waiting == fibres_.end()) return false;

  barrier_result_ = {};
  for (const Fibre& fibre : fibres_) {
    if (fibre.state != State::at_barrier || !same_site(fibre.site, waiting->site)) {
      const auto elsewhere = launch_.module.locate(fibre.site);
      const std::string reason = fibre.state == State::done
                                     ? "it has already returned"
                                     : "it waits at another barrier" + (elsewhere ? ", " + to_string(*elsewhere) : "");
      throw Error(Status::runtime_error,
                  kiln::format("this barrier is never reached by {}: {}", name_of(fibre), reason),
                  launch_.module.locate(waiting->site).value_or(Location{}));
    }
    barrier_result_.agreed += static_cast<int>(fibre.value);
  }
  for (Fibre& fibre : fibres_) fibre.state = State::ready;
  return true;
}

std::string BlockRunner::name_of(const Fibre& fibre) const {
  return kiln::format("thread {} of block {}", to_string(fibre.index), to_string(block_));
}

void BlockRunner::raise(const Fault& fault, const Fibre& fibre) const {
  std::string message = fault.what;
  if (fault.access_bytes > 0) message += kiln::format(" of {} bytes", fault.access_bytes);
  if (fault.address) message += " " + memory_.describe(*fault.address) + ",";
  auto where = launch_.module.locate(fault.site);
  if (!where) where = launch_.module.locate(fault.code);
  throw Error(fault.status, kiln::format("{} in {}", message, name_of(fibre)), where.value_or(Location{}));
}

void BlockRunner::tick(Address code) {
  if (signals_.stop) abandon({.what = still_running, .code = code, .status = Status::timeout});
  // Reads of a __shared__ scalar are not instrumented, so a thread that spins on one is only ever seen here. The
  // handler is on the fibre's own stack, and picks up where it left off.
  const bool in_module = std::ranges::any_of(memory_.module, [&](const Extent& part) { return part.covers(code, 1); });
  if (std::exchange(ticked_, true) && in_module) yield();
}

void BlockRunner::interrupt(int signal, Address address, Address code) {
  if (!in_kernel_) return;
  switch (signal) {
    case tick_signal: return tick(code);
    case SIGFPE: return abandon({.what = "integer division by zero", .code = code});
    case SIGILL:
    case SIGTRAP: return abandon({.what = "an illegal instruction or a trap", .code = code});
    default: break;
  }
  const Address lowest = fibres_.front().stack.start;
  if (address < lowest && lowest - address < tensor_guard_bytes)
    return abandon({.what = "stack overflow", .code = code});
  abandon(
      {.what = "invalid memory access", .address = address != 0 ? std::optional(address) : std::nullopt, .code = code});
}

void BlockRunner::access(Address address, uint64_t bytes, bool write, const void* caller) {
  const bool known = recent_[0].covers(address, bytes) || recent_[1].covers(address, bytes);
  if (!known || --accesses_until_yield_ < 0) check_access(address, bytes, write, caller);
}

void BlockRunner::check_access(Address address, uint64_t bytes, bool write, const void* caller) {
  // One byte back, to be inside the call and not on the line after it.
  const Address code = reinterpret_cast<Address>(caller) - 1;
  if (reinterpret_cast<Address>(__builtin_frame_address(0)) < current_->stack.start + kiln_host::stack_margin) {
    abandon({.what = "stack overflow", .code = code});
  }
  if (const auto extent = memory_.find(address, bytes)) {
    recent_ = {*extent, recent_[0]};
  } else if (write || !memory_.built_ins.covers(address, bytes)) {
    abandon({.what = write ? "out-of-bounds write" : "out-of-bounds read",
             .access_bytes = bytes,
             .address = address,
             .code = code});
  }
  if (--accesses_until_yield_ < 0) yield();
}

kiln_host::BarrierResult BlockRunner::barrier(bool predicate, kiln_host::Site site) {
  current_->site = site;
  current_->value = uint64_t{predicate};
  suspend(State::at_barrier);
  return barrier_result_;
}

kiln_host::WarpResult BlockRunner::warp(kiln_host::WarpOp op, unsigned mask, uint64_t value, unsigned source,
                                        kiln_host::Site site) {
  Fibre& self = *current_;
  const size_t lane = (current_ - fibres_.data()) % warp_size;
  if (op != kiln_host::WarpOp::active && (mask >> lane & 1) == 0) {
    abandon({.what = "a warp operation's mask leaves out the lane that calls it,", .site = site});
  }
  std::tie(self.op, self.mask, self.value, self.source, self.site) = std::tie(op, mask, value, source, site);
  suspend(State::in_warp_op);
  return self.result;
}

void BlockRunner::yield() { suspend(State::yielded); }

void BlockRunner::print(const char* text) {
  // Not to be interrupted while it holds the stream's lock.
  in_kernel_ = false;
  const auto length = static_cast<int64_t>(std::strlen(text));
  if (prints_ && signals_.print_bytes_left.fetch_sub(length) >= length) std::fputs(text, stdout);
  in_kernel_ = true;
}

void BlockRunner::fault(const char* what, Address address, kiln_host::Site site) {
  abandon({.what = what, .address = address != 0 ? std::optional(address) : std::nullopt, .site = site});
}

}  // namespace kiln
