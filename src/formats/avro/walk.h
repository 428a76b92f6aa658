// Bounds a walk through one Avro value. A type may hold itself, and nulls and records take no bytes, so the end of the
// bytes alone would not stop it.
#pragma once

#include <cstdint>

#include "formats/avro/binary.h"

namespace freshet::avro {

class Walk {
 public:
  explicit Walk(const Decoder& in) : values_left_(kValuesInAnyWalk + (kValuesPerByte * in.remaining())) {}

  // Call it for each value. Throws `user` past the bounds.
  void step(int depth) {
    if (depth > kDeepest) refuse_damaged("its values are nested too deeply");
    if (values_left_-- == 0) refuse_damaged("it has too many values for its size");
  }

 private:
  static constexpr int kDeepest = 128;  // A union counts as a level.
  static constexpr uint64_t kValuesInAnyWalk = 100'000;
  static constexpr uint64_t kValuesPerByte = 16;

  uint64_t values_left_;
};

}  // namespace freshet::avro
