// Values as bytes, between a coordinator and its executors. Both are the same build, and nothing is kept, so the form
// has no version. A plain struct needs no code: all its members go.
#pragma once

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <filesystem>
#include <spanstream>
#include <sstream>

#include "iceberg/scan.h"
#include "jobs/task.h"

namespace cereal {

template <class Archive, class Struct>
  requires std::is_class_v<Struct> && std::is_aggregate_v<Struct> && (!std::is_empty_v<Struct>)
void serialize(Archive& archive, Struct& value) {
  boost::pfr::for_each_field(value, [&](auto& member) { archive(member); });
}

template <class Archive>
void serialize(Archive& archive, freshet::jobs::TaskInput& input) {
  archive(static_cast<freshet::connectors::Input&>(input), input.first_sequence, input.sequence_count);
}

// The keys stay behind. `find_equality_deletes` finds them again.
template <class Archive>
void serialize(Archive& archive, freshet::iceberg::EqualityDeletes& deletes) {
  archive(deletes.last_sequence_number);
}

template <class Archive>
void serialize(Archive& archive, freshet::Int128& number) {
  archive(binary_data(&number, sizeof number));
}

template <class Archive>
void serialize(Archive& archive, std::filesystem::path& path) {
  std::string text = path;
  archive(text);
  if constexpr (Archive::is_loading::value) path = text;
}

}  // namespace cereal

namespace freshet::jobs {

template <class Value>
std::string to_wire(const Value& value) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive archive(bytes);
  archive(value);
  return std::move(bytes).str();
}

template <class Value>
Value from_wire(std::string_view bytes) {
  std::ispanstream stream(bytes);
  cereal::BinaryInputArchive archive(stream);
  Value value{};
  archive(value);
  return value;
}

}  // namespace freshet::jobs
