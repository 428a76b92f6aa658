// Gzip by ISA-L, which inflates much faster than zlib and picks its vector code at run time.
#pragma once

#include <arrow/util/compression.h>

#include <memory>

namespace freshet {

// Of one member.
std::shared_ptr<arrow::util::Decompressor> make_gzip_decompressor();

}  // namespace freshet
