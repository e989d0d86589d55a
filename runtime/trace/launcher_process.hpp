#pragma once

#include "os/channel.hpp"
#include "os/process.hpp"
#include "trace/launcher.hpp"
#include "trace/recorder.hpp"

namespace kiln {

struct LauncherRequest {
  std::string name;
  Datum arguments;
};

/// A launcher that is running, confined, in a child. Nothing that it sends is trusted.
class LauncherProcess {
 public:
  LauncherProcess(const BuiltLauncher& launcher, Recorder& recorder, const Limits& limits);

  /// Its next call, whose line becomes the recorder's. Fails with the reason if it ends in any other way.
  LauncherRequest receive();
  void reply(const Datum& result);

  /// What it has written to its standard output and error.
  [[nodiscard]] std::string printed() const;

 private:
  LauncherProcess(const BuiltLauncher& launcher, Recorder& recorder, const Limits& limits,
                  std::pair<Channel, Channel> ends);

  kiln_launcher::TensorInfo describe(const Datum& tensor);
  std::string next_message();
  void fail_if_last(const LauncherRequest& request) const;

  const BuiltLauncher& launcher_;
  Recorder& recorder_;
  double seconds_;
  double seconds_used_ = 0;  ///< without Kiln's own work
  Descriptor program_;
  Descriptor printed_;
  Channel channel_;
  Child child_;
  std::vector<Datum> tensors_;  ///< by handle
};

}  // namespace kiln
