// Asynchronous copies. Between the start and the landing, the destination holds poison.
#pragma once

#include "device/host/ptx/machine.hpp"

namespace kiln::ptx {

void start_transfer(Warp& warp, uint32_t lane, const Transfer& transfer);
/// Starts transfers whose bytes an mbarrier counts.
void start_counted(Warp& warp, uint32_t lane, std::vector<Transfer> transfers, Address mbarrier);
/// Lands what these lanes started before the work with this serial number.
void land_earlier(Warp& warp, AsyncGroups& groups, Lanes lanes, uint64_t serial);
/// Lands each lane's groups but for its `newest`.
void land_groups(Warp& warp, AsyncGroups& groups, Lanes lanes, int64_t newest);

}  // namespace kiln::ptx
