// The C interface: launchers with no spec.
#include "base/lru.hpp"
#include "base/pack.hpp"
#include "capi/boundary.hpp"
#include "capi/dlpack.hpp"
#include "capi/layout.hpp"
#include "trace/tracer.hpp"

using namespace kiln;

namespace {

/// A call's tensors and numbers, and apart from them, where the tensors are.
struct Operands {
  Scope scope;
  std::vector<Argument> arguments;
  std::vector<View> results;
  std::vector<Address> addresses;
  Packer key;

  void add(kiln_operand given, const std::string& name, bool is_result, const DeviceInfo& device) {
    if (given.kind == KILN_DLPACK)
      given = operand_of_dlpack(&required(static_cast<const char*>(given.data), "data"), device);
    key(given.kind, is_result);
    if (given.kind == KILN_TENSOR) return add_tensor(given, name, is_result);
    if (is_result) reject({}, "it must be a tensor");
    if (given.kind > KILN_REAL_NUMBER)
      reject({}, "its kind is {}, which is not a kiln_operand_kind", static_cast<int>(given.kind));
    const Value value = given.kind == KILN_WHOLE_NUMBER ? Value(given.integer) : Value(given.real);
    key(value);
    arguments.push_back(given.kind == KILN_NONE ? Argument{"null"} : Argument{to_source(value), value});
  }

  void add_tensor(const kiln_operand& given, const std::string& name, bool is_result) {
    const std::span shape = required_items(given.shape, given.rank, "shape");
    const std::optional<DType> dtype = dtype_from(given.dtype);
    if (!dtype) reject({}, "it has no dtype");
    Tensor tensor{name, *dtype, {shape.begin(), shape.end()}, Role::output};
    if (given.strides != nullptr) tensor.strides.assign(given.strides, given.strides + given.rank);
    const auto is_negative = [](int64_t value) { return value < 0; };
    if (std::ranges::any_of(tensor.shape, is_negative) || std::ranges::any_of(tensor.strides, is_negative)) {
      reject({}, "it has a negative extent or stride");
    }
    // A launcher that tests its pointers sees aligned ones.
    const Address address = addresses.emplace_back(reinterpret_cast<Address>(given.data));
    if (address % 16 != 0 || (address == 0 && tensor.count() > 0))
      reject({}, "it is at {:#x}, and must be device memory aligned to 16 bytes", address);
    key(tensor.dtype, tensor.shape, tensor.strides);
    scope.tensors.push_back(std::move(tensor));
    const View view = whole_view(scope.tensors.size() - 1, scope);
    if (is_result) results.push_back(view);
    if (!is_result) arguments.push_back({name, view});
  }
};

}  // namespace

struct RecordedCall {
  Plan plan;
  Buffer temps;
  std::optional<BoundProgram> bound;
};

struct kiln_launcher_function {
  static constexpr int64_t most_recorded_calls = 64;

  std::shared_ptr<Session> session;
  KernelSource source;
  std::unique_ptr<Device> device = session->device().sibling();
  std::mutex mutex;
  Lru<std::shared_ptr<RecordedCall>> recorded{most_recorded_calls};
  std::map<std::string, std::shared_ptr<const LoadedKernel>> kernels;  ///< by identity

  [[nodiscard]] TraceContext context() const { return {session->builder(), {device->info().target}}; }

  LoadedKernels load(const Plan& plan) {
    std::vector<KernelSource> missing = plan.kernels;
    std::erase_if(missing, [&](const KernelSource& each) { return kernels.contains(identity_of(each)); });
    const LoadedKernels fresh = session->load(missing, context().options);
    for (size_t i = 0; i < missing.size(); ++i) kernels[identity_of(missing[i])] = fresh[i];
    LoadedKernels loaded;
    for (const KernelSource& each : plan.kernels) loaded.push_back(kernels.at(identity_of(each)));
    check_launches(plan, [&](size_t i) -> const KernelInterface& { return *loaded[i]; }, device->info().target);
    return loaded;
  }

  std::shared_ptr<RecordedCall> record(const Operands& operands) {
    auto made = std::make_shared<RecordedCall>();
    made->plan = trace_call({.so_far = {.tensors = operands.scope.tensors},
                             .scope = operands.scope,
                             .launcher = source,
                             .kernels = source,
                             .arguments = operands.arguments,
                             .returns = operands.results,
                             .names_returns = true},
                            context());
    const Layout layout(made->plan);
    made->temps = device->allocate(layout.workspace_bytes + layout.flag_bytes);
    std::vector<Region> regions;
    for (const Tensor& tensor : made->plan.tensors) {
      regions.push_back(
          {tensor.name, tensor.role == Role::temp ? 0 : operands.addresses[regions.size()], tensor.bytes()});
    }
    for (const auto& [tensor, is_flags, offset] : layout.places) {
      regions[tensor].address = made->temps.get() + (is_flags ? layout.workspace_bytes : 0) + offset;
    }
    made->bound.emplace(made->plan, load(made->plan), *device, std::move(regions));
    return made;
  }

  void call(const Operands& operands, const Stream& stream) {
    const std::scoped_lock lock(mutex);
    const auto entered = device->enter();
    if (recorded.find(operands.key.bytes) == nullptr) recorded.put(operands.key.bytes, record(operands));
    RecordedCall& known = **recorded.find(operands.key.bytes);
    BoundProgram& bound = known.bound.value();
    for (size_t i = 0; i < operands.addresses.size(); ++i) bound.rebind(i, operands.addresses[i]);
    bound.clear_errors(stream);
    bound.enqueue(stream);
    // PyTorch too waits to see whether a factorisation has failed.
    if (known.plan.errors.empty()) return;
    device->wait(stream);
    bound.check_errors(Status::runtime_error);
  }
};

kiln_status kiln_load_launcher(kiln_runtime* runtime, const kiln_source* source, kiln_launcher_function** launcher,
                               kiln_error** error) {
  return guarded(error, [&] {
    required(launcher, "the result") = nullptr;
    kiln_source given = read_sized(source);
    if (given.name == nullptr) given.name = "";
    std::unique_ptr<kiln_launcher_function> made(
        new kiln_launcher_function{required(runtime, "runtime").session, source_from(given)});
    find_launcher(made->source, made->context());
    *launcher = made.release();
  });
}

kiln_status kiln_call_launcher(kiln_launcher_function* launcher, const kiln_operand* arguments, size_t count,
                               const kiln_operand* results, size_t result_count, void* stream, kiln_error** error) {
  return guarded(error, [&] {
    const DeviceInfo& device = required(launcher, "launcher").device->info();
    Operands operands;
    const auto add_all = [&](std::span<const kiln_operand> given, std::string_view role) {
      for (size_t i = 0; i < given.size(); ++i) {
        const std::string name = kiln::format("{} {}", role, i + 1);
        with_error_prefix(name + ": ", [&] { operands.add(given[i], name, role == "result", device); });
      }
    };
    add_all(required_items(arguments, count, "arguments"), "argument");
    add_all(required_items(results, result_count, "results"), "result");
    launcher->call(operands, Session::stream_of(stream));
  });
}

void kiln_launcher_free(kiln_launcher_function* launcher) { delete launcher; }
