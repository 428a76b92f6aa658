#include "connectors/mysql/event_stream.h"

#include <mariadb/mysql.h>
#include <zlib.h>
#include <zstd.h>

#include <charconv>

#include "base/ids.h"
#include "connectors/databases/database.h"
#include "connectors/mysql/wire.h"

namespace freshet::connectors::mysql {
namespace {

constexpr size_t kHeaderBytes = 19;
constexpr size_t kChecksumBytes = 4;
constexpr uint64_t kFirstOffset = 4;
constexpr uint64_t kMadeUpFlag = 0x20;
constexpr uint64_t kIgnorableFlag = 0x80;
// Heartbeats also make the server notice that a reader has gone.
constexpr std::chrono::nanoseconds kHeartbeatInterval = std::chrono::seconds(5);
// The server reads and checks a whole event, of up to 1 GB, before it sends any of it.
constexpr unsigned kPatienceSeconds = 60;

struct Header {
  explicit Header(Wire event)
      : seconds(event.number(4)),
        type(static_cast<EventType>(event.byte())),
        server(event.number(4)),
        size(event.number(4)),
        end(event.number(4)),
        flags(event.number(2)) {}

  uint32_t seconds;
  EventType type;
  uint32_t server;
  uint32_t size;
  uint32_t end;  // The lowest bits of an offset.
  uint16_t flags;
};

Event event_of(const Header& header, std::string_view whole) {
  return {.type = header.type,
          .time = Timestamp(std::chrono::seconds(header.seconds)),
          .is_ignorable = (header.flags & kIgnorableFlag) != 0,
          .body = whole.substr(kHeaderBytes)};
}

}  // namespace

uint64_t file_number(std::string_view file) {
  const std::string_view digits = file.substr(file.rfind('.') + 1);
  uint64_t number = 0;
  if (std::from_chars(digits.begin(), digits.end(), number).ec != std::errc()) raise_malformed();
  return number;
}

Inflater::Inflater(std::string_view body) : context_(nullptr, ZSTD_freeDCtx) {
  constexpr uint64_t kMethodField = 2;
  constexpr uint64_t kZstd = 0;
  constexpr uint64_t kStored = 255;
  Wire fields(body);
  uint64_t method = kZstd;
  while (const uint64_t field = fields.packed()) {
    Wire value(fields.packed_text());
    if (field == kMethodField) method = value.packed();
  }
  if (method != kZstd && method != kStored)
    refuse("Freshet does not know how MySQL compressed a transaction. Set binlog_transaction_compression = OFF.");
  if (method == kZstd) context_.reset(ZSTD_createDCtx());
  input_ = fields.rest();
}

std::string_view Inflater::next() {
  event_.clear();
  fill_to(kHeaderBytes);
  if (event_.empty()) return {};
  const size_t size = Header(Wire(event_)).size;
  if (size > kHeaderBytes) fill_to(size);
  if (event_.size() != size) raise_malformed();
  return event_;
}

// Or as far as the input goes.
void Inflater::fill_to(size_t size) {
  if (!context_) {
    const std::string_view more = input_.substr(0, size - event_.size());
    event_ += more;
    input_.remove_prefix(more.size());
    return;
  }
  // Memory is taken as bytes come, and not as they are announced.
  constexpr size_t kLeastGrowth = 64 << 10;
  ZSTD_outBuffer output{.pos = event_.size()};
  ZSTD_inBuffer input{input_.data(), input_.size(), 0};
  for (size_t progress = SIZE_MAX; output.pos < size && progress != output.pos + input.pos;) {
    progress = output.pos + input.pos;
    event_.resize(std::min(size, (2 * output.pos) + kLeastGrowth));
    output = {event_.data(), event_.size(), output.pos};
    if (ZSTD_isError(ZSTD_decompressStream(context_.get(), &output, &input)) != 0) raise_malformed();
  }
  input_.remove_prefix(input.pos);
  event_.resize(output.pos);
}

EventStream::EventStream(const Settings& settings, const std::string& stem, const LogPosition& from)
    : client_(settings, kPatienceSeconds) {
  // MySQL renamed these in 8.0.26. The first event has a checksum because of them, and the others as their file says.
  client_.run(
      std::format("SET @source_binlog_checksum = 'CRC32', @master_binlog_checksum = 'CRC32', "
                  "@source_heartbeat_period = {0}, @master_heartbeat_period = {0}",
                  kHeartbeatInterval.count()));
  std::string request;
  const auto add = [&](uint64_t number, size_t bytes) {
    request.append(reinterpret_cast<const char*>(&number), bytes);
  };
  // A huge transaction can take a file past the offsets that can be asked for.
  add(from.low > UINT32_MAX ? kFirstOffset : from.low, 4);
  add(0, 2);
  // The server drops any earlier reader with the same id. People give their replicas small ones.
  add(random_bits() | 1U << 31, 4);
  request += std::format("{}{:06}", stem, from.high);
  if (client_.raw()->methods->db_command(client_.raw(), COM_BINLOG_DUMP, request.data(), request.size(), 1, nullptr) !=
      0)
    client_.raise();
}

Event EventStream::next() {
  if (const std::string_view inner = inflater_ ? inflater_->next() : ""; !inner.empty()) {
    Event event = event_of(Header(Wire(inner)), inner);
    std::tie(event.start, event.end) = std::pair(start_, end_);
    return event;
  }
  inflater_.reset();
  const std::string_view whole = receive();
  const Header header{Wire(whole)};
  Event event = event_of(header, whole);
  if (event.type == EventType::long_heartbeat) event.type = EventType::heartbeat;
  if (event.type == EventType::format) {
    // It ends with the file's method, and room for a checksum whatever that is.
    has_checksums_ = whole[whole.size() - kChecksumBytes - 1] != 0;
  } else if (has_checksums_ && event.type != EventType::heartbeat) {
    strip_checksum(event, whole);
  }

  if (event.type == EventType::rotate) {
    Wire body(event.body);
    const uint64_t offset = body.number(8);
    start_ = end_ = {.high = file_number(body.rest()), .low = offset};
  } else if (event.type != EventType::heartbeat && header.end != 0 && (header.flags & kMadeUpFlag) == 0) {
    end_.low += header.end - static_cast<uint32_t>(end_.low);
    start_ = {.high = end_.high, .low = end_.low - header.size};
  }
  std::tie(event.start, event.end) = std::pair(start_, end_);
  if (event.type != EventType::compressed) return event;
  inflater_.emplace(event.body);
  return next();
}

std::string_view EventStream::receive() {
  const unsigned long size = mysql_net_read_packet(client_.raw());
  // Anything but a 0 before the event says that the server has ended the stream.
  if (size == packet_error || size == 0 || client_.raw()->net.read_pos[0] != 0) client_.raise();
  return {reinterpret_cast<const char*>(client_.raw()->net.read_pos) + 1, size - 1};
}

void EventStream::strip_checksum(Event& event, std::string_view whole) const {
  if (event.body.size() < kChecksumBytes) raise_malformed();
  event.body.remove_suffix(kChecksumBytes);
  const size_t covered = whole.size() - kChecksumBytes;
  if (crc32_z(0, reinterpret_cast<const Bytef*>(whole.data()), covered) != little_endian(whole.substr(covered))) {
    throw LogLost(std::format("The event at offset {} of MySQL's binlog file {} is damaged.", end_.low, end_.high));
  }
}

}  // namespace freshet::connectors::mysql
