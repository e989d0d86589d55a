// A command that a service does on this machine's behalf.
#pragma once

#include "commands/job.hpp"
#include "select/request.hpp"

namespace kiln {

/// The service renders its answer, so that it and its clients need not be of one version.
struct RemoteAnswer {
  Status status = Status::ok;
  std::string json;
  std::map<std::string, std::string> rendered;  ///< text, error, printed, and the other forms that were asked for
  std::vector<KernelReport> kernels;            ///< only their names, and what was emitted
  std::vector<Named<std::string>> outputs;      ///< file name: bytes

  /// Adds to both the text and the JSON.
  void note(const std::string& text);
};

/// Sends the request's files with it. Fails if the service cannot be reached, or refuses.
RemoteAnswer ask_service(const std::string& url, Job job, const std::vector<std::string>& renderings);

}  // namespace kiln
