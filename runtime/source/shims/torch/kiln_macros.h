// PyTorch's checks and dispatches. The dispatches over each family of types are in kiln_operations.h.
#pragma once

// PyTorch's own headers bring these, and sources count on it.
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

namespace c10 {

inline std::ostream& operator<<(std::ostream& out, TypeMeta type) { return out << type.name(); }
inline std::ostream& operator<<(std::ostream& out, DeviceType type) { return out << Device(type); }
inline std::ostream& operator<<(std::ostream& out, const Scalar& value) { return out << value.toDouble(); }
inline std::ostream& operator<<(std::ostream& out, const TensorOptions& options) {
  return out << "TensorOptions(dtype=" << options.dtype().name() << ", device=" << options.device() << ')';
}

}  // namespace c10

namespace kiln_launcher {

/// Joins what follows it, as in `(Message(), a, b)`. That costs less to compile than a variadic template would.
class Message {
 public:
  Message();
  const Message& operator,(const char* text) const;
  template <class T>
  const Message& operator,(const T& value) const {
    *out_ << value;
    return *this;
  }
  std::string text() const;
  /// Throws the message, or `otherwise` if it is empty.
  [[noreturn]] void raise(const char* otherwise) const;

 private:
  std::ostream* out_;
};

[[noreturn]] void refuse_type(const char* name, c10::ScalarType type);

}  // namespace kiln_launcher

namespace c10 {

template <class... Parts>
std::string str(const Parts&... parts) {
  return (kiln_launcher::Message(), ..., parts).text();
}

}  // namespace c10

#define TORCH_CHECK(condition, ...)                                          \
  if (!(condition)) {                                                        \
    (kiln_launcher::Message(), ##__VA_ARGS__).raise("expected " #condition); \
  }
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_TYPE TORCH_CHECK
#define TORCH_CHECK_INDEX TORCH_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_ERROR(...) (kiln_launcher::Message(), ##__VA_ARGS__).raise("error")
#define C10_THROW_ERROR(kind, message) AT_ERROR(message)
#define TORCH_WARN(...) (void)(std::cerr << c10::str(__VA_ARGS__) << '\n')
#define TORCH_WARN_ONCE TORCH_WARN

#define KILN_COMPARE(a, op, b) TORCH_CHECK((a)op(b), "expected " #a " " #op " " #b ", and they are ", a, " and ", b)
#define TORCH_CHECK_EQ(a, b) KILN_COMPARE(a, ==, b)
#define TORCH_CHECK_NE(a, b) KILN_COMPARE(a, !=, b)
#define TORCH_CHECK_LT(a, b) KILN_COMPARE(a, <, b)
#define TORCH_CHECK_LE(a, b) KILN_COMPARE(a, <=, b)
#define TORCH_CHECK_GT(a, b) KILN_COMPARE(a, >, b)
#define TORCH_CHECK_GE(a, b) KILN_COMPARE(a, >=, b)

#define C10_CUDA_CHECK(...)                                        \
  do {                                                             \
    TORCH_CHECK(int(__VA_ARGS__) == 0, #__VA_ARGS__ " has failed") \
  } while (false)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define TORCH_CUDABLAS_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() (void)0
#define THCudaCheck C10_CUDA_CHECK
#define C10_UNUSED [[maybe_unused]]
#define TORCH_API

#define AT_PRIVATE_CASE_TYPE_USING_HINT(type, alias, ...) \
  case type: {                                            \
    using alias = c10::impl::ScalarTypeToCPPTypeT<type>;  \
    return __VA_ARGS__();                                 \
  }
#define AT_DISPATCH_CASE(type, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(type, scalar_t, __VA_ARGS__)
#define AT_DISPATCH_SWITCH(type, name, ...)                 \
  [&] {                                                     \
    const c10::ScalarType kiln_type = type;                 \
    switch (kiln_type) {                                    \
      __VA_ARGS__                                           \
      default: kiln_launcher::refuse_type(name, kiln_type); \
    }                                                       \
  }()
#define AT_DISPATCH_INDEX_TYPES(type, name, ...)                                      \
  AT_DISPATCH_SWITCH(type, name,                                                      \
                     AT_PRIVATE_CASE_TYPE_USING_HINT(c10::kInt, index_t, __VA_ARGS__) \
                         AT_PRIVATE_CASE_TYPE_USING_HINT(c10::kLong, index_t, __VA_ARGS__))
