// The runner's definitions of what the headers declare of PyTorch.

namespace kiln_launcher {
namespace {

Arg kept(Kind kind, std::initializer_list<Arg> items) {
  return Arg(kind, items.size(), memcpy(new Arg[items.size()], items.begin(), items.size() * sizeof(Arg)));
}

Arg bytes_at(const volatile void* data, size_t bytes) { return Arg(Kind::text, bytes, const_cast<const void*>(data)); }

/// The elements of a CPU tensor that the launcher has asked to see. Kiln keeps every tensor on the device.
struct HostMemory {
  HostMemory* next;
  uint64_t storage;
  int64_t bytes;
  char* data;
  const void* known;  ///< what Kiln had, when it was last asked or told
  bool is_current;
};

HostMemory* host_memories = nullptr;

HostMemory* find_host_memory(const TensorInfo& tensor) {
  HostMemory* memory = host_memories;
  while (memory != nullptr && memory->storage != tensor.storage) memory = memory->next;
  return memory;
}

/// Before a call takes a CPU tensor, Kiln is told what the launcher has written to it.
void send_host_memory(const Arg& argument) {
  for (int64_t i = 0; argument.kind == Kind::list && i < argument.number; ++i) send_host_memory(argument[i]);
  HostMemory* memory =
      argument.kind == Kind::tensor ? find_host_memory(*static_cast<const TensorInfo*>(argument.data)) : nullptr;
  if (memory == nullptr) return;
  memory->is_current = false;
  if (memcmp(memory->data, memory->known, memory->bytes) == 0) return;
  memcpy(const_cast<void*>(memory->known), memory->data, memory->bytes);
  call("upload", {memory->storage, bytes_at(memory->data, memory->bytes)});
}

char* host_memory_of(const TensorInfo& tensor) {
  HostMemory* memory = find_host_memory(tensor);
  if (memory == nullptr) {
    memory = host_memories =
        new HostMemory{host_memories, tensor.storage, tensor.storage_bytes, new char[tensor.storage_bytes]};
  } else if (memory->is_current) {
    return memory->data;
  } else {
    send_host_memory(Tensor(&tensor));
  }
  memory->known = call("download", {memory->storage, memory->bytes}).data;
  memory->is_current = true;
  return static_cast<char*>(memcpy(memory->data, memory->known, memory->bytes));
}

}  // namespace

Arg::Arg(double value) : kind(Kind::real), number(__builtin_bit_cast(int64_t, value)) {}
Arg::Arg(const char* text) : kind(Kind::text), number(strlen(text)), data(text) {}
Arg::Arg(const at::Tensor& tensor) : Arg(tensor.defined() ? Arg(Kind::tensor, sizeof(int64_t), tensor.info_) : Arg()) {}
Arg::Arg(const c10::Scalar& scalar) : Arg(scalar.value_) {}
Arg::Arg(c10::TensorOptions options) : Arg(kept(Kind::options, {options.type_, options.device_, options.format_})) {}
Arg::Arg(std::initializer_list<Arg> items) : Arg(kept(Kind::list, items)) {}
Arg::Arg(c10::IntArrayRef items) : Arg(list_of(items)) {}

double Arg::real() const { return kind == Kind::real ? __builtin_bit_cast(double, number) : number; }
int64_t Arg::integer() const { return kind == Kind::real ? int64_t(real()) : number; }

Tensor Arg::tensor() const { return to_Tensor(*this); }

Tensor to_Tensor(const Arg& result) { return Tensor(static_cast<const TensorInfo*>(result.data)); }
Pair to_Pair(const Arg& result) { return {to_Tensor(result[0]), to_Tensor(result[1])}; }
List to_List(const Arg& result) { return Parameter<List>::take(result); }

void* pointer_to(const Arg& given, c10::ScalarType type) {
  const Tensor tensor = to_Tensor(given);
  if (!tensor.defined()) return nullptr;
  TORCH_CHECK(type == c10::ScalarType::Undefined || type == tensor.scalar_type(), "it takes a pointer to ", type,
              ", and the tensor is ", tensor.scalar_type());
  return tensor.data_ptr();
}

Message::Message() : out_(new std::ostringstream) {}

const Message &Message::operator,(const char* text) const {
  *out_ << text;
  return *this;
}

std::string Message::text() const { return static_cast<std::ostringstream*>(out_)->str(); }
void Message::raise(const char* otherwise) const { refuse(text().empty() ? otherwise : text().c_str()); }
void refuse_type(const char* name, c10::ScalarType type) { AT_ERROR('"', name, "\" is not implemented for ", type); }

}  // namespace kiln_launcher

namespace c10 {

#define KILN_FOR_TYPE(value) \
  switch (type) { KILN_SCALAR_TYPES(value) }
#define KILN_NAME(Type, name, number) \
  case k##name: return #name;
#define KILN_SIZE(Type, name, number) \
  case k##name: return sizeof(Type);
#define KILN_IS_FLOATING(Type, name, number) \
  case k##name: return !std::is_integral_v<Type>;

const char* toString(ScalarType type) { KILN_FOR_TYPE(KILN_NAME) return "Undefined"; }
size_t elementSize(ScalarType type) {
  KILN_FOR_TYPE(KILN_SIZE) return type == ScalarType::ComplexFloat ? 8 : type == ScalarType::ComplexDouble ? 16 : 0;
}
bool isFloatingType(ScalarType type) { KILN_FOR_TYPE(KILN_IS_FLOATING) return false; }

int64_t maybe_wrap_dim(int64_t axis, int64_t rank) {
  TORCH_CHECK(axis >= -rank && axis < rank, "there is no axis ", axis, " in a tensor with ", rank,
              rank == 1 ? " axis" : " axes");
  return axis < 0 ? axis + rank : axis;
}

bool operator==(IntArrayRef a, IntArrayRef b) { return a.equals(b); }

std::vector<int64_t> irange(int64_t first, int64_t last) {
  std::vector<int64_t> values(max(last - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

std::ostream& operator<<(std::ostream& out, IntArrayRef sizes) {
  out << '[';
  for (size_t i = 0; i < sizes.size(); ++i) out << (i > 0 ? ", " : "") << sizes[i];
  return out << ']';
}

std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << toString(type); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << device.str(); }

}  // namespace c10

namespace at {

using kiln_launcher::Arg, kiln_launcher::call, kiln_launcher::TensorInfo;

const TensorInfo& Tensor::info() const {
  // As in PyTorch, an undefined tensor has no elements and no type.
  static const TensorInfo undefined{-1, -1, true, 0, 0, 0, 1};
  return defined() ? *info_ : undefined;
}

int64_t Tensor::dim() const { return info().rank; }
int64_t Tensor::size(int64_t axis) const { return info().sizes[maybe_wrap_dim(axis, dim())]; }
int64_t Tensor::stride(int64_t axis) const { return info().strides[maybe_wrap_dim(axis, dim())]; }
IntArrayRef Tensor::sizes() const { return {info().sizes, size_t(dim())}; }
IntArrayRef Tensor::strides() const { return {info().strides, size_t(dim())}; }
int64_t Tensor::storage_offset() const { return info().offset; }
ScalarType Tensor::scalar_type() const { return ScalarType(info().scalar_type); }
TypeMeta Tensor::dtype() const { return {scalar_type(), is_cuda()}; }
bool Tensor::is_cuda() const { return !info().on_cpu; }
Device Tensor::device() const { return is_cuda() ? Device(kCUDA, 0) : Device(kCPU); }
TensorOptions Tensor::options() const { return TensorOptions(scalar_type()).device(device()); }
Scalar Tensor::item() const { return Scalar(call("item", {*this})); }

int64_t Tensor::numel() const {
  int64_t count = 1;
  for (const int64_t extent : sizes()) count *= extent;
  return count;
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  const bool channels_last = format >= MemoryFormat::ChannelsLast;
  if (channels_last && dim() != (format == MemoryFormat::ChannelsLast ? 4 : 5)) return false;
  int64_t expected = 1;
  for (int64_t place = dim() - 1; place >= 0; --place) {
    const int64_t axis = !channels_last || place == 0 ? place : place == dim() - 1 ? 1 : place + 1;
    if (size(axis) != 1 && stride(axis) != expected) return numel() == 0;
    expected *= size(axis);
  }
  return true;
}

MemoryFormat Tensor::suggest_memory_format() const {
  const MemoryFormat last = dim() == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  return !is_contiguous() && is_contiguous(last) ? last : MemoryFormat::Contiguous;
}

void* Tensor::data_ptr() const {
  if (numel() == 0) return nullptr;
  char* storage = is_cuda() ? reinterpret_cast<char*>(info_->storage) : kiln_launcher::host_memory_of(*info_);
  return storage + info_->offset * element_size();
}

void* Tensor::typed_data(ScalarType type) const {
  TORCH_CHECK(scalar_type() == type, "expected scalar type ", type, " but found ", scalar_type());
  return data_ptr();
}

void Tensor::require_rank(int64_t rank) const {
  TORCH_CHECK(dim() == rank, "an accessor for ", rank, " axes cannot take a tensor with ", dim());
}

Tensor& Tensor::become(const Arg& result) const {
  *const_cast<TensorInfo*>(info_) = *static_cast<const TensorInfo*>(result.data);
  return const_cast<Tensor&>(*this);
}

Tensor from_blob(const void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) {
  const uint64_t address = reinterpret_cast<uint64_t>(data);
  if (kiln_launcher::is_device_address(address))
    return kiln_launcher::to_Tensor(call("from_blob", {address, sizes, strides, options}));
  int64_t count = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) count += (sizes[axis] - 1) * strides[axis];
  const Tensor storage = empty({::max(count, 0)}, options.device(kCPU));
  memcpy(storage.data_ptr(), data, storage.nbytes());
  return storage.as_strided(sizes, strides);
}

Tensor from_blob(const void* data, IntArrayRef sizes, TensorOptions options) {
  int64_t strides[kiln_launcher::most_axes];
  TORCH_CHECK(sizes.size() <= std::size(strides), "a tensor may have up to ", std::size(strides), " axes");
  for (int64_t axis = sizes.size(), stride = 1; axis-- > 0; stride *= sizes[axis]) strides[axis] = stride;
  return from_blob(data, sizes, {strides, sizes.size()}, options);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << tensor.scalar_type() << tensor.sizes();
}

Arg indexing::Slice(const Arg& start, const Arg& stop, const Arg& step) {
  return kiln_launcher::kept(kiln_launcher::Kind::slice, {start, stop, step});
}

}  // namespace at
