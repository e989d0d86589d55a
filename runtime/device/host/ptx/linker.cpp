#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "device/host/ptx/decoder.hpp"
#include "os/elf.hpp"

namespace kiln::ptx {
namespace {

/// Shared arrays lie apart, so that an overrun of one is not inside the next. With wgmma all must fit in 256 KiB,
/// of which a block may use 227.
constexpr uint64_t shared_gaps_with_descriptors = 24 << 10;
constexpr uint64_t shared_gaps = 8 << 20;
constexpr uint64_t widest_shared_gap = 64 << 10;
constexpr int64_t variable_gap = 64 << 10;
constexpr uint64_t swizzle_alignment = 1 << 10;

/// The compiler may split a variable, and number the parts.
std::string source_name(std::string_view mangled) {
  const std::string name = demangle(std::string(mangled.substr(0, mangled.find("_$_"))));
  return name.substr(name.rfind(':') + 1);
}

}  // namespace

std::optional<Address> Linker::address_of(std::string_view name) {
  if (const auto known = addresses_.find(name); known != addresses_.end()) return known->second;
  if (const auto function = module_.functions.find(name); function != module_.functions.end()) {
    if (function->second.body.empty() || (function->second.is_kernel && !functions.empty())) return std::nullopt;
    functions.push_back(&function->second);
    return addresses_[name] = function_window + functions.size() - 1;
  }
  const auto variable = module_.variables.find(name);
  if (variable == module_.variables.end() || variable->second.space == "shared") return std::nullopt;
  return allocate(variable->second);
}

Address Linker::allocate(const Variable& variable) {
  const bool is_constant = variable.space == "const";
  GlobalVariable& global = code_.variables[std::string(variable.name)];
  global.is_constant = is_constant;
  global.storage = map_pages(static_cast<int64_t>(variable.bytes + variable.alignment), variable_gap);
  const auto start = reinterpret_cast<Address>(global.storage.get());
  const Address address = addresses_[variable.name] = align_up(start, variable.alignment);
  global.region = {kiln::format("{} '{}'", is_constant ? "__constant__" : "__device__", source_name(variable.name)),
                   address, static_cast<int64_t>(variable.bytes)};

  std::byte* element = global.storage.get() + (address - start);
  for (const Operand& initial : variable.initial) {
    const uint64_t value =
        initial.value + (initial.kind == Operand::Kind::symbol ? address_of(initial.name).value_or(0) : 0);
    std::memcpy(element, &value, std::min(variable.element_bytes, sizeof value));
    element += variable.element_bytes;
  }
  return address;
}

void Linker::lay_out_shared(const std::vector<Body>& bodies) {
  std::vector<const Variable*> fixed;
  std::vector<const Variable*> dynamic;
  bool uses_reserved = false;
  for (const Body& body : bodies) {
    for (const Statement& statement : body.statements) {
      for (const Operand& operand : statement.operands) {
        uses_reserved = uses_reserved || operand.name.starts_with("%reserved_smem");
        if (operand.kind != Operand::Kind::symbol) continue;
        const auto found = module_.variables.find(operand.name);
        if (found == module_.variables.end() || !addresses_.emplace(found->first, 0).second) continue;
        (found->second.is_extern ? dynamic : fixed).push_back(&found->second);
      }
    }
  }
  const uint64_t room = has_descriptors_ ? shared_gaps_with_descriptors : shared_gaps;
  const uint64_t gap = std::bit_floor(std::clamp<uint64_t>(room / 2 / (fixed.size() + 1), 16, widest_shared_gap));
  Address end = reserved_shared_address + reserved_shared_bytes;
  if (uses_reserved)
    code_.shared.push_back({"the block's reserved shared memory", reserved_shared_address, reserved_shared_bytes});
  for (const Variable* variable : fixed) {
    const Address address = addresses_[variable->name] = align_up(end + gap, std::max(gap, variable->alignment));
    code_.shared.push_back(
        {kiln::format("__shared__ '{}'", source_name(variable->name)), address, static_cast<int64_t>(variable->bytes)});
    end = address + variable->bytes;
  }
  code_.shared.push_back({"dynamic shared memory", align_up(end + gap, std::max(gap, swizzle_alignment))});
  for (const Variable* variable : dynamic) addresses_[variable->name] = code_.shared.back().address;
}

// The compiler declares one variable for all the arrays, and gets each one's address by adding to a stack pointer.
void Linker::tell_local_arrays_apart(Body& kernel) {
  std::multimap<uint64_t, Operand*> starts;
  uint64_t end = 0;
  for (Statement& statement : kernel.statements) {
    std::vector<Operand>& operands = statement.operands;
    if (statement.opcode == "mov" && operands.size() == 2 && operands[0].name == "%SPL" && operands[1].value == 0) {
      end = std::clamp<uint64_t>(operands[1].bytes, end, kernel.frame_bytes);
    } else if (statement.opcode == "add" && operands.size() == 3 && operands[2].kind == Operand::Kind::number &&
               (operands[1].name == "%SPL" || operands[1].name == "%SP") && operands[2].value < end) {
      starts.emplace(operands[2].value, &operands[2]);
    }
  }
  std::vector<Region>& arrays = code_.local_arrays;
  for (const auto& [start, offset] : starts) {
    if (arrays.empty() || arrays.back().address != start) {
      const auto next = starts.upper_bound(start);
      arrays.push_back({"", start, static_cast<int64_t>((next != starts.end() ? next->first : end) - start)});
    }
    offset->value += arrays.size() << local_address_bits;
  }
}

}  // namespace kiln::ptx
