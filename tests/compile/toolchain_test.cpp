// nvcc, linking, architectures and precompiled headers.
#include "compile/toolchain.hpp"
#include "compile/architecture.hpp"
#include "compile/flags.hpp"
#include "support/daemons.hpp"

namespace kiln::test {
namespace {

constexpr std::string_view doubling_body = "out[i] = 2 * x[i];";

TEST_CASE("the most specific architecture that the target can load is built") {
  const auto built = [](const char* options, const char* target) {
    std::string arch;
    const std::string error =
        error_from([&] { arch = choose_architecture({.options = {options}}, {}, nominal_target(target)); });
    return arch.empty() ? error : arch;
  };
  CHECK(built("-gencode arch=compute_90a,code=sm_90a", "sm_90") == "sm_90a");
  CHECK(built("--generate-code=arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_90a,code=\"sm_90a\"",
              "sm_89") == "sm_89");
  CHECK(built("-arch sm_100f", "sm_103") == "sm_100f");
  CHECK(built("-gencode arch=compute_100f,code=sm_100f -gencode arch=compute_100a,code=sm_100a", "sm_100") ==
        "sm_100a");
  CHECK(built("-arch=native", "sm_86") == "sm_86");
  CHECK_HAS(built("-arch=sm_100f", "sm_120"), "which sm_120 cannot load");
  CHECK_HAS(built("--gpu-architecture=sm_90", "sm_80"), "which sm_80 cannot load");
}

DEVICE_TEST_CASE("nvcc builds a step that asks for it, under a key of its own") {
  Sandbox box(device);
  box.use_own_cache();
  // nvcc runs its tools through a shell.
  const std::string spec =
      doubling_spec("#ifndef __CUDACC_RTC__\nout[i] = TWO * x[i] + sizeof(TEXT) - 12;\n#endif",
                    "grid: 2, block: 128, compiler: nvcc, defines: {TWO: 2}, options: ['-DTEXT=\"$(touch it)\"']");
  const Outcome first = box.run_spec(spec);
  CHECK(first.verdict() == "ok");
  CHECK(first["kernels/0/compiler"] == "nvcc");
  CHECK(first.number("kernels/0/registers") > 0);
  CHECK(box.run("spec.yaml")["kernels/0/cache"] == "disk");
  CHECK(box.run("spec.yaml --compiler nvrtc")["status"] == "wrong_result");
  CHECK_HAS(box.run_spec(doubling_spec("out[i] = y;"), "--compiler nvcc").verdict(),
            "compile_error: spec.yaml:14: identifier \"y\" is undefined");
}

TEST_CASE("one of several overloads is named by its parameter types") {
  const Sandbox box;
  const std::string spec = doubling_spec(doubling_body, "grid: 2, block: 128", "__global__ void k(double*) {}");
  CHECK_HAS(box.run_spec(spec).verdict(), "may be followed by its parameter types");
  const std::string chosen = replace_all(spec, "kernel: k", "kernel: k(const T*, T*, int)");
  CHECK(box.run_spec(chosen).verdict() == "ok");
  CHECK(box.run_spec(chosen, "--compiler nvcc").verdict() == "ok");
}

TEST_CASE("NVRTC takes a launch from a kernel with no option, and the device side of cuRAND and cuFFT") {
  const Sandbox box;
  box.write("k.h",
            "#include <cufft.h>\n#include <curand.h>\n#include <curand_kernel.h>\n"
            "__global__ void child(cufftComplex* z, curandState* state) { z->x = curand_uniform(state); }\n");
  box.write("spec.yaml", doubling_spec("child<<<1, 1>>>(nullptr, nullptr);", "grid: 1, block: 1", "#include \"k.h\""));
  CHECK(box.kiln("compile spec.yaml --json --arch sm_90 --compiler nvrtc").verdict() == "ok");
}

TEST_CASE("the runtime's types, macros and textures need no header") {
  const Sandbox box;
  for (const char* use : {"cudaError_t status = cudaSuccess;", "float texel = tex1Dfetch<float>(0, 0);",
                          "surf1Dwrite(1, 0, 0, {});", "static_assert(CUDA_R_32F == 0);"}) {
    box.write("spec.yaml", doubling_spec(use));
    CHECK(box.kiln("compile spec.yaml --json --compiler nvrtc").verdict() == "ok");
  }
  box.write("k.h", "#ifndef cudaStreamDefault\n#error not as under nvcc\n#endif\n");
  box.write("spec.yaml", doubling_spec("", "grid: 1, block: 1", "#include \"k.h\""));
  CHECK(box.kiln("compile spec.yaml --json --compiler nvrtc").verdict() == "ok");
}

TEST_CASE("a flag is given once, and a macro as often as it is written") {
  CHECK(join(without_repeats({"-lineinfo", "-DA", "--generate-line-info", "-UA", "-std=c++20", "-DA", "--std=c++20",
                              "-Xptxas=-v", "-Xptxas=-O2"}),
             " ") == "--generate-line-info -DA -UA --std=c++20 -DA -Xptxas=-v -Xptxas=-O2");
  CHECK(join(without_repeats({"-G", "--fmad=true", "-I/a=b", "--device-debug", "-I/a=c", "-fmad=false"}), " ") ==
        "--device-debug -fmad=false -I/a=b -I/a=c");
}

TEST_CASE("a service confines nvcc as it does NVRTC") {
  Sandbox box;
  box.use_own_cache();
  box.write("planted", "hunter2 is here\n");
  const Service service(box);
  const auto run = [&](const std::string& options, std::string_view body) {
    return service.post("run", {{"spec", doubling_spec(body, "grid: 2, block: 128, compiler: nvcc" + options)}});
  };
  CHECK(run("", doubling_body).verdict() == "ok");
  const Outcome reading = run(", options: ['-DNAME=\"" + box.path("planted") + "\"']", "\n#include NAME\n");
  CHECK(reading["status"] == "compile_error");
  CHECK_FALSE(contains(reading.output, "hunter2"));
}

TEST_CASE("a Kiln that is killed while nvcc runs leaves no files") {
  Sandbox box;
  box.use_own_cache();
  box.variables.push_back("TMPDIR=" + box.path("tmp"));
  // Reading this pipe holds nvcc in the middle of its work.
  box.write("spec.yaml",
            doubling_spec("\n#include NAME\n",
                          "grid: 2, block: 128, compiler: nvcc, options: ['-DNAME=\"" + box.path("pipe") + "\"']"));
  const Outcome outcome = box.shell(R"(
    mkdir tmp; mkfifo pipe
    kiln compile spec.yaml --arch sm_90 &
    exec 3>pipe
    find tmp -name unit.cu | wc -l
    kill -9 $!
    until [[ -z $(ls -A tmp) ]]; do ((SECONDS < 120)); sleep 0.05; done; echo clean)");
  CHECK(outcome.output == "1\nclean\n");
}

DEVICE_TEST_CASE("libraries of each form are linked") {
  const Sandbox box(device);
  box.write("twice.cu", "__device__ float twice(float v) { return 2 * v; }\n");
  const std::string arch = box.run_spec(doubling_spec(doubling_body))["arch"].substr(3);
  REQUIRE(box.shell(kiln::format("nvcc={}/bin/nvcc; $nvcc -arch=sm_{} -rdc=true -ptx twice.cu; $nvcc -arch=sm_{} -dc "
                                 "twice.cu; ar rc twice.a twice.o;"
                                 "$nvcc -arch=lto_{} -dc -fatbin twice.cu",
                                 find_toolkit().root, arch, arch, arch))
              .code == 0);
  const auto linked = [&](const std::string& keys) {
    box.write("spec.yaml", doubling_spec("out[i] = twice(x[i]);", "grid: 2, block: 128, " + keys,
                                         "extern __device__ float twice(float);"));
    return (device == "host" ? box.kiln("compile spec.yaml --json --arch sm_" + arch) : box.run("spec.yaml")).verdict();
  };
  for (const char* keys : {"link: twice.ptx", "link: twice.a", "link: twice.fatbin",
                           "link: twice.fatbin, options: -dlto", "link: twice.cu, compiler: nvcc"}) {
    INFO(std::string(keys));
    CHECK(linked(keys) == "ok");
  }
  box.write("again.cu", "__device__ float twice(float v) { return v; }\n");
  CHECK_HAS(linked("link: [twice.cu, again.cu]"), "two of the linked sources define twice(float)");
  box.write("twice.cubin", "nonsense");
  CHECK_HAS(linked("link: twice.cubin"), "'twice.cubin' has no device code");
  box.write("twice.cu", "\n__device__ float twice(float v) { return w; }\n");
  CHECK_HAS(linked("link: twice.cu"), "twice.cu:2: identifier \"w\" is undefined");
}

TEST_CASE("precompiled headers are reused after an edit, and never when they are stale" *
          doctest::skip(!has_recent_toolkit())) {
  Toolchain toolchain(find_toolkit(), true);
  const auto compile = [&](int in_header, int in_kernel) {
    const CompileJob job{
        .arch = "sm_90",
        .name = "k",
        .files = {{"kiln.unit/main.cu",
                   kiln::format("#include \"kiln.unit/h.h\"\n__global__ void k(int* out) {{ *out = first + {}; }}\n",
                                in_kernel)},
                  {"kiln.unit/h.h",
                   kiln::format("constexpr int first = {};\n#warning parsed\n#include <cuda/std/cstdint>\n",
                                in_header)}},
        .system_headers = {"cuda/std/cstdint"},
        .keep_ptx = true};
    const Binary binary = toolchain.compile(job, ScratchFolder().path(), {}).binary;
    CHECK_HAS(binary.ptx, kiln::format(" {};", in_header + in_kernel));
    return contains(binary.log, "parsed");
  };
  CHECK(compile(1000, 1));
  CHECK_FALSE(compile(1000, 2));
  CHECK(compile(2000, 2));
  CHECK_FALSE(compile(1000, 3));
}

}  // namespace
}  // namespace kiln::test
