// Which of a source's functions is called, and what each of its parameters is given.
#pragma once

#include "trace/launcher.hpp"
#include "trace/recorder.hpp"

namespace kiln {

struct LauncherParameter {
  std::string name;  ///< empty if the source does not show it
  std::string kind;  ///< as in kiln_exports.h
  Datum fallback;
  std::string keyword;  ///< what Python calls it

  [[nodiscard]] bool takes_tensor() const { return kind == "tensor" || kind == "optional tensor" || kind == "pointer"; }
};

struct OfferedFunction {
  std::string name;
  int64_t position = 0;
  Location where;
  std::vector<LauncherParameter> parameters;
};

struct LauncherBinding {
  int64_t function = 0;  ///< its position among those that the launcher offers
  std::string name;
  Location where;
  std::vector<Datum> arguments;
  std::string text;  ///< "forward(x, out, n = N)"
};

/// `offered` is the launcher's own list of its functions. With no name, there must be an obvious choice.
OfferedFunction choose_launcher(const BuiltLauncher& launcher, const Datum& offered, const std::string& name);

LauncherBinding bind_launcher(const LauncherCall& call, const OfferedFunction& function);

}  // namespace kiln
