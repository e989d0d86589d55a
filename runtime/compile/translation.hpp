// What NVRTC and nvcc have in common: each turns one source of a job into code that may still have to be linked.
#pragma once

#include "compile/compiler.hpp"

namespace kiln {

enum class CodeForm {
  whole,        ///< a cubin that needs no linking
  relocatable,  ///< a cubin for the linker
  lto,          ///< for the linker to optimise with others
};

struct TranslationOrder {
  const CompileJob& job;
  std::string main;  ///< the file to start in
  CodeForm form = CodeForm::whole;

  /// If so, the probe comes after the source.
  [[nodiscard]] bool has_kernel() const { return main == job.files[0].name; }
};

struct Translation {
  std::string log;
  std::string code;                  ///< empty after a failure
  std::string ptx;                   ///< empty in the form `lto`
  std::vector<std::string> mangled;  ///< the probe's expressions
  bool may_need_nvcc = false;
};

}  // namespace kiln
