#pragma once

#include_next <cuda_bf16.h>
#include <cuda_fp16.h>

KILN_NARROW(__nv_bfloat16, __nv_bfloat162, bfloat16)
