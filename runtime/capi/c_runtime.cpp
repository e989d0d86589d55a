// The C interface: errors, runtimes and memory.
#include <cstdio>

#include "capi/boundary.hpp"

using namespace kiln;

struct kiln_error {
  std::string message;
};

struct kiln_buffer {
  std::shared_ptr<Session> session;
  Buffer memory;
  int64_t bytes;

  /// Runs a copy of `count` bytes once the stream is idle.
  template <class Copy>
  void transfer(const void* host, int64_t count, void* stream, const Copy& copy) const {
    if (count < 0 || count > bytes) reject({}, "cannot copy {} bytes: the buffer has {}", count, bytes);
    Device& device = session->device();
    const auto entered = device.enter();
    device.wait(Session::stream_of(stream));
    if (count == 0) return;
    if (host == nullptr) reject({}, "cannot copy through a null pointer");
    copy(device);
  }
};

static_assert(KILN_UNSUPPORTED == static_cast<int>(Status::unsupported));

kiln_status kiln::report_error(const Error& failure, kiln_error** error) noexcept {
  // With no memory for the message, the status still says something.
  attempt([&] {
    const std::string place = failure.where.file.empty() ? "" : to_string(failure.where) + ": ";
    const std::string message = place + failure.what() + (failure.detail.empty() ? "" : "\n") + failure.detail;
    if (error != nullptr) *error = std::make_unique<kiln_error>(kiln_error{message}).release();
  });
  return static_cast<kiln_status>(failure.status);
}

std::optional<DType> kiln::dtype_from(kiln_dtype dtype) {
  if (dtype == KILN_DTYPE_UNSET) return std::nullopt;
  const auto known = std::ranges::find(dtype_table(), dtype, &DTypeInfo::c);
  if (known == dtype_table().end()) reject({}, "{} is not a kiln_dtype", static_cast<int>(dtype));
  return known->dtype;
}

const char* kiln_version() { return KILN_VERSION; }

const char* kiln_error_message(const kiln_error* error) { return error != nullptr ? error->message.c_str() : ""; }

void kiln_error_free(kiln_error* error) { delete error; }

kiln_status kiln_open(const kiln_runtime_options* options, kiln_runtime** runtime, kiln_error** error) {
  return making(runtime, error, [&] {
    const kiln_runtime_options given = read_sized(options);
    if (given.cache_bytes < 0) reject({}, "'cache_bytes' is {}", given.cache_bytes);
    CacheSettings cache = default_cache_settings();
    if (given.cache_dir != nullptr) cache.folder = given.cache_dir;
    if (given.cache_bytes > 0) cache.max_bytes = given.cache_bytes;
    const auto warn = [given](const std::string& message) {
      if (given.warn != nullptr) return given.warn(given.warn_context, message.c_str());
      std::fprintf(stderr, "kiln: warning: %s\n", message.c_str());
    };
    return kiln_runtime{std::make_shared<Session>(SessionOptions{given.device != nullptr ? given.device : "auto", cache,
                                                                 given.worker != nullptr ? given.worker : "", warn})};
  });
}

kiln_status kiln_describe_runtime(const kiln_runtime* runtime, kiln_runtime_info* info, kiln_error** error) {
  return guarded(error, [&] {
    const Session& session = *required(runtime, "runtime").session;
    const DeviceInfo& device = session.device().info();
    write_sized({.device = device.id.c_str(), .device_name = device.name.c_str(), .compiles = session.compiles()},
                info);
  });
}

void kiln_runtime_free(kiln_runtime* runtime) { delete runtime; }

kiln_status kiln_allocate(kiln_runtime* runtime, int64_t bytes, kiln_buffer** buffer, kiln_error** error) {
  return making(buffer, error, [&] {
    if (bytes < 0 || bytes > int64_t{1} << 62) reject({}, "cannot allocate {} bytes", bytes);
    const std::shared_ptr<Session>& session = required(runtime, "runtime").session;
    const auto entered = session->device().enter();
    return kiln_buffer{session, session->device().allocate(bytes), bytes};
  });
}

void* kiln_buffer_data(const kiln_buffer* buffer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): callers hold device addresses as pointers
  return buffer != nullptr ? reinterpret_cast<void*>(buffer->memory.get()) : nullptr;
}

kiln_status kiln_write(kiln_buffer* buffer, const void* from, int64_t bytes, void* stream, kiln_error** error) {
  return guarded(error, [&] {
    required(buffer, "buffer").transfer(from, bytes, stream, [&](Device& on) {
      on.write(buffer->memory.get(), from, bytes);
    });
  });
}

kiln_status kiln_read(const kiln_buffer* buffer, void* to, int64_t bytes, void* stream, kiln_error** error) {
  return guarded(error, [&] {
    required(buffer, "buffer").transfer(to, bytes, stream, [&](Device& on) {
      on.read(to, buffer->memory.get(), bytes);
    });
  });
}

void kiln_buffer_free(kiln_buffer* buffer) { delete buffer; }
