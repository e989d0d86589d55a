#include "verify/guarded_program.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "execute/tensor_memory.hpp"
#include "os/parallel.hpp"
#include "verify/nan_pivots.hpp"

namespace kiln {
namespace {

/// A launch whose accesses are watched may take this many times as long, and that on one core.
constexpr double watched_slowdown = 20;
constexpr int64_t guard_bytes = 16 << 10;
/// The most that any load or store needs. A tensor ends less than this far from the guard_page after it.
constexpr int64_t guard_page_alignment = 32;

/// What lies on both sides of a tensor. It is NaN in every float type, so a stray read spoils the result, and it
/// differs between tensors, so an overrun that copies one guard zone into another still shows.
std::vector<uint16_t> guard_pattern(const Tensor& tensor, size_t index) {
  std::vector<uint16_t> words(guard_bytes / 2, 0xffff);
  // An 8-bit float has too few NaNs for both aims. Inputs get the NaN, since they are what is read.
  if (tensor.role == Role::input && is_floating(tensor.dtype) && size_of(tensor.dtype) == 1) return words;
  for (size_t i = 0; i < words.size(); ++i) words[i] = static_cast<uint16_t>(0xfff1 + (index >> i % 4 * 2 & 3));
  return words;
}

}  // namespace

GuardedProgram::Slot GuardedProgram::place(const Tensor& tensor, GuardPage guard_page) const {
  const int64_t bytes = tensor.bytes();
  std::optional<Mapping> mapping = guard_page == GuardPage::none
                                       ? std::nullopt
                                       : device_.allocate_with_guard_pages(bytes + guard_bytes + guard_page_alignment);
  if (!mapping) {
    Buffer memory = device_.allocate(bytes + 2 * guard_bytes);
    const Address address = memory.get() + guard_bytes;
    return {&tensor, std::move(memory), {}, address, guard_bytes, guard_bytes};
  }
  const int64_t offset =
      guard_page == GuardPage::before ? 0 : (mapping->bytes - bytes) / guard_page_alignment * guard_page_alignment;
  const Address address = mapping->memory.get() + offset;
  return {&tensor, std::move(mapping->memory),    {},
          address, std::min(offset, guard_bytes), std::min(mapping->bytes - offset - bytes, guard_bytes)};
}

GuardedProgram::GuardedProgram(const Program& program, Device& device, LaunchRules rules, GuardPage guard_page)
    : program_(program), device_(device), rules_(rules) {
  std::vector<Region> regions;
  for (const Tensor& tensor : program.plan.tensors) {
    const std::vector<uint16_t> pattern = guard_pattern(tensor, slots_.size());
    const Slot& slot = slots_.emplace_back(place(tensor, guard_page));
    device.write(slot.address - slot.guard_before, pattern.data(), slot.guard_before);
    device.write(slot.address + tensor.bytes(), pattern.data(), slot.guard_after);
    regions.push_back({tensor.name, slot.address, tensor.bytes()});
  }
  // On the host, loading runs a native kernel's static initialisers.
  auto armed = device.info().target.on_host ? device.watchdog->arm(rules.limit) : Handle<int>();
  LoadedKernels kernels = load_kernels(program.kernels, device);
  armed = {};
  std::vector<Region> variables;
  for (const auto& each : kernels) std::ranges::move(each->kernel->variables(), std::back_inserter(variables));
  variables_.emplace(device, variables).save();
  bound_ = std::make_unique<BoundProgram>(program.plan, std::move(kernels), device, std::move(regions));
}

int64_t GuardedProgram::footprint(const Plan& plan) {
  int64_t bytes = 0;
  for (const Tensor& tensor : plan.tensors) {
    // Saturating, and far enough below the top for a few of these to be added.
    constexpr int64_t most = int64_t{1} << 58;
    bytes = std::min(most, bytes + std::min(most, tensor.bytes()) + 2 * guard_bytes);
  }
  return bytes;
}

int64_t GuardedProgram::peak_bytes() const {
  return footprint(program_.plan) - 2 * guard_bytes * std::ssize(slots_) + bound_->workspace_bytes();
}

void GuardedProgram::load(const Arrays& values) {
  for (const Tensor& tensor : plan().tensors) {
    const auto given = values.find(tensor.name);
    if (given == values.end() || tensor.role == Role::temp) continue;
    write_tensor(device_, destination(tensor.name).address, tensor, given->second.as(tensor.dtype));
    loaded_.insert_or_assign(tensor.name, given->second);
  }
}

size_t GuardedProgram::index_of(std::string_view tensor) const {
  return find_named(plan().tensors, tensor) - plan().tensors.data();
}

Region GuardedProgram::region(std::string_view tensor) const {
  const Slot& slot = slots_[index_of(tensor)];
  return {slot.tensor->name, slot.address, slot.tensor->bytes()};
}

Region GuardedProgram::destination(std::string_view tensor) {
  Slot& slot = slots_[index_of(tensor)];
  if (slot.tensor->role == Role::output && !slot.initial) slot.initial = device_.allocate(slot.tensor->bytes());
  return {slot.tensor->name, slot.initial ? slot.initial.get() : slot.address, slot.tensor->bytes()};
}

void GuardedProgram::read_back(const std::vector<std::string>& tensors) {
  reset({});
  for (const std::string& name : tensors) loaded_.insert_or_assign(name, read(slots_[index_of(name)]));
}

void GuardedProgram::reset(const LaunchSetup& setup) {
  for (Slot& slot : slots_) {
    const Tensor& tensor = *slot.tensor;
    if (slot.initial) {
      device_.copy(slot.address, slot.initial.get(), tensor.bytes(), {});
    } else if (tensor.role != Role::input) {
      slot.poison = is_floating(tensor.dtype) ? setup.float_poison : setup.integer_poison;
      device_.fill(slot.address, *slot.poison, tensor.bytes(), {});
    }
  }
  bound_->clear_errors({});
}

void GuardedProgram::within_limit(const LaunchSetup& setup, const std::function<void(const Stream&)>& work) const {
  TimeLimit limit = rules_.limit;
  if (setup.races != nullptr || setup.unset_reads != nullptr) limit.seconds *= watched_slowdown * core_count();
  const auto armed = device_.watchdog->arm(limit);
  try {
    work({.deadline = Deadline(limit.seconds),
          .order = setup.order,
          .races = setup.races,
          .unset_reads = setup.unset_reads,
          .allows_early_returns = rules_.allows_early_returns});
  } catch (const Error& error) {
    if (error.status != Status::timeout) throw;
    fail(Status::timeout, error.where, "timed out after {} s ({}): {}", limit.seconds, limit.flag, error.what());
  }
}

void GuardedProgram::run(const LaunchSetup& setup, Status raised, const std::function<void()>& after_each_step) {
  reset(setup);
  within_limit(setup, [&](const Stream& stream) {
    for (size_t step = 0; step < program_.plan.steps.size(); ++step) {
      bound_->run_step(step, stream);
      flag_nan_pivots(plan().steps[step], *this);
      if (after_each_step) after_each_step();
    }
  });
  check_guards_and_errors(raised);
}

void GuardedProgram::check_guards_and_errors(Status raised) const {
  for (const Slot& slot : slots_) check_guards(slot);
  bound_->check_errors(raised);
}

void GuardedProgram::check_guards(const Slot& slot) const {
  const Tensor& tensor = *slot.tensor;
  check_gaps(device_, slot.address, tensor, slot.poison.value_or(gap_byte));
  const std::vector<uint16_t> pattern = guard_pattern(tensor, &slot - slots_.data());
  for (const auto& [offset, length] :
       {std::pair{tensor.bytes(), slot.guard_after}, {-slot.guard_before, slot.guard_before}}) {
    std::vector<uint16_t> found = pattern;
    device_.read(found.data(), slot.address + offset, length);
    if (found == pattern) continue;
    const int64_t byte = offset + 2 * (std::ranges::mismatch(found, pattern).in1 - found.begin());
    fail(Status::runtime_error, {}, "out-of-bounds write at byte {} of '{}', which has {} bytes", byte, tensor.name,
         tensor.bytes());
  }
}

void GuardedProgram::check_inputs_unchanged() const {
  for (const Slot& slot : slots_) {
    if (slot.tensor->role != Role::input) continue;
    const Array before = loaded_.at(slot.tensor->name).as(slot.tensor->dtype);
    const Array after = read(slot);
    if (const auto at = first_difference(before, after)) {
      fail(Status::wrong_result, {}, "the input '{}' was altered: element {} was {:.7g} and is now {:.7g}",
           slot.tensor->name, to_string(unravel(*at, before.shape)), before.at(*at), after.at(*at));
    }
  }
}

Array GuardedProgram::read(const Slot& slot) const { return read_tensor(device_, slot.address, *slot.tensor); }

Arrays GuardedProgram::read(Role role) const {
  Arrays arrays;
  for (const Slot& slot : slots_) {
    if (slot.tensor->role == role) arrays.emplace(slot.tensor->name, read(slot));
  }
  return arrays;
}

}  // namespace kiln
