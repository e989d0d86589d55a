#include "device/device.hpp"

#include "base/text.hpp"
#include "device/cuda/cuda_device.hpp"
#include "device/host/host_device.hpp"

namespace kiln {
namespace {

class FunctionOperation final : public Operation {
 public:
  FunctionOperation(std::function<void(const Stream&)> function, int64_t bytes)
      : function_(std::move(function)), bytes_(bytes) {}

  void enqueue(const Stream& stream) override { function_(stream); }
  [[nodiscard]] int64_t workspace_bytes() const override { return bytes_; }

 private:
  std::function<void(const Stream&)> function_;
  int64_t bytes_;
};

}  // namespace

std::unique_ptr<Operation> make_operation(std::function<void(const Stream&)> enqueue, int64_t workspace_bytes) {
  return std::make_unique<FunctionOperation>(std::move(enqueue), workspace_bytes);
}

void Device::encode_tensor_map(const TensorMap&, Address, std::span<std::byte, tensor_map_bytes>) const {
  fail(Status::unsupported, {}, "this device has no tensor maps");
}

Counters Device::count(const std::function<void()>&, const std::function<void()>&, size_t) {
  fail(Status::unsupported, {}, "this device has none");
}

DeviceList list_devices() {
  DeviceList list;
  try {
    list.devices = list_cuda_devices();
  } catch (const Error& error) {
    list.why_no_gpu = error.what();
  }
  list.devices.push_back(host_device_info());
  return list;
}

std::unique_ptr<Device> open_device(const std::string& id, ContextUse use) {
  if (id == "host" || (id == "auto" && list_devices().devices.size() == 1)) return open_host_device();
  if (id == "auto" || id == "cuda") return open_cuda_device(std::nullopt, use);
  const auto ordinal = id.starts_with("cuda:") ? parse_integer(id.substr(5)) : std::nullopt;
  if (!ordinal || *ordinal < 0) reject({}, "'{}' is not a device; choose auto, host or cuda:N", id);
  return open_cuda_device(ordinal, use);
}

}  // namespace kiln
