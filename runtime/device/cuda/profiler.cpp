#include "device/cuda/profiler.hpp"

#include "device/cuda/context.hpp"

// The header may be that of a newer toolkit on the same machine.
#if CUDA_VERSION >= 12060 && __has_include(<cupti_range_profiler.h>)

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include "device/cuda/metrics.hpp"
#include "os/files.hpp"
#include "os/toolkit.hpp"

/// Calls a function of CUPTI's with a struct of these fields, and gives that struct back. `P` names its type.
#define KILN_CUPTI(function, P, ...) \
  call(function, #function, CUpti_##P##_Params{.structSize = CUpti_##P##_Params_STRUCT_SIZE, __VA_ARGS__})

namespace kiln {
namespace {

/// A library step may launch thousands of kernels, whose first ones then stand for it.
constexpr size_t most_counted_kernels = 256;
constexpr int most_passes = 64;
/// One reading of a short kernel strays by a tenth.
constexpr size_t most_readings = 15;
constexpr double reading_seconds = 2;

SharedLibrary open_cupti() {
  const std::string path = find_cuda_library("cupti", CUDA_VERSION / 1000);
  // CUPTI opens these by name, which fails outside the loader's path unless they are already loaded.
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) {
    attempt([&] { SharedLibrary(path_in(folder_of(path), name)); });
  }
  return SharedLibrary(path);
}

}  // namespace

struct Profiler::Api {
  SharedLibrary library = open_cupti();
  KILN_IMPORT(cuptiGetResultString);
  KILN_IMPORT(cuptiProfilerInitialize);
  KILN_IMPORT(cuptiDeviceGetChipName);
  KILN_IMPORT(cuptiProfilerGetCounterAvailability);
  KILN_IMPORT(cuptiProfilerHostInitialize);
  KILN_IMPORT(cuptiProfilerHostDeinitialize);
  KILN_IMPORT(cuptiProfilerHostGetMetricProperties);
  KILN_IMPORT(cuptiProfilerHostConfigAddMetrics);
  KILN_IMPORT(cuptiProfilerHostGetConfigImageSize);
  KILN_IMPORT(cuptiProfilerHostGetConfigImage);
  KILN_IMPORT(cuptiProfilerHostEvaluateToGpuValues);
  KILN_IMPORT(cuptiRangeProfilerEnable);
  KILN_IMPORT(cuptiRangeProfilerDisable);
  KILN_IMPORT(cuptiRangeProfilerGetCounterDataSize);
  KILN_IMPORT(cuptiRangeProfilerCounterDataImageInitialize);
  KILN_IMPORT(cuptiRangeProfilerSetConfig);
  KILN_IMPORT(cuptiRangeProfilerStart);
  KILN_IMPORT(cuptiRangeProfilerStop);
  KILN_IMPORT(cuptiRangeProfilerDecodeData);
  KILN_IMPORT(cuptiRangeProfilerGetCounterDataInfo);

  using Image = std::vector<uint8_t>;
  const std::vector<std::string> wanted = wanted_metrics();
  std::vector<const char*> metrics;  ///< those that this GPU has
  Image availability;
  Handle<CUpti_Profiler_Host_Object*> host;
  Image configuration;

  template <class Params>
  Params call(CUptiResult (*function)(Params*), const char* name, Params params) const {
    const CUptiResult result = function(&params);
    if (result == CUPTI_SUCCESS) return params;
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) {
      fail(Status::unsupported, {}, "only an administrator may read them here; see NVIDIA's ERR_NVGPUCTRPERM");
    }
    const char* text = "an unknown error";
    cuptiGetResultString(result, &text);
    fail(Status::unsupported, {}, "{} gave {}; is another profiler or a sanitizer using this GPU?", name, text);
  }

  void open(const Context& context) {
    KILN_CUPTI(cuptiProfilerInitialize, Profiler_Initialize);
    const char* chip =
        KILN_CUPTI(cuptiDeviceGetChipName, Device_GetChipName, .deviceIndex = static_cast<size_t>(context.device))
            .pChipName;
    availability.resize(
        KILN_CUPTI(cuptiProfilerGetCounterAvailability, Profiler_GetCounterAvailability, .ctx = context.raw())
            .counterAvailabilityImageSize);
    KILN_CUPTI(cuptiProfilerGetCounterAvailability, Profiler_GetCounterAvailability, .ctx = context.raw(),
               .counterAvailabilityImageSize = availability.size(), .pCounterAvailabilityImage = availability.data());
    configure(chip);
  }

  void configure(const char* chip) {
    const auto made = KILN_CUPTI(cuptiProfilerHostInitialize, Profiler_Host_Initialize,
                                 .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pChipName = chip,
                                 .pCounterAvailabilityImage = availability.empty() ? nullptr : availability.data());
    host = {made.pHostObject, [this](CUpti_Profiler_Host_Object* object) {
              attempt([&] {
                KILN_CUPTI(cuptiProfilerHostDeinitialize, Profiler_Host_Deinitialize, .pHostObject = object);
              });
            }};
    for (const std::string& metric : wanted) {
      const auto failure = attempt([&] {
        KILN_CUPTI(cuptiProfilerHostGetMetricProperties, Profiler_Host_GetMetricProperties, .pHostObject = host.get(),
                   .pMetricName = metric.c_str());
      });
      if (!failure) metrics.push_back(metric.c_str());
    }
    // In one call: metrics that are added apart share no pass, and after a refused call CUPTI refuses all others.
    KILN_CUPTI(cuptiProfilerHostConfigAddMetrics, Profiler_Host_ConfigAddMetrics, .pHostObject = host.get(),
               .ppMetricNames = metrics.data(), .numMetrics = metrics.size());
    configuration.resize(
        KILN_CUPTI(cuptiProfilerHostGetConfigImageSize, Profiler_Host_GetConfigImageSize, .pHostObject = host.get())
            .configImageSize);
    KILN_CUPTI(cuptiProfilerHostGetConfigImage, Profiler_Host_GetConfigImage, .pHostObject = host.get(),
               .configImageSize = configuration.size(), .pConfigImage = configuration.data());
  }

  Handle<CUpti_RangeProfiler_Object*> enable(Context& context) {
    const auto made = KILN_CUPTI(cuptiRangeProfilerEnable, RangeProfiler_Enable, .ctx = context.raw());
    return context.own(made.pRangeProfilerObject, [this](CUpti_RangeProfiler_Object* object) {
      attempt([&] { KILN_CUPTI(cuptiRangeProfilerDisable, RangeProfiler_Disable, .pRangeProfilerObject = object); });
    });
  }

  /// Each kernel is a range. Kiln replays the work itself, so that every pass finds the caches in the same state.
  Image collect(CUpti_RangeProfiler_Object* session, const std::function<void()>& before,
                const std::function<void()>& work) {
    Image data;
    data.resize(KILN_CUPTI(cuptiRangeProfilerGetCounterDataSize, RangeProfiler_GetCounterDataSize,
                           .pRangeProfilerObject = session, .pMetricNames = metrics.data(),
                           .numMetrics = metrics.size(), .maxNumOfRanges = most_counted_kernels,
                           .maxNumRangeTreeNodes = most_counted_kernels)
                    .counterDataSize);
    KILN_CUPTI(cuptiRangeProfilerCounterDataImageInitialize, RangeProfiler_CounterDataImage_Initialize,
               .pRangeProfilerObject = session, .counterDataSize = data.size(), .pCounterData = data.data());
    KILN_CUPTI(cuptiRangeProfilerSetConfig, RangeProfiler_SetConfig, .pRangeProfilerObject = session,
               .configSize = configuration.size(), .pConfig = configuration.data(), .counterDataImageSize = data.size(),
               .pCounterDataImage = data.data(), .range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay,
               .maxRangesPerPass = most_counted_kernels, .numNestingLevels = 1, .minNestingLevel = 1,
               .targetNestingLevel = 1);
    for (int pass = 0;; ++pass) {
      if (pass == most_passes) fail(Status::unsupported, {}, "CUPTI wanted more than {} passes", most_passes);
      before();
      KILN_CUPTI(cuptiRangeProfilerStart, RangeProfiler_Start, .pRangeProfilerObject = session);
      work();
      const auto stopped = KILN_CUPTI(cuptiRangeProfilerStop, RangeProfiler_Stop, .pRangeProfilerObject = session);
      if (stopped.isAllPassSubmitted != 0) break;
    }
    KILN_CUPTI(cuptiRangeProfilerDecodeData, RangeProfiler_DecodeData, .pRangeProfilerObject = session);
    return data;
  }

  std::vector<MetricValues> decode(const Image& data, size_t first) {
    const size_t ranges = KILN_CUPTI(cuptiRangeProfilerGetCounterDataInfo, RangeProfiler_GetCounterDataInfo,
                                     .pCounterDataImage = data.data(), .counterDataImageSize = data.size())
                              .numTotalRanges;
    std::vector<MetricValues> kernels;
    std::vector<double> values(metrics.size());
    for (size_t range = first; range < ranges; ++range) {
      KILN_CUPTI(cuptiProfilerHostEvaluateToGpuValues, Profiler_Host_EvaluateToGpuValues, .pHostObject = host.get(),
                 .pCounterDataImage = data.data(), .counterDataImageSize = data.size(), .rangeIndex = range,
                 .ppMetricNames = metrics.data(), .numMetrics = metrics.size(), .pMetricValues = values.data());
      MetricValues& kernel = kernels.emplace_back();
      for (size_t i = 0; i < metrics.size(); ++i) kernel[metrics[i]] = values[i];
    }
    return kernels;
  }
};

bool Profiler::is_built_in() { return true; }

std::vector<std::string> Profiler::metrics_on(const std::string& chip) {
  Api api;
  api.configure(chip.c_str());
  return {api.metrics.begin(), api.metrics.end()};
}

Profiler::Profiler(Context& context) : context_(context), api_(std::make_unique<Api>()) { api_->open(context); }

Counters Profiler::count(const std::function<void()>& before, const std::function<void()>& work,
                         size_t skipped_kernels) {
  const auto session = api_->enable(context_);
  const Deadline deadline(reading_seconds);
  std::vector<std::vector<MetricValues>> readings;
  while (readings.empty() || (readings.size() <= most_readings && !deadline.passed())) {
    readings.push_back(api_->decode(api_->collect(session.get(), before, work), skipped_kernels));
  }
  // A session's first pass finds the TLBs empty, which adds a tenth to a 3 us kernel. So the readings share a session,
  // and the first counts only if there was no time for another.
  if (readings.size() > 1) readings.erase(readings.begin());
  return combine_metrics(median_metrics(readings));
}

}  // namespace kiln

#else

namespace kiln {

struct Profiler::Api {};

bool Profiler::is_built_in() { return false; }

std::vector<std::string> Profiler::metrics_on(const std::string&) { return {}; }

Profiler::Profiler(Context& context) : context_(context) {
  fail(Status::unsupported, {}, "this Kiln was built without CUPTI's range profiler, which CUDA has had since 12.6.2");
}

Counters Profiler::count(const std::function<void()>&, const std::function<void()>&, size_t) { return {}; }

}  // namespace kiln

#endif

kiln::Profiler::~Profiler() = default;
