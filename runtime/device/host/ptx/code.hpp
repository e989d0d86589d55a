// A kernel's PTX, decoded for running a warp at a time.
#pragma once

#include <functional>

#include "device/device.hpp"
#include "device/host/ptx/lanes.hpp"
#include "device/host/ptx/syntax.hpp"
#include "os/memory.hpp"

namespace kiln::ptx {

class Warp;
struct Block;
struct Instruction;

/// A place in a warp's file of 32-bit registers, or in that of 64-bit ones.
using Slot = uint32_t;
inline constexpr Slot no_slot = ~Slot{0};

using Slots = std::array<Slot, 6>;

/// An operand in brackets.
struct Reference {
  Slot base = 0;
  bool is_wide = true;
  uint64_t offset = 0;
  Address window = 0;
};

using Handler = void (*)(Warp&, const Instruction&, Lanes);

/// An instruction's handler for each `LaneCount`.
struct Handlers {
  std::array<Handler, 3> each{};

  constexpr Handlers() = default;
  constexpr Handlers(Handler few, Handler many, Handler all) : each{few, many, all} {}
  template <std::convertible_to<Handler> Function>
  constexpr Handlers(Function only) : Handlers(only, only, only) {}  // NOLINT(google-explicit-constructor)

  constexpr Handler operator[](LaneCount count) const { return each[static_cast<size_t>(count)]; }
  bool operator==(const Handlers&) const = default;
};

/// One step of the emulation. A PTX statement becomes any number of these.
struct Instruction {
  Handlers run;
  Slot guard = no_slot;
  Lanes guard_flip = 0;
  Slots slots{};
  uint32_t mode = 0;  ///< for the handler to use
  uint32_t site = 0;
  bool is_chained = false;  ///< so that its handler may go straight on to the next, with the same lanes
  Handler inner = nullptr;  ///< what `run` calls, if it only prepares for that
  Reference address;
  std::unique_ptr<void, void (*)(void*)> captures{nullptr, nullptr};  ///< a lambda that `run` calls

  template <class Lambda>
  [[nodiscard]] decltype(auto) captured() const {
    if constexpr (std::is_empty_v<Lambda>) {
      return Lambda{};
    } else {
      return *static_cast<const Lambda*>(captures.get());
    }
  }
};

// The generic address space. Global memory is at its own addresses, and these windows are above all of those.
inline constexpr Address shared_window = Address{0x10} << 52;
inline constexpr Address local_window = Address{0x20} << 52;
inline constexpr Address parameter_window = Address{0x30} << 52;
inline constexpr Address function_window = Address{0x40} << 52;

/// Addresses just below a window are taken to be in it, so that an underrun is described as one.
constexpr Address window_of(Address address) { return (address + (Address{1} << 32)) >> 52 << 52; }

/// Above these bits, an address in shared memory has 0 for the block's own, or 1 more than a block's rank.
inline constexpr uint32_t shared_address_bits = 24;

/// Above these bits, an address in local memory has 0, or 1 more than its place in `Code::local_arrays`.
inline constexpr uint32_t local_address_bits = 32;

/// The driver keeps this much of each block's shared memory for itself and for cooperative groups.
inline constexpr uint32_t reserved_shared_address = 0;
inline constexpr uint32_t reserved_shared_bytes = 1024;

/// A `__device__` or `__constant__` variable. It keeps its value for as long as the kernel is loaded.
struct GlobalVariable {
  Region region;
  bool is_constant = false;
  Pages storage;
};

/// A function that is called, and so not inlined.
struct Callee {
  uint32_t start = 0;
  uint64_t frame_bytes = 0;
  Slot frame = 0;  ///< holds the address of its frame
  std::vector<uint64_t> result_offsets;
  std::vector<uint64_t> parameter_offsets;
  std::vector<Slot> narrow_slots;
  std::vector<Slot> wide_slots;
};

/// A register such as %tid.x or %ctaid.x. It has one of these.
struct Special {
  std::function<uint32_t(const Warp&, uint32_t lane)> of_thread;  ///< the same in every block
  std::function<uint32_t(const Block&)> of_block;
};

struct Code {
  std::vector<Instruction> instructions;
  std::vector<uint32_t> labels;   ///< where each is among the instructions
  std::vector<Callee> functions;  ///< the kernel first

  uint32_t narrow_slots = 0;
  uint32_t wide_slots = 0;
  std::map<uint32_t, Slot> narrow_constants;
  std::map<uint64_t, Slot> wide_constants;
  std::vector<std::pair<Slot, Special>> specials;

  std::vector<Region> parameters;    ///< at their offsets
  std::vector<Region> shared;        ///< at their addresses in shared memory, and last the dynamic part with no size
  std::vector<Region> local_arrays;  ///< at their offsets in the kernel's frame
  std::map<std::string, GlobalVariable, std::less<>> variables;

  std::vector<Site> sites;
  std::map<uint64_t, std::string> files;
  SourceMap map;

  /// The innermost line of the user's own, or failing that of Kiln's helpers or CUTLASS.
  [[nodiscard]] Location locate_site(uint32_t site) const;
  [[nodiscard]] Location locate(uint32_t instruction) const { return locate_site(instructions[instruction].site); }
};

/// Decodes the kernel and all that it may call. An instruction that is not emulated is `unsupported`, by name.
Code decode(const Binary& binary, const SourceMap& map);

}  // namespace kiln::ptx
