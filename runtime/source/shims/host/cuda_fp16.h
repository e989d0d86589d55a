#pragma once

#include_next <cuda_fp16.h>

#include "kiln_narrow.h"

KILN_NARROW(__half, __half2, half)
