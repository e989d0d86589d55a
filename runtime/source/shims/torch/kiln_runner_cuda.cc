// The runner's CUDA runtime and cuBLAS. A function that is not here is reported by name when a launcher calls it.

namespace kiln_launcher {
namespace {

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
bool is_on_device(const void* pointer) { return is_device_address(address_of(pointer)); }

/// The kernel that was entered last: its name, and for each argument the bytes and whether it is a pointer.
Arg entered;
/// Set while a kernel is entered only to learn its name and its parameters' sizes. The values are then here, if
/// anywhere.
std::optional<void**> arguments_elsewhere;

void require_launched() {
  if (entered.kind != Kind::none) stop("unlaunched", {entered[0]});
}

Arg enter(const void* kernel, void** arguments) {
  arguments_elsewhere = arguments;
  // Its body takes only the addresses of its parameters.
  reinterpret_cast<void (*)()>(const_cast<void*>(kernel))();
  arguments_elsewhere.reset();
  return std::exchange(entered, absent);
}

Arg extent_of(dim3 extent) { return Arg{extent.x, extent.y, extent.z}; }

cudaError_t succeed(const Arg& = absent) { return cudaSuccess; }

}  // namespace

void enter_kernel(const std::type_info& local, std::initializer_list<KernelArgument> arguments) {
  require_launched();
  const size_t count = arguments_elsewhere == nullptr ? 0 : arguments.size();
  Arg* values = new Arg[count];
  for (size_t i = 0; i < count; ++i) {
    const auto [address, bytes, is_pointer] = arguments.begin()[i];
    const void* from = arguments_elsewhere ? (*arguments_elsewhere)[i] : const_cast<const void*>(address);
    values[i] = Arg{bytes_at(memcpy(malloc(bytes), from, bytes), bytes), is_pointer};
  }
  entered = Arg{local.name(), Arg(Kind::list, count, values)};
}

void launch(int number, dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t) {
  call("launch", {number, std::exchange(entered, absent), extent_of(grid), extent_of(block), shared_bytes});
}

cudaError_t copy_to_symbol(const char* name, size_t capacity, const void* from, size_t bytes, size_t offset,
                           cudaMemcpyKind, cudaStream_t) {
  TORCH_CHECK(offset + bytes <= capacity, "'", name, "' holds ", capacity, " bytes, and the copy needs ",
              offset + bytes);
  char* to = reinterpret_cast<char*>(call("symbol", {name, capacity, offset + bytes}).number);
  return cudaMemcpy(to + offset, from, bytes, cudaMemcpyDefault);
}

}  // namespace kiln_launcher

cudaDeviceProp* at::cuda::getCurrentDeviceProperties() {
  static cudaDeviceProp device{};
  if (device.major > 0) return &device;
  const Arg facts = call("device", {});
  strcpy(device.name, "Kiln's target");
  device.major = facts[0].number / 10;
  device.minor = facts[0].number % 10;
  device.multiProcessorCount = facts[1].number;
  device.sharedMemPerBlockOptin = facts[2].number;
  device.sharedMemPerMultiprocessor = facts[2].number + (device.major >= 8 ? 1024 : 0);
  device.maxThreadsPerMultiProcessor = facts[3].number;
  device.maxBlocksPerMultiProcessor = facts[4].number;
  device.sharedMemPerBlock = 48 << 10;
  device.totalConstMem = device.regsPerBlock = device.regsPerMultiprocessor = 64 << 10;
  device.warpSize = 32;
  device.maxThreadsPerBlock = device.maxThreadsDim[0] = device.maxThreadsDim[1] = 1024;
  device.maxThreadsDim[2] = 64;
  device.maxGridSize[0] = INT32_MAX;
  device.maxGridSize[1] = device.maxGridSize[2] = 65535;
  device.cooperativeLaunch = device.concurrentKernels = device.unifiedAddressing = 1;
  device.clusterLaunch = device.major >= 9;
  // A plan is made for a kind of card, so these two are only typical.
  device.l2CacheSize = 32 << 20;
  device.totalGlobalMem = size_t{32} << 30;
  return &device;
}

cublasContext* at::cuda::getCurrentCUDABlasHandle() { return reinterpret_cast<cublasContext*>(8); }

using namespace kiln_launcher;

extern "C" {

// Memory.

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  *pointer = reinterpret_cast<void*>(call("cudaMalloc", {bytes}).number);
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t) { return cudaMalloc(pointer, bytes); }
cudaError_t cudaMallocHost(void** pointer, size_t bytes) { return *pointer = operator new(bytes), cudaSuccess; }
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) { return cudaMallocHost(pointer, bytes); }
cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return succeed(call("cudaMemset", {address_of(to), byte, bytes}));
}
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t) { return cudaMemset(to, byte, bytes); }

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t bytes, size_t rows,
                         cudaMemcpyKind) {
  if (bytes == 0) return cudaSuccess;
  if (is_on_device(to) && is_on_device(from)) {
    return succeed(call("cudaMemcpy", {address_of(to), to_pitch, address_of(from), from_pitch, bytes, rows}));
  }
  for (size_t row = 0; row < rows; ++row) {
    char* row_to = static_cast<char*>(to) + row * to_pitch;
    const void* row_from = static_cast<const char*>(from) + row * from_pitch;
    if (is_on_device(to)) {
      // Copied first, so that a bad pointer is a crash here and not half a message.
      call("upload",
           {address_of(row_to), bytes_at(std::string(static_cast<const char*>(row_from), bytes).data(), bytes)});
    } else {
      memmove(row_to, is_on_device(from) ? call("download", {address_of(row_from), bytes}).data : row_from, bytes);
    }
  }
  return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t bytes, size_t rows,
                              cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, bytes, rows, kind);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy(to, from, bytes, kind);
}

// Launches.

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t) {
  return succeed(call("launch", {-1, enter(kernel, arguments), extent_of(grid), extent_of(block), shared}));
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                                        cudaStream_t) {
  return succeed(call("launch", {-1, enter(kernel, arguments), extent_of(grid), extent_of(block), shared, true}));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  Arg cluster;
  bool cooperative = false;
  bool dependent = false;
  for (const cudaLaunchAttribute* each = config->attrs; each < config->attrs + config->numAttrs; ++each) {
    const auto& [x, y, z] = each->val.clusterDim;
    if (each->id == cudaLaunchAttributeClusterDimension) cluster = extent_of({x, y, z});
    if (each->id == cudaLaunchAttributeCooperative) cooperative = each->val.cooperative;
    if (each->id == cudaLaunchAttributeProgrammaticStreamSerialization) {
      dependent = each->val.programmaticStreamSerializationAllowed;
    }
  }
  return succeed(call("launch", {-1, enter(kernel, arguments), extent_of(config->gridDim), extent_of(config->blockDim),
                                 config->dynamicSmemBytes, cooperative, cluster, dependent}));
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) call("allow_shared", {enter(kernel, nullptr), value});
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  const Arg resources = call("resources", {enter(kernel, nullptr)});
  *attributes = {};
  attributes->numRegs = resources[0].number;
  attributes->sharedSizeBytes = resources[1].number;
  attributes->maxThreadsPerBlock = resources[2].number;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads, size_t shared) {
  *blocks = call("occupancy", {enter(kernel, nullptr), threads, shared}).number;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel, int threads,
                                                                   size_t shared, unsigned) {
  return (cudaOccupancyMaxActiveBlocksPerMultiprocessor)(blocks, kernel, threads, shared);
}

/// An upper bound, since it ignores how the card's SMs are grouped.
cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel, const cudaLaunchConfig_t* config) {
  const auto volume = [](auto extent) { return extent.x * extent.y * extent.z; };
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(clusters, kernel, volume(config->blockDim), config->dynamicSmemBytes);
  *clusters *= at::cuda::getCurrentDeviceProperties()->multiProcessorCount;
  for (const cudaLaunchAttribute* each = config->attrs; each < config->attrs + config->numAttrs; ++each) {
    if (each->id == cudaLaunchAttributeClusterDimension) *clusters /= volume(each->val.clusterDim);
  }
  return cudaSuccess;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* data,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  TORCH_CHECK(rank >= 1 && rank <= 5, "a tensor map has 1 to 5 axes, not ", rank);
  const Arg number =
      call("tensor_map", {int(type), address_of(data), c10::ArrayRef(extents, rank), c10::ArrayRef(strides, rank - 1),
                          c10::ArrayRef(box, rank), c10::ArrayRef(steps, rank), int(interleave), int(swizzle),
                          int(promotion), int(fill)});
  *map = {{tensor_map_mark, cuuint64_t(number.number)}};
  return CUDA_SUCCESS;
}

// The device.

cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
const char* cudaGetErrorString(cudaError_t error) { return error == cudaSuccess ? "no error" : "error"; }
const char* cudaGetErrorName(cudaError_t error) { return error == cudaSuccess ? "cudaSuccess" : "cudaErrorUnknown"; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = *at::cuda::getCurrentDeviceProperties();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const cudaDeviceProp& device = *at::cuda::getCurrentDeviceProperties();
#define KILN_ATTRIBUTE(name, member) \
  if (attribute == cudaDevAttr##name) return *value = device.member, cudaSuccess
  KILN_ATTRIBUTE(MultiProcessorCount, multiProcessorCount);
  KILN_ATTRIBUTE(ComputeCapabilityMajor, major);
  KILN_ATTRIBUTE(ComputeCapabilityMinor, minor);
  KILN_ATTRIBUTE(WarpSize, warpSize);
  KILN_ATTRIBUTE(MaxThreadsPerBlock, maxThreadsPerBlock);
  KILN_ATTRIBUTE(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
  KILN_ATTRIBUTE(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor);
  KILN_ATTRIBUTE(MaxSharedMemoryPerBlock, sharedMemPerBlock);
  KILN_ATTRIBUTE(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin);
  KILN_ATTRIBUTE(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor);
  KILN_ATTRIBUTE(MaxRegistersPerBlock, regsPerBlock);
  KILN_ATTRIBUTE(MaxRegistersPerMultiprocessor, regsPerMultiprocessor);
  KILN_ATTRIBUTE(TotalConstantMemory, totalConstMem);
  KILN_ATTRIBUTE(MaxBlockDimX, maxThreadsDim[0]);
  KILN_ATTRIBUTE(MaxBlockDimY, maxThreadsDim[1]);
  KILN_ATTRIBUTE(MaxBlockDimZ, maxThreadsDim[2]);
  KILN_ATTRIBUTE(MaxGridDimX, maxGridSize[0]);
  KILN_ATTRIBUTE(MaxGridDimY, maxGridSize[1]);
  KILN_ATTRIBUTE(MaxGridDimZ, maxGridSize[2]);
  KILN_ATTRIBUTE(L2CacheSize, l2CacheSize);
  KILN_ATTRIBUTE(CooperativeLaunch, cooperativeLaunch);
  KILN_ATTRIBUTE(ClusterLaunch, clusterLaunch);
  stop("missing", {c10::str("the device attribute ", int(attribute)).c_str()});
}

// cuBLAS. Its matrices are column-major. They are declared with plain types, so that its header is not needed.

int cublasCreate_v2(cublasContext** handle) { return *handle = at::cuda::getCurrentCUDABlasHandle(), 0; }

int cublasSetPointerMode_v2(void*, int mode) {
  if (mode != 0) stop("missing", {"CUBLAS_POINTER_MODE_DEVICE"});
  return 0;
}

int cublasGemmStridedBatchedEx(void*, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha,
                               const void* a, int a_type, int lda, long long a_stride, const void* b, int b_type,
                               int ldb, long long b_stride, const void* beta, void* c, int c_type, int ldc,
                               long long c_stride, int batch, int compute, int) {
  // A cublasComputeType_t, or in older code a cudaDataType.
  const auto number = [&](const void* at) -> double {
    if (compute == 64 || compute == 65 || compute == CUDA_R_16F) return float(*static_cast<const __half*>(at));
    if (compute == 72 || compute == 73 || compute == CUDA_R_32I) return *static_cast<const int*>(at);
    return c_type == CUDA_R_64F ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
  };
  call("cublasGemm", {Arg{address_of(a), a_type, m, k, lda, a_stride, transpose_a != 0},
                      Arg{address_of(b), b_type, k, n, ldb, b_stride, transpose_b != 0},
                      Arg{address_of(c), c_type, m, n, ldc, c_stride, false}, batch, number(alpha), number(beta)});
  return 0;
}

int cublasGemmEx(void*, int transpose_a, int transpose_b, int m, int n, int k, const void* alpha, const void* a,
                 int a_type, int lda, const void* b, int b_type, int ldb, const void* beta, void* c, int c_type,
                 int ldc, int compute, int) {
  return cublasGemmStridedBatchedEx(nullptr, transpose_a, transpose_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type,
                                    ldb, 0, beta, c, c_type, ldc, 0, 1, compute, 0);
}

#define KILN_BLAS(letter, gemm, T, type)                                                                               \
  int cublas##letter##gemmStridedBatched(void*, int transpose_a, int transpose_b, int m, int n, int k, const T* alpha, \
                                         const T* a, int lda, long long a_stride, const T* b, int ldb,                 \
                                         long long b_stride, const T* beta, T* c, int ldc, long long c_stride,         \
                                         int batch) {                                                                  \
    return cublasGemmStridedBatchedEx(nullptr, transpose_a, transpose_b, m, n, k, alpha, a, type, lda, a_stride, b,    \
                                      type, ldb, b_stride, beta, c, type, ldc, c_stride, batch, type, 0);              \
  }                                                                                                                    \
  int gemm(void*, int transpose_a, int transpose_b, int m, int n, int k, const T* alpha, const T* a, int lda,          \
           const T* b, int ldb, const T* beta, T* c, int ldc) {                                                        \
    return cublasGemmEx(nullptr, transpose_a, transpose_b, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c, type,  \
                        ldc, type, 0);                                                                                 \
  }                                                                                                                    \
  int cublas##letter##gemv_v2(void*, int transpose, int m, int n, const T* alpha, const T* a, int lda, const T* x,     \
                              int x_step, const T* beta, T* y, int y_step) {                                           \
    return gemm(nullptr, 0, !transpose, 1, transpose ? n : m, transpose ? m : n, alpha, x, x_step, a, lda, beta, y,    \
                y_step);                                                                                               \
  }                                                                                                                    \
  int cublas##letter##ger_v2(void*, int m, int n, const T* alpha, const T* x, int x_step, const T* y, int y_step,      \
                             T* a, int lda) {                                                                          \
    const T one = 1;                                                                                                   \
    return gemm(nullptr, 1, 0, m, n, 1, alpha, x, x_step, y, y_step, &one, a, lda);                                    \
  }
KILN_BLAS(S, cublasSgemm_v2, float, CUDA_R_32F)
KILN_BLAS(D, cublasDgemm_v2, double, CUDA_R_64F)
KILN_BLAS(H, cublasHgemm, __half, CUDA_R_16F)

}  // extern "C"

// These are defined by their symbols alone, since their parameters differ between toolkits or do not matter.
#define KILN_SYMBOL(name, parameters)    \
  int kiln_##name parameters asm(#name); \
  int kiln_##name parameters
#define KILN_FINDS_DRIVER_FUNCTION(name, ...)                                            \
  KILN_SYMBOL(name, (const char* symbol, void** function, __VA_ARGS__, int* status)) {   \
    if ((*function = dlsym(RTLD_DEFAULT, symbol)) == nullptr) stop("missing", {symbol}); \
    if (status != nullptr) *status = 0;                                                  \
    return 0;                                                                            \
  }
KILN_FINDS_DRIVER_FUNCTION(cudaGetDriverEntryPoint, long)
KILN_FINDS_DRIVER_FUNCTION(cudaGetDriverEntryPointByVersion, int, long)
KILN_FINDS_DRIVER_FUNCTION(cuGetProcAddress_v2, int, long)

// Kiln owns the memory, the stream and the clock, and reports a failed launch itself.
#define KILN_DOES_NOTHING(name) \
  KILN_SYMBOL(name, ()) { return 0; }
#define KILN_MAKES_HANDLE(name) \
  KILN_SYMBOL(name, (long* handle)) { return *handle = 8, 0; }
KILN_SYMBOL(cudaEventElapsedTime, (float* milliseconds)) { return *milliseconds = 1, 0; }
KILN_MAKES_HANDLE(cudaStreamCreate)
KILN_MAKES_HANDLE(cudaStreamCreateWithFlags)
KILN_MAKES_HANDLE(cudaStreamCreateWithPriority)
KILN_MAKES_HANDLE(cudaEventCreate)
KILN_MAKES_HANDLE(cudaEventCreateWithFlags)
KILN_DOES_NOTHING(cudaGetLastError)
KILN_DOES_NOTHING(cudaPeekAtLastError)
KILN_DOES_NOTHING(cudaDeviceSynchronize)
KILN_DOES_NOTHING(cudaSetDevice)
KILN_DOES_NOTHING(cudaFree)
KILN_DOES_NOTHING(cudaFreeAsync)
KILN_DOES_NOTHING(cudaFreeHost)
KILN_DOES_NOTHING(cudaStreamSynchronize)
KILN_DOES_NOTHING(cudaStreamDestroy)
KILN_DOES_NOTHING(cudaStreamWaitEvent)
KILN_DOES_NOTHING(cudaStreamSetAttribute)
KILN_DOES_NOTHING(cudaEventRecord)
KILN_DOES_NOTHING(cudaEventSynchronize)
KILN_DOES_NOTHING(cudaEventDestroy)
KILN_DOES_NOTHING(cudaFuncSetCacheConfig)
KILN_DOES_NOTHING(cudaDeviceSetCacheConfig)
KILN_DOES_NOTHING(cudaDeviceSetLimit)
KILN_DOES_NOTHING(cuInit)
KILN_DOES_NOTHING(cublasDestroy_v2)
KILN_DOES_NOTHING(cublasSetStream_v2)
KILN_DOES_NOTHING(cublasSetMathMode)
KILN_DOES_NOTHING(cublasSetWorkspace_v2)

// cuRAND's header names these in host code that is never called.
extern "C" const dim3 blockDim{};
extern "C" const uint3 threadIdx{};
