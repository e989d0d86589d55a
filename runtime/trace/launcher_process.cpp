#include "trace/launcher_process.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/text.hpp"
#include "os/elf.hpp"
#include "trace/tracer.hpp"

namespace kiln {
namespace {

constexpr int64_t launcher_memory_bytes = int64_t{2} << 30;
constexpr int64_t most_printed_bytes = 16 << 10;
constexpr int64_t most_message_bytes = 2 * Recorder::most_host_bytes;
constexpr size_t most_handles = 1 << 21;

std::string describe_signal(int64_t signal, uint64_t address) {
  if (signal == SIGFPE) return "divides an integer by zero";
  if (signal == SIGILL || signal == SIGTRAP)
    return "reaches a trap, or the end of a function that should return a value";
  if (signal == SIGABRT) return "aborts";
  // A processor may refuse an address before it looks it up, and then does not say which it was.
  if (kiln_launcher::is_device_address(address)) return "reads or writes device memory from the host";
  return address < 4096 ? "crashes on a null or invalid pointer" : "crashes on a bad pointer, or overflows its stack";
}

std::string describe_system_call(int64_t number) {
  if (number == SYS_openat || number == SYS_open) return "open a file";
  if (number == SYS_socket) return "open a socket";
  const bool starts = number == SYS_clone || number == SYS_clone3 || number == SYS_vfork || number == SYS_execve;
  return starts ? "start a process or a thread" : kiln::format("make the system call {}", number);
}

}  // namespace

LauncherProcess::LauncherProcess(const BuiltLauncher& launcher, Recorder& recorder, const Limits& limits)
    : LauncherProcess(launcher, recorder, limits, Channel::pair()) {}

LauncherProcess::LauncherProcess(const BuiltLauncher& launcher, Recorder& recorder, const Limits& limits,
                                 std::pair<Channel, Channel> ends)
    : launcher_(launcher),
      recorder_(recorder),
      seconds_(limits.launcher_seconds.value_or(10)),
      program_(memory_file(launcher.runner)),
      printed_(memory_file("")),
      channel_(std::move(ends.first)),
      child_(
          {.words = {kiln::format("/proc/self/fd/{}", program_.get())}, .variables = {"LD_BIND_NOW=", "LD_PRELOAD="}},
          ends.second.fd(), printed_.get(), printed_.get()) {
  reply(Datum::list({Datum::text(launcher.library), launcher_memory_bytes, most_printed_bytes}));
}

std::string LauncherProcess::printed() const {
  const InputFile file("the launcher's output", own_descriptor(fcntl(printed_.get(), F_DUPFD_CLOEXEC, 0)));
  return file.read(0, std::min(file.size(), most_printed_bytes));
}

kiln_launcher::TensorInfo LauncherProcess::describe(const Datum& tensor) {
  const View& view = tensor.view;
  require(view.shape.size() <= kiln_launcher::most_axes, "a tensor may have up to {} axes", kiln_launcher::most_axes);
  require(tensors_.size() < most_handles, "the launcher makes more than {} tensors and views", most_handles);
  kiln_launcher::TensorInfo info{.handle = std::ssize(tensors_),
                                 .scalar_type = scalar_type_of(view.dtype),
                                 .on_cpu = recorder_.is_on_cpu(view) ? 1 : 0,
                                 .storage = recorder_.address_of(view.tensor),
                                 .storage_bytes = recorder_.bytes_in(view.tensor),
                                 .offset = view.offset,
                                 .rank = std::ssize(view.shape)};
  std::ranges::copy(view.shape, info.sizes);
  std::ranges::copy(view.strides, info.strides);
  if (tensor.is_complex) {
    info.scalar_type += 3;  // from Float and Double to ComplexFloat and ComplexDouble
    info.offset /= 2;
    for (int64_t& stride : info.strides) stride /= 2;
  }
  tensors_.push_back(tensor);
  return info;
}

void LauncherProcess::reply(const Datum& result) {
  // If it has gone, `receive` says why.
  std::ignore =
      channel_.send(encode_datum(result, [&](const Datum& tensor) { return describe(tensor); }), Deadline(seconds_));
}

std::string LauncherProcess::next_message() {
  const Stopwatch watch;
  const Deadline deadline(seconds_ - seconds_used_);
  std::optional<std::string> message =
      deadline.passed() ? std::nullopt : channel_.receive(deadline, most_message_bytes);
  seconds_used_ += watch.seconds();
  if (message) return std::move(*message);
  if (deadline.passed()) {
    // It answers this with the line that it is at.
    kill(child_.pid(), SIGALRM);
    return channel_.receive(Deadline(1), most_message_bytes).value_or("");
  }
  const std::string output = printed();
  if (const size_t at = output.find("undefined symbol: "); at != std::string::npos) {
    const std::string name = demangle(std::string(trim(std::string_view(output).substr(at + 18))));
    fail(Status::unsupported, {}, "the launcher uses '{}', which neither its source nor Kiln defines{}", name,
         contains(name, "(") ? "; if the extension has several files, give one that includes them all" : "");
  }
  child_.kill();
  fail(Status::runtime_error, {}, "the launcher died ({})", describe_end(child_.wait()));
}

LauncherRequest LauncherProcess::receive() {
  const std::string bytes = next_message();
  const auto tensor_of = [&](int64_t handle) {
    require(handle >= 0 && handle < std::ssize(tensors_), "the launcher uses a damaged tensor");
    return tensors_[handle];
  };
  Datum message = bytes.empty() ? Datum{} : decode_datum(bytes, tensor_of);
  for (const Datum& address : message[1].items) {
    if (const auto place = launcher_.locate(address.integer())) {
      recorder_.where = *place;
      break;
    }
  }
  if (seconds_used_ >= seconds_) {
    fail(Status::timeout, {}, "the launcher was still running after {} s (--launcher-timeout)", seconds_);
  }
  LauncherRequest request{message[0].string(), message[2]};
  fail_if_last(request);
  return request;
}

void LauncherProcess::fail_if_last(const LauncherRequest& request) const {
  const auto& [name, given] = request;
  if (name == "refuse") fail(Status::unsupported, {}, "{}{}", refusal_prefix, trim(given[0].string()));
  if (name == "missing") fail(Status::unsupported, {}, "Kiln does not offer launchers {}", given[0].string());
  if (name == "unconfined")
    fail(Status::environment_error, {}, "a launcher cannot be confined here: {}", given[0].string());
  require(name != "out_of_memory", "the launcher needs more than its {} of memory",
          format_bytes(launcher_memory_bytes));
  if (name == "exit") require(false, "the launcher calls exit({})", given[0].integer());
  if (name == "signal") require(false, "the launcher {}", describe_signal(given[0].integer(), given[1].integer()));
  if (name == "system_call")
    require(false, "the launcher tries to {}, which it may not", describe_system_call(given[0].integer()));
  if (name == "unlaunched") {
    fail(Status::compile_error, {}, "the kernel {} is called without <<<grid, block>>>",
         kernel_name_of(given[0].string()));
  }
}

}  // namespace kiln
