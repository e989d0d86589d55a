// Which architecture a kernel is built for: the target's, or one that its options or its instructions ask for.
#pragma once

#include <span>

#include "source/unit.hpp"
#include "spec/target.hpp"

namespace kiln {

/// The most specific architecture in a step's options that the target can load. Fails as `unsupported` if they name
/// only others. An older architecture with no suffix stands for the target's own, as its PTX would under nvcc.
std::string choose_architecture(const KernelSource& source, std::span<const SourceFile> files, const Target& target);

/// The form of an architecture that has its own instructions too, if a failed compile's log shows that it needs them.
std::optional<std::string> architecture_needed(const std::string& arch, std::string_view log);

}  // namespace kiln
