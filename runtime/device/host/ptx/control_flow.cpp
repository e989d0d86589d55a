#include <algorithm>
#include <limits>

#include "device/host/ptx/syntax.hpp"

namespace kiln::ptx {
namespace {

/// Each starts with its label, by which it is found, and ends by saying where it goes.
using BasicBlocks = std::vector<std::vector<Statement>>;

bool is_branch(const Statement& statement) { return statement.opcode == "bra" || statement.opcode == "brx"; }

bool never_falls_through(const Statement& statement) {
  return !statement.guard && (is_branch(statement) || statement.opcode == "ret" || statement.opcode == "exit");
}

/// Gives the label of the first block.
uint32_t split_blocks(Body& body, BasicBlocks& blocks) {
  const uint32_t entry = body.labels;
  blocks.resize(body.labels);
  std::optional<uint32_t> current;
  const auto start = [&](uint32_t label) {
    const Operand operand{.kind = Operand::Kind::label, .index = label};
    if (label == blocks.size()) blocks.emplace_back();
    if (current && !never_falls_through(blocks[*current].back())) {
      blocks[*current].push_back({.opcode = "bra", .operands = {operand}, .site = blocks[*current].back().site});
    }
    blocks[label] = {{.operands = {operand}}};
    current = label;
  };
  start(entry);
  body.statements.push_back({.opcode = "ret"});
  for (Statement& statement : body.statements) {
    if (statement.opcode.empty()) {
      start(statement.operands[0].index);
      continue;
    }
    const Statement& last = blocks[*current].back();
    if (is_branch(last) || never_falls_through(last)) start(blocks.size());
    blocks[*current].push_back(std::move(statement));
  }
  body.labels = blocks.size();
  return entry;
}

/// Bourdoncle's weak topological order, built from its end.
class WeakTopologicalOrder {
 public:
  WeakTopologicalOrder(const BasicBlocks& blocks, uint32_t entry)
      : successors_(blocks.size()), numbers_(blocks.size()) {
    for (size_t block = 0; block < blocks.size(); ++block) {
      for (const Statement& statement : blocks[block]) {
        if (!is_branch(statement) || statement.operands.empty()) continue;
        for_operands(statement.operands.back(), Operand::Kind::label,
                     [&](uint32_t label) { successors_[block].push_back(label); });
      }
    }
    visit(entry);
  }

  std::vector<uint32_t> reversed;

 private:
  /// Gives the lowest number of a block on the stack that this one leads to.
  size_t visit(uint32_t block) {
    const size_t depth = stack_.size();
    stack_.push_back(block);
    size_t lowest = numbers_[block] = ++visits_;
    for (const uint32_t next : successors_[block]) {
      lowest = std::min(lowest, numbers_[next] == 0 ? visit(next) : numbers_[next]);
    }
    if (lowest < numbers_[block]) return lowest;

    // What lies above it on the stack is the loop that it heads, which is now ordered without it.
    numbers_[block] = std::numeric_limits<size_t>::max();
    for (size_t at = depth + 1; at < stack_.size(); ++at) numbers_[stack_[at]] = 0;
    stack_.resize(depth);
    for (const uint32_t next : successors_[block]) {
      if (numbers_[next] == 0) visit(next);
    }
    reversed.push_back(block);
    return lowest;
  }

  std::vector<std::vector<uint32_t>> successors_;
  std::vector<size_t> numbers_;
  std::vector<uint32_t> stack_;
  size_t visits_ = 0;
};

}  // namespace

void order_blocks(Body& body) {
  BasicBlocks blocks;
  const uint32_t entry = split_blocks(body, blocks);
  std::vector<uint32_t> order = WeakTopologicalOrder(blocks, entry).reversed;
  std::ranges::reverse(order);

  std::vector<Statement>& ordered = body.statements;
  ordered.clear();
  for (const uint32_t label : order) {
    const Statement* last = ordered.empty() ? nullptr : &ordered.back();
    if (last != nullptr && last->opcode == "bra" && !last->operands.empty() && last->operands[0].index == label) {
      ordered.pop_back();
    }
    std::ranges::move(blocks[label], std::back_inserter(ordered));
  }
}

}  // namespace kiln::ptx
