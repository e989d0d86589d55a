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
      tables_(plan.steps.size()),
      addresses_(regions_.size()),
      fixed_steps_(regions_.size()) {
  for (const Step& step : plan.steps) {
    if (const auto* call = std::get_if<LibraryCall>(&step.action)) {
      for (const size_t tensor : tensors_of(*call)) fixed_steps_[tensor].insert(steps_.size());
    }
    steps_.push_back(with_location(step.where, [&] { return prepare(step); }));
  }
}

void BoundProgram::rebind(size_t tensor, Address address) {
  if (std::exchange(regions_[tensor].address, address) == address) return;
  for (const auto& [arguments, slot] : addresses_[tensor]) fill_slot(arguments, slot);
  for (const size_t step : fixed_steps_[tensor]) steps_[step] = prepare(plan_.steps[step]);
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
  std::visit(
      Overloaded{[&](const Launch& launch) { operations = prepare_launch(launch, &step - plan_.steps.data()); }, copy,
                 clear, [&](const LibraryCall& call) { operations.push_back(device_.prepare(call, regions_)); }},
      step.action);
  return operations;
}

BoundProgram::Operations BoundProgram::prepare_launch(const Launch& launch, size_t step) {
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
  PackedArguments packed = pack_arguments(launch, loaded);
  const bool has_tables = !packed.tables.empty();
  if (has_tables) {
    tables_[step] = {.regions = regions_};
    place_tables(packed, step);
  }
  for (const AddressSlot& slot : packed.addresses) fill_slot(packed.bytes, slot);
  operations.push_back(
      loaded.kernel->prepare(launch.geometry, std::move(packed.bytes), has_tables ? tables_[step].regions : regions_));
  if (has_tables) return operations;
  for (const AddressSlot& slot : packed.addresses)
    addresses_[slot.tensor].push_back({operations.back()->arguments(), slot});
  return operations;
}

void BoundProgram::fill_slot(std::span<std::byte> bytes, const AddressSlot& slot) const {
  const Address address = regions_[slot.tensor].address + slot.tensor_offset;
  if (!slot.map) return put_word(bytes, slot.offset, address);
  device_.encode_tensor_map(*slot.map, address, bytes.subspan(slot.offset).first<tensor_map_bytes>());
}

void BoundProgram::place_tables(PackedArguments& packed, size_t step) {
  for (const AddressSlot& slot : packed.addresses) fixed_steps_[slot.tensor].insert(step);
  for (auto& [offset, table] : packed.tables) {
    place_tables(table, step);
    for (const AddressSlot& slot : table.addresses) fill_slot(table.bytes, slot);
    const Address address = tables_[step].memory.emplace_back(device_.allocate(std::ssize(table.bytes))).get();
    device_.write(address, table.bytes.data(), std::ssize(table.bytes));
    tables_[step].regions.push_back({"(a table in 'args')", address, std::ssize(table.bytes)});
    put_word(packed.bytes, offset, address);
  }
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
