// What the instructions in `instructions/` are written with: a statement's modifiers and operands, and ways to emit.
#pragma once

#include <tuple>

#include "device/host/ptx/machine.hpp"
#include "device/host/ptx/numbers.hpp"

namespace kiln::ptx {

class Decoder;
using Operands = std::vector<Operand>;

/// Emits what the decoder's statement does. It takes each modifier that it honours, and any other is unsupported.
using Decode = void (*)(Decoder&);
/// The one table of what is emulated, by opcode. One that has a row with ".float" added goes there for floats.
using InstructionTable = std::map<std::string, Decode, std::less<>>;

void add_integer_instructions(InstructionTable& table);
void add_floating_instructions(InstructionTable& table);
void add_bit_instructions(InstructionTable& table);
void add_comparison_instructions(InstructionTable& table);
void add_conversion_instructions(InstructionTable& table);
void add_move_instructions(InstructionTable& table);
void add_memory_instructions(InstructionTable& table);
void add_atomic_instructions(InstructionTable& table);
void add_control_instructions(InstructionTable& table);
void add_warp_instructions(InstructionTable& table);
void add_barrier_instructions(InstructionTable& table);
void add_copy_instructions(InstructionTable& table);
void add_matrix_instructions(InstructionTable& table);
void add_wgmma_instructions(InstructionTable& table);

/// The value of a special register such as `%tid.x`, if it is one that holds for a thread's whole life.
std::optional<Special> find_special(std::string_view name);

/// bar.warp.sync.
void emit_warp_barrier(Decoder& d);

inline Operand slot_operand(Slot slot, uint32_t bytes) {
  return {.kind = Operand::Kind::slot, .index = slot, .bytes = bytes};
}

/// Gives variables and functions their addresses when they are first named.
class Linker {
 public:
  Linker(Module& module, Code& code, bool has_descriptors)
      : module_(module), code_(code), has_descriptors_(has_descriptors) {}

  std::optional<Address> address_of(std::string_view name);
  /// Once all the kernel's functions have been parsed.
  void lay_out_shared(const std::vector<Body>& bodies);

  /// Those that have been named, in the order of `Code::functions`.
  std::vector<const Function*> functions;

 private:
  Address allocate(const Variable& variable);

  Module& module_;
  Code& code_;
  bool has_descriptors_;  ///< of wgmma, which reach only 256 KiB
  std::map<std::string_view, Address> addresses_;
};

/// Sets the first slot to a function of the others. It is computed for idle lanes too, and so must take any values.
template <class Result, class... Arguments, class Function, size_t... I>
KILN_INLINED inline void apply_lanewise(const Function& function, Warp& warp, const Slots& slots, Lanes lanes,
                                        std::index_sequence<I...>) {
  Row<Word<Result>>& result = warp.row<Result>(slots[0]);
  const std::tuple rows{warp.row<Arguments>(slots[I + 1]).data()...};
  if (are_few(lanes)) {
    for (const uint32_t lane : each(lanes)) {
      result[lane] = to_word<Result>(function(from_word<Arguments>(std::get<I>(rows)[lane])...));
    }
    return;
  }
  Row<Word<Result>> spare;
  Word<Result>* const all = lanes == all_lanes ? result.data() : spare.data();
  KILN_INDEPENDENT_ITERATIONS
  for (size_t lane = 0; lane < warp_size; ++lane) {
    all[lane] = to_word<Result>(function(from_word<Arguments>(std::get<I>(rows)[lane])...));
  }
  if (lanes != all_lanes) blend(result, spare, lanes);
}

template <class Function, class Result, class... Arguments>
KILN_VECTORISED KILN_FLATTENED void run_lanewise(Warp& warp, const Instruction& instruction, Lanes lanes) {
  apply_lanewise<Result, Arguments...>(Function{}, warp, instruction.slots, lanes,
                                       std::index_sequence_for<Arguments...>{});
}

/// For a function that captures, which is for rare instructions. It is called for each lane in turn.
template <class Result, class... Arguments, class Function, size_t... I>
Action lanewise_action(const Function& function, const Slots& slots, std::index_sequence<I...>) {
  return [=](Warp& warp, Lanes lanes) {
    for (const uint32_t lane : each(lanes)) {
      warp.row<Result>(slots[0])[lane] =
          to_word<Result>(function(from_word<Arguments>(warp.row<Arguments>(slots[I + 1])[lane])...));
    }
  };
}

/// Makes an instruction round in this direction.
void set_rounding(Instruction& instruction, Rounding rounding);

class Decoder {
 public:
  Decoder(Code& target, Linker& symbols) : code(target), linker(symbols) {}

  void decode_function(size_t index, const Body& body, const InstructionTable& table);

  [[nodiscard]] const Statement& statement() const { return body_->statements[position_]; }
  /// The statements that come next in the function, or just before, up to `most` of them.
  [[nodiscard]] std::span<const Statement> following(size_t most) const;
  [[nodiscard]] std::span<const Statement> preceding(size_t most) const;
  [[nodiscard]] bool is_in_kernel() const { return function_ == 0; }
  /// Whether any other statement names a register of this operand.
  [[nodiscard]] bool is_used(const Operand& result) const;
  [[noreturn]] void refuse(std::string_view what = {}) const;

  // Modifiers. Lists of them are separated by spaces.

  bool take(std::string_view modifier);
  /// The place in the list of the one that the statement has.
  std::optional<size_t> take_one(std::string_view choices);
  size_t require_one(std::string_view choices);
  void ignore(std::string_view modifiers);
  void ignore_all() { modifiers_.clear(); }
  std::optional<std::string_view> take_starting(std::string_view prefix);
  std::optional<Type> take_type();
  /// The first type that is left.
  Type type();
  /// The window of its state space, which is 0 for all but shared memory.
  Address take_window();
  /// To nearest, unless it says otherwise.
  Rounding take_rounding();
  /// Hints for the caches change no result.
  void ignore_cache_hints();

  // Operands.

  [[nodiscard]] size_t operand_count() const { return statement().operands.size(); }
  [[nodiscard]] const Operand& operand(size_t index) const;
  [[nodiscard]] Operand operand_or(size_t index, const Operand& absent) const;
  /// All but the first.
  [[nodiscard]] Operands arguments() const;
  [[nodiscard]] uint64_t immediate(size_t index) const;
  /// The items of a list, or else the operand alone.
  static Operands items_of(const Operand& operand);
  /// A register that lasts for this statement.
  Operand temporary(uint32_t bytes);
  /// A slot that holds the operand as a number of this size.
  Slot source(const Operand& operand, uint32_t bytes = 4, bool is_float = false);
  /// Those of a list's items.
  std::vector<Slot> sources(const Operand& list, uint32_t bytes = 4, bool is_float = false);
  std::vector<Slot> destinations(const Operand& list, uint32_t bytes = 4, bool is_signed = false);
  /// A slot to put a number of this size in. A wider register is set from it when the statement ends.
  Slot destination(const Operand& operand, uint32_t bytes = 4, bool is_signed = false);
  Reference reference(const Operand& operand, Address window);
  [[nodiscard]] uint32_t label(const Operand& operand) const;

  // Emitting.

  /// Valid until the next is emitted.
  Instruction& emit(Handler run, const Slots& slots = {}, uint32_t mode = 0);
  Instruction& emit(Action action);

  /// Emits `result = function(arguments...)` for each lane. The function's types say how the operands are read.
  template <class Function>
  Instruction& compute(const Function& function, const Operand& result, const Operands& arguments) {
    return compute(function, &Function::operator(), result, arguments);
  }
  /// The same for the statement's own operands.
  template <class Function>
  Instruction& compute(const Function& function) {
    return compute(function, operand(0), arguments());
  }
  /// The same into a temporary.
  template <class Function>
  Operand derive(const Function& function, const Operands& arguments) {
    const Operand result = temporary(result_bytes(&Function::operator()));
    compute(function, result, arguments);
    return result;
  }
  void move(const Operand& to, const Operand& from, uint32_t bytes, bool is_float = false);

  /// Calls `visit` with a value of the C++ type for an integer type of 16, 32 or 64 bits.
  template <class Visit>
  void with_integer(const Type& type, const Visit& visit) {
    if (type.is_float() || type.count > 1 || type.bits < 16) refuse();
    if (type.is_signed())
      return type.bits == 16 ? visit(int16_t{}) : type.bits == 32 ? visit(int32_t{}) : visit(int64_t{});
    type.bits == 16 ? visit(uint16_t{}) : type.bits == 32 ? visit(uint32_t{}) : visit(uint64_t{});
  }
  /// The same with the type of a register's word, for work whose low bits depend only on low bits.
  template <class Visit>
  void with_word(const Type& type, const Visit& visit) {
    type.bytes() == 8 ? visit(uint64_t{}) : visit(uint32_t{});
  }

  /// The register that holds the carry of extended arithmetic.
  Operand carry();

  Code& code;
  Linker& linker;

 private:
  /// A register's size and whether it is a float.
  using Shape = std::pair<uint32_t, bool>;

  template <class Function, class Result, class... Arguments>
  static constexpr uint32_t result_bytes(Result (Function::*)(Arguments...) const) {
    return sizeof(Result);
  }

  template <class Function, class Result, class... Arguments>
  Instruction& compute(const Function& function, Result (Function::*)(Arguments...) const, const Operand& result,
                       const Operands& arguments) {
    const Slots slots = lanewise_slots(result, sizeof(Result), std::is_signed_v<Result>, arguments,
                                       {Shape{sizeof(Arguments), std::is_floating_point_v<Arguments>}...});
    if constexpr (std::is_default_constructible_v<Function>) {
      return emit(run_lanewise<Function, Result, Arguments...>, slots);
    } else {
      return emit(lanewise_action<Result, Arguments...>(function, slots, std::index_sequence_for<Arguments...>{}));
    }
  }
  Slots lanewise_slots(const Operand& result, uint32_t bytes, bool is_signed, const Operands& arguments,
                       std::initializer_list<Shape> shapes);

  void find_lifetimes();
  void decode_statement(const InstructionTable& table);
  Slot new_slot(bool is_wide);
  Slot slot_of(const Operand& reg);
  Slot constant(uint64_t value, bool is_wide);
  Slot symbol_source(const Operand& operand, uint32_t bytes);

  struct Register {
    Slot slot = no_slot;
    bool is_wide = false;
    uint32_t mentions = 0;
    size_t last = 0;  ///< the statement that last names it
    bool is_local =
        false;  ///< to one basic block, which sets it before it reads it, so that its slot can be used again
    size_t basic_block = 0;
  };

  const Body* body_ = nullptr;
  size_t function_ = 0;
  size_t position_ = 0;
  uint32_t first_label_ = 0;
  std::vector<std::string_view> modifiers_;  ///< not yet taken
  Slot guard_ = no_slot;
  std::vector<Register> registers_;
  std::array<std::vector<Slot>, 2> free_slots_;  ///< narrow and wide
  std::vector<Operand> temporaries_;
  std::vector<std::tuple<Operand, Operand, bool>> extensions_;  ///< to, from, and whether signed
  std::map<std::string_view, Slot> specials_;
  Slot carry_ = no_slot;
};

}  // namespace kiln::ptx
