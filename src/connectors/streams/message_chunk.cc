#include "connectors/streams/message_chunk.h"

#include <algorithm>
#include <span>

#include "base/byte_order_mark.h"
#include "base/error.h"
#include "base/text.h"
#include "connectors/streams/schema_registry.h"
#include "formats/avro/tape_decoder.h"
#include "formats/compression/detection.h"
#include "formats/json/framer.h"
#include "formats/json/json_writer.h"
#include "formats/json/record_parser.h"
#include "formats/limits.h"
#include "storage/memory_reader.h"

namespace freshet::connectors {
namespace {

constexpr int64_t kRecordsInAnyMessage = 4096;
constexpr size_t kDeliveredTokens = 64 << 10;
constexpr size_t kExpansionStep = 16 << 10;

std::unique_ptr<ByteStream> stream_of_copy(std::string_view bytes) {
  return stream_of(storage::memory_reader(std::string(bytes)));
}

// Readers speak of files.
std::string said_of_message(std::string problem) {
  for (const std::string_view advice : {" Write the whole file again.", " Upload it again."}) {
    if (problem.ends_with(advice)) problem.resize(problem.size() - advice.size());
  }
  constexpr std::string_view kFile = "he file";
  for (size_t at = problem.find(kFile); at != std::string::npos; at = problem.find(kFile, at))
    problem.replace(at, kFile.size(), "he message");
  return problem;
}

// With all that it points to. Returns its place on the tape.
uint32_t copy_whole(const Token& record, Tape& tape) {
  const auto root = static_cast<uint32_t>(tape.size());
  for (Token token : std::span(&record, record.span)) {
    token.key_data = tape.keep(token.key()).begin();
    if (token.kind == Kind::real) {
      token.set_digits(tape.keep(token.digits()));
    } else if (token.kind == Kind::string || token.kind == Kind::huge_number || token.kind == Kind::binary ||
               token.kind == Kind::decimal) {
      token.bytes = tape.keep(token.text()).begin();
    }
    tape.add(token.kind, {}) = token;
  }
  return root;
}

bool has_same_fields(const Token& a, const Token& b) {
  const auto outline = [](const Token& token) {
    return std::tuple(token.key(), token.kind, token.span, token.precision, token.scale);
  };
  return std::ranges::equal(std::span(&a, a.span), std::span(&b, b.span), {}, outline, outline);
}

const Token* member_named(const Token& record, std::string_view key, Kind kind) {
  for (const Token* member = record.first(); member != record.next(); member = member->next()) {
    if (member->key() == key) return member->kind == kind ? member : nullptr;
  }
  return nullptr;
}

std::string headers_as_json(const std::vector<Message::Header>& headers) {
  std::string json;
  for (const Message::Header& header : headers) {
    json += json.empty() ? '{' : ',';
    append_json_string(json, escape_invalid_utf8(header.name));
    json += ':';
    header.value ? append_json_string(json, escape_invalid_utf8(*header.value)) : void(json += "null");
  }
  return json + '}';
}

}  // namespace

int64_t most_records_in(const Message& message) {
  return kRecordsInAnyMessage + limits::kExpansionRatio * std::ssize(message.payload.value_or(""));
}

MessageChunk::MessageChunk(const MessageFormat& format, const Slice& slice, int64_t first_row, size_t expected_bytes)
    : format_(format),
      slice_(slice),
      first_row_(first_row),
      block_bytes_(expected_bytes),
      may_be_plain_(format.read.compression == Compression::automatic || format.read.compression == Compression::none),
      may_be_json_(format.read.encoding.empty() && (format.read.content_type == ContentType::automatic ||
                                                    format.read.content_type == ContentType::json)) {}

void MessageChunk::add(const Message& message) {
  open_envelope(message);
  std::string_view body = message.payload.value_or("");
  if (may_be_json_ && may_be_plain_ && add_plain_object(body)) return;

  const bool is_plain = body.empty() || (format_.registry && may_be_plain_ && schema_id_of(body));
  if (!is_plain && !attempt([&] { body = expand(body); })) return;
  if (format_.registry && !body.empty()) return add_registered(body);
  const std::string_view text = trim(body.substr(body.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (text.empty()) return add_entry({});

  const bool is_json =
      may_be_json_ && (text[0] == '{' || text[0] == '[' || format_.read.content_type == ContentType::json);
  attempt([&] {
    is_json ? add_json(text) : add_as_file(body);
    if (std::cmp_greater(entries_.size() - envelopes_.back().first_entry, most_records_in(message)))
      refuse("The message has more than {} records, which is too many for its size.", most_records_in(message));
  });
  if (entries_.size() == envelopes_.back().first_entry) add_entry({});
}

void MessageChunk::open_envelope(const Message& message) {
  Envelope& envelope = envelopes_.emplace_back(&message, Compression::none, message.key, "", entries_.size());
  if (message.key && std::ranges::any_of(*message.key, [](char c) { return (c & 0x80) != 0; }))
    envelope.key = tape_.keep(escape_invalid_utf8(*message.key));
  if (!message.headers.empty()) envelope.headers = tape_.keep(headers_as_json(message.headers));
}

void MessageChunk::add_entry(Entry entry) {
  entry.envelope = static_cast<uint32_t>(envelopes_.size() - 1);
  entries_.push_back(entry);
}

// False if the work found the message damaged, which is then rejected as a whole.
bool MessageChunk::attempt(const std::function<void()>& work) {
  const size_t tokens = tape_.size();
  const size_t prototypes = prototypes_.size();
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::user) throw;
    tape_.truncate(tokens);
    prototypes_.resize(prototypes);
    reject_message(said_of_message(error.what()));
    return false;
  }
}

void MessageChunk::reject_message(std::string_view problem) {
  const Envelope& envelope = envelopes_.back();
  entries_.resize(envelope.first_entry);
  add_entry({.raw = envelope.message->payload.value_or(""), .problem = tape_.keep(problem)});
}

// By its first key, which is all that the quick way can afford to look at.
bool MessageChunk::may_be_log_envelope(std::string_view object) {
  const std::string_view keys = trim(object.substr(1));
  return std::ranges::any_of(std::array{R"("messageType")", R"("log)", R"("owner")", R"("subscriptionFilters")"},
                             [&](std::string_view key) { return keys.starts_with(key); });
}

// Nearly every message is one JSON object on one line, which needs no reader.
bool MessageChunk::add_plain_object(std::string_view payload) {
  std::string_view text = trim(payload);
  if (!text.starts_with('{') || !text.ends_with('}') || text.size() > limits::kRecordBytes || may_be_log_envelope(text))
    return false;
  text = keep_padded(text);
  size_t end = 1;
  if (json::BracketScanner('{').scan(text, end) != json::BracketScanner::Stop::closed || end != text.size())
    return false;
  add_entry({.raw = text, .is_json = true});
  return true;
}

std::string_view MessageChunk::expand(std::string_view payload) {
  const Decompressed content = decompress_file(stream_of_copy(payload), "", format_.read.compression);
  envelopes_.back().compression = content.compression;
  if (content.compression == Compression::none) return payload;
  std::string body;
  while (!content.bytes->at_end()) {
    body += content.bytes->take(content.bytes->peek(kExpansionStep).size());
    if (body.size() > limits::kRecordBytes)
      refuse("The message expands to more than {}.", format_bytes(limits::kRecordBytes));
  }
  return keep_padded(body);
}

void MessageChunk::add_registered(std::string_view body) {
  const std::optional<uint32_t> id = schema_id_of(body);
  if (!id) return reject_message("The message does not start with a zero byte and a schema's id.");
  const RegisteredSchema& registered = format_.registry->find(*id);
  if (!registered.schema) return reject_message(registered.problem);
  attempt([&] {
    const auto root = static_cast<uint32_t>(tape_.size());
    avro::TapeDecoder decoder(*registered.schema, body.substr(kRegistryHeaderBytes), tape_);
    if (const Problem problem = decoder.read_record(); !problem.empty()) refuse("{}", problem);
    decoder.finish();
    add_entry({.raw = body, .root = root, .prototype = unless_seen(registered.prototype)});
  });
}

void MessageChunk::add_json(std::string_view body) {
  TextWindow window(stream_of_copy(body), body.size() + 1);
  window.extend();
  std::vector<json::Frame> frames;
  json::Framer(format_.read.split_root_array).frame(window, frames);

  // Text that is not JSON may still have a line that is, by chance.
  const auto is_flawed = [](const json::Frame& frame) { return frame.flaw != json::Flaw::none; };
  const auto flawed = std::ranges::find_if(frames, is_flawed);
  if (flawed != frames.end() && ((body[0] != '{' && body[0] != '[') || std::ranges::all_of(frames, is_flawed)))
    refuse("{}", json::describe(flawed->flaw, flawed->text));

  for (const json::Frame& frame : frames) {
    const std::string_view text = keep_padded(frame.text);
    if (is_flawed(frame)) {
      add_entry({.raw = text, .problem = tape_.keep(said_of_message(json::describe(frame.flaw, text)))});
    } else if (!add_log_events(text)) {
      add_entry({.raw = text, .is_json = true});
    }
  }
}

// False unless the record is an envelope of CloudWatch Logs. Each event's row also has the envelope's other fields.
bool MessageChunk::add_log_events(std::string_view json) {
  if (!json.contains(R"("logEvents")")) return false;
  Tape parsed;
  if (!json::parse_record(json, false, parsed).root) return false;
  const Token& record = parsed[0];
  const Token* type = member_named(record, "messageType", Kind::string);
  const Token* events = member_named(record, "logEvents", Kind::list);
  if (!type || !events || !member_named(record, "logGroup", Kind::string)) return false;
  if (type->text() == "CONTROL_MESSAGE") return add_entry({}), true;
  if (type->text() != "DATA_MESSAGE") return false;
  for (const Token* event = events->first(); event != events->next(); event = event->next()) {
    if (event->kind != Kind::record) return false;
  }

  Tape row;
  for (const Token* event = events->first(); event != events->next(); event = event->next()) {
    row.clear();
    row.open(Kind::record, {});
    for (const Token* holder : {event, &record}) {
      for (const Token* member = holder->first(); member != holder->next(); member = member->next()) {
        if (member != events && member != type) row.add_copy(member->key(), *member);
      }
    }
    row.close(0);
    if (format_.read.store_json_as_string) row.add_text(Kind::string, "json_string", row.keep(to_text(row[0])));
    row.close(0);
    add_entry({.root = copy_whole(row[0], tape_)});
  }
  return true;
}

void MessageChunk::add_as_file(std::string_view body) {
  ReadOptions options = format_.read;
  options.compression = Compression::none;
  options.chunk_bytes = std::min(options.chunk_bytes, body.size() + 1);
  const OpenedFile file = open_file(storage::memory_reader(std::string(body)), "", options);
  const size_t most_tokens = tape_.size() + limits::kRecordValues;
  Records records;
  const auto keep_records = [&] {
    const Tape* prototype = nullptr;
    const auto is_known = [&](const Tape* known) {
      return has_same_fields((*known)[0], records.tape[records.prototype.value()]);
    };
    if (records.prototype && !records.rows.empty() && std::ranges::none_of(prototypes_, is_known)) {
      copy_whole(records.tape[*records.prototype], own_prototypes_.emplace_back());
      prototype = unless_seen(own_prototypes_.back());
    }
    for (const Record& record : records.rows) {
      add_entry({.raw = keep_padded(record.raw),
                 .problem = record.problem.empty() ? "" : tape_.keep(said_of_message(record.problem)),
                 .root = record.root.transform([&](uint32_t root) { return copy_whole(records.tape[root], tape_); }),
                 .prototype = std::exchange(prototype, nullptr)});
    }
    if (tape_.size() > most_tokens) refuse("The message has more than {} values.", format_count(limits::kRecordValues));
  };
  while (const std::unique_ptr<Chunk> chunk = file.reader->next()) chunk->decode(records, keep_records);

  const bool is_delimited = file.content_type == ContentType::csv || file.content_type == ContentType::tsv;
  if (is_delimited && entries_.size() == envelopes_.back().first_entry && options.header.empty() &&
      options.header_line.empty())
    refuse("The message's only line was taken for its header. Name the columns with HEADER in CONTENT_TYPE.");
}

const Tape* MessageChunk::unless_seen(const Tape& prototype) {
  if (prototype.size() == 0 || std::ranges::contains(prototypes_, &prototype)) return nullptr;
  return prototypes_.emplace_back(&prototype);
}

std::string_view MessageChunk::keep_padded(std::string_view bytes) {
  if (blocks_.empty() || block_used_ + bytes.size() + kTextPadding > blocks_.back().size()) {
    blocks_.emplace_back(std::max(block_bytes_, bytes.size()) + kTextPadding, ' ');
    block_used_ = 0;
  }
  char* copy = blocks_.back().data() + block_used_;
  block_used_ += bytes.size();
  held_bytes_ += bytes.size();
  return {copy, bytes.copy(copy, bytes.size())};
}

void MessageChunk::decode(Records& scratch, const std::function<void()>& consume) {
  scratch.clear();
  scratch.first_row = first_row_;
  for (const Entry& entry : entries_) {
    if ((entry.prototype && scratch.prototype) || scratch.tape.size() >= kDeliveredTokens) {
      consume();
      scratch.first_row += std::ssize(scratch.rows);
      scratch.clear();
    }
    const auto copy = [&](const Token& record) {
      scratch.tape.add_copy({}, record);
      return static_cast<uint32_t>(scratch.tape.size() - record.span);
    };
    if (entry.prototype) scratch.prototype = copy((*entry.prototype)[0]);
    if (entry.is_json) {
      Record& record =
          scratch.rows.emplace_back(json::parse_record(entry.raw, format_.read.store_json_as_string, scratch.tape));
      if (!record.root) record.problem = said_of_message(std::move(record.problem));
    } else {
      scratch.rows.push_back({.root = entry.root.transform([&](uint32_t root) { return copy(tape_[root]); }),
                              .problem = std::string(entry.problem),
                              .raw = entry.raw});
    }
  }
  consume();
}

std::string MessageChunk::position(int64_t row) const {
  const Message& message = *envelope(row).message;
  if (message.sequence_number.empty()) return std::format("partition {}, offset {}", slice_.shard, message.offset);
  return std::format("{}, sequence number {}, offset {}", slice_.shard, message.sequence_number, message.offset);
}

}  // namespace freshet::connectors
