// The messages of a stream: KPL aggregates, compression, CloudWatch Logs' envelopes and the schema registry's framing.
#include <array>

#include "../records.h"
#include "../stand_ins/peers.h"
#include "aws/encoding.h"
#include "connectors/kinesis/aggregate.h"
#include "connectors/streams/message_chunk.h"
#include "connectors/streams/schema_registry.h"

namespace freshet::fuzz {
namespace {

using connectors::Message;

std::string aggregate_of(std::string_view body) { return "\xF3\x89\x9A\xC2" + std::string(body) + aws::md5_of(body); }

std::vector<Message> unpacked(const std::string& aggregate) {
  std::vector<Message> messages;
  for (const auto& [key, data] : connectors::kinesis::unpack_aggregate(aggregate)) {
    require(data.begin() >= aggregate.data() && data.end() < &aggregate.back(), "A record lies within its aggregate.");
    messages.push_back({.payload = data, .key = key});
  }
  std::string damaged = aggregate;
  damaged[damaged.size() / 2] ^= 1;
  require(connectors::kinesis::unpack_aggregate(damaged).empty(), "A damaged aggregate is an ordinary record.");
  return messages;
}

Reading read_messages(const connectors::MessageFormat& format, std::span<const Message> messages) {
  const connectors::Slice slice;
  connectors::MessageChunk chunk(format, slice, 1, 64);
  for (const Message& message : messages) {
    const int64_t before = chunk.record_count();
    const auto refusal = refusal_of([&] { chunk.add(message); });
    require(!refusal || format.registry, "A bad message is a reject, and stops no job: " + refusal.value_or(""));
    if (refusal) return {.is_refused = true, .is_whole = false};
    const int64_t added = chunk.record_count() - before;
    require(added >= 1 && added <= most_records_in(message), "A message gives a record, and not too many.");
  }
  Reading reading;
  read_chunk(chunk, reading);
  return reading;
}

void check_messages(const connectors::MessageFormat& format, std::span<const Message> messages) {
  const Reading together = read_messages(format, messages);
  if (!together.is_whole || messages.size() < 2) return;
  std::string apart;
  for (const Message& message : messages) apart += read_messages(format, {&message, 1}).text();
  require_same(together.text(), apart, "A message gives the same records whatever comes before it.");
}

const Target kMessages([](Input input) {
  using enum ContentType;
  connectors::MessageFormat format{
      .read = {.content_type = input.one_of(std::array{automatic, json, csv, avro}),
               .compression = input.one_of(std::array{Compression::automatic, Compression::none, Compression::snappy,
                                                      Compression::snappy_unframed}),
               .split_root_array = input.flag(),
               .store_json_as_string = input.flag()}};
  const bool is_aggregate = input.flag();
  connectors::SchemaRegistry registry({.url = "registry"});
  if (input.flag()) {
    format.registry = &registry;
    registry_replies = {.to_id = input.part(), .to_subject = input.part()};
  }
  if (is_aggregate) return check_messages(format, unpacked(aggregate_of(input.rest())));
  std::vector<Message> messages;
  while (!input.empty()) {
    const std::string_view bytes = input.part();
    messages.push_back({.payload = bytes, .key = bytes.substr(0, 4), .headers = {{"h", bytes.substr(0, 4)}}});
  }
  check_messages(format, messages);
});

}  // namespace
}  // namespace freshet::fuzz
