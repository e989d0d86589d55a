// Kiln for C++17 and later: kiln.h with ownership and exceptions. What each call does is told there.
#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "kiln.h"

struct __half;
struct __nv_bfloat16;

namespace kiln {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(kiln_status kind, const char* message) : std::runtime_error(message), status(kind) {}

  kiln_status status;
};

namespace detail {

template <class Raw, void (*Free)(Raw*)>
struct Deleter {
  void operator()(Raw* raw) const { Free(raw); }
};

template <class Raw, void (*Free)(Raw*)>
using Owner = std::unique_ptr<Raw, Deleter<Raw, Free>>;

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  kiln_error* error = nullptr;
  if (const kiln_status status = function(arguments..., &error); status != KILN_OK) {
    const Owner<kiln_error, kiln_error_free> owned(error);
    throw Error(status, kiln_error_message(error));
  }
}

template <class Raw, class Function, class... Arguments>
Raw* make(Function function, Arguments... arguments) {
  Raw* made = nullptr;
  call(function, arguments..., &made);
  return made;
}

template <class Struct>
Struct sized() {
  Struct made{};
  made.size = sizeof made;
  return made;
}

inline std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace detail

/// Unset for the 8-bit floats and 16-bit integers, which programs use as raw storage, and for types that no tensor has.
/// Their pointers go unchecked. KILN_I64 is accepted for u64 too.
template <class Element>
constexpr kiln_dtype dtype_of() {
  using T = std::remove_cv_t<Element>;
  if constexpr (std::is_same_v<T, bool>) return KILN_BOOL;
  if constexpr (std::is_same_v<T, __half>) return KILN_F16;
  if constexpr (std::is_same_v<T, __nv_bfloat16>) return KILN_BF16;
  if constexpr (std::is_same_v<T, float>) return KILN_F32;
  if constexpr (std::is_same_v<T, double>) return KILN_F64;
  if constexpr (std::is_integral_v<T>) {
    if (sizeof(T) == 1) return std::is_signed_v<T> ? KILN_I8 : KILN_U8;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? KILN_I32 : KILN_U32;
    if (sizeof(T) == 8) return KILN_I64;
  }
  return KILN_DTYPE_UNSET;
}

/// Device memory for `size()` elements.
template <class T>
class Buffer {
 public:
  Buffer(kiln_runtime* runtime, size_t count)
      : raw_(detail::make<kiln_buffer>(kiln_allocate, runtime, bytes_of(count))), count_(count) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(kiln_buffer_data(raw_.get())); }
  [[nodiscard]] size_t size() const { return count_; }

  void write(const std::vector<T>& values, void* stream = nullptr) {
    detail::call(kiln_write, raw_.get(), values.data(), bytes_of(values.size()), stream);
  }

  [[nodiscard]] std::vector<T> read(void* stream = nullptr) const {
    std::vector<T> values(count_);
    detail::call(kiln_read, raw_.get(), values.data(), bytes_of(count_), stream);
    return values;
  }

 private:
  static int64_t bytes_of(size_t count) { return count > INT64_MAX / sizeof(T) ? -1 : int64_t(count * sizeof(T)); }

  detail::Owner<kiln_buffer, kiln_buffer_free> raw_;
  size_t count_;
};

/// `{"N", 512}`, or `{"N", 1, 4096}` for one that a binding may change.
struct Dim {
  Dim(const char* name, int64_t value) : raw{name, value, value} {}
  Dim(const char* name, int64_t low, int64_t high) : raw{name, low, high} {}

  kiln_dim raw;
};

struct Setting {
  template <class Number>
  Setting(const char* name, Number value) : raw{name, static_cast<double>(value)} {}

  kiln_value raw;
};

class Binding {
 public:
  explicit Binding(kiln_binding* raw) : raw_(raw) {}

  Binding& set(std::initializer_list<Setting> values) {
    detail::call(kiln_set, get(), reinterpret_cast<const kiln_value*>(values.begin()), values.size());
    return *this;
  }

  /// `count` is in elements, or for a void pointer in bytes.
  template <class T>
  Binding& bind(const char* name, const T* data, size_t count) {
    const size_t bytes = count * sizeof(std::conditional_t<std::is_void_v<T>, char, T>);
    detail::call(kiln_bind, get(), name, data, static_cast<int64_t>(bytes), dtype_of<T>());
    return *this;
  }

  template <class T>
  Binding& bind(const char* name, const Buffer<T>& buffer) {
    return bind(name, buffer.data(), buffer.size());
  }

  /// Takes a DLTensor.
  template <class Tensor, class = decltype(Tensor::byte_offset)>
  Binding& bind(const char* name, const Tensor& tensor) {
    detail::call(kiln_bind_dlpack, get(), name, &tensor);
    return *this;
  }

  Binding& bind_workspace(void* data, size_t bytes) {
    detail::call(kiln_bind_workspace, get(), data, static_cast<int64_t>(bytes));
    return *this;
  }

  void launch(void* stream = nullptr) { detail::call(kiln_launch, get(), stream); }
  void check(void* stream = nullptr) { detail::call(kiln_check, get(), stream); }
  void refresh(bool wait = false) { detail::call(kiln_refresh, get(), wait ? 1 : 0); }

  [[nodiscard]] kiln_binding_info info() const {
    auto found = detail::sized<kiln_binding_info>();
    detail::call(kiln_describe_binding, get(), &found);
    return found;
  }

  [[nodiscard]] kiln_tensor_info tensor(const char* name) const {
    auto found = detail::sized<kiln_tensor_info>();
    detail::call(kiln_describe_tensor, get(), name, &found);
    return found;
  }

  [[nodiscard]] kiln_binding* get() const { return raw_.get(); }

 private:
  detail::Owner<kiln_binding, kiln_binding_free> raw_;
};

class Program {
 public:
  explicit Program(kiln_program* raw) : raw_(raw) {}

  [[nodiscard]] Binding new_binding() const { return Binding(detail::make<kiln_binding>(kiln_new_binding, get())); }
  [[nodiscard]] size_t workspace_bytes() const { return static_cast<size_t>(kiln_workspace_bytes(get())); }
  [[nodiscard]] kiln_program* get() const { return raw_.get(); }

 private:
  detail::Owner<kiln_program, kiln_program_free> raw_;
};

struct Specialisation {
  kiln_dtype dtype = KILN_DTYPE_UNSET;
  std::vector<Dim> dims = {};
  std::vector<Setting> values = {};
  const char* variant = nullptr;
  bool background = false;
};

class Problem {
 public:
  explicit Problem(kiln_problem* raw) : raw_(raw) {}

  [[nodiscard]] Program specialise(const Specialisation& wanted = {}) const {
    const kiln_specialisation request{sizeof request,
                                      wanted.dtype,
                                      reinterpret_cast<const kiln_dim*>(wanted.dims.data()),
                                      wanted.dims.size(),
                                      reinterpret_cast<const kiln_value*>(wanted.values.data()),
                                      wanted.values.size(),
                                      wanted.variant,
                                      wanted.background ? 1 : 0};
    return Program(detail::make<kiln_program>(kiln_specialise, get(), &request));
  }

  [[nodiscard]] kiln_problem* get() const { return raw_.get(); }

 private:
  detail::Owner<kiln_problem, kiln_problem_free> raw_;
};

struct Extent3 {
  Extent3(uint32_t along_x = 1, uint32_t along_y = 1, uint32_t along_z = 1) : x(along_x), y(along_y), z(along_z) {}

  uint32_t x, y, z;
};

struct Geometry {
  Extent3 grid = {};
  Extent3 block = {};
  int64_t shared_bytes = 0;
  void* stream = nullptr;
  decltype(grid) cluster = {0, 0, 0};  ///< zeros for none, or for the kernel's own
  bool dependent = false;              ///< a programmatic dependent launch
};

class Function {
 public:
  explicit Function(kiln_function* raw) : raw_(raw) {}

  /// Takes numbers, enums, structs, pointers to device memory, and Buffers.
  template <class... Arguments>
  void operator()(const Geometry& on, const Arguments&... arguments) const {
    const kiln_geometry geometry{sizeof geometry,
                                 {on.grid.x, on.grid.y, on.grid.z},
                                 {on.block.x, on.block.y, on.block.z},
                                 on.shared_bytes,
                                 on.stream,
                                 {on.cluster.x, on.cluster.y, on.cluster.z},
                                 on.dependent};
    const std::array<kiln_struct, sizeof...(Arguments)> layouts{
        kiln_struct{static_cast<const void*>(&arguments), sizeof(Arguments), alignof(Arguments)}...};
    [[maybe_unused]] size_t next = 0;
    const std::array<kiln_argument, sizeof...(Arguments)> passed{pass(arguments, layouts[next++])...};
    detail::call(kiln_call, get(), &geometry, passed.data(), passed.size());
  }

  [[nodiscard]] kiln_function* get() const { return raw_.get(); }

 private:
  template <class T>
  static kiln_argument pass(const Buffer<T>& buffer, const kiln_struct& layout) {
    return pass(buffer.data(), layout);
  }

  template <class T>
  static kiln_argument pass(const T& value, [[maybe_unused]] const kiln_struct& layout) {
    kiln_argument argument{};
    if constexpr (std::is_pointer_v<T>) {
      using Element = std::remove_pointer_t<T>;
      argument = {std::is_const_v<Element> ? KILN_CONST_POINTER : KILN_POINTER, dtype_of<Element>(), {value}};
    } else if constexpr (std::is_floating_point_v<T>) {
      argument.kind = KILN_FLOATING;
      argument.as.floating = value;
    } else if constexpr (std::is_integral_v<T>) {
      argument.kind = std::is_signed_v<T> ? KILN_INTEGER : KILN_UNSIGNED;
      argument.as.unsigned_integer = static_cast<uint64_t>(+value);
    } else if constexpr (std::is_enum_v<T>) {
      argument = pass(static_cast<std::underlying_type_t<T>>(value), layout);
    } else if constexpr (!std::is_null_pointer_v<T>) {
      static_assert(!std::is_array_v<T> && std::is_trivially_destructible_v<T>,
                    "a kernel takes numbers, pointers, Buffers and plain structs");
      argument.kind = KILN_STRUCT;
      argument.as.structure = &layout;
    }
    return argument;
  }

  detail::Owner<kiln_function, kiln_function_free> raw_;
};

struct RuntimeOptions {
  const char* device = nullptr;
  const char* cache_dir = nullptr;
  int64_t cache_bytes = 0;
  const char* worker = nullptr;
  void (*warn)(void* context, const char* message) = nullptr;
  void* warn_context = nullptr;
};

/// What a launcher takes: a number, or some of the caller's device memory with a shape.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(std::nullptr_t) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Operand(Number value) {
    raw_.kind = std::is_integral_v<Number> ? KILN_WHOLE_NUMBER : KILN_REAL_NUMBER;
    if constexpr (std::is_integral_v<Number>) raw_.integer = static_cast<int64_t>(value);
    raw_.real = static_cast<double>(value);
  }
  template <class T>
  Operand(const T* data, std::vector<int64_t> shape, std::vector<int64_t> strides = {})
      : shape_(std::move(shape)), strides_(std::move(strides)) {
    raw_.kind = KILN_TENSOR;
    raw_.dtype = dtype_of<T>();
    raw_.data = data;
    if (!strides_.empty() && strides_.size() != shape_.size())
      throw Error(KILN_INVALID_INPUT, "a tensor needs a stride for each axis");
  }
  template <class T>
  Operand(const Buffer<T>& buffer, const std::vector<int64_t>& shape) : Operand(buffer.data(), shape) {
    double count = 1;
    for (const int64_t extent : shape) count *= static_cast<double>(extent);
    if (count > static_cast<double>(buffer.size()))
      throw Error(KILN_INVALID_INPUT, "the shape is larger than the buffer");
  }
  template <class T>
  Operand(const Buffer<T>& buffer) : Operand(buffer, {static_cast<int64_t>(buffer.size())}) {}
  /// A DLTensor, which must last until the call is made.
  template <class DLTensor, class = decltype(DLTensor::byte_offset)>
  Operand(const DLTensor& tensor) {
    raw_.kind = KILN_DLPACK;
    raw_.data = &tensor;
  }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] kiln_operand get() const {
    kiln_operand raw = raw_;
    raw.shape = shape_.data();
    raw.strides = strides_.empty() ? nullptr : strides_.data();
    raw.rank = shape_.size();
    return raw;
  }

 private:
  kiln_operand raw_{};
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
};

class Launcher {
 public:
  explicit Launcher(kiln_launcher_function* raw) : raw_(raw) {}

  void operator()(std::initializer_list<Operand> arguments, std::initializer_list<Operand> results = {},
                  void* stream = nullptr) const {
    std::vector<kiln_operand> all;
    for (const auto& operands : {arguments, results}) {
      for (const Operand& operand : operands) all.push_back(operand.get());
    }
    detail::call(kiln_call_launcher, get(), all.data(), arguments.size(), all.data() + arguments.size(), results.size(),
                 stream);
  }

  [[nodiscard]] kiln_launcher_function* get() const { return raw_.get(); }

 private:
  detail::Owner<kiln_launcher_function, kiln_launcher_free> raw_;
};

struct SourceOptions {
  const char* path = nullptr;
  std::vector<std::string> options = {};
  std::vector<std::string> include_dirs = {};
  const char* function = nullptr;  ///< for a launcher, if the source has several
};

class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& wanted = {}) {
    const kiln_runtime_options options{sizeof options, wanted.device, wanted.cache_dir,   wanted.cache_bytes,
                                       wanted.worker,  wanted.warn,   wanted.warn_context};
    raw_.reset(detail::make<kiln_runtime>(kiln_open, &options));
  }

  [[nodiscard]] Problem load(const std::string& spec) const {
    return Problem(detail::make<kiln_problem>(kiln_load, get(), spec.c_str()));
  }

  [[nodiscard]] Problem load_text(const std::string& yaml, const char* path = nullptr) const {
    return Problem(detail::make<kiln_problem>(kiln_load_text, get(), yaml.c_str(), path));
  }

  /// One of the text's kernels.
  [[nodiscard]] Function load_inline(const std::string& text, const std::string& name,
                                     const SourceOptions& more = {}) const {
    return Function(load_source<kiln_function>(kiln_load_inline, text, name.c_str(), more));
  }

  /// The text's launcher.
  [[nodiscard]] Launcher load_inline(const std::string& text, const SourceOptions& more = {}) const {
    return Launcher(load_source<kiln_launcher_function>(kiln_load_launcher, text, more.function, more));
  }

  template <class T>
  [[nodiscard]] Buffer<T> allocate(size_t count) const {
    return {get(), count};
  }

  template <class T>
  [[nodiscard]] Buffer<T> upload(const std::vector<T>& values) const {
    Buffer<T> buffer = allocate<T>(values.size());
    buffer.write(values);
    return buffer;
  }

  [[nodiscard]] kiln_runtime_info info() const {
    auto found = detail::sized<kiln_runtime_info>();
    detail::call(kiln_describe_runtime, get(), &found);
    return found;
  }

  [[nodiscard]] kiln_runtime* get() const { return raw_.get(); }

 private:
  template <class Raw, class Load>
  Raw* load_source(Load loader, const std::string& text, const char* name, const SourceOptions& more) const {
    const std::vector<const char*> options = detail::c_strings(more.options);
    const std::vector<const char*> folders = detail::c_strings(more.include_dirs);
    const kiln_source source{sizeof source,  text.c_str(),   name,           more.path,
                             options.data(), options.size(), folders.data(), folders.size()};
    return detail::make<Raw>(loader, get(), &source);
  }

  detail::Owner<kiln_runtime, kiln_runtime_free> raw_;
};

}  // namespace v1
}  // namespace kiln
