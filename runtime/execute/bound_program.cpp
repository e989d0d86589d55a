#include "execute/bound_program.hpp"

#include <algorithm>

#include "base/element.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "execute/arguments.hpp"

namespace kiln {
namespace {

int64_t bytes_in(const View& view) { return byte_count(view.dtype, view.shape); }

}  // namespace

BoundProgram::BoundProgram(const Program& program, Device& device, std::vector<Region> regions)
    : program_(program), device_(device), regions_(std::move(regions)) {
  for (const BuiltKernel& kernel : program.kernels) {
    kernels_.push_back(located(kernel.map.step, [&] { return device.load(kernel); }));
  }
  for (const Step& step : program.plan.steps) steps_.push_back(located(step.where, [&] { return prepare(step); }));
}

BoundProgram::Operations BoundProgram::prepare(const Step& step) {
  Operations operations;
  const auto clear = [&](const Clear& zeroed) {
    operations.push_back(make_operation([this, view = zeroed.view](const Queue& queue) {
      device_.fill(address_of(view, regions_), 0, bytes_in(view), queue);
    }));
  };
  std::visit(Overloaded{[&](const Launch& launch) { operations = prepare_launch(launch); },
                        [&](const Copy& copy) {
                          operations.push_back(prepare_copy(address_of(copy.to, regions_), copy.from));
                        },
                        clear, [&](const auto& call) { operations.push_back(device_.prepare(call, regions_)); }},
             step.action);
  return operations;
}

BoundProgram::Operations BoundProgram::prepare_launch(const Launch& launch) {
  Operations operations;
  Kernel& kernel = *kernels_[launch.kernel];
  for (size_t i = 0; i < launch.constants.size(); ++i) {
    const Region symbol = kernel.symbol(i);
    const View& from = launch.constants[i];
    if (bytes_in(from) > symbol.bytes) {
      reject({}, "'{}' has {} bytes, and the symbol '{}' holds {}", regions_[from.tensor].name, bytes_in(from),
             program_.plan.kernels[launch.kernel].symbols[i], symbol.bytes);
    }
    operations.push_back(prepare_copy(symbol.address, from));
  }
  operations.push_back(
      kernel.prepare(launch.geometry, pack_arguments(launch, program_.kernels[launch.kernel], regions_), regions_));
  return operations;
}

std::unique_ptr<Operation> BoundProgram::prepare_copy(Address to, const View& from) {
  return make_operation([this, to, source = address_of(from, regions_), bytes = bytes_in(from)](const Queue& queue) {
    device_.copy(to, source, bytes, queue);
  });
}

void BoundProgram::enqueue(const Queue& queue) {
  for (const Operations& step : steps_) {
    for (const auto& operation : step) operation->enqueue(queue);
  }
}

void BoundProgram::run_step(size_t step, const Queue& queue) {
  located(program_.plan.steps[step].where, [&] {
    if (queue.deadline.passed()) fail(Status::timeout, {}, "the plan had only come as far as this step");
    for (const auto& operation : steps_[step]) operation->enqueue(queue);
    device_.wait(queue);
  });
}

void BoundProgram::clear_errors(const Queue& queue) {
  for (const ErrorFlags& error : program_.plan.errors) {
    device_.fill(address_of(error.flags, regions_), 0, bytes_in(error.flags), queue);
  }
}

void BoundProgram::check_errors(Status status) const {
  for (const auto& [flags, message, where] : program_.plan.errors) {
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
  return operation_count() <= 1 && std::ranges::all_of(program_.plan.steps, [](const Step& step) {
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
