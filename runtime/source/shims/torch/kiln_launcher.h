// What a launcher is compiled against, in place of PyTorch and nvcc. It is precompiled.
//
// Nothing here knows what a tensor operation means: each sends its name and arguments to Kiln, and gets the result.
// Whatever need not be a template is defined in the runner, which is compiled once.
#pragma once

#define KILN_LAUNCHER 1

// The special functions would be instantiated again in every compile.
#define _GLIBCXX_BITS_SPECFUN_H

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <typeinfo>
#include <vector>

#include <cuda.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>
// Without optimisation, g++ would generate code for each of these headers' static functions, used or not.
#pragma GCC push_options
#pragma GCC optimize("O1")
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#pragma GCC pop_options

#include <kiln_protocol.h>
#include <kiln_torch.h>

// Each of these needs those before it.
#include <kiln_values.h>

#include <kiln_operations.h>

#include <kiln_tensor.h>

#include <kiln_cuda.h>
#include <kiln_exports.h>
#include <kiln_functional.h>
#include <kiln_macros.h>

#include <kiln_cub.h>
