// How a file's functions become known to Kiln, and are called with the arguments that it sends.
#pragma once

namespace kiln_launcher {

template <class T>
constexpr c10::ScalarType element_type = c10::CppTypeToScalarType<std::remove_cv_t<T>>::value;
template <>
inline constexpr c10::ScalarType element_type<__half> = c10::kHalf;
template <>
inline constexpr c10::ScalarType element_type<__nv_bfloat16> = c10::kBFloat16;
template <>
inline constexpr c10::ScalarType element_type<long long> = c10::kLong;

/// The address of a tensor, whose elements must be of this type unless that is undefined.
void* pointer_to(const Arg& tensor, c10::ScalarType type);

/// How Kiln fills a parameter of type T. `kind` is one of the words that runtime/trace/binding.cpp knows.
template <class T, class = void>
struct Parameter {
  static constexpr const char* kind = "other";
  static T& take(const Arg&) { refuse("Kiln cannot make a value of this parameter's type"); }
};

template <class T>
struct Parameter<T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>> {
  static constexpr const char* kind = std::is_floating_point_v<T> ? "real" : "integer";
  static T take(const Arg& given) {
    if constexpr (std::is_floating_point_v<T>) {
      return given.real();
    } else {
      if (int64_t(T(given.integer())) != given.integer()) refuse("a number does not fit the function's parameter");
      return T(given.integer());
    }
  }
};

template <class T>
struct Parameter<T*, std::enable_if_t<!std::is_function_v<T>>> {
  static constexpr const char* kind = "pointer";
  static T* take(const Arg& given) { return static_cast<T*>(pointer_to(given, element_type<std::remove_cv_t<T>>)); }
};

template <class T>
struct Parameter<std::optional<T>> {
  static constexpr const char* kind = std::is_same_v<T, Tensor> ? "optional tensor" : "optional";
  static std::optional<T> take(const Arg& given) {
    if (given.kind == Kind::none) return std::nullopt;
    return Parameter<T>::take(given);
  }
};

template <class T>
struct Parameter<std::vector<T>> {
  static constexpr const char* kind = std::is_same_v<T, Tensor> ? "tensors" : "numbers";
  static std::vector<T> take(const Arg& given) {
    std::vector<T> items;
    for (int64_t i = 0; i < given.number; ++i) items.push_back(Parameter<T>::take(given[i]));
    return items;
  }
};

template <class T>
struct Parameter<c10::ArrayRef<T>> : Parameter<std::vector<T>> {};

#define KILN_PARAMETER(Type, word, value)                \
  template <>                                            \
  struct Parameter<Type> {                               \
    static constexpr const char* kind = word;            \
    static Type take(const Arg& given) { return value; } \
  };
KILN_PARAMETER(Tensor, "tensor", to_Tensor(given))
KILN_PARAMETER(c10::Scalar, "real", c10::Scalar(given))
KILN_PARAMETER(c10::Half, "real", float(given.real()))
KILN_PARAMETER(__half, "real", __half(given.real()))
KILN_PARAMETER(cudaStream_t, "stream", nullptr)
KILN_PARAMETER(cublasContext*, "stream", at::cuda::getCurrentCUDABlasHandle())

/// A parameter may be a reference that is not const.
template <class T>
T& as_lvalue(T&& value) {
  return value;
}

template <class Result, class... Parameters, size_t... Index>
void invoke(Result (*function)(Parameters...), const Arg& given, std::index_sequence<Index...>) {
#define KILN_TAKEN static_cast<Parameters>(as_lvalue(Parameter<std::decay_t<Parameters>>::take(given[Index])))...
  if constexpr (std::is_constructible_v<Arg, Result> && !std::is_pointer_v<Result> && !std::is_enum_v<Result>) {
    call("return", {Arg(function(KILN_TAKEN))});
  } else {
    function(KILN_TAKEN);
    call("return", {});
  }
}

using Invoker = void (*)(void* function, const Arg& given);
/// `keywords` has pybind11's name and default for each parameter, if the file gives them.
void add_function(const char* name, void* function, Invoker invoker, const Arg& kinds, const Arg& keywords);

}  // namespace kiln_launcher

namespace pybind11 {

struct none {};
struct gil_scoped_release {};
template <class...>
struct call_guard {};

struct arg {
  explicit arg(const char* text) : name(text) {}
  template <class Default>
  arg& operator=(const Default& given) {
    if constexpr (std::is_arithmetic_v<Default>) value = given;
    if constexpr (std::is_enum_v<Default>) value = int64_t(given);
    return *this;
  }
  arg& noconvert(bool = true) { return *this; }
  arg& none(bool = true) { return *this; }

  const char* name;
  kiln_launcher::Arg value;
};

namespace literals {
inline arg operator""_a(const char* name, size_t) { return arg(name); }
}  // namespace literals

template <class... Parameters>
struct OverloadCast {
  template <class Result>
  auto operator()(Result (*function)(Parameters...)) const {
    return function;
  }
};
template <class... Parameters>
constexpr OverloadCast<Parameters...> overload_cast;

/// Kiln passes an enum as its number, and needs no names for the values.
template <class Enum>
struct enum_ {
  template <class... Any>
  explicit enum_(const Any&...) {}
  enum_& value(const char*, Enum, const char* = nullptr) { return *this; }
  enum_& export_values() { return *this; }
};

/// pybind11's module, and PyTorch's library.
struct module {
  template <class Result, class... Parameters, class... More>
  module& def(const char* name, Result (*function)(Parameters...), const More&... more) {
    using namespace kiln_launcher;
    const Invoker invoker = [](void* held, const Arg& given) {
      invoke(reinterpret_cast<Result (*)(Parameters...)>(held), given, std::index_sequence_for<Parameters...>());
    };
    Arg* keywords = new Arg[sizeof...(More)];
    Arg* end = keywords;
    (add_keyword(end, more), ...);
    if (!is_for_gpu || function == nullptr) return *this;
    add_function(name, reinterpret_cast<void*>(function), invoker,
                 std::initializer_list<Arg>{Arg(Parameter<std::decay_t<Parameters>>::kind)...},
                 Arg(Kind::list, end - keywords, keywords));
    return *this;
  }
  template <class Lambda, class = decltype(&Lambda::operator()), class... More>
  module& def(const char* name, Lambda lambda, const More&... more) {
    return def(name, +lambda, more...);
  }
  /// A schema alone.
  module& def(const char*) { return *this; }
  template <class Function>
  module& impl(const char* name, Function function) {
    return def(name, function);
  }
  template <class Function>
  module& impl(const char* name, c10::DeviceType device, Function function) {
    return device == c10::kCUDA ? def(name, function) : *this;
  }
  const char*& doc() { return text; }

  static void add_keyword(kiln_launcher::Arg*& end, const arg& keyword) { *end++ = {keyword.name, keyword.value}; }
  template <class Other>
  static void add_keyword(kiln_launcher::Arg*&, const Other&) {}

  bool is_for_gpu = true;
  const char* text = nullptr;
};

using module_ = module;

}  // namespace pybind11

namespace py = pybind11;

namespace torch {
using Library = pybind11::module;
template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}
}  // namespace torch

#define KILN_PASTE_NOW(a, b) a##b
#define KILN_PASTE(a, b) KILN_PASTE_NOW(a, b)
#define KILN_AT_START(...) static const int KILN_PASTE(kiln_started, __COUNTER__) = (__VA_ARGS__, 0);
#define KILN_WEAK __attribute__((weak))
#define KILN_OFFER(function) KILN_AT_START(pybind11::module().def(#function, function))
#define KILN_MODULE(function, variable, ...)                                       \
  static void function(pybind11::module&);                                         \
  KILN_AT_START(function(kiln_launcher::as_lvalue(pybind11::module{__VA_ARGS__}))) \
  static void function(pybind11::module& variable)
#define PYBIND11_MODULE(name, variable, ...) KILN_MODULE(KILN_PASTE(kiln_bind, __COUNTER__), variable)
#define TORCH_LIBRARY(name, variable) PYBIND11_MODULE(name, variable)
#define TORCH_LIBRARY_FRAGMENT TORCH_LIBRARY
#define TORCH_LIBRARY_IMPL(name, key, variable)             \
  KILN_MODULE(KILN_PASTE(kiln_bind, __COUNTER__), variable, \
              strcmp(#key, "CUDA") == 0 || strncmp(#key, "Composite", 9) == 0)
#define TORCH_FN(function) function

// The library is linked without the C runtime's files, which would define this.
#define KILN_END                                                      \
  extern "C" {                                                        \
  __attribute__((visibility("hidden"))) void* __dso_handle = nullptr; \
  }
