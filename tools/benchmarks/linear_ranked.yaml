# The kernels that cuBLASLt ranks after its first choice.
problem: linear
variants:
  second: {steps: [linear: {x: x, w: w, y: y, algorithm: 1}]}
  third: {steps: [linear: {x: x, w: w, y: y, algorithm: 2}]}
  fourth: {steps: [linear: {x: x, w: w, y: y, algorithm: 3}]}
  fifth: {steps: [linear: {x: x, w: w, y: y, algorithm: 4}]}
  sixth: {steps: [linear: {x: x, w: w, y: y, algorithm: 5}]}
  seventh: {steps: [linear: {x: x, w: w, y: y, algorithm: 6}]}
  eighth: {steps: [linear: {x: x, w: w, y: y, algorithm: 7}]}
