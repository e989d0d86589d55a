#include "base/text.hpp"
#include "device/host/ptx/decoder.hpp"

namespace kiln::ptx {
namespace {

/// Kept free at the start of the 32-bit file, for `Warp::complete_collective`.
constexpr uint32_t reserved_slots = 6;
/// A stamp of the race detector has room for no more.
constexpr size_t most_instructions = 1 << 24;

InstructionTable make_table() {
  InstructionTable table;
  for (const auto add :
       {add_integer_instructions, add_bit_instructions, add_floating_instructions, add_comparison_instructions,
        add_conversion_instructions, add_move_instructions, add_atomic_instructions, add_memory_instructions,
        add_control_instructions, add_warp_instructions, add_barrier_instructions, add_copy_instructions,
        add_matrix_instructions, add_wgmma_instructions}) {
    add(table);
  }
  return table;
}

/// Other lanes may be waiting at a label. The limit bounds the stack in a build that makes no tail calls.
void chain_instructions(Code& code) {
  constexpr size_t longest_chain = 64;
  std::vector<Instruction>& all = code.instructions;
  for (size_t next = 1; next < all.size(); ++next) {
    Instruction& instruction = all[next - 1];
    instruction.is_chained = next % longest_chain != 0 && instruction.inner == nullptr &&
                             instruction.guard == no_slot && all[next].guard == no_slot;
  }
  for (const uint32_t label : code.labels) {
    if (label > 0) all[label - 1].is_chained = false;
  }
}

}  // namespace

Location Code::locate_site(uint32_t site) const {
  std::optional<Location> found;
  for (; site != 0 && (!found || is_bundled_helper(*found) || is_in_cutlass(*found)); site = sites[site].caller) {
    const auto file = files.find(sites[site].file);
    if (file == files.end()) continue;
    if (auto own = map.locate({file->second, sites[site].line})) found = std::move(own);
  }
  return found.value_or(map.step);
}

Code decode(const Binary& binary, const SourceMap& map) {
  static const InstructionTable table = make_table();
  return with_location(map.step, [&] {
    Module module = parse_module(binary.ptx);
    Code code{.narrow_slots = reserved_slots, .map = map};
    Linker linker(module, code, contains(binary.ptx, "wgmma.mma_async"));
    if (!linker.address_of(binary.entry) || linker.functions.empty()) {
      fail(Status::unsupported, {}, "the host device cannot find the kernel in its PTX");
    }
    for (const std::string& symbol : binary.symbols) linker.address_of(symbol);

    std::vector<Body> bodies;
    for (size_t i = 0; i < linker.functions.size(); ++i) {
      Body& body = bodies.emplace_back(parse_body(*linker.functions[i], module));
      order_blocks(body);
      find_purposes(body);
      for (const Statement& statement : body.statements) {
        for (const Operand& operand : statement.operands) {
          if (operand.kind == Operand::Kind::symbol) linker.address_of(operand.name);
        }
      }
    }
    linker.lay_out_shared(bodies);
    linker.tell_local_arrays_apart(bodies[0]);
    code.sites = module.sites;
    for (const auto& [index, name] : module.files) code.files.emplace(index, name);
    for (const Variable& parameter : linker.functions[0]->parameters) {
      code.parameters.push_back({"", parameter.offset, static_cast<int64_t>(parameter.bytes)});
    }

    // Callers come last, so that lanes which have not made a call wait for those that have.
    code.functions.resize(bodies.size());
    Decoder decoder(code, linker);
    for (size_t i = bodies.size(); i-- > 0;) decoder.decode_function(i, bodies[i], table);
    if (code.instructions.size() > most_instructions) {
      fail(Status::unsupported, {}, "the host device cannot emulate a kernel of over {} instructions",
           most_instructions);
    }
    chain_instructions(code);
    return code;
  });
}

}  // namespace kiln::ptx
