// An Avro container file; or a schema and values, which need no lengths or markers to be right.
#include "../records.h"
#include "formats/avro/container.h"
#include "formats/avro/json_codec.h"
#include "formats/avro/tape_decoder.h"

namespace freshet::fuzz {
namespace {

void check_container(Input input) {
  read_in_any_chunks(input.rest(), {.content_type = ContentType::avro}, 1);
  refusal_of([&] { avro::read_document(std::string(input.rest())); });
}

// Freshet has one decoder for records and one for metadata.
void check_datum(const avro::Schema& schema, std::string_view bytes) {
  avro::Decoder in(bytes);
  if (refusal_of([&] { avro::decode_json(schema.root(), in); })) return;
  Tape tape;
  avro::TapeDecoder decoder(schema, bytes.substr(0, bytes.size() - in.remaining()), tape);
  Problem problem;
  if (const auto refusal = refusal_of([&] { problem = decoder.read_record(); }))
    return require(!refusal->contains("runs past the end"), "Both decoders take the same bytes for a value.");
  require(!refusal_of([&] { decoder.finish(); }), "Both decoders take the same bytes for a value.");
  problem.empty() ? check_value(tape[0]) : require(tape.size() == 0, "A bad record leaves nothing on the tape.");
}

void check_schema_and_values(Input input) {
  std::optional<avro::Schema> schema;
  if (refusal_of([&] { schema.emplace(input.part()); })) return;
  Tape prototype;
  avro::append_prototype(prototype, *schema);
  check_value(prototype[0]);
  while (!input.empty()) check_datum(*schema, input.part());
}

const Target kAvro([](Input input) {
  const auto check = input.flag() ? check_container : check_schema_and_values;
  check(input);
});

}  // namespace
}  // namespace freshet::fuzz
