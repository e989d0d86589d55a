#include "support/clocked_engine.hpp"

namespace kiln::test {
namespace {

struct Readings {
  Clock clock;
  double now_us = 0;
  bool lost = false;

  std::unique_ptr<Operation> charge(std::shared_ptr<Operation> operation, double microseconds) {
    return make_operation([this, operation = std::move(operation), microseconds](const Stream& stream) {
      now_us += microseconds;
      const auto failure = attempt([&] { operation->enqueue(stream); });
      if (!failure) return;
      lost = clock.faults_are_fatal;
      throw Error(*failure);
    });
  }
};

class ClockedKernel final : public Kernel {
 public:
  ClockedKernel(std::unique_ptr<Kernel> inner, Readings& readings) : inner_(std::move(inner)), readings_(readings) {}

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<std::byte> arguments,
                                     Regions regions) override {
    const int excess = std::abs(static_cast<int>(geometry.block.x) - readings_.clock.best_block);
    return readings_.charge(inner_->prepare(geometry, std::move(arguments), regions), 10 + excess);
  }
  void launch(const Geometry& geometry, std::span<std::byte> arguments, const Stream& stream) override {
    inner_->launch(geometry, arguments, stream);
  }
  Region symbol(size_t index) override { return inner_->symbol(index); }

 private:
  std::unique_ptr<Kernel> inner_;
  Readings& readings_;
};

class ClockedTimer final : public Timer {
 public:
  ClockedTimer(std::function<void(const Stream&)> work, Readings& readings)
      : work_(std::move(work)), readings_(readings) {}

  double time_once(bool clear_l2, const Stream& stream) override {
    readings_.now_us = clear_l2 ? 100 : 0;
    work_(stream);
    return readings_.now_us;
  }
  [[nodiscard]] std::optional<int64_t> graph_nodes() const override { return std::nullopt; }

 private:
  std::function<void(const Stream&)> work_;
  Readings& readings_;
};

class ClockedDevice final : public Device {
 public:
  explicit ClockedDevice(const Clock& clock) : readings_{clock} {
    info_.id = "clocked";
    info_.name = clock.name;
    info_.uuid = clock.uuid;
    info_.target.sm_count = clock.sm_count;
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] int64_t free_bytes() const override { return host_->free_bytes(); }
  [[nodiscard]] std::unique_ptr<Device> sibling() const override { return host_->sibling(); }
  Buffer allocate(int64_t bytes) override { return host_->allocate(bytes); }
  void write(Address to, const void* from, int64_t bytes) override { host_->write(to, from, bytes); }
  void read(void* to, Address from, int64_t bytes) override { host_->read(to, from, bytes); }
  void copy(Address to, Address from, int64_t bytes, const Stream& stream) override {
    readings_.now_us += 4;
    host_->copy(to, from, bytes, stream);
  }
  void fill(Address to, uint8_t byte, int64_t bytes, const Stream& stream) override {
    host_->fill(to, byte, bytes, stream);
  }
  std::unique_ptr<Kernel> load(const BuiltKernel& built) override {
    return std::make_unique<ClockedKernel>(host_->load(built), readings_);
  }
  std::unique_ptr<Operation> prepare(const LibraryCall& call, Regions regions) override {
    return readings_.charge(host_->prepare(call, regions), std::holds_alternative<Gemm>(call) ? 1 : 0);
  }
  void wait(const Stream& stream) override { host_->wait(stream); }
  [[nodiscard]] bool is_lost() const override { return readings_.lost; }
  [[nodiscard]] bool can_time() const override { return true; }
  [[nodiscard]] std::optional<Peaks> peaks() const override { return readings_.clock.peaks; }
  std::unique_ptr<Timer> make_timer(std::function<void(const Stream&)> work, bool) override {
    return std::make_unique<ClockedTimer>(std::move(work), readings_);
  }

 private:
  std::unique_ptr<Device> host_ = open_device("host");
  DeviceInfo info_ = host_->info();
  Readings readings_;
};

}  // namespace

ClockedEngine::ClockedEngine(const Sandbox& box, const Clock& clock, const Progress& progress)
    : spec_(box.path("spec.yaml")),
      pool_({built_path("kiln"), compile_worker_command}),
      engine_(pool_, {box.path("cache")}, progress ? progress : [](const std::string&, std::optional<double>) {}) {
  engine_.add_device(std::make_unique<ClockedDevice>(clock));
}

std::string tunable_spec(std::string_view blocks, std::string_view mistake, std::string_view default_block) {
  return kiln::format(R"(name: doubling
dims: {{N: 300}}
inputs: {{x: [N]}}
outputs: {{out: [N]}}
work: {{flops: 1000 * N}}
reference: {{steps: [{{map: out(i), code: "return 2 * x(i);"}}]}}
variants:
  tuned:
    params: {{BLOCK: "{}"}}
    tune: {{BLOCK: [{}]}}
    when: BLOCK <= 8 * N
    steps: &steps
      - kernel: k
        grid: [(N + BLOCK - 1) / BLOCK]
        block: [BLOCK]
        args: [x, out, N]
        code: |
          __global__ void k(const float* x, float* out, int n) {{
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i >= n) return;
            out[i] = 2 * x[i];
            {}
          }}
  plain:
    params: {{BLOCK: 8}}
    steps: *steps
baseline: plain
)",
                      default_block, blocks, mistake);
}

}  // namespace kiln::test
