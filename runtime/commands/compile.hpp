#pragma once

#include "commands/engine.hpp"
#include "commands/options.hpp"

namespace kiln {

/// Specialises and compiles. It needs no GPU, and opens none if it is told what to compile for.
struct CompileRequest : Request {
  static constexpr std::string_view name = "compile";
  using Result = CompileResult;

  std::string arch;
  std::string emit;
  std::optional<DeviceInfo> compile_for;  ///< a device that another process has open

  KILN_FIELDS_AFTER(Request, arch, emit, compile_for)
};

Options options_of(CompileRequest& request);
void perform(const CompileRequest& request, Engine& engine, CompileResult& result);

}  // namespace kiln
