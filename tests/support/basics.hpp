// What all tests share. It has none of the runtime's headers, whose names the public ones use too.
#pragma once

#include <doctest/doctest.h>

#include <optional>
#include <ostream>
#include <string>

namespace kiln::test {

/// A file of the source tree: the current folder's if it is one, so that tests built elsewhere still find theirs.
std::string source_path(const std::string& relative);

/// A file beside the test program.
std::string built_path(const std::string& name);

bool has_gpu();
/// Whether the first GPU is an sm_90, the only kind that has wgmma.
bool has_hopper();
/// Whether the toolkit is CUDA 13 or later. NVRTC cannot take the CUB and CuTe that go with 12.4, and lacks some
/// intrinsics.
bool has_recent_toolkit();

/// One of the toolkit's libraries: "cudart".
std::string toolkit_library(const std::string& name);

/// Sets a variable of this process for a scope, in which no other thread may be running at the start or the end.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> before_;
};

}  // namespace kiln::test

#define CHECK_HAS(text, part)                                       \
  do {                                                              \
    const std::string whole_text(text); /* NOLINT(performance-*) */ \
    INFO(whole_text);                                               \
    CHECK(whole_text.find(part) != std::string::npos);              \
  } while (false)

#define GPU_TEST_CASE(name) \
  TEST_CASE(name " (GPU)" * doctest::test_suite("gpu") * doctest::skip(!kiln::test::has_gpu()))

/// For a test that may read the counters, since CUPTI can fail while another tool is attached to the GPU.
/// `tools/run-tests` runs nothing beside it.
#define LONE_GPU_TEST_CASE(name) \
  TEST_CASE(name " (GPU, alone)" * doctest::test_suite("gpu") * doctest::skip(!kiln::test::has_gpu()))

#define HOPPER_TEST_CASE(name) \
  TEST_CASE(name " (GPU)" * doctest::test_suite("gpu") * doctest::skip(!kiln::test::has_hopper()))

#define KILN_ON_BOTH_DEVICES(name, function, gpu_test_case) \
  static void function(const std::string& device);          \
  TEST_CASE(name " (host)") { function("host"); }           \
  gpu_test_case(name) { function("cuda:0"); }               \
  static void function(const std::string& device)

/// One body, which sees `device`, as a test on the host and as a test on the GPU.
#define DEVICE_TEST_CASE(name) KILN_ON_BOTH_DEVICES(name, DOCTEST_ANONYMOUS(on_device_), GPU_TEST_CASE)
#define LONE_DEVICE_TEST_CASE(name) KILN_ON_BOTH_DEVICES(name, DOCTEST_ANONYMOUS(on_device_), LONE_GPU_TEST_CASE)
#define HOPPER_DEVICE_TEST_CASE(name) KILN_ON_BOTH_DEVICES(name, DOCTEST_ANONYMOUS(on_device_), HOPPER_TEST_CASE)
