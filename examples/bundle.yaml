# A made-up run with all of its parts. No digest is written here: `kistore add` fills them in.
operation:
  apiVersion: kernelindex.dev/v1alpha1
  kind: OperationSpec
  metadata: {name: example-scale, title: Scale a vector (made up)}
  spec:
    family: elementwise
    axes:
      n: {role: variable, type: integer}
    inputs:
      - {name: x, tensor: {shape: [n], dtype: bf16}}
    outputs:
      - {name: y, tensor: {shape: [n], dtype: bf16}}
    semantics: {expression: y = 2 * x, mutation: none, determinism: deterministic}
workload:
  apiVersion: kernelindex.dev/v1alpha1
  kind: WorkloadCase
  spec:
    axes: {n: 1048576}
    tensors:
      x: {shape: [1048576], dtype: bf16}
    correctness: {comparator: allclose, maxAbsoluteError: 1e-3}
implementation:
  apiVersion: kernelindex.dev/v1alpha1
  kind: ImplementationRevision
  metadata: {name: example-scale-triton}
  spec:
    projectRevision: {repository: "https://example.org/kernels", version: "1.0"}
    callable: {language: triton, symbol: scale}
    support: {hardwareArchitectures: [sm_90], dtypes: [bf16]}
    licensing: {declared: MIT}
protocol:
  apiVersion: kernelindex.dev/v1alpha1
  kind: BenchmarkProtocol
  spec:
    harness: {name: bench.py}
    measurement: {timer: cuda_events, warmupIterations: 25, primaryStatistic: median}
environment:
  apiVersion: kernelindex.dev/v1alpha1
  kind: ExecutionEnvironment
  spec:
    hardware: {vendor: nvidia, product: NVIDIA H100, architecture: sm_90}
    software: {cudaToolkit: "12.8"}
run:
  apiVersion: kernelindex.dev/v1alpha1
  kind: BenchmarkRun
  metadata: {name: example-run}
  spec:
    status: passed
    observedAt: 2026-08-01T12:00:00Z
    correctness: {comparator: allclose, maximumAbsoluteError: 0}
    timing:
      primaryStatistic: median
      samples: 200
      latencyNs: {median: 8.12 us, confidence95: [8.09 us, 8.15 us]}
