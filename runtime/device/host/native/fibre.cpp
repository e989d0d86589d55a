#include "device/host/native/fibre.hpp"

#include <bit>

namespace kiln {
namespace {

using kiln_host::WarpOp;

template <class Predicate>
unsigned lanes_where(std::span<const Fibre> warp, const Predicate& predicate) {
  unsigned lanes = 0;
  for (size_t lane = 0; lane < warp.size(); ++lane) lanes |= unsigned{predicate(warp[lane])} << lane;
  return lanes;
}

void complete(std::span<Fibre> warp, unsigned group) {
  const unsigned votes = group & lanes_where(warp, [](const Fibre& lane) { return lane.value != 0; });
  for (unsigned rest = group; rest != 0; rest &= rest - 1) {
    Fibre& self = warp[std::countr_zero(rest)];
    self.state = Fibre::State::ready;
    self.result = {votes, group};
    if (self.op == WarpOp::shuffle) {
      // Reading a lane that takes no part is undefined, so it gives NaN.
      self.result.value = self.source < 32 && (group >> self.source & 1) != 0 ? warp[self.source].value : ~uint64_t{0};
    } else if (self.op == WarpOp::match) {
      self.result.value = group & lanes_where(warp, [&](const Fibre& lane) { return lane.value == self.value; });
    }
  }
}

}  // namespace

bool same_site(const kiln_host::Site& a, const kiln_host::Site& b) {
  return a.line == b.line && (a.file == b.file || std::string_view(a.file) == b.file);
}

bool complete_warp_ops(std::span<Fibre> warp) {
  const auto waits = [](const Fibre& lane) { return lane.state == Fibre::State::in_warp_op; };
  const unsigned waiting = lanes_where(warp, waits);
  if (waiting == 0) return false;
  const unsigned alive = lanes_where(warp, [](const Fibre& lane) { return lane.state != Fibre::State::done; });

  // __activemask goes last, so that lanes which are only a shuffle behind can still join it.
  for (const bool converging : {false, true}) {
    for (unsigned rest = waiting; rest != 0;) {
      const Fibre& first = warp[std::countr_zero(rest)];
      const unsigned group = lanes_where(warp, [&](const Fibre& lane) {
        return waits(lane) && lane.op == first.op && lane.mask == first.mask &&
               (first.op != WarpOp::active || same_site(lane.site, first.site));
      });
      rest &= ~group;
      if (first.op == WarpOp::active ? converging : group == (first.mask & alive)) {
        complete(warp, group);
        return true;
      }
    }
  }
  return false;
}

}  // namespace kiln
