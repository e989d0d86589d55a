// What device code can use of cuFFT's header.
#pragma once

#include <cuComplex.h>

#include <cmath>

using cufftReal = float;
using cufftDoubleReal = double;
using cufftComplex = cuComplex;
using cufftDoubleComplex = cuDoubleComplex;
