#include "device/cuda/cuda_timer.hpp"

#include <atomic>
#include <thread>
#include <tuple>

namespace kiln {
namespace {

/// Holds a stream back while it is alive, so that all of the work is queued before any of it starts and the host's cost
/// of launching stays out of the time. The hold gives up by itself, in case a library call waits on the stream.
class Hold {
 public:
  Hold(const Driver& driver, CUstream stream) {
    auto shared = std::make_unique<Flag>(released_);
    driver.check(driver.cuLaunchHostFunc(stream, wait_for_release, shared.get()), "holding the stream");
    std::ignore = shared.release();  // the callback owns it now
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { *released_ = true; }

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
  CudaTimer(Context& context, Region flush, std::function<void(const Queue&)> work, bool as_graph)
      : context_(context), driver_(context.driver), flush_(std::move(flush)), work_(std::move(work)) {
    if (as_graph) capture();
  }

  double time_once(bool clear_l2, const Queue& queue) override {
    CUstream stream = context_.stream(queue);
    {
      const Hold hold(driver_, stream);
      if (clear_l2) driver_.check(driver_.cuMemsetD8Async(flush_.address, 0, flush_.bytes, stream), "clearing L2");
      driver_.check(driver_.cuEventRecord(start_.get(), stream), "timing");
      if (graph_) {
        driver_.check(driver_.cuGraphLaunch(graph_.get(), stream), "launching a graph");
      } else {
        work_(queue);
      }
      driver_.check(driver_.cuEventRecord(stop_.get(), stream), "timing");
    }
    context_.wait(queue);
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
    driver_.check(driver_.cuStreamBeginCapture(context_.stream(), CU_STREAM_CAPTURE_MODE_RELAXED), "capturing a graph");
    bool whole = true;
    try {
      work_({});
    } catch (const Error&) {
      whole = false;
    }
    CUgraph graph = nullptr;
    if (driver_.cuStreamEndCapture(context_.stream(), &graph) != CUDA_SUCCESS) return;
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
  Region flush_;
  std::function<void(const Queue&)> work_;
  Handle<CUevent> start_ = make_event();
  Handle<CUevent> stop_ = make_event();
  Handle<CUgraphExec> graph_;
  std::optional<int64_t> nodes_;
};

}  // namespace

std::unique_ptr<Timer> make_cuda_timer(Context& context, const Region& flush, std::function<void(const Queue&)> work,
                                       bool as_graph) {
  return std::make_unique<CudaTimer>(context, flush, std::move(work), as_graph);
}

}  // namespace kiln
