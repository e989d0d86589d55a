// The small types of PyTorch's C++ API, and the one type that any of them is sent to Kiln as.
#pragma once

// The C++ type, PyTorch's name and PyTorch's number.
#define KILN_SCALAR_TYPES(X)               \
  X(uint8_t, Byte, 0)                      \
  X(int8_t, Char, 1)                       \
  X(int16_t, Short, 2)                     \
  X(int, Int, 3)                           \
  X(int64_t, Long, 4)                      \
  X(c10::Half, Half, 5)                    \
  X(float, Float, 6)                       \
  X(double, Double, 7)                     \
  X(bool, Bool, 11)                        \
  X(c10::BFloat16, BFloat16, 15)           \
  X(c10::Float8_e5m2, Float8_e5m2, 23)     \
  X(c10::Float8_e4m3fn, Float8_e4m3fn, 24) \
  X(uint16_t, UInt16, 27)                  \
  X(uint32_t, UInt32, 28)                  \
  X(uint64_t, UInt64, 29)

namespace at {
class Tensor;
}  // namespace at

namespace c10 {

using std::make_optional, std::nullopt, std::nullopt_t, std::optional, std::string_view;

struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

#define KILN_ENUMERATOR(Type, name, number) name = number,
enum class ScalarType : int8_t {
  KILN_SCALAR_TYPES(KILN_ENUMERATOR) ComplexFloat = 9,
  ComplexDouble = 10,
  Undefined = -1
};

template <class T>
struct CppTypeToScalarType : std::integral_constant<ScalarType, ScalarType::Undefined> {};

namespace impl {
template <ScalarType>
struct ScalarTypeToCPPType;
template <ScalarType Type>
using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<Type>::type;
}  // namespace impl

#define KILN_DECLARE(Type, name, number)                                                      \
  constexpr ScalarType k##name = ScalarType::name;                                            \
  template <>                                                                                 \
  struct CppTypeToScalarType<Type> : std::integral_constant<ScalarType, ScalarType::name> {}; \
  template <>                                                                                 \
  struct impl::ScalarTypeToCPPType<ScalarType::name> {                                        \
    using type = Type;                                                                        \
  };
KILN_SCALAR_TYPES(KILN_DECLARE)

constexpr ScalarType kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr ScalarType kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr ScalarType kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr ScalarType kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
using Dtype = ScalarType;

const char* toString(ScalarType type);
size_t elementSize(ScalarType type);
bool isFloatingType(ScalarType type);
inline bool isIntegralType(ScalarType type, bool with_bool) {
  return type == kBool ? with_bool : !isFloatingType(type);
}
int64_t maybe_wrap_dim(int64_t axis, int64_t rank);

/// What `dtype()` and the older `type()` give.
struct TypeMeta {
  ScalarType scalar_type;
  bool on_gpu = true;

  operator ScalarType() const { return scalar_type; }
  ScalarType toScalarType() const { return scalar_type; }
  ScalarType scalarType() const { return scalar_type; }
  size_t itemsize() const { return elementSize(scalar_type); }
  const char* name() const { return toString(scalar_type); }
  bool is_cuda() const { return on_gpu; }
};

inline ScalarType typeMetaToScalarType(TypeMeta type) { return type; }

enum class DeviceType : int8_t { CPU, CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
using DeviceIndex = int8_t;

class Device {
 public:
  Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  Device(const std::string& name) : Device(name == "cpu" ? kCPU : kCUDA, name.size() > 4 ? 0 : -1) {}

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_cpu() const { return type_ == kCPU; }
  std::string str() const { return is_cpu() ? "cpu" : has_index() ? "cuda:0" : "cuda"; }
  bool operator==(const Device& other) const { return type_ == other.type_ && index_ == other.index_; }
  bool operator!=(const Device& other) const { return !(*this == other); }

 private:
  DeviceType type_;
  DeviceIndex index_;
};

enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType type) : type_(int(type)) {}
  TensorOptions(TypeMeta type) : type_(int(type.scalar_type)) {}
  TensorOptions(DeviceType device) : device_(int(device)) {}
  TensorOptions(Device device) : device_(int(device.type())) {}
  TensorOptions(MemoryFormat format) : format_(int(format)) {}
  TensorOptions(Layout) {}

  TensorOptions dtype(ScalarType type) const { return {int(type), device_, format_}; }
  template <class T>
  TensorOptions dtype() const {
    return dtype(CppTypeToScalarType<T>::value);
  }
  TensorOptions device(Device device) const { return {type_, int(device.type()), format_}; }
  TensorOptions device(DeviceType type, int) const { return device(type); }
  TensorOptions device(const char* name) const { return device(Device(name)); }
  TensorOptions memory_format(MemoryFormat format) const { return {type_, device_, int(format)}; }
  TensorOptions layout(Layout) const { return *this; }
  TensorOptions requires_grad(bool) const { return *this; }
  TensorOptions pinned_memory(bool) const { return *this; }

  TypeMeta dtype() const { return {type_ < 0 ? kFloat : ScalarType(type_)}; }
  Device device() const { return device_ > 0 ? Device(kCUDA, 0) : Device(kCPU); }

  // Each is -1 if it is not set.
  int type_ = -1;
  int device_ = -1;
  int format_ = -1;

 private:
  TensorOptions(int type, int device, int format) : type_(type), device_(device), format_(format) {}
};

inline TensorOptions dtype(ScalarType type) { return type; }
template <class T>
TensorOptions dtype() {
  return CppTypeToScalarType<T>::value;
}
inline TensorOptions device(Device device) { return device; }
inline TensorOptions requires_grad(bool = true) { return {}; }

template <class T>
class ArrayRef {
 public:
  using value_type = T;

  ArrayRef() = default;
  ArrayRef(const T& one) : data_(&one), size_(1) {}
  ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  ArrayRef(const T* first, const T* last) : data_(first), size_(last - first) {}
  ArrayRef(const std::vector<T>& items) : data_(items.data()), size_(items.size()) {}
  ArrayRef(const std::initializer_list<T>& items) : data_(items.begin()), size_(items.size()) {}
  template <size_t N>
  ArrayRef(const std::array<T, N>& items) : data_(items.data()), size_(N) {}
  template <size_t N>
  ArrayRef(const T (&items)[N]) : data_(items), size_(N) {}

  const T* data() const { return data_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T& operator[](size_t i) const { return data_[i]; }
  const T& at(size_t i) const { return data_[maybe_wrap_dim(i, size_)]; }
  const T& front() const { return at(0); }
  const T& back() const { return at(size_ - 1); }
  ArrayRef slice(size_t first, size_t count) const { return {data_ + first, count}; }
  ArrayRef slice(size_t first) const { return slice(first, size_ - first); }
  std::vector<T> vec() const { return {begin(), end()}; }
  bool equals(ArrayRef other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;
using IntList = IntArrayRef;
using OptionalIntArrayRef = optional<IntArrayRef>;
using DimVector = std::vector<int64_t>;
template <class T, unsigned = 0>
using SmallVector = std::vector<T>;

bool operator==(IntArrayRef a, IntArrayRef b);
inline bool operator!=(IntArrayRef a, IntArrayRef b) { return !(a == b); }

std::vector<int64_t> irange(int64_t first, int64_t last);
inline std::vector<int64_t> irange(int64_t last) { return irange(0, last); }

std::ostream& operator<<(std::ostream& out, IntArrayRef sizes);
std::ostream& operator<<(std::ostream& out, ScalarType type);
std::ostream& operator<<(std::ostream& out, Device device);

class Scalar;

}  // namespace c10

namespace kiln_launcher {

/// An argument or a result. What it points to must last until the call is made.
struct Arg {
  Kind kind = Kind::none;
  int64_t number = 0;  ///< the value, the bits of a real, or the length of `data`
  const void* data = nullptr;

  Arg() = default;
  Arg(Kind kind, int64_t number, const void* data) : kind(kind), number(number), data(data) {}
  Arg(std::nullopt_t) {}
  Arg(bool value) : kind(Kind::boolean), number(value) {}
  Arg(int value) : kind(Kind::integer), number(value) {}
  Arg(unsigned value) : kind(Kind::integer), number(value) {}
  Arg(long value) : kind(Kind::integer), number(value) {}
  Arg(unsigned long value) : kind(Kind::integer), number(value) {}
  Arg(long long value) : kind(Kind::integer), number(value) {}
  Arg(unsigned long long value) : kind(Kind::integer), number(value) {}
  Arg(double value);
  Arg(c10::Half value) : Arg(float(value)) {}
  Arg(c10::BFloat16 value) : Arg(float(value)) {}
  Arg(const char* text);
  Arg(const std::string& text) : Arg(text.c_str()) {}
  Arg(const at::Tensor& tensor);
  Arg(const c10::Scalar& scalar);
  Arg(c10::TensorOptions options);
  Arg(c10::ScalarType type) : Arg(c10::TensorOptions(type)) {}
  Arg(c10::TypeMeta type) : Arg(c10::TensorOptions(type)) {}
  Arg(c10::DeviceType device) : Arg(c10::TensorOptions(device)) {}
  Arg(c10::Device device) : Arg(c10::TensorOptions(device)) {}
  Arg(c10::MemoryFormat format) : Arg(c10::TensorOptions(format)) {}
  Arg(std::initializer_list<Arg> items);
  Arg(c10::IntArrayRef items);
  template <class T>
  Arg(const std::optional<T>& value) : Arg(value ? Arg(*value) : Arg()) {}
  template <class T>
  Arg(c10::ArrayRef<T> items) : Arg(list_of(items)) {}
  template <class T>
  Arg(const std::vector<T>& items) : Arg(list_of(items)) {}
  template <class T, size_t N>
  Arg(const std::array<T, N>& items) : Arg(list_of(items)) {}
  template <class... T>
  Arg(const std::tuple<T...>& items)
      : Arg(std::apply([](auto&... each) { return Arg(std::initializer_list<Arg>{Arg(each)...}); }, items)) {}
  template <class A, class B>
  Arg(const std::pair<A, B>& items) : Arg(std::initializer_list<Arg>{Arg(items.first), Arg(items.second)}) {}

  const Arg& operator[](int64_t i) const { return static_cast<const Arg*>(data)[i]; }
  double real() const;
  int64_t integer() const;
  at::Tensor tensor() const;
  c10::ScalarType scalar_type() const { return c10::ScalarType(number); }

  template <class T>
  T as() const {
    return std::is_integral_v<T> && !std::is_same_v<T, bool> ? T(integer()) : T(real());
  }

 private:
  // The process is short-lived, so nothing is freed.
  template <class Items>
  static Arg list_of(const Items& items) {
    Arg* copies = new Arg[items.size()];
    for (size_t i = 0; i < items.size(); ++i) copies[i] = Arg(items[i]);
    return Arg(Kind::list, items.size(), copies);
  }
};

extern const Arg absent;

/// Has Kiln do something, and gives the result. If that is an error, the process ends here.
Arg call(const char* name, std::initializer_list<Arg> arguments);

/// The launcher does not take these arguments.
[[noreturn]] void refuse(const char* message);

}  // namespace kiln_launcher

namespace c10 {

class Scalar {
 public:
  Scalar() = default;
  explicit Scalar(const kiln_launcher::Arg& value) : value_(value) {}
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, float>>>
  Scalar(T value) : value_(value) {}

  template <class T>
  T to() const {
    return value_.as<T>();
  }
  double toDouble() const { return value_.real(); }
  float toFloat() const { return value_.real(); }
  int64_t toLong() const { return value_.integer(); }
  int toInt() const { return value_.integer(); }
  bool toBool() const { return value_.real() != 0; }
  bool isFloatingPoint() const { return value_.kind == kiln_launcher::Kind::real; }

  kiln_launcher::Arg value_ = 0;
};

}  // namespace c10
