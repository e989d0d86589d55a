// Branches and calls.
#include <cstring>

#include "device/host/ptx/decoder.hpp"
#include "device/host/ptx/instructions/system_calls.hpp"

namespace kiln::ptx {
namespace {

constexpr size_t deepest_calls = 1024;
constexpr uint64_t largest_stack = 512 << 10;
constexpr uint64_t frame_alignment = 64;

/// Sends each lane to its own target.
void jump_each(Warp& warp, Lanes lanes, const Row<uint32_t>& targets) {
  while (lanes != 0) {
    const uint32_t target = targets[first_lane(lanes)];
    const Lanes group = lanes & lanes_holding(targets, target);
    warp.jump(group, target);
    lanes &= ~group;
  }
}

void run_jump(Warp& warp, const Instruction& jump, Lanes lanes) { warp.jump(lanes, warp.grid.code.labels[jump.mode]); }

/// It reads its own guard, so that it can end a chain.
void run_branch(Warp& warp, const Instruction& branch, Lanes lanes) {
  lanes = true_lanes(warp.narrow[branch.slots[0]], lanes, branch.guard_flip);
  if (lanes != 0) run_jump(warp, branch, lanes);
}

void decode_branch(Decoder& d) {
  d.ignore("uni");
  Instruction& branch = d.emit(d.statement().guard ? run_branch : run_jump, {}, d.label(d.operand(0)));
  branch.slots[0] = std::exchange(branch.guard, no_slot);
}

void decode_indexed_branch(Decoder& d) {
  d.ignore("idx uni");
  std::vector<uint32_t> labels;
  for (const Operand& target : d.operand(1).items) labels.push_back(d.label(target));
  d.emit([labels, index = d.source(d.operand(0))](Warp& warp, Lanes lanes) {
    Row<uint32_t> targets{};
    for (const uint32_t lane : each(lanes)) {
      if (warp.narrow[index][lane] >= labels.size()) warp.fault(lane, "a jump table has no such entry,");
      targets[lane] = warp.grid.code.labels[labels[warp.narrow[index][lane]]];
    }
    jump_each(warp, lanes, targets);
  });
}

/// Calls `visit` with the lane's value of each of a function's registers.
template <class Visit>
void for_registers_of(const Callee& callee, Warp& warp, uint32_t lane, const Visit& visit) {
  for (const Slot slot : callee.narrow_slots) visit(warp.narrow[slot][lane]);
  for (const Slot slot : callee.wide_slots) visit(warp.wide[slot][lane]);
}

/// Whether a call's parameters or results fit the places that the function has for them.
bool fit(std::span<const Region> given, const std::vector<uint64_t>& offsets, const Callee& callee) {
  return std::ranges::equal(given, offsets, [&](const Region& region, uint64_t offset) {
    return offset + region.bytes <= callee.frame_bytes;
  });
}

void enter(Warp& warp, uint32_t lane, const Callee& callee, const CallSite& site) {
  const uint64_t end = warp.stacks[lane].size();
  std::vector<Warp::Frame>& frames = warp.frames[lane];
  Warp::Frame frame{&callee, warp.pc() + 1, align_up(end, frame_alignment), end, site.results};
  if (frames.size() >= deepest_calls || frame.start + callee.frame_bytes > largest_stack)
    warp.fault(lane, "a stack overflow");
  if (!fit(site.parameters, callee.parameter_offsets, callee) || !fit(site.results, callee.result_offsets, callee)) {
    warp.fault(lane, "a call of a function of another type");
  }
  if (std::ranges::count(frames, &callee, &Warp::Frame::callee) > 0) {
    for_registers_of(callee, warp, lane, [&](uint64_t value) { frame.saved.push_back(value); });
  }
  warp.stacks.resize(lane, frame.start + callee.frame_bytes);
  const std::span stack = warp.stacks[lane];
  for (size_t i = 0; i < site.parameters.size(); ++i) {
    std::memcpy(stack.data() + frame.start + callee.parameter_offsets[i],
                stack.data() + warp.frame_start(lane) + site.parameters[i].address, site.parameters[i].bytes);
  }
  warp.wide[callee.frame][lane] = local_window + frame.start;
  frames.push_back(std::move(frame));
}

void run_return(Warp& warp, const Instruction&, Lanes lanes) {
  Row<uint32_t> targets{};
  for (const uint32_t lane : each(lanes)) {
    const Warp::Frame frame = std::move(warp.frames[lane].back());
    warp.frames[lane].pop_back();
    const std::span stack = warp.stacks[lane];
    for (size_t i = 0; i < frame.results.size(); ++i) {
      std::memcpy(stack.data() + warp.frame_start(lane) + frame.results[i].address,
                  stack.data() + frame.start + frame.callee->result_offsets[i], frame.results[i].bytes);
    }
    warp.stacks.resize(lane, frame.caller_end);
    if (auto saved = frame.saved.begin(); saved != frame.saved.end()) {
      for_registers_of(*frame.callee, warp, lane, [&](auto& value) { value = *saved++; });
    }
    targets[lane] = frame.return_pc;
  }
  jump_each(warp, lanes, targets);
}

std::vector<Region> frame_regions(const Decoder& d, const Operand& list) {
  std::vector<Region> regions;
  for (const Operand& item : Decoder::items_of(list)) {
    if (item.kind != Operand::Kind::frame) d.refuse();
    regions.push_back({.address = item.value, .bytes = item.bytes});
  }
  return regions;
}

void decode_call(Decoder& d) {
  d.ignore("uni");
  const size_t at = d.operand(0).kind == Operand::Kind::symbol || d.operand(0).kind == Operand::Kind::reg ? 0 : 1;
  const Operand none{.kind = Operand::Kind::list};
  const CallSite site{frame_regions(d, at == 1 ? d.operand(0) : none), frame_regions(d, d.operand_or(at + 1, none))};
  const Operand& function = d.operand(at);
  if (function.kind == Operand::Kind::symbol && !d.linker.address_of(function.name)) {
    return emit_system_call(d, function.name, site);
  }
  d.emit([site, address = d.source(function, 8)](Warp& warp, Lanes lanes) {
    const std::vector<Callee>& functions = warp.grid.code.functions;
    Row<uint32_t> targets{};
    for (const uint32_t lane : each(lanes)) {
      const uint64_t index = warp.wide[address][lane] - function_window;
      if (index == 0 || index >= functions.size()) warp.fault(lane, "a call through a pointer to no function");
      enter(warp, lane, functions[index], site);
      targets[lane] = functions[index].start;
    }
    jump_each(warp, lanes, targets);
  });
}

void run_exit(Warp& warp, const Instruction&, Lanes lanes) { warp.exit(lanes); }

}  // namespace

void add_control_instructions(InstructionTable& table) {
  table["bra"] = decode_branch;
  table["brx"] = decode_indexed_branch;
  table["call"] = decode_call;
  table["exit"] = [](Decoder& d) { d.emit(run_exit); };
  table["ret"] = [](Decoder& d) {
    d.ignore("uni");
    d.emit(d.is_in_kernel() ? run_exit : run_return);
  };
  table["trap"] = table["brkpt"] = [](Decoder& d) {
    d.emit([](Warp& warp, Lanes lanes) { warp.fault(first_lane(lanes), "__trap() was called"); });
  };
  // These change only when and where things run. Emulated grids never overlap.
  table["nanosleep"] = table["setmaxnreg"] = table["griddepcontrol"] =
      table["pmevent"] = [](Decoder& d) { d.ignore_all(); };
}

}  // namespace kiln::ptx
