#include "formats/avro/json_codec.h"

#include "formats/avro/container.h"
#include "formats/avro/walk.h"

namespace freshet::avro {
namespace {

using Json = nlohmann::json;

std::string short_name(const Node& type) { return type.name.substr(type.name.rfind('.') + 1); }

bool tags_its_branches(const Node& choice) {
  return std::ranges::count_if(choice.branches, [](const Node* branch) { return !branch->name.empty(); }) > 1;
}

Json binary_of(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

Json decode_at_depth(const Node& type, Decoder& in, Walk& walk, int depth) {
  walk.step(depth);
  Json value;
  switch (type.type) {
    case Type::null:
      return value;
    case Type::boolean:
      return in.read_boolean();
    case Type::int32:
    case Type::int64:
      return in.read_long();
    case Type::float32:
      return in.read_float();
    case Type::float64:
      return in.read_double();
    case Type::bytes:
      return binary_of(in.read_bytes());
    case Type::fixed:
      return binary_of(in.read_fixed(type.size));
    case Type::string:
      return in.read_bytes();
    case Type::enumeration:
      return type.symbols[in.read_index(type.symbols.size())];
    case Type::record:
      value = Json::object();
      for (const Member& member : type.members) value[member.name] = decode_at_depth(*member.type, in, walk, depth + 1);
      return value;
    case Type::array:
    case Type::map:
      value = type.type == Type::map ? Json::object() : Json::array();
      while (uint64_t count = in.read_count()) {
        if (count > in.remaining()) refuse_damaged("a list has more items than bytes");
        for (; count > 0; --count) {
          Json& item = type.type == Type::map ? value[in.read_bytes()] : value.emplace_back();
          item = decode_at_depth(*type.item, in, walk, depth + 1);
        }
      }
      return value;
    case Type::choice:
      break;
  }
  const Node& branch = *type.branches[in.read_index(type.branches.size())];
  value = decode_at_depth(branch, in, walk, depth + 1);
  if (branch.name.empty() || !tags_its_branches(type)) return value;
  return Json::object({{short_name(branch), std::move(value)}});
}

bool can_hold(const Node& type, const Json& value) {
  switch (type.type) {
    case Type::null:
      return value.is_null();
    case Type::boolean:
      return value.is_boolean();
    case Type::int32:
    case Type::int64:
      return value.is_number_integer();
    case Type::float32:
    case Type::float64:
      return value.is_number();
    case Type::bytes:
    case Type::fixed:
      return value.is_binary();
    case Type::string:
    case Type::enumeration:
      return value.is_string();
    case Type::array:
      return value.is_array();
    default:
      return value.is_object();
  }
}

void encode_choice(const Node& choice, const Json& value, Encoder& out) {
  const bool is_tagged = value.is_object() && value.size() == 1 && tags_its_branches(choice);
  const auto branch = std::ranges::find_if(choice.branches, [&](const Node* type) {
    return is_tagged ? short_name(*type) == value.begin().key() : can_hold(*type, value);
  });
  if (branch == choice.branches.end())
    fail(ErrorKind::internal, "An Avro union has no branch for a {}", value.type_name());
  out.write_long(branch - choice.branches.begin());
  encode_json(**branch, is_tagged ? value.front() : value, out);
}

template <class T>
T or_zero(const Json& value) {
  return value.is_null() ? T() : value.get<T>();
}

}  // namespace

Json decode_json(const Node& type, Decoder& in) {
  Walk walk(in);
  return decode_at_depth(type, in, walk, 0);
}

void encode_json(const Node& type, const Json& value, Encoder& out) {
  static const Json kAbsent;
  const auto bytes = [&] { return value.is_null() ? std::string() : std::string(std::from_range, value.get_binary()); };
  switch (type.type) {
    case Type::null:
      return;
    case Type::boolean:
      return out.write_boolean(or_zero<bool>(value));
    case Type::int32:
    case Type::int64:
      return out.write_long(or_zero<int64_t>(value));
    case Type::float32:
      return out.write_float(or_zero<float>(value));
    case Type::float64:
      return out.write_double(or_zero<double>(value));
    case Type::bytes:
      return out.write_bytes(bytes());
    case Type::fixed:
      return out.write_fixed(bytes());
    case Type::string:
      return out.write_bytes(or_zero<std::string>(value));
    case Type::enumeration:
      return out.write_long(std::ranges::find(type.symbols, value.get<std::string>()) - type.symbols.begin());
    case Type::record:
      for (const Member& member : type.members)
        encode_json(*member.type, value.contains(member.name) ? value[member.name] : kAbsent, out);
      return;
    case Type::array:
    case Type::map:
      if (!value.empty()) out.write_long(std::ssize(value));
      for (auto item = value.begin(); item != value.end(); ++item) {
        if (type.type == Type::map) out.write_bytes(item.key());
        encode_json(*type.item, *item, out);
      }
      return out.write_long(0);
    case Type::choice:
      return encode_choice(type, value, out);
  }
}

Json read_document(std::string file) {
  ContainerReader reader(std::move(file));
  std::optional<Block> block = reader.next_block();
  if (!block || block->records == 0) return {};
  const std::string records = reader.decompress(std::move(block->stored));
  Decoder in(records);
  return decode_json(reader.schema().root(), in);
}

std::string write_document(std::string_view schema_json, const Json& value) {
  ContainerWriter writer(schema_json, {});
  encode_json(Schema(schema_json).root(), value, writer.next_record());
  return writer.finish();
}

}  // namespace freshet::avro
