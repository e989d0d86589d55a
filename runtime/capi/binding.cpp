#include "capi/binding.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln {
namespace {

/// A spec's kernels are written for Kiln's own buffers, and may take 16-byte vectors for granted.
constexpr int64_t tensor_alignment = 16;

void check_memory(std::string_view what, const Memory& memory, int64_t alignment) {
  if (memory.bytes < 0) reject({}, "'{}' is given {} bytes", what, memory.bytes);
  if (memory.address == 0 && memory.bytes > 0) reject({}, "'{}' is given a null pointer", what);
  if (memory.address % alignment != 0) {
    reject({}, "'{}' is at {:#x}, and must be aligned to {} bytes", what, memory.address, alignment);
  }
}

}  // namespace

PlanBinding::PlanBinding(std::shared_ptr<CompiledSpec> compiled)
    : compiled_(std::move(compiled)),
      device_(compiled_->session().device().sibling()),
      choices_(compiled_->initial_choices()),
      ready_(compiled_->initial_plan()),
      tensors_(std::ranges::count_if(ready_->plan.tensors, [](auto& tensor) { return tensor.role != Role::temp; })) {
  refresh(false);
  if (!bound_) prepare_steps();
}

const Tensor& PlanBinding::tensor(std::string_view name) const {
  const auto own = std::span(ready_->plan.tensors).first(tensors_.size());
  const Tensor* found = find_named(own, name);
  if (found == nullptr) reject({}, "there is no input or output '{}'{}", name, suggestion(name, names_of(own)));
  return *found;
}

void PlanBinding::set(const std::vector<Named<Value>>& settings) {
  std::optional<InstanceOptions> changed;
  for (const Named<Value>& setting : settings) {
    compiled_->check_setting(setting);
    const auto* present = find_named((changed ? *changed : choices_).settings, setting.name);
    if (present != nullptr && present->value.root().value == setting.value) continue;
    if (!changed) changed = choices_;
    std::erase_if(changed->settings, [&](const auto& other) { return other.name == setting.name; });
    changed->settings.push_back({setting.name, Expression(setting.value)});
  }
  if (!changed) return refresh(false);
  std::shared_ptr<const ReadyPlan> ready = compiled_->plan_for(*changed, true);
  choices_ = std::move(*changed);
  adopt(std::move(ready));
}

void PlanBinding::refresh(bool wait) {
  const std::shared_future<bool>& awaited = ready_->awaited;
  if (!awaited.valid()) return;
  if (wait) awaited.wait();
  const bool ended = awaited.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  // After a failed build, one who waits gets its error, from building again.
  if (ended && (wait || awaited.get())) adopt(compiled_->plan_for(choices_, false));
}

void PlanBinding::adopt(std::shared_ptr<const ReadyPlan> ready) {
  bound_.reset();
  ready_ = std::move(ready);
  prepare_steps();
}

void PlanBinding::bind(std::string_view name, Memory memory, std::optional<DType> dtype) {
  const Tensor& wanted = tensor(name);
  // kiln.hpp gives both 64-bit integer types as i64.
  if (dtype == DType::i64 && wanted.dtype == DType::u64) dtype = DType::u64;
  if (dtype && *dtype != wanted.dtype)
    reject({}, "'{}' is {}, and is given {}", name, name_of(wanted.dtype), name_of(*dtype));
  check_memory(name, memory, tensor_alignment);
  const size_t index = &wanted - ready_->plan.tensors.data();
  tensors_[index] = memory;
  if (!bound_ || memory.bytes < wanted.bytes()) return prepare_steps();
  try {
    const auto entered = device_->enter();
    bound_->rebind(index, memory.address);
  } catch (...) {
    bound_.reset();
    throw;
  }
}

void PlanBinding::bind_workspace(Memory memory) {
  check_memory("workspace", memory, workspace_alignment);
  if (bound_ && workspace_ && workspace_->address == memory.address && workspace_->bytes == memory.bytes) return;
  workspace_ = memory;
  prepare_steps();
}

std::optional<std::string> PlanBinding::missing_memory() const {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& wanted = ready_->plan.tensors[i];
    if (tensors_[i].bytes >= wanted.bytes()) continue;
    if (tensors_[i].address == 0) return kiln::format("'{}' has not been bound", wanted.name);
    return kiln::format("'{}' is bound to {} bytes, and as {} {} it needs {}", wanted.name, tensors_[i].bytes,
                        name_of(wanted.dtype), to_string(wanted.shape), wanted.bytes());
  }
  if (!workspace_ || workspace_->bytes >= ready_->layout.workspace_bytes) return std::nullopt;
  return kiln::format("the workspace has {} bytes, and this shape needs {}", workspace_->bytes,
                      ready_->layout.workspace_bytes);
}

bool PlanBinding::reserve(Buffer& buffer, int64_t& capacity, int64_t bytes) {
  if (bytes <= capacity) return false;
  buffer = device_->allocate(bytes);
  capacity = bytes;
  return true;
}

void PlanBinding::zero_flags() {
  device_->fill(flags_.get(), 0, flag_bytes_, {});
  device_->wait({});
}

void PlanBinding::prepare_steps() {
  const auto entered = device_->enter();
  bound_.reset();
  const Layout& layout = ready_->layout;
  // At the size for every shape, and the flags as early as may be, so that binding during a capture allocates nothing.
  if (reserve(flags_, flag_bytes_, std::max(layout.flag_bytes, compiled_->flag_bytes()))) zero_flags();
  if (missing_memory()) return;
  if (!workspace_)
    reserve(own_workspace_, own_workspace_bytes_, std::max(layout.workspace_bytes, compiled_->workspace_bytes()));

  std::vector<Region> regions;
  for (const Tensor& tensor : ready_->plan.tensors) {
    regions.push_back({tensor.name, tensor.role == Role::temp ? 0 : tensors_[regions.size()].address, tensor.bytes()});
  }
  const Address workspace = workspace_ ? workspace_->address : own_workspace_.get();
  for (const auto& [tensor, is_flags, offset] : layout.places) {
    regions[tensor].address = (is_flags ? flags_.get() : workspace) + offset;
  }
  bound_.emplace(ready_->plan, ready_->kernels, *device_, std::move(regions));
}

void PlanBinding::launch(const Stream& stream) {
  if (!bound_) reject({}, "cannot launch: {}", missing_memory().value_or("the last change to the binding failed"));
  const auto entered = device_->enter();
  bound_->enqueue(stream);
}

void PlanBinding::check(const Stream& stream) {
  const auto entered = device_->enter();
  device_->wait(stream);
  if (!bound_) reject({}, "cannot check: {}", missing_memory().value_or("the last change to the binding failed"));
  const auto raised = attempt([&] { bound_->check_errors(Status::runtime_error); });
  if (!raised) return;
  zero_flags();
  throw Error(*raised);
}

}  // namespace kiln
