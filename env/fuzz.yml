# The compiler of the fuzzers, with libFuzzer and the sanitizers' libraries, and the symbolizer.
channels: [conda-forge]
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-tools=22
