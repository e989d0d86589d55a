// Right kernels have accesses that race on paper: flags that are not atomics, and loads whose value is thrown away.
#include <functional>
#include <set>

#include "base/text.hpp"
#include "device/host/ptx/syntax.hpp"

namespace kiln::ptx {
namespace {

using Purpose = Statement::Purpose;

/// How many statements from an access are searched for signs of a flag, and for the uses of a load.
constexpr size_t flag_reach = 48;
constexpr size_t use_reach = 256;

bool has_address(const Statement& statement) { return std::ranges::any_of(statement.operands, &Operand::is_address); }

bool is_volatile(const Statement& access) { return access.has("volatile") || access.has("cv"); }

bool may_synchronise(const Statement& statement) {
  if (is_among(statement.opcode, "ld st")) {
    return std::ranges::any_of(statement.modifiers, [](std::string_view modifier) {
      return is_among(modifier, "volatile cv relaxed acquire release async");
    });
  }
  return has_address(statement) || statement.has("sync") ||
         is_among(statement.opcode, "bar barrier fence membar cp call brx");
}

/// The registers that hold a load's value, or something that was computed from it.
class Derived {
 public:
  explicit Derived(const Statement& load) { add(load.operands[0]); }

  void add(const Operand& result) {
    for_registers(result, [&](uint32_t index) { registers_.insert(index); });
  }
  [[nodiscard]] bool holds(const Operand& operand) const {
    bool found = false;
    for_registers(operand, [&](uint32_t index) { found = found || registers_.contains(index); });
    return found;
  }
  [[nodiscard]] bool is_named_in(const Statement& statement) const {
    return (statement.guard && holds(*statement.guard)) ||
           std::ranges::any_of(statement.operands, [&](const Operand& operand) { return holds(operand); });
  }

 private:
  std::set<uint32_t> registers_;
};

class PurposeFinder {
 public:
  explicit PurposeFinder(Body& body)
      : body_(body), statements_(body.statements), registers_(body.registers), labels_(body.labels) {
    for (size_t at = 0; at < statements_.size(); ++at) {
      const Statement& statement = statements_[at];
      const auto mention = [&](uint32_t index) { registers_[index].add(at); };
      if (statement.guard) for_registers(*statement.guard, mention);
      for (const Operand& operand : statement.operands) {
        for_registers(operand, mention);
        for_operands(operand, Operand::Kind::label, [&](uint32_t index) { labels_[index].mentions.add(at); });
      }
      if (statement.opcode.empty()) labels_[statement.operands[0].index].place = at;
      synchronises_.push_back(may_synchronise(statement));
      if (const auto target = branch_target(at); target && *target < at) loops_.emplace_back(*target, at);
    }
  }

  void run() {
    for (size_t at = 0; at < statements_.size(); ++at) {
      Statement& access = statements_[at];
      if (!is_among(access.opcode, "ld st") || access.operands.size() < 2) continue;
      if (access.has("param") || access.has("local") || access.has("const")) continue;
      if (access.opcode == "ld" ? reads_flag(at) : follows_fence(at)) {
        access.purpose = Purpose::flag;
      } else if (access.opcode == "ld" && !synchronises_[at] && !access.guard) {
        defer_to_uses(at);
      }
    }
    std::vector<Statement> all;
    for (size_t at = 0; at < statements_.size(); ++at) {
      for (auto [added, end] = added_.equal_range(at); added != end; ++added) all.push_back(std::move(added->second));
      all.push_back(std::move(statements_[at]));
    }
    statements_ = std::move(all);
  }

 private:
  /// The first and last statements that name something.
  struct Mentions {
    size_t first = SIZE_MAX;
    size_t last = 0;

    void add(size_t at) {
      first = std::min(first, at);
      last = at;
    }
  };

  struct Label {
    size_t place = SIZE_MAX;
    Mentions mentions;
  };

  [[nodiscard]] size_t end_of_reach(size_t at, size_t reach) const { return std::min(at + reach, statements_.size()); }

  /// The statements that follow a load, and then those before it in a loop that they go back round.
  [[nodiscard]] std::vector<size_t> soon_after(size_t load) const {
    std::vector<size_t> places;
    size_t head = load;
    for (size_t at = load + 1; at < end_of_reach(load, flag_reach); ++at) {
      places.push_back(at);
      if (head == load) head = std::min(head, branch_target(at).value_or(load));
    }
    for (size_t at = head; at < std::min(load, head + flag_reach); ++at) places.push_back(at);
    return places;
  }

  /// Whether the load's value soon reaches a statement for which, with its position, `test` holds.
  [[nodiscard]] bool feeds(size_t load, const std::function<bool(const Statement&, size_t)>& test) const {
    Derived derived(statements_[load]);
    for (const size_t at : soon_after(load)) {
      const Statement& later = statements_[at];
      if (later.operands.empty() || !derived.is_named_in(later)) continue;
      if (test(later, at)) return true;
      if (!later.operands[0].is_address) derived.add(later.operands[0]);
    }
    return false;
  }

  [[nodiscard]] bool is_compared(size_t load) const {
    return feeds(load, [](const Statement& later, size_t) { return later.opcode == "setp"; });
  }

  [[nodiscard]] std::optional<size_t> branch_target(size_t at) const {
    const Statement& branch = statements_[at];
    if (branch.opcode != "bra" || branch.operands.empty() || branch.operands[0].kind != Operand::Kind::label) return {};
    return labels_[branch.operands[0].index].place;
  }

  /// A number for the innermost loop around the next choice that a thread comes to from here, or 0.
  [[nodiscard]] size_t loop_ahead(size_t at) const {
    while (at < statements_.size() && !statements_[at].guard && !is_among(statements_[at].opcode, "ret exit")) {
      const size_t next = branch_target(at).value_or(at + 1);
      if (next <= at) break;
      at = next;
    }
    size_t innermost = 0;
    for (const auto& [head, end] : loops_) {
      if (head <= at && at <= end) innermost = std::max(innermost, head + 1);
    }
    return innermost;
  }

  /// Whether it is a branch that repeats, leaves or skips a loop.
  [[nodiscard]] bool decides_loop(size_t branch) const {
    const std::optional<size_t> target = branch_target(branch);
    return target && (*target < branch || loop_ahead(*target) != loop_ahead(branch + 1));
  }

  /// Data is compared too, as in a maximum. A flag is waited for, or is tested against one of its integer states.
  [[nodiscard]] bool is_awaited(size_t load) const {
    return feeds(load, [&](const Statement& later, size_t at) {
      const bool tests_state = later.opcode == "setp" && (later.has("eq") || later.has("ne")) && !later.has("f32") &&
                               !later.has("f64") && later.operands.back().kind == Operand::Kind::number;
      return tests_state || decides_loop(at);
    });
  }

  /// The variable or pointer that an address was made from.
  [[nodiscard]] std::string_view base_of(const Operand* address) const {
    for (size_t at = SIZE_MAX; address->kind == Operand::Kind::reg && registers_[address->index].first < at;) {
      at = registers_[address->index].first;
      const Statement& setter = statements_[at];
      if (!is_among(setter.opcode, "add mov cvta") || setter.operands.size() < 2) break;
      address = &setter.operands[1];
    }
    return address->name;
  }

  /// Whether it is the first guess for a compare-and-swap, or a look at whether an atomic on its array is needed. A
  /// stale value does no harm to either, so they are commonly plain loads.
  [[nodiscard]] bool precedes_atomic(size_t load) const {
    bool has_atomic = false;
    for (const size_t at : soon_after(load)) {
      const Statement& later = statements_[at];
      if (!synchronises_[at]) continue;
      if (is_among(later.opcode, "bar barrier")) break;
      if (!is_among(later.opcode, "atom red") || later.operands.size() < 2) continue;
      has_atomic = true;
      const Operand& address = later.operands[later.opcode == "atom" ? 1 : 0];
      if (base_of(&address) == base_of(&statements_[load].operands[1]) && is_compared(load)) return true;
    }
    return has_atomic && feeds(load, [](const Statement& later, size_t) { return later.has("cas"); });
  }

  [[nodiscard]] bool reads_flag(size_t at) const {
    const Statement& load = statements_[at];
    if (precedes_atomic(at) || (load.has("cg") && is_compared(at))) return true;
    // Libraries write the loads of their protocols between blocks by hand.
    return is_volatile(load) && (is_awaited(at) || (load.is_inline && !load.has("shared")));
  }

  /// Whether it is the first access after a fence, as the store is that sets a flag or opens a lock.
  [[nodiscard]] bool follows_fence(size_t store) const {
    for (size_t at = store; at-- > store - std::min(store, flag_reach);) {
      const Statement& earlier = statements_[at];
      if (is_among(earlier.opcode, "membar fence")) return !earlier.has("proxy");
      if (has_address(earlier) && !earlier.has("param")) break;
    }
    return false;
  }

  /// Up to here, a thread has come straight from the load and has not synchronised since. So it is ordered after
  /// just what it was at the load.
  [[nodiscard]] size_t end_of_straight_run(size_t load) const {
    size_t at = load + 1;
    for (; at < end_of_reach(load, use_reach) && !synchronises_[at]; ++at) {
      if (!statements_[at].opcode.empty()) continue;
      const Mentions& ways_in = labels_[statements_[at].operands[0].index].mentions;
      if (ways_in.first < load || ways_in.last > at) break;
    }
    return at;
  }

  /// Whether the statement only sets registers that are not predicates, and that nothing names outside [at, end).
  [[nodiscard]] bool sets_temporaries(size_t at, size_t end) const {
    const Statement& statement = statements_[at];
    if (statement.guard || statement.opcode == "setp" || statement.operands[0].is_address) return false;
    bool are_temporary = true;
    for_registers(statement.operands[0], [&](uint32_t index) {
      are_temporary = are_temporary && registers_[index].first == at && registers_[index].last < end;
    });
    return are_temporary;
  }

  /// Where the load's value may first have an effect, each with the predicate under which it does. There are none if
  /// it always has one, or if that is not known.
  [[nodiscard]] std::map<size_t, std::optional<Operand>> conditional_uses(size_t load) const {
    const size_t end = end_of_straight_run(load);
    if (!sets_temporaries(load, end)) return {};
    std::map<size_t, std::optional<Operand>> uses;
    Derived derived(statements_[load]);
    bool has_branched = false;
    for (size_t at = load + 1; at < end; ++at) {
      const Statement& later = statements_[at];
      has_branched = has_branched || later.opcode == "bra";
      if (!derived.is_named_in(later)) continue;
      const std::vector<Operand>& operands = later.operands;
      if (later.opcode == "selp" && operands.size() == 4 && derived.holds(operands[1]) != derived.holds(operands[2])) {
        uses[at].emplace(operands[3]).is_negated ^= derived.holds(operands[2]);
      } else if (!operands.empty() && !has_address(later) && sets_temporaries(at, end)) {
        derived.add(operands[0]);
      } else if (later.guard || has_branched) {
        uses[at] = later.guard;
      } else {
        return {};
      }
    }
    return uses;
  }

  /// Unrolled loops often clamp an index, load whatever is there, and test the index only afterwards.
  void defer_to_uses(size_t at) {
    const auto uses = conditional_uses(at);
    if (uses.empty()) return;
    Statement use = statements_[at];
    statements_[at].purpose = Purpose::maybe_used;
    use.purpose = Purpose::use;
    use.operands[0] = {.kind = Operand::Kind::sink};
    if (Operand& address = use.operands[1]; address.kind == Operand::Kind::reg) {
      // Its register may have changed by then.
      const Operand base{.kind = address.kind, .index = address.index, .bytes = address.bytes};
      const Operand copy{.kind = address.kind, .index = body_.registers++, .bytes = address.bytes};
      added_.emplace(at, Statement{"mov", {address.bytes == 8 ? "b64" : "b32"}, {}, {copy, base}, use.site});
      address.index = copy.index;
    }
    for (const auto& [place, guard] : uses) added_.emplace(place, use)->second.guard = guard;
  }

  Body& body_;
  std::vector<Statement>& statements_;
  std::vector<Mentions> registers_;
  std::vector<Label> labels_;
  std::vector<std::pair<size_t, size_t>> loops_;  ///< from the head to a branch back
  std::vector<bool> synchronises_;
  std::multimap<size_t, Statement> added_;  ///< by the statement that each goes before
};

}  // namespace

void find_purposes(Body& body) { PurposeFinder(body).run(); }

}  // namespace kiln::ptx
