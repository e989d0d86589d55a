// What the instructions in `instructions/` are written with: a statement's modifiers and operands, and ways to emit.
#pragma once

#include "device/host/ptx/lanewise.hpp"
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
  /// Makes a pointer into one of the kernel's local arrays say which it is.
  void tell_local_arrays_apart(Body& kernel);

  /// Those that have been named, in the order of `Code::functions`.
  std::vector<const Function*> functions;

 private:
  Address allocate(const Variable& variable);

  Module& module_;
  Code& code_;
  bool has_descriptors_;  ///< of wgmma, which reach only 256 KiB
  std::map<std::string_view, Address> addresses_;
};

/// Makes an instruction round in this direction.
void set_rounding(Instruction& instruction, Rounding rounding);

/// Its most used functions are cold, so that the compiler spends little time on the many decoders that call them.
class Decoder {
 public:
  Decoder(Code& target, Linker& symbols) : code(target), linker(symbols) {}

  void decode_function(size_t index, const Body& body, const InstructionTable& table);

  [[nodiscard]] const Statement& statement() const { return body_->statements[position_]; }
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
  [[gnu::cold]] Type type();
  /// The window of its state space, which is 0 for all but shared memory.
  Address take_window();
  /// To nearest, unless it says otherwise.
  Rounding take_rounding();
  /// Hints for the caches change no result.
  void ignore_cache_hints();

  // Operands.

  [[nodiscard]] size_t operand_count() const { return statement().operands.size(); }
  [[nodiscard, gnu::cold]] const Operand& operand(size_t index) const;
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
  [[gnu::cold]] Instruction& emit(const Handlers& run, const Slots& slots = {}, uint32_t mode = 0);
  /// Emits a call of `action(warp, lanes)`.
  template <std::invocable<Warp&, Lanes> Action>
  Instruction& emit(Action action) {
    const Handler run = [](Warp& warp, const Instruction& instruction, Lanes lanes) {
      instruction.captured<Action>()(warp, lanes);
    };
    return capturing(emit(run), std::move(action));
  }

  /// Emits `result = function(arguments...)` for each lane.
  [[gnu::cold]] Instruction& compute(const Lanewise& function, const Operand& result, const Operands& arguments);
  template <class Function>
  Instruction& compute(const Function& function, const Operand& result, const Operands& arguments) {
    return capturing(compute(lanewise<Function>, result, arguments), function);
  }
  /// The same for the statement's own operands.
  template <class Function>
  Instruction& compute(const Function& function) {
    return capturing(compute_statement(lanewise<Function>), function);
  }
  /// The same into a temporary.
  template <class Function>
  Operand derive(const Function& function, const Operands& arguments) {
    Operand result = temporary(lanewise<Function>.result_bytes);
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
  template <class Function>
  static Instruction& capturing(Instruction& instruction, Function function) {
    if constexpr (!std::is_empty_v<Function>) {
      instruction.captures = {new Function(std::move(function)), [](void* own) { delete static_cast<Function*>(own); }};
    }
    return instruction;
  }
  [[gnu::cold]] Instruction& compute_statement(const Lanewise& function);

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
    /// To one basic block, which sets it before it reads it, so that its slot can be used again.
    bool is_local = false;
    /// Local, and never live across a statement at which lanes may wait. So a write may clobber its idle lanes.
    bool may_clobber = false;
    size_t basic_block = 0;
    size_t waits = 0;  ///< how many such statements came before its latest mention
  };

  std::vector<Slot>& free_slots(bool is_wide, bool may_clobber) {
    return free_slots_[size_t{is_wide}][size_t{may_clobber}];
  }
  Slot take_slot(bool is_wide, bool may_clobber);

  const Body* body_ = nullptr;
  size_t function_ = 0;
  size_t position_ = 0;
  uint32_t first_label_ = 0;
  std::vector<std::string_view> modifiers_;  ///< not yet taken
  Slot guard_ = no_slot;
  std::vector<Register> registers_;
  std::array<std::array<std::vector<Slot>, 2>, 2> free_slots_;  ///< see `free_slots`
  std::vector<Operand> temporaries_;
  std::vector<std::tuple<Operand, Operand, bool>> extensions_;  ///< to, from, and whether signed
  std::map<std::string_view, Slot> specials_;
  Slot carry_ = no_slot;
};

}  // namespace kiln::ptx
