// How Kiln learns a kernel's parameter types and their layout: from the compiler, as the mangled name of a variable
// template that is instantiated on them. That works for `extern "C"` kernels too, and needs no C++ parser.
#pragma once

#include "compile/compiler.hpp"

namespace kiln {

/// In every line of the probe that can repeat an error in the kernel's name.
inline constexpr std::string_view probe_name = "kiln_signature";

/// Source to put after the job's own.
std::string probe_source(const CompileJob& job);

/// Expressions for the kernel, the probe, and each of the job's symbols.
std::vector<std::string> probe_expressions(const CompileJob& job);

/// Fills in a binary's entry, signature, members and symbols from the mangled names of those expressions.
void read_probe(const CompileJob& job, const std::vector<std::string>& mangled, Binary& binary);

}  // namespace kiln
