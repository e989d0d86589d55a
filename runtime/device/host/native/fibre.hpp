#pragma once

#include <boost/context/detail/fcontext.hpp>

#include "device/host/native/abi.hpp"
#include "device/host/native/memory_map.hpp"

namespace kiln {

/// One of a block's threads. It uses Boost's bare contexts: a fibre that faults is abandoned where it stands, which
/// the `fiber` class, unwinding on destruction, does not allow.
struct Fibre {
  enum class State : uint8_t { ready, yielded, in_warp_op, at_barrier, done };

  boost::context::detail::fcontext_t context = nullptr;
  Extent stack;
  Dim3 index;
  State state = State::ready;

  // What it is waiting for, and with what.
  kiln_host::Site site{};
  kiln_host::WarpOp op = kiln_host::WarpOp::sync;
  unsigned mask = 0;
  unsigned source = 0;
  uint64_t value = 0;
  kiln_host::WarpResult result{};
};

bool same_site(const kiln_host::Site& a, const kiln_host::Site& b);

/// Completes each warp operation whose lanes have all arrived, and makes them ready. False if there is none.
bool complete_warp_ops(std::span<Fibre> warp);

}  // namespace kiln
