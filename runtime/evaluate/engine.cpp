#include "evaluate/engine.hpp"

#include "evaluate/emit.hpp"
#include "evaluate/run.hpp"

namespace kiln {

Result Engine::run(const Request& request) {
  return answer([&](Result& result) {
    Task task = read_task(request, result);
    Device& chosen = device(request.device);
    result.device = chosen.info();
    if (request.device == "auto" && chosen.info().target.on_host) {
      result.note("no GPU was found, so the kernels ran on the host device");
    }
    specialise(task, chosen.info().target, result);
    run_task(task, builder(), chosen, result);
  });
}

Result Engine::compile(const Request& request) {
  return answer([&](Result& result) {
    Task task = read_task(request, result);
    Target target = nominal_target(request.arch.empty() ? default_arch : request.arch);
    if (request.device != "auto") {
      result.device = device(request.device).info();
      if (request.arch.empty()) target = result.device->target;
      target.on_host = result.device->target.on_host;
    } else if (request.arch.empty()) {
      target = list_devices().devices.front().target;
      target.on_host = false;
    }
    specialise(task, target, result);
    const Chosen chosen = choose_variant(task, {}, builder(), result);
    if (!request.emit.empty()) emit(chosen.program, request, toolkit(), result);
  });
}

Result Engine::answer(const std::function<void(Result&)>& work) {
  Result result;
  try {
    work(result);
  } catch (const Error& error) {
    result.error = error;
  } catch (const std::bad_alloc&) {
    result.error = Error(Status::environment_error, "Kiln ran out of memory");
  } catch (const std::exception& error) {
    result.error = Error(Status::environment_error, error.what());
  }
  if (const auto warning = cache_.take_warning()) result.warn(*warning);
  return result;
}

const Toolkit& Engine::toolkit() { return toolkit_ ? *toolkit_ : toolkit_.emplace(find_toolkit()); }

Builder& Engine::builder() { return builder_ ? *builder_ : builder_.emplace(toolkit(), compiler_, cache_); }

Device& Engine::device(const std::string& id) {
  std::unique_ptr<Device>& opened = devices_[id];
  if (!opened) opened = open_device(id, toolkit());
  return *opened;
}

}  // namespace kiln
