// Jobs and replies as bytes. Each is "KILNJOB" or "KILNRPL", the version in a byte, and then a struct in the named form
// of base/pack.hpp. A new field or command needs no new version. Version 1 had no such start: see wire_v1.cpp.
#pragma once

#include "service/executor.hpp"

namespace kiln {

inline constexpr int wire_version = 2;

/// Of a job or a reply.
int wire_version_of(std::string_view bytes);

/// Fails if the job says more than the version can.
std::string pack_job(const Job& job, int version = wire_version);
/// Fails on bytes that are damaged, or that ask for something that this release lacks.
Job unpack_job(std::string_view bytes);

std::string pack_reply(const Job& job, const Reply& reply, int version = wire_version);
/// Fails on bytes that are damaged, or that do not answer a job of this kind.
Reply unpack_reply(const Job& job, std::string_view bytes);

/// How a queue's worker announces itself. Workers of all releases share one list, so this stays at version 1.
std::string pack_device(const DeviceInfo& device);
DeviceInfo unpack_device(std::string_view bytes);

}  // namespace kiln
