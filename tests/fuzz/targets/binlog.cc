// MySQL's binlog events, from their packets to typed values.
#include <zlib.h>

#include "../changes.h"
#include "../stand_ins/peers.h"
#include "../target.h"
#include "connectors/mysql/event_decoder.h"

namespace freshet::fuzz {
namespace {

namespace mysql = connectors::mysql;

// A part is an event's type and body, which get a right header and checksum; or a zero and then the whole event.
std::deque<std::string> events_in(Input input) {
  constexpr size_t kHeaderAndChecksumBytes = 23;
  std::deque<std::string> events;
  for (size_t end = 4; !input.empty();) {
    Input part(input.part());
    const uint8_t type = part.byte();
    std::string& event = events.emplace_back();
    const auto add = [&](uint64_t number, size_t bytes) { event.append(reinterpret_cast<char*>(&number), bytes); };
    if (type == 0) {
      event = part.rest();
      continue;
    }
    const size_t size = part.rest().size() + kHeaderAndChecksumBytes;
    add(1'767'601'800, 4);
    add(type, 1);
    add(1, 4);  // The server's id.
    add(size, 4);
    add(end += size, 4);
    add(0, 2);  // Flags.
    event += part.rest();
    add(crc32_z(0, reinterpret_cast<const Bytef*>(event.data()), event.size()), 4);
  }
  return events;
}

struct BinlogReader {
  explicit BinlogReader(connectors::LogPosition from)
      : decoder(from, [](const std::string& table) { return table != "s.unwanted"; }, charsets, true) {}

  mysql::KeptClient server{{}};
  mysql::Charsets charsets{server};
  mysql::EventStream stream{{}, "binlog.", {}};
  mysql::EventDecoder decoder;
};

const Target kBinlog([](Input input) {
  const mysql::EventDecoder::Followed followed = {{"s.t", {}}, {"s.u", {}}};
  check_log([&](connectors::LogPosition from) -> NextChanges {
    binlog_events = events_in(input);
    return [&, reader = std::make_shared<BinlogReader>(from)] {
      reader->decoder.decode(reader->stream.next(), followed);
      return reader->decoder.take();
    };
  });
});

}  // namespace
}  // namespace freshet::fuzz
