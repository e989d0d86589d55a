#pragma once

#include <string>
#include <vector>
#include "base/fields.hpp"
#include "spec/spec.hpp"

namespace kiln {

/// A job of any version, with its request still packed in the named form.
struct PackedJob {
  std::string command;
  std::string request;

  KILN_FIELDS(command, request)
};

struct PackedReply {
  std::string command;
  std::string result;
  bool lost_device = false;
  std::string printed;
  std::vector<Named<std::string>> outputs;

  KILN_FIELDS(command, result, lost_device, printed, outputs)
};

PackedJob read_job_v1(std::string_view bytes);
std::string write_job_v1(const PackedJob& job);
/// Version 1 does not name the command. It is `expected`, if the result is of its kind.
PackedReply read_reply_v1(std::string_view bytes, std::string_view expected);
std::string write_reply_v1(const PackedReply& reply);
/// To and from a DeviceInfo in the named form.
std::string read_device_v1(std::string_view bytes);
std::string write_device_v1(std::string_view device);

}  // namespace kiln
