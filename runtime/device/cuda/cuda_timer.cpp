#include "device/cuda/cuda_timer.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <tuple>

#include "base/quantile.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

/// Holds a stream back while it is alive, so that all of the work is queued before any of it starts and the host's cost
/// of launching stays out of the time. The hold gives up by itself, in case a library call waits on the stream.
class StreamBlocker {
 public:
  StreamBlocker(const Driver& driver, CUstream cu_stream) {
    auto shared = std::make_unique<Flag>(released_);
    driver.check(driver.cuLaunchHostFunc(cu_stream, wait_for_release, shared.get()), "holding the stream");
    std::ignore = shared.release();  // the callback owns it now
  }
  StreamBlocker(const StreamBlocker&) = delete;
  StreamBlocker& operator=(const StreamBlocker&) = delete;
  ~StreamBlocker() { *released_ = true; }

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;

  static void wait_for_release(void* data) {
    const std::unique_ptr<Flag> released(static_cast<Flag*>(data));
    for (const Deadline patience(0.05); !**released && !patience.passed();) std::this_thread::yield();
  }

  Flag released_ = std::make_shared<std::atomic<bool>>(false);
};

class CudaTimer final : public Timer {
 public:
  CudaTimer(Context& context, Address flush, std::function<void(const Stream&)> work, bool as_graph)
      : context_(context), driver_(context.driver), flush_(flush), work_(std::move(work)) {
    if (as_graph) capture();
  }

  double time_once(bool clear_l2, const Stream& stream) override {
    CUstream cu_stream = context_.cu_stream(stream);
    {
      std::optional<StreamBlocker> hold;
      if (!launches_block_) hold.emplace(driver_, cu_stream);
      if (clear_l2) context_.fill(flush_, 0, flush_bytes_, stream);
      driver_.check(driver_.cuEventRecord(start_.get(), cu_stream), "timing");
      if (graph_) {
        driver_.check(driver_.cuGraphLaunch(graph_.get(), cu_stream), "launching a graph");
      } else {
        work_(stream);
      }
      driver_.check(driver_.cuEventRecord(stop_.get(), cu_stream), "timing");
    }
    context_.wait(stream);
    float milliseconds = 0;
    driver_.check(driver_.cuEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "timing");
    return milliseconds * 1e3;
  }

  [[nodiscard]] std::optional<int64_t> graph_nodes() const override { return nodes_; }

 private:
  [[nodiscard]] Handle<CUevent> make_event() const {
    CUevent event = nullptr;
    driver_.check(driver_.cuEventCreate(&event, CU_EVENT_DEFAULT), "making an event");
    return context_.own(event, driver_.cuEventDestroy);
  }

  /// Leaves no graph if some step cannot be captured; the steps are then enqueued one by one.
  void capture() {
    driver_.check(driver_.cuStreamBeginCapture(context_.cu_stream(), CU_STREAM_CAPTURE_MODE_RELAXED),
                  "capturing a graph");
    bool whole = true;
    try {
      work_({});
    } catch (const Error&) {
      whole = false;
    }
    CUgraph graph = nullptr;
    if (driver_.cuStreamEndCapture(context_.cu_stream(), &graph) != CUDA_SUCCESS) return;
    const Handle<CUgraph> owner = context_.own(graph, driver_.cuGraphDestroy);
    CUgraphExec executable = nullptr;
    if (!whole || driver_.cuGraphInstantiateWithFlags(&executable, graph, 0) != CUDA_SUCCESS) return;
    graph_ = context_.own(executable, driver_.cuGraphExecDestroy);
    size_t nodes = 0;
    driver_.check(driver_.cuGraphGetNodes(graph, nullptr, &nodes), "reading a graph");
    nodes_ = nodes;
  }

  Context& context_;
  const Driver& driver_;
  Address flush_;
  int64_t flush_bytes_ = flush_bytes(context_);
  std::function<void(const Stream&)> work_;
  Handle<CUevent> start_ = make_event();
  Handle<CUevent> stop_ = make_event();
  bool launches_block_ = environment("CUDA_LAUNCH_BLOCKING").value_or("0") != "0";  ///< and would wait for a hold
  Handle<CUgraphExec> graph_;
  std::optional<int64_t> nodes_;
};

}  // namespace

int64_t flush_bytes(const Context& context) {
  return 2 * int64_t{context.driver.attribute(context.device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
}

std::unique_ptr<Timer> make_cuda_timer(Context& context, Address flush, std::function<void(const Stream&)> work,
                                       bool as_graph) {
  return std::make_unique<CudaTimer>(context, flush, std::move(work), as_graph);
}

size_t find_fastest(Context& context, Address flush, size_t count,
                    const std::function<void(size_t, const Stream&)>& work) {
  constexpr size_t most_samples = 7;
  constexpr double most_seconds = 0.02;
  constexpr double tie = 1.01;

  std::vector<std::unique_ptr<Timer>> timers;
  for (size_t i = 0; i < count; ++i) {
    work(i, {});
    // Not as a graph: a capture would take in what other threads put on the context's stream.
    timers.push_back(make_cuda_timer(context, flush, std::bind_front(work, i), false));
  }
  std::vector<std::vector<double>> samples(count);
  const Deadline deadline(most_seconds);
  do {
    for (size_t i = 0; i < count; ++i) samples[i].push_back(timers[i]->time_once(true, {}));
  } while (samples[0].size() < most_samples && !deadline.passed());

  std::vector<double> medians(count);
  std::ranges::transform(samples, medians.begin(), [](const auto& own) { return quantile(own, 0.5); });
  const double least = std::ranges::min(medians);
  return std::ranges::find_if(medians, [&](double median) { return median <= tie * least; }) - medians.begin();
}

}  // namespace kiln
