#include "execute/bound_program.hpp"

#include <algorithm>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "tensor/element.hpp"

namespace kiln {
namespace {

int64_t bytes_in(const View& view) { return byte_count(view.dtype, view.shape); }

}  // namespace

LoadedKernel::LoadedKernel(const BuiltKernel& built, Device& device)
    : KernelInterface(built), kernel(with_location(built.map.step, [&] { return device.load(built); })) {}

LoadedKernels load_kernels(std::span<const BuiltKernel> kernels, Device& device) {
  LoadedKernels loaded;
  for (const BuiltKernel& built : kernels) loaded.push_back(std::make_shared<LoadedKernel>(built, device));
  return loaded;
}

BoundProgram::BoundProgram(const Plan& plan, LoadedKernels kernels, Device& device, std::vector<Region> regions)
    : plan_(plan),
      device_(device),
      regions_(std::move(regions)),
      kernels_(std::move(kernels)),
      addresses_(regions_.size()),
      library_steps_(regions_.size()) {
  for (const Step& step : plan.steps) {
    if (const auto* call = std::get_if<LibraryCall>(&step.action)) {
      for (const size_t tensor : tensors_of(*call)) library_steps_[tensor].push_back(steps_.size());
    }
    steps_.push_back(with_location(step.where, [&] { return prepare(step); }));
  }
}

void BoundProgram::rebind(size_t tensor, Address address) {
  if (std::exchange(regions_[tensor].address, address) == address) return;
  for (const auto& [arguments, slot] : addresses_[tensor])
    put_word(arguments, slot.offset, address + slot.tensor_offset);
  for (const size_t step : library_steps_[tensor]) steps_[step] = prepare(plan_.steps[step]);
}

BoundProgram::Operations BoundProgram::prepare(const Step& step) {
  Operations operations;
  const auto copy = [&](const Copy& copied) {
    operations.push_back(make_operation([this, &copied](const Stream& stream) {
      device_.copy(address_of(copied.to, regions_), address_of(copied.from, regions_), bytes_in(copied.from), stream);
    }));
  };
  const auto clear = [&](const Clear& zeroed) {
    operations.push_back(make_operation([this, &view = zeroed.view](const Stream& stream) {
      device_.fill(address_of(view, regions_), 0, bytes_in(view), stream);
    }));
  };
  std::visit(Overloaded{[&](const Launch& launch) { operations = prepare_launch(launch); }, copy, clear,
                        [&](const LibraryCall& call) { operations.push_back(device_.prepare(call, regions_)); }},
             step.action);
  return operations;
}

BoundProgram::Operations BoundProgram::prepare_launch(const Launch& launch) {
  Operations operations;
  const LoadedKernel& loaded = *kernels_[launch.kernel];
  for (size_t i = 0; i < launch.constants.size(); ++i) {
    const Region symbol = loaded.kernel->symbol(i);
    const View& from = launch.constants[i];
    if (bytes_in(from) > symbol.bytes) {
      reject({}, "'{}' has {} bytes, and the symbol '{}' holds {}", regions_[from.tensor].name, bytes_in(from),
             plan_.kernels[launch.kernel].symbols[i], symbol.bytes);
    }
    operations.push_back(make_operation([this, to = symbol.address, &from](const Stream& stream) {
      device_.copy(to, address_of(from, regions_), bytes_in(from), stream);
    }));
  }
  auto [bytes, slots] = pack_arguments(launch, loaded);
  for (const AddressSlot& slot : slots)
    put_word(bytes, slot.offset, regions_[slot.tensor].address + slot.tensor_offset);
  operations.push_back(loaded.kernel->prepare(launch.geometry, std::move(bytes), regions_));
  for (const AddressSlot& slot : slots) addresses_[slot.tensor].push_back({operations.back()->arguments(), slot});
  return operations;
}

void BoundProgram::enqueue(const Stream& stream) {
  for (const Operations& step : steps_) {
    for (const auto& operation : step) operation->enqueue(stream);
  }
}

void BoundProgram::enqueue_step(size_t step, const Stream& stream) {
  for (const auto& operation : steps_[step]) operation->enqueue(stream);
}

void BoundProgram::run_step(size_t step, const Stream& stream) {
  with_location(plan_.steps[step].where, [&] {
    if (stream.deadline.passed()) fail(Status::timeout, {}, "the plan had only come as far as this step");
    enqueue_step(step, stream);
    device_.wait(stream);
  });
}

void BoundProgram::clear_errors(const Stream& stream) {
  for (const ErrorFlags& error : plan_.errors) {
    device_.fill(address_of(error.flags, regions_), 0, bytes_in(error.flags), stream);
  }
}

void BoundProgram::check_errors(Status status) const {
  for (const auto& [flags, message, where] : plan_.errors) {
    std::vector<double> values(element_count(flags.shape));
    std::vector<std::byte> raw(bytes_in(flags));
    device_.read(raw.data(), address_of(flags, regions_), bytes_in(flags));
    decode(flags.dtype, raw.data(), std::ssize(values), values.data());
    const auto raised = std::ranges::find_if(values, [](double value) { return value != 0; });
    if (raised == values.end()) continue;

    const int64_t flat = raised - values.begin();
    const std::string index = flags.shape.size() > 1 ? to_string(unravel(flat, flags.shape)) : std::to_string(flat);
    throw Error(status, replace_all(replace_all(message, "{index}", index), "{value}", kiln::format("{}", *raised)),
                where);
  }
}

int64_t BoundProgram::operation_count() const {
  int64_t count = 0;
  for (const Operations& step : steps_) count += std::ssize(step);
  return count;
}

bool BoundProgram::is_single_launch() const {
  return operation_count() <= 1 && std::ranges::all_of(plan_.steps, [](const Step& step) {
           return std::holds_alternative<Launch>(step.action) || std::holds_alternative<Copy>(step.action);
         });
}

int64_t BoundProgram::workspace_bytes() const {
  int64_t bytes = 0;
  for (const Operations& step : steps_) {
    for (const auto& operation : step) bytes += operation->workspace_bytes();
  }
  return bytes;
}

}  // namespace kiln
