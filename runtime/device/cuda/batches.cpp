#include "device/cuda/batches.hpp"

namespace kiln {

cudaDataType library_type(DType dtype) {
  switch (dtype) {
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f32: return CUDA_R_32F;
    default: return CUDA_R_64F;
  }
}

int narrow(int64_t value) {
  if (value > INT32_MAX) fail(Status::unsupported, {}, "a library step cannot take an extent or stride of {}", value);
  return static_cast<int>(value);
}

std::shared_ptr<const Buffer> pointer_table(const Context& context, const Matrices& matrices, DType dtype,
                                            int64_t batch, Regions regions) {
  std::vector<Address> addresses(batch);
  for (int64_t i = 0; i < batch; ++i) addresses[i] = address_of(matrices, dtype, regions, i);
  const int64_t bytes = batch * int64_t{sizeof(Address)};
  auto table = std::make_shared<const Buffer>(context.allocate(bytes));
  context.write(table->get(), addresses.data(), bytes);
  return table;
}

}  // namespace kiln
