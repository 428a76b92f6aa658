# The compiler of the fuzzers, with libFuzzer and the sanitizers' libraries; the symbolizer; and Python for the seeds.
channels: [conda-forge]
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-tools=22
  - python=3.12
