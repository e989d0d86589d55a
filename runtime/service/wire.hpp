// Jobs and replies as bytes, in the format of base/pack.hpp.
#pragma once

#include "service/job.hpp"

namespace kiln {

/// Raise this with any change to what is packed. A queue's keys include it, so that two versions never meet.
inline constexpr int wire_version = 1;

std::string pack_job(const Job& job);
std::string pack_reply(const Reply& reply);

/// These fail on bytes that are damaged, or that do not answer a job with this verb.
Job unpack_job(std::string_view bytes);
Reply unpack_reply(std::string_view bytes, Verb verb);

std::string pack_device(const DeviceInfo& device);
DeviceInfo unpack_device(std::string_view bytes);

}  // namespace kiln
