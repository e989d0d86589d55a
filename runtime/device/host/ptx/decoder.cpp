#include "device/host/ptx/decoder.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln::ptx {
namespace {

/// A literal's bits as a float of this size. An integer literal is only converted for an instruction on floats.
uint64_t literal_bits(const Operand& literal, uint32_t bytes, bool is_float) {
  if (literal.bytes == bytes || (literal.bytes == 0 && !is_float)) return literal.value;
  auto value = static_cast<double>(static_cast<int64_t>(literal.value));
  if (literal.bytes == 4) value = std::bit_cast<float>(static_cast<uint32_t>(literal.value));
  if (literal.bytes == 8) value = std::bit_cast<double>(literal.value);
  return bytes == 8 ? std::bit_cast<uint64_t>(value) : std::bit_cast<uint32_t>(static_cast<float>(value));
}

bool may_wait(const Statement& statement) {
  return !is_among(
      statement.opcode,
      "add sub mul mad fma div rem neg abs min max and or xor not shl shr setp selp mov cvt cvta ld st bra");
}

}  // namespace

void Decoder::decode_function(size_t index, const Body& body, const InstructionTable& table) {
  body_ = &body;
  function_ = index;
  first_label_ = code.labels.size();
  code.labels.resize(first_label_ + body.labels);
  free_slots_ = {};
  find_lifetimes();

  Callee& callee = code.functions[index];
  callee.start = code.instructions.size();
  callee.frame_bytes = body.frame_bytes;
  callee.frame = new_slot(true);
  for (const Variable& result : linker.functions[index]->results) callee.result_offsets.push_back(result.offset);
  for (const Variable& given : linker.functions[index]->parameters) callee.parameter_offsets.push_back(given.offset);
  for (position_ = 0; position_ < body.statements.size(); ++position_) decode_statement(table);
  position_ = 0;
}

void Decoder::find_lifetimes() {
  registers_.assign(body_->registers, {});
  size_t basic_block = 0;
  size_t waits = 0;
  for (size_t at = 0; at < body_->statements.size(); ++at) {
    const Statement& statement = body_->statements[at];
    basic_block += size_t{statement.opcode.empty()};
    const bool is_wait = may_wait(statement);
    const auto mention = [&](const Operand& operand, bool sets) {
      for_registers(operand, [&](uint32_t index) {
        Register& reg = registers_[index];
        const bool is_first = reg.mentions++ == 0;
        reg.is_local = is_first ? sets : reg.is_local && reg.basic_block == basic_block;
        reg.may_clobber = reg.is_local && !is_wait && (is_first || (reg.may_clobber && reg.waits == waits));
        reg.basic_block = basic_block;
        reg.waits = waits;
        reg.last = at;
      });
    };
    if (statement.guard) mention(*statement.guard, false);
    for (size_t i = statement.operands.size(); i-- > 0;) {
      const Operand& operand = statement.operands[i];
      mention(operand, i == 0 && !statement.guard && !operand.is_address && statement.opcode != "wgmma");
    }
    waits += size_t{is_wait};
  }
}

void Decoder::decode_statement(const InstructionTable& table) {
  const Statement& current = statement();
  if (current.opcode.empty()) {
    code.labels[label(operand(0))] = code.instructions.size();
    return;
  }
  const auto is_float = [](std::string_view modifier) { return find_type(modifier).value_or(Type{}).is_float(); };
  auto found = table.find(std::string(current.opcode) + ".float");
  if (found == table.end() || std::ranges::none_of(current.modifiers, is_float)) found = table.find(current.opcode);
  if (found == table.end()) refuse();
  modifiers_ = current.modifiers;
  guard_ = no_slot;
  if (current.guard) {
    Operand guard = *current.guard;
    guard.is_negated = false;
    guard_ = source(guard);
  }
  found->second(*this);
  if (!modifiers_.empty()) refuse();
  for (const auto& [to, from, is_signed] : std::exchange(extensions_, {})) {
    is_signed ? compute([](int32_t a) -> int64_t { return a; }, to, {from})
              : compute([](uint32_t a) -> uint64_t { return a; }, to, {from});
  }

  for (const Operand& used : std::exchange(temporaries_, {})) free_slots(used.bytes == 8, false).push_back(used.index);
  const auto release = [&](uint32_t index) {
    Register& reg = registers_[index];
    if (!reg.is_local || reg.last != position_ || reg.slot == no_slot) return;
    free_slots(reg.is_wide, reg.may_clobber).push_back(std::exchange(reg.slot, no_slot));
  };
  for (const Operand& named : current.operands) for_registers(named, release);
  if (current.guard) for_registers(*current.guard, release);
}

bool Decoder::is_used(const Operand& result) const {
  bool used = false;
  for_registers(result, [&](uint32_t index) { used = used || registers_[index].mentions > 1; });
  return used;
}

void Decoder::refuse(std::string_view what) const {
  std::string name(statement().opcode);
  for (const std::string_view modifier : statement().modifiers) name.append(".").append(modifier);
  fail(Status::unsupported, code.locate_site(statement().site), "the host device cannot emulate {}",
       what.empty() ? kiln::format("the instruction '{}'", name) : what);
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<size_t> Decoder::take_one(std::string_view choices) {
  // In the statement's order, which matters where it has two from one list.
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    size_t index = 0;
    for (size_t start = 0, end = 0; start < choices.size(); start = end + 1, ++index) {
      end = std::min(choices.find(' ', start), choices.size());
      if (choices.substr(start, end - start) != *modifier) continue;
      modifiers_.erase(modifier);
      return index;
    }
  }
  return std::nullopt;
}

size_t Decoder::require_one(std::string_view choices) {
  const std::optional<size_t> found = take_one(choices);
  if (!found) refuse();
  return *found;
}

void Decoder::ignore(std::string_view modifiers) {
  while (take_one(modifiers)) {
  }
}

std::optional<std::string_view> Decoder::take_starting(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && take(modifier)) return modifier;
  }
  return std::nullopt;
}

std::optional<Type> Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto found = find_type(modifier); found && take(modifier)) return found;
  }
  return std::nullopt;
}

Type Decoder::type() {
  const std::optional<Type> found = take_type();
  if (!found) refuse();
  return *found;
}

Address Decoder::take_window() {
  const auto space = take_one("shared shared::cta shared::cluster global const local param param::entry param::func");
  return space && *space < 3 ? shared_window : 0;
}

Rounding Decoder::take_rounding() { return static_cast<Rounding>(take_one("rn rz rm rp rna").value_or(0)); }

void Decoder::ignore_cache_hints() {
  while (take_starting("L1::") || take_starting("L2::")) {
  }
}

Operands Decoder::arguments() const {
  if (operand_count() == 0) refuse();
  return {statement().operands.begin() + 1, statement().operands.end()};
}

const Operand& Decoder::operand(size_t index) const {
  if (index >= operand_count()) refuse();
  return statement().operands[index];
}

Operand Decoder::operand_or(size_t index, const Operand& absent) const {
  return index < operand_count() ? operand(index) : absent;
}

uint64_t Decoder::immediate(size_t index) const {
  if (operand(index).kind != Operand::Kind::number) refuse();
  return operand(index).value;
}

std::vector<Operand> Decoder::items_of(const Operand& operand) {
  return operand.kind == Operand::Kind::list ? operand.items : std::vector{operand};
}

uint32_t Decoder::label(const Operand& operand) const {
  if (operand.kind != Operand::Kind::label) refuse();
  return first_label_ + operand.index;
}

Slot Decoder::new_slot(bool is_wide) {
  Callee& callee = code.functions[function_];
  return is_wide ? callee.wide_slots.emplace_back(code.wide_slots++)
                 : callee.narrow_slots.emplace_back(code.narrow_slots++);
}

Slot Decoder::take_slot(bool is_wide, bool may_clobber) {
  std::vector<Slot>& free = free_slots(is_wide, may_clobber);
  if (free.empty()) return new_slot(is_wide);
  const Slot slot = free.back();
  free.pop_back();
  return slot;
}

Operand Decoder::temporary(uint32_t bytes) {
  return temporaries_.emplace_back(slot_operand(take_slot(bytes == 8, false), bytes == 8 ? 8 : 4));
}

Operand Decoder::carry() {
  if (carry_ == no_slot) carry_ = code.narrow_slots++;
  return slot_operand(carry_, 4);
}

Slot Decoder::slot_of(const Operand& reg) {
  if (reg.kind == Operand::Kind::slot) return reg.index;
  if (reg.kind != Operand::Kind::reg || reg.bytes > 8) refuse();
  Register& state = registers_[reg.index];
  if (state.slot != no_slot) return state.slot;
  state.is_wide = reg.bytes == 8;
  return state.slot = state.is_local ? take_slot(state.is_wide, state.may_clobber) : new_slot(state.is_wide);
}

Slot Decoder::constant(uint64_t value, bool is_wide) {
  if (is_wide) {
    const auto [entry, is_new] = code.wide_constants.try_emplace(value, code.wide_slots);
    code.wide_slots += uint32_t{is_new};
    return entry->second;
  }
  const auto [entry, is_new] = code.narrow_constants.try_emplace(value, code.narrow_slots);
  code.narrow_slots += uint32_t{is_new};
  return entry->second;
}

Slot Decoder::symbol_source(const Operand& operand, uint32_t bytes) {
  if (const auto address = linker.address_of(operand.name)) return constant(*address + operand.value, bytes == 8);
  if (!specials_.contains(operand.name)) {
    std::optional<Special> special = find_special(operand.name);
    if (!special) refuse(kiln::format("'{}'", operand.name));
    specials_[operand.name] = code.specials.emplace_back(code.narrow_slots++, std::move(*special)).first;
  }
  return source(slot_operand(specials_[operand.name], 4), bytes);
}

Slot Decoder::source(const Operand& operand, uint32_t bytes, bool is_float) {
  const bool is_wide = bytes == 8;
  const auto derived = [&](const auto& function, const Operands& given) { return derive(function, given).index; };
  if (operand.kind == Operand::Kind::number) return constant(literal_bits(operand, bytes, is_float), is_wide);
  if (operand.kind == Operand::Kind::parameter) return constant(parameter_window + operand.value, is_wide);
  if (operand.kind == Operand::Kind::symbol) return symbol_source(operand, bytes);
  if (operand.kind == Operand::Kind::frame && is_wide) {
    return derived([](uint64_t frame, uint64_t offset) { return frame + offset; },
                   {slot_operand(code.functions[function_].frame, 8), number(operand.value)});
  }
  const Operand own = slot_operand(slot_of(operand), operand.bytes);
  if (is_wide && operand.bytes != 8) return derived([](uint32_t a) -> uint64_t { return a; }, {own});
  if (!is_wide && operand.bytes == 8) return derived([](uint64_t a) -> uint32_t { return a; }, {own});
  if (operand.is_negated && is_wide) refuse();
  return operand.is_negated ? derived([](uint32_t a) { return a == 0; }, {own}) : own.index;
}

Slot Decoder::destination(const Operand& operand, uint32_t bytes, bool is_signed) {
  if (operand.kind == Operand::Kind::sink) return temporary(bytes).index;
  if ((bytes == 8) == (operand.bytes == 8)) return slot_of(operand);
  if (bytes == 8) refuse();
  return std::get<1>(extensions_.emplace_back(operand, temporary(4), is_signed)).index;
}

std::vector<Slot> Decoder::sources(const Operand& list, uint32_t bytes, bool is_float) {
  std::vector<Slot> slots;
  for (const Operand& item : items_of(list)) slots.push_back(source(item, bytes, is_float));
  return slots;
}

std::vector<Slot> Decoder::destinations(const Operand& list, uint32_t bytes, bool is_signed) {
  std::vector<Slot> slots;
  for (const Operand& item : items_of(list)) slots.push_back(destination(item, bytes, is_signed));
  return slots;
}

Reference Decoder::reference(const Operand& operand, Address window) {
  if (operand.kind == Operand::Kind::frame) return {code.functions[function_].frame, true, operand.value};
  if (operand.kind != Operand::Kind::reg) return {source(operand, 8), true, 0, window};
  return {slot_of(operand), operand.bytes == 8, operand.value, window};
}

Instruction& Decoder::emit(const Handlers& run, const Slots& slots, uint32_t mode) {
  const bool flips = statement().guard && statement().guard->is_negated;
  return code.instructions.emplace_back(Instruction{run, guard_, flips ? all_lanes : 0, slots, mode, statement().site});
}

Instruction& Decoder::compute(const Lanewise& function, const Operand& result, const Operands& arguments) {
  if (arguments.size() != function.argument_count) refuse();
  Slots slots{};
  for (size_t i = 0; i < arguments.size(); ++i) {
    slots.at(i + 1) = source(arguments[i], function.arguments[i].bytes, function.arguments[i].is_float);
  }
  slots[0] = destination(result, function.result_bytes, function.is_result_signed);
  Handlers run = function.run;
  const bool may_clobber = result.kind == Operand::Kind::reg && registers_[result.index].may_clobber;
  if (may_clobber && guard_ == no_slot && slots[0] == registers_[result.index].slot)
    run = {run[LaneCount::few], run[LaneCount::all], run[LaneCount::all]};
  return emit(run, slots);
}

Instruction& Decoder::compute_statement(const Lanewise& function) { return compute(function, operand(0), arguments()); }

void Decoder::move(const Operand& to, const Operand& from, uint32_t bytes, bool is_float) {
  const Operand value = slot_operand(source(from, bytes, is_float), bytes);
  bytes == 8 ? compute([](uint64_t a) { return a; }, to, {value}) : compute([](uint32_t a) { return a; }, to, {value});
}

}  // namespace kiln::ptx
