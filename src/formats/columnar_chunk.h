// A chunk whose file holds columns, which a consumer may take as they are and so spare them the tape.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>

#include "formats/reader.h"

namespace freshet {

class ColumnarChunk : public Chunk {
 public:
  // Gets some rows while `decode` runs, when its scratch has their heading and prototype but no records. Returns
  // whether it has taken them all. If not, they are decoded as usual.
  using Offer = std::function<bool(const arrow::RecordBatch&)>;

  void offer_to(Offer offer) { offer_ = std::move(offer); }

 protected:
  Offer offer_;
};

}  // namespace freshet
