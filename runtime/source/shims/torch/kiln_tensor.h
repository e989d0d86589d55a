// at::Tensor. Most of its methods come from Kiln's table of operations, through the macros of kiln_operations.h.
#pragma once

// Kiln checks the number and the kinds of the arguments, and supplies the defaults.
#define KILN_ARG(name) const kiln_launcher::Arg& name = kiln_launcher::absent
#define KILN_PARAMETERS \
  KILN_ARG(a), KILN_ARG(b), KILN_ARG(c), KILN_ARG(d), KILN_ARG(e), KILN_ARG(f), KILN_ARG(g), KILN_ARG(h), KILN_ARG(i)
#define KILN_ARGUMENTS a, b, c, d, e, f, g, h, i

namespace kiln_launcher {

using Tensor = at::Tensor;
using Pair = std::tuple<at::Tensor, at::Tensor>;
using List = std::vector<at::Tensor>;

Tensor to_Tensor(const Arg& result);
Pair to_Pair(const Arg& result);
List to_List(const Arg& result);

}  // namespace kiln_launcher

namespace at {

class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  explicit Tensor(const kiln_launcher::TensorInfo* info) : info_(info) {}

  Tensor& operator=(const Tensor&) & = default;
  // `x[0] = y` writes the elements.
  Tensor& operator=(const Tensor& other) && { return copy_(other); }
  Tensor& operator=(const Scalar& value) && { return fill_(value); }

  bool defined() const { return info_ != nullptr; }
  int64_t dim() const;
  int64_t ndimension() const { return dim(); }
  int64_t size(int64_t axis) const;
  int64_t stride(int64_t axis) const;
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t numel() const;
  int64_t storage_offset() const;
  ScalarType scalar_type() const;
  TypeMeta dtype() const;
  TypeMeta type() const { return dtype(); }
  int64_t element_size() const { return elementSize(scalar_type()); }
  size_t itemsize() const { return element_size(); }
  size_t nbytes() const { return numel() * element_size(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  bool is_same_size(const Tensor& other) const { return sizes() == other.sizes(); }
  bool is_same(const Tensor& other) const { return info_ == other.info_; }
  bool is_cuda() const;
  bool is_cpu() const { return !is_cuda(); }
  bool is_complex() const {
    return scalar_type() == ScalarType::ComplexFloat || scalar_type() == ScalarType::ComplexDouble;
  }
  bool is_sparse() const { return false; }
  bool requires_grad() const { return false; }
  Device device() const;
  int64_t get_device() const { return device().index(); }
  Layout layout() const { return kStrided; }
  MemoryFormat suggest_memory_format() const;
  TensorOptions options() const;

  void* data_ptr() const;
  void* mutable_data_ptr() const { return data_ptr(); }
  const void* const_data_ptr() const { return data_ptr(); }
  template <class T>
  T* data_ptr() const {
    constexpr ScalarType type = CppTypeToScalarType<std::remove_const_t<T>>::value;
    static_assert(type != ScalarType::Undefined, "PyTorch has no tensors of this type; cast the result of data_ptr()");
    return static_cast<T*>(typed_data(type));
  }
#define KILN_SAME_AS_DATA_PTR(name, qualifier) \
  template <class T>                           \
  qualifier T* name() const {                  \
    return data_ptr<T>();                      \
  }
  KILN_SAME_AS_DATA_PTR(data, )
  KILN_SAME_AS_DATA_PTR(mutable_data_ptr, )
  KILN_SAME_AS_DATA_PTR(const_data_ptr, const)

  template <class T, size_t N>
  TensorAccessor<T, N> accessor() const {
    require_rank(N);
    return {data_ptr<T>(), info_->sizes, info_->strides};
  }
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
  GenericPackedTensorAccessor<T, N, Traits, Index> generic_packed_accessor() const {
    require_rank(N);
    if (sizeof(Index) == 4 && numel() > INT32_MAX) kiln_launcher::refuse("the tensor is too large for 32-bit indices");
    return {data_ptr<T>(), info_->sizes, info_->strides};
  }
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
  auto packed_accessor() const {
    return generic_packed_accessor<T, N, Traits, Index>();
  }
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor32() const {
    return generic_packed_accessor<T, N, Traits, int32_t>();
  }
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor64() const {
    return generic_packed_accessor<T, N, Traits, int64_t>();
  }

  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }

#define KILN_METHOD(name, Result)                                                           \
  kiln_launcher::Result name(KILN_PARAMETERS) const {                                       \
    return kiln_launcher::to_##Result(kiln_launcher::call(#name, {*this, KILN_ARGUMENTS})); \
  }
#define KILN_IN_PLACE_METHOD(name) \
  Tensor& name(KILN_PARAMETERS) const { return become(kiln_launcher::call(#name, {*this, KILN_ARGUMENTS})); }
  KILN_OPERATIONS(KILN_METHOD)
  KILN_IN_PLACE_OPERATIONS(KILN_IN_PLACE_METHOD)

#define KILN_EXTREME_METHODS(name, both)                            \
  Tensor name() const { return a##name(); }                         \
  Tensor name(const Tensor& other) const { return both(other); }    \
  kiln_launcher::Pair name(int64_t axis, bool keep = false) const { \
    return {a##name(axis, keep), arg##name(axis, keep)};            \
  }
  KILN_EXTREME_METHODS(max, maximum)
  KILN_EXTREME_METHODS(min, minimum)
  Tensor where(const Tensor& condition, const kiln_launcher::Arg& other) const {
    return kiln_launcher::to_Tensor(kiln_launcher::call("where", {condition, *this, other}));
  }
  Tensor median() const { return std::get<0>(flatten().median(0)); }
  kiln_launcher::Pair median(int64_t axis, bool keep = false) const {
    return kiln_launcher::to_Pair(kiln_launcher::call("median", {*this, axis, keep}));
  }

  Tensor operator[](const kiln_launcher::Arg& i) const {
    return index(kiln_launcher::Arg(kiln_launcher::Kind::list, 1, &i));
  }
  Tensor operator-() const { return neg(); }
  Tensor operator~() const { return bitwise_not(); }
  Tensor& operator+=(const kiln_launcher::Arg& other) { return add_(other); }
  Tensor& operator-=(const kiln_launcher::Arg& other) { return sub_(other); }
  Tensor& operator*=(const kiln_launcher::Arg& other) { return mul_(other); }
  Tensor& operator/=(const kiln_launcher::Arg& other) { return div_(other); }
  Tensor cuda() const { return to(kCUDA); }
  Tensor cpu() const { return to(kCPU); }
  Tensor toType(ScalarType type) const { return to(type); }
  Tensor data() const { return *this; }
  Tensor pin_memory() const { return *this; }
  const Tensor& requires_grad_(bool = true) const { return *this; }
  const Tensor& set_requires_grad(bool) const { return *this; }

  /// Takes the result of an operation in place. Every copy of this object sees a new shape.
  Tensor& become(const kiln_launcher::Arg& result) const;

  const kiln_launcher::TensorInfo* info_ = nullptr;

 private:
  const kiln_launcher::TensorInfo& info() const;
  void* typed_data(ScalarType type) const;
  void require_rank(int64_t rank) const;
};

using TensorBase = Tensor;
using TensorList = ArrayRef<Tensor>;

#define KILN_FUNCTION(name, Result)                                                  \
  inline kiln_launcher::Result name(KILN_PARAMETERS) {                               \
    return kiln_launcher::to_##Result(kiln_launcher::call(#name, {KILN_ARGUMENTS})); \
  }                                                                                  \
  inline Tensor& name##_out(const Tensor& out, KILN_PARAMETERS) {                    \
    return out.become(kiln_launcher::call(#name "_out", {out, KILN_ARGUMENTS}));     \
  }
#define KILN_IN_PLACE_FUNCTION(name) \
  inline Tensor& name(const Tensor& self, KILN_PARAMETERS) { return self.name(KILN_ARGUMENTS); }
KILN_OPERATIONS(KILN_FUNCTION)
KILN_IN_PLACE_OPERATIONS(KILN_IN_PLACE_FUNCTION)

#define KILN_EXTREME_FUNCTIONS(name)                                                       \
  inline Tensor name(const Tensor& self) { return self.name(); }                           \
  inline Tensor name(const Tensor& self, const Tensor& other) { return self.name(other); } \
  inline kiln_launcher::Pair name(const Tensor& self, int64_t axis, bool keep = false) { return self.name(axis, keep); }
KILN_EXTREME_FUNCTIONS(max)
KILN_EXTREME_FUNCTIONS(min)
KILN_FUNCTION(where, Tensor)
inline Tensor median(const Tensor& self) { return self.median(); }
inline kiln_launcher::Pair median(const Tensor& self, int64_t axis, bool keep = false) {
  return self.median(axis, keep);
}

namespace Reduction {
enum Reduction { None, Mean, Sum };
}

#define KILN_OPERATOR(op, name)                                                      \
  inline Tensor operator op(const Tensor& a, const Tensor& b) { return name(a, b); } \
  inline Tensor operator op(const Tensor& a, const Scalar& b) { return name(a, b); } \
  inline Tensor operator op(const Scalar& a, const Tensor& b) { return name(a, b); }
KILN_OPERATOR(+, add)
KILN_OPERATOR(-, sub)
KILN_OPERATOR(*, mul)
KILN_OPERATOR(/, div)
KILN_OPERATOR(%, remainder)
KILN_OPERATOR(&, bitwise_and)
KILN_OPERATOR(|, bitwise_or)
KILN_OPERATOR(^, bitwise_xor)
KILN_OPERATOR(<, lt)
KILN_OPERATOR(>, gt)
KILN_OPERATOR(<=, le)
KILN_OPERATOR(>=, ge)
KILN_OPERATOR(==, eq)
KILN_OPERATOR(!=, ne)

/// Memory of the host is copied now, and later changes to it are not seen.
Tensor from_blob(const void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options = {});
Tensor from_blob(const void* data, IntArrayRef sizes, TensorOptions options = {});

inline int64_t numel(const Tensor& tensor) { return tensor.numel(); }
inline int64_t size(const Tensor& tensor, int64_t axis) { return tensor.size(axis); }
inline bool is_floating_point(const Tensor& tensor) { return tensor.is_floating_point(); }
inline optional<Device> device_of(const Tensor& tensor) { return tensor.device(); }
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

namespace indexing {

constexpr std::nullopt_t None = std::nullopt;
constexpr const char* Ellipsis = "...";
kiln_launcher::Arg Slice(KILN_ARG(start), KILN_ARG(stop), KILN_ARG(step));

}  // namespace indexing

/// Stands for the guards that have nothing to do where there is one GPU and no autograd.
struct NoGradGuard {
  template <class... Any>
  explicit NoGradGuard(const Any&...) {}
  template <class Any>
  void set_device(const Any&) {}
  template <class Any>
  void set_index(const Any&) {}
};

using DeviceGuard = NoGradGuard;
using OptionalDeviceGuard = NoGradGuard;
using InferenceMode = NoGradGuard;

}  // namespace at

namespace c10 {
using at::DeviceGuard, at::InferenceMode, at::OptionalDeviceGuard;
}  // namespace c10
