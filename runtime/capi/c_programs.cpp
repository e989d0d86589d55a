// The C interface: specs, programs and bindings.
#include <cmath>

#include "base/lru.hpp"
#include "capi/boundary.hpp"
#include "capi/dlpack.hpp"

using namespace kiln;

struct kiln_problem {
  /// Beyond this many, the least recently used go, and their kernels with them unless a caller holds those.
  static constexpr int64_t most_programs = 1024;

  std::shared_ptr<LoadedSpec> loaded;
  std::mutex mutex;
  Lru<std::shared_ptr<CompiledSpec>> programs{most_programs};
};

struct kiln_program {
  std::shared_ptr<CompiledSpec> compiled;
};

struct kiln_binding {
  PlanBinding binding;
};

namespace {

/// A whole number is an integer, as it would be in a spec.
Named<Value> setting_from(const kiln_value& given) {
  const std::string name(required_text(given.name, "a value's name"));
  if (!std::isfinite(given.value)) reject({}, "{} is {}, which is not a finite number", name, given.value);
  const bool whole = given.value == std::floor(given.value) && std::abs(given.value) < 0x1p63;
  return {name, whole ? Value(static_cast<int64_t>(given.value)) : Value(given.value)};
}

std::string key_of(const kiln_specialisation& request) {
  std::string key;
  key.reserve(256);
  const auto add_number = [&](const auto& number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const auto add_name = [&](const char* name) { key.append(name, required_text(name, "a name").size() + 1); };
  add_number(std::array<size_t, 3>{request.dtype, request.background != 0, request.dim_count});
  add_name(request.variant != nullptr ? request.variant : "");
  for (const kiln_dim& dim : required_items(request.dims, request.dim_count, "dims")) {
    add_name(dim.name);
    add_number(std::array{dim.low, dim.high});
  }
  for (const kiln_value& value : required_items(request.values, request.value_count, "values")) {
    add_name(value.name);
    add_number(value.value);
  }
  return key;
}

Specialisation specialisation_of(const kiln_specialisation& request) {
  Specialisation wanted{.choices = {.dtype = dtype_from(request.dtype)},
                        .variant = request.variant != nullptr ? request.variant : "",
                        .background = request.background != 0};
  for (const kiln_dim& dim : std::span(request.dims, request.dim_count))
    wanted.bounds.push_back({dim.name, dim.low, dim.high});
  for (const kiln_value& given : std::span(request.values, request.value_count)) {
    const auto [name, value] = setting_from(given);
    wanted.choices.settings.insert(wanted.choices.settings.begin(), {name, Expression(value)});
  }
  return wanted;
}

std::shared_ptr<CompiledSpec> find_or_compile(kiln_problem& problem, const kiln_specialisation& request) {
  const std::string key = key_of(request);
  std::unique_lock lock(problem.mutex);
  if (const auto* known = problem.programs.find(key)) return *known;
  // Not under the lock, so that other threads' look-ups go on. The cache sees to it that a kernel is compiled once.
  lock.unlock();
  auto compiled = std::make_shared<CompiledSpec>(problem.loaded, specialisation_of(request));
  lock.lock();
  if (const auto* known = problem.programs.find(key)) {
    auto first = *known;
    lock.unlock();
    return first;
  }
  problem.programs.put(key, compiled);
  return compiled;
}

PlanBinding& binding_of(kiln_binding* binding) { return required(binding, "binding").binding; }

}  // namespace

kiln_status kiln_load(kiln_runtime* runtime, const char* spec, kiln_problem** problem, kiln_error** error) {
  return making(problem, error, [&] {
    OpenedSpec opened = open_spec(std::string(required_text(spec, "spec")), {});
    return kiln_problem{std::make_shared<LoadedSpec>(required(runtime, "runtime").session, std::move(opened))};
  });
}

kiln_status kiln_load_text(kiln_runtime* runtime, const char* yaml, const char* path, kiln_problem** problem,
                           kiln_error** error) {
  return making(problem, error, [&] {
    OpenedSpec opened{parse_spec(std::string(required_text(yaml, "yaml")), path != nullptr ? path : "inline.yaml", {})};
    return kiln_problem{std::make_shared<LoadedSpec>(required(runtime, "runtime").session, std::move(opened))};
  });
}

void kiln_problem_free(kiln_problem* problem) { delete problem; }

kiln_status kiln_specialise(kiln_problem* problem, const kiln_specialisation* request, kiln_program** program,
                            kiln_error** error) {
  return making(program, error,
                [&] { return kiln_program{find_or_compile(required(problem, "problem"), read_sized(request))}; });
}

int64_t kiln_workspace_bytes(const kiln_program* program) {
  return program != nullptr ? program->compiled->workspace_bytes() : 0;
}

void kiln_program_free(kiln_program* program) { delete program; }

kiln_status kiln_new_binding(kiln_program* program, kiln_binding** binding, kiln_error** error) {
  return making(binding, error, [&] { return kiln_binding{PlanBinding(required(program, "program").compiled)}; });
}

void kiln_binding_free(kiln_binding* binding) { delete binding; }

kiln_status kiln_set(kiln_binding* binding, const kiln_value* values, size_t count, kiln_error** error) {
  return guarded(error, [&] {
    std::vector<Named<Value>> settings;
    for (const kiln_value& value : required_items(values, count, "values")) settings.push_back(setting_from(value));
    binding_of(binding).set(settings);
  });
}

kiln_status kiln_bind(kiln_binding* binding, const char* name, const void* data, int64_t bytes, kiln_dtype dtype,
                      kiln_error** error) {
  return guarded(error, [&] {
    binding_of(binding).bind(required_text(name, "name"), {reinterpret_cast<Address>(data), bytes}, dtype_from(dtype));
  });
}

kiln_status kiln_bind_dlpack(kiln_binding* binding, const char* name, const void* tensor, kiln_error** error) {
  return guarded(error, [&] {
    PlanBinding& own = binding_of(binding);
    if (tensor == nullptr) reject({}, "'tensor' is null");
    const Tensor& wanted = own.tensor(required_text(name, "name"));
    own.bind(name, memory_of_dlpack(tensor, wanted, own.device_info()), {});
  });
}

kiln_status kiln_bind_workspace(kiln_binding* binding, void* data, int64_t bytes, kiln_error** error) {
  return guarded(error, [&] { binding_of(binding).bind_workspace({reinterpret_cast<Address>(data), bytes}); });
}

kiln_status kiln_launch(kiln_binding* binding, void* stream, kiln_error** error) {
  return guarded(error, [&] { binding_of(binding).launch(Session::stream_of(stream)); });
}

kiln_status kiln_check(kiln_binding* binding, void* stream, kiln_error** error) {
  return guarded(error, [&] { binding_of(binding).check(Session::stream_of(stream)); });
}

kiln_status kiln_refresh(kiln_binding* binding, int wait, kiln_error** error) {
  return guarded(error, [&] { binding_of(binding).refresh(wait != 0); });
}

kiln_status kiln_describe_binding(const kiln_binding* binding, kiln_binding_info* info, kiln_error** error) {
  return guarded(error, [&] {
    const ReadyPlan& ready = required(binding, "binding").binding.ready();
    write_sized({.variant = ready.variant.c_str(),
                 .is_stand_in = ready.awaited.valid() ? 1 : 0,
                 .workspace_bytes = ready.layout.workspace_bytes},
                info);
  });
}

kiln_status kiln_describe_tensor(const kiln_binding* binding, const char* name, kiln_tensor_info* info,
                                 kiln_error** error) {
  return guarded(error, [&] {
    const Tensor& tensor = required(binding, "binding").binding.tensor(required_text(name, "name"));
    write_sized({.dtype = info_of(tensor.dtype).c,
                 .shape = tensor.shape.data(),
                 .rank = tensor.shape.size(),
                 .bytes = tensor.bytes()},
                info);
  });
}
