#include "formats/schema/shredder.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include <algorithm>
#include <deque>
#include <format>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "base/time.h"
#include "formats/arrow_schema.h"
#include "formats/json/json_writer.h"
#include "formats/json/record_parser.h"
#include "formats/limits.h"
#include "formats/plain_number.h"
#include "formats/schema/column_buffer.h"
#include "formats/schema/convert.h"
#include "formats/short_bytes.h"

namespace freshet {
namespace {

struct Context {
  OnCastError on_cast_error;
  std::string rejection;
  int64_t failed_casts = 0;
  bool is_trial = false;  // Go on past what would reject the record.
  Tape scratch;
};

// The kind of token that a column stores unchanged and unchecked; `null` if there is none.
Kind native_kind(const Column& column) {
  if (column.is_placeholder || column.role == Role::json) return Kind::null;
  static const std::map<Type, Kind> kinds = {
      {Type::boolean, Kind::boolean}, {Type::int64, Kind::integer},           {Type::float64, Kind::real},
      {Type::string, Kind::string},   {Type::binary, Kind::binary},           {Type::date, Kind::date},
      {Type::time, Kind::time},       {Type::timestamp, Kind::timestamp},     {Type::record, Kind::record},
      {Type::list, Kind::list},       {Type::timestamptz, Kind::timestamptz}, {Type::map, Kind::map}};
  const auto found = kinds.find(column.field.type);
  return found == kinds.end() ? Kind::null : found->second;
}

// Builds one column and all inside it. After a `put` that does not give `added`, the caller truncates.
class Node {
 public:
  // `member` is the column of a record that this one is, or is inside the lists and maps of.
  Node(const Column& column, const Column& member, std::string path, Context& context)
      : buffer_(column.field),
        capacity_(column.capacity),
        own_kind_(native_kind(column)),
        native_(capacity_ ? Kind::null : own_kind_),
        role_(column.role),
        takes_any_integer_(member.stays_integer || column.role == Role::declared),
        is_placeholder_(column.is_placeholder),
        is_stored_(column.is_stored()),
        field_(column.field),
        path_(std::move(path)),
        context_(context) {
    const bool is_record = field_.type == Type::record;
    for (const Column& child : column.children) {
      const std::string child_path = !is_record ? path_ + "[]" : path_ + (path_.empty() ? "" : ".") + child.field.name;
      children_.push_back(std::make_unique<Node>(child, is_record ? child : member, child_path, context));
      if (is_record) add_to_slot(child, *children_.back());
    }
    if (field_.type == Type::map) children_[0]->takes_any_integer_ = children_[0]->is_map_key_ = true;
  }

  [[gnu::always_inline]] Fit put(size_t index, const Token& value) {
    if (value.kind != native_) [[unlikely]] {
      const bool converts_text = value.kind == Kind::string && role_ == Role::declared && !capacity_;
      return converts_text && put_plain_text(index, value.text()) ? Fit::added : put_other(index, value);
    }
    switch (value.kind) {
      case Kind::string:
        buffer_.begin(index);
        buffer_.add_text(value.text());
        return Fit::added;
      case Kind::integer:
        // The layout must learn of such a value, since it keeps the column from ever becoming double.
        if (!is_exact_as_double(value.integer) && !takes_any_integer_) return Fit::needs_evolution;
        [[fallthrough]];
      case Kind::real:
        buffer_.begin(index);
        buffer_.add_value(value.integer);
        return Fit::added;
      case Kind::record:
        return put_record(index, value);
      case Kind::list:
      case Kind::map:
        return put_elements(index, value);
      default:
        return store(index, value);
    }
  }

  void truncate(size_t length) {
    if (length >= buffer_.length()) return;
    buffer_.truncate(length);
    for (auto& [key, slot] : slots_) slot.filled = std::min(slot.filled, length);
    for (const auto& child : children_) child->truncate(field_.type == Type::record ? length : buffer_.last_end());
  }

  std::shared_ptr<arrow::ArrayData> view(size_t length, const std::shared_ptr<arrow::DataType>& type) {
    buffer_.pad(length);
    auto data = buffer_.view(type);
    arrow::ArrayData* parent = data.get();
    if (field_.type == Type::list || field_.type == Type::map) length = buffer_.last_end();
    if (field_.type == Type::map) {
      parent =
          data->child_data.emplace_back(arrow::ArrayData::Make(type->field(0)->type(), length, {nullptr}, 0)).get();
    }
    for (const auto& child : children_) {
      if (!child->is_stored_) continue;
      parent->child_data.push_back(child->view(length, parent->type->field(parent->child_data.size())->type()));
    }
    return data;
  }

 private:
  struct Slot {
    std::vector<Node*> takers;  // In the order in which they are offered a value.
    size_t filled = 0;          // One more than the index of the last record that had a value here.
  };

  // Where one spelling of a key leads, and which key followed it last time. Most records repeat the order of the one
  // before, so a key usually costs one comparison.
  struct Route {
    std::string key;
    Slot* slot = nullptr;
    Node* sole_taker = nullptr;
    Route* next = nullptr;
  };

  void add_to_slot(const Column& column, Node& node) {
    if (column.role == Role::overflow) {
      overflow_ = &node;
      return;
    }
    if (column.field.required) required_.push_back(&node);
    if (column.pinned) has_pinned_ = true;
    node.is_double_ = column.leaf().field.type == Type::float64;
    std::vector<Node*>& takers = slots_[column.slot()].takers;
    takers.push_back(&node);
    std::ranges::stable_sort(takers, {}, [](const Node* taker) { return !taker->is_stored_ ? 2 : +taker->is_double_; });
  }

  Slot* find_slot(const SourceKey& key) {
    const auto found = slots_.find(key);
    return found == slots_.end() ? nullptr : &found->second;
  }

  Route& find_route(std::string_view key) {
    if (const auto known = routes_by_key_.find(key); known != routes_by_key_.end()) return *known->second;
    Slot* slot = has_pinned_ ? find_slot({std::string(key)}) : nullptr;
    if (!slot) slot = find_slot(unpinned_slot(key));
    // Ids used as keys must not fill memory.
    const bool remember = routes_.size() < 4 * slots_.size() + 64;
    Route& route = remember ? routes_.emplace_back() : passing_route_;
    route = {std::string(key), slot, slot && slot->takers.size() == 1 ? slot->takers[0] : nullptr};
    if (remember) routes_by_key_.emplace(route.key, &route);
    return route;
  }

  [[gnu::noinline]] Fit put_record(size_t index, const Token& record) {
    buffer_.begin(index);
    uncounted_ = nullptr;
    Route* previous = &start_;
    for (const Token* value = record.first(); value != record.next(); value = value->next()) {
      Route* route = previous->next;
      if (!route || !are_same_bytes(route->key, value->key())) [[unlikely]] {
        route = previous->next = &find_route(value->key());
      }
      previous = route;
      if (value->kind == Kind::null) continue;
      Fit fit = Fit::added;
      if (route->sole_taker && route->slot->filled <= index) [[likely]] {
        route->slot->filled = index + 1;
        fit = route->sole_taker->put(index, *value);
      } else {
        fit = put_member(index, record, *value, route->slot);
      }
      if (fit != Fit::added) [[unlikely]] {
        overflow_text_.clear();
        return fit;
      }
    }
    return overflow_ || !required_.empty() ? finish_record(index) : Fit::added;
  }

  // Counts on from the last call for this record, so that one with many repeats takes linear time.
  int32_t occurrence_of(const Token& value, const Token& record) {
    if (!uncounted_) {
      uncounted_ = record.first();
      occurrences_ = Occurrences();
    }
    for (; uncounted_ != value.next(); uncounted_ = uncounted_->next()) {
      if (uncounted_->kind != Kind::null) ++occurrences_[uncounted_->key()];
    }
    return occurrences_[value.key()];
  }

  // For a key that has several columns or none, or whose slot this record has already filled.
  Fit put_member(size_t index, const Token& record, const Token& value, Slot* slot) {
    if (slot && slot->filled > index) {
      slot = find_slot({std::string(value.key()), occurrence_of(value, record)});
      if (slot && slot->filled > index) slot = nullptr;
    }
    if (!slot) {
      if (!overflow_) return value.key().size() > limits::kKeyBytes ? reject_long_key() : Fit::needs_evolution;
      overflow_text_ += overflow_text_.empty() ? '{' : ',';
      append_json_string(overflow_text_, value.key());
      append_json(overflow_text_ += ':', value);
      return Fit::added;
    }
    slot->filled = index + 1;
    for (Node* taker : slot->takers) {
      const Fit fit = taker->put(index, value);
      if (fit != Fit::needs_evolution) return fit;
      taker->truncate(index);
    }
    return Fit::needs_evolution;
  }

  Fit finish_record(size_t index) {
    if (!overflow_text_.empty()) {
      overflow_->buffer_.begin(index);
      overflow_->buffer_.add_text(overflow_text_ += '}');
      overflow_text_.clear();
    }
    for (const Node* node : required_) {
      if (node->buffer_.length() <= index) return node->reject("needs a value");
    }
    return Fit::added;
  }

  [[gnu::noinline]] Fit put_elements(size_t index, const Token& container) {
    buffer_.begin(index);
    size_t end = buffer_.last_end();
    Node& elements = *children_.back();
    for (const Token* value = container.first(); value != container.next(); value = value->next(), ++end) {
      if (container.kind == Kind::map) {
        if (const Fit fit = children_[0]->put_present(end, *value++); fit != Fit::added) return fit;
      }
      if (const Fit fit = elements.put_present(end, *value); fit != Fit::added) return fit;
    }
    buffer_.add_end(end);
    return Fit::added;
  }

  // For the parts of lists and maps, which may be null only if they are optional.
  Fit put_present(size_t index, const Token& value) {
    const Fit fit = value.kind == Kind::null ? Fit::added : put(index, value);
    return fit == Fit::added && field_.required && buffer_.length() <= index ? reject("needs a value") : fit;
  }

  // Spares the commonest cells of text files the general conversion. Returns whether it has stored the value.
  [[gnu::noinline]] bool put_plain_text(size_t index, std::string_view text) {
    const auto add = [&](auto value) {
      buffer_.begin(index);
      buffer_.add_value(value);
      return true;
    };
    Token number;
    switch (field_.type) {
      case Type::int64:
        return read_plain_number(text, number) && number.kind == Kind::integer && add(number.integer);
      case Type::float64:
        return read_plain_number(text, number) &&
               add(number.kind == Kind::real ? number.real : static_cast<double>(number.integer));
      case Type::boolean:
        return (text == "false" || text == "true") && add(static_cast<uint8_t>(text[0] == 't'));
      case Type::timestamp:
      case Type::timestamptz: {
        const std::optional<Timestamp> time = parse_timestamp(text);
        return time && add(to_micros(*time));
      }
      default:
        return false;
    }
  }

  [[gnu::noinline]] Fit put_other(size_t index, const Token& value) {
    if (capacity_ && capacity_->is_json()) return put_json(index, value);
    if (value.kind == own_kind_) return store(index, value);
    if (role_ == Role::declared) return fits_as_it_is(value) ? store(index, value) : put_converted(index, value);
    if (is_placeholder_) return Fit::needs_evolution;
    if (field_.type == Type::float64 && value.kind == Kind::integer && is_exact_as_double(value.integer)) {
      return store(index, {.real = static_cast<double>(value.integer)});
    }
    if (field_.type == Type::decimal && value.kind == Kind::decimal) {
      return value.scale == field_.scale && value.precision <= field_.precision ? store(index, value)
                                                                                : Fit::needs_evolution;
    }
    const bool as_text = role_ == Role::json
                             ? type_of(value).mixed
                             : field_.type == Type::string && (value.kind == Kind::huge_number || is_map_key_);
    return as_text ? store_text(index, to_text(value)) : Fit::needs_evolution;
  }

  Fit put_json(size_t index, const Token& value) {
    if (role_ == Role::json && !value.is_nested()) return Fit::needs_evolution;
    if (capacity_->form == Capacity::Form::json_texts && value.kind == Kind::string &&
        freshet::json::is_json(trim(value.text())))
      return store(index, value);
    std::string text;
    append_json(text, value);
    return store_text(index, text);
  }

  Fit store_text(size_t index, std::string_view text) {
    return store(index, {.bytes = text.data(), .size = static_cast<uint32_t>(text.size()), .kind = Kind::string});
  }

  std::string excess(const Token& value) const {
    const bool is_text = field_.type == Type::string || field_.type == Type::binary;
    return is_text ? capacity_->problem_with(value.text()) : capacity_->problem_with(value.integer);
  }

  // Spares the commonest values of typed sources their conversion through text.
  bool fits_as_it_is(const Token& value) const {
    switch (field_.type) {
      case Type::int32:
        return value.kind == Kind::integer && value.integer == static_cast<int32_t>(value.integer);
      case Type::float32:
        return value.kind == Kind::real && value.real == static_cast<float>(value.real);
      case Type::decimal:
        return value.kind == Kind::decimal && value.scale == field_.scale && value.precision <= field_.precision;
      default:
        return false;
    }
  }

  Fit put_converted(size_t index, const Token& value) {
    if (field_.type == Type::map && value.kind == Kind::record) return put_object_as_map(index, value);
    context_.scratch.clear();
    if (const std::optional<Token> converted = convert(value, field_, context_.scratch)) {
      return converted->kind == Kind::null ? Fit::added : store(index, *converted);
    }
    if (context_.on_cast_error == OnCastError::reject) return reject(cast_failure(value));
    ++context_.failed_casts;
    return Fit::added;
  }

  Fit put_object_as_map(size_t index, const Token& object) {
    Tape map;
    map.open(Kind::map, {});
    for (const Token* value = object.first(); value != object.next(); value = value->next()) {
      map.add_text(Kind::string, {}, value->key());
      map.add_copy({}, *value);
    }
    map.close(0);
    return put_elements(index, map[0]);
  }

  std::string_view spelling_hint(const Token& value) const {
    switch (field_.type) {
      case Type::date:
      case Type::timestamp:
      case Type::timestamptz:
        return value.is_nested() ? "" : " Write dates year first, or parse them in COLUMN_TRANSFORMATIONS.";
      case Type::int32:
      case Type::int64:
      case Type::float32:
      case Type::float64:
      case Type::decimal:
        return value.kind == Kind::string
                   ? " Write numbers like -1234 or 12.5, or parse them in COLUMN_TRANSFORMATIONS."
                   : "";
      default:
        return "";
    }
  }

  std::string cast_failure(const Token& value) const {
    const std::string type =
        field_.is_nested() ? field_.type == Type::record ? "a struct" : "an array or map" : type_name(field_);
    return std::format("is declared as {}, which cannot hold this value without loss.{}", type, spelling_hint(value));
  }

  Fit reject(std::string_view problem) const {
    if (context_.is_trial) return Fit::added;
    context_.rejection = std::format("The column {} {}{}", path_, problem, problem.ends_with('.') ? "" : ".");
    return Fit::rejected;
  }

  Fit reject_long_key() const {
    if (context_.is_trial) return Fit::added;
    context_.rejection = std::format("The record has a key of more than {} bytes.", format_count(limits::kKeyBytes));
    return Fit::rejected;
  }

  Fit store(size_t index, const Token& value) {
    if (capacity_) {
      if (const std::string problem = excess(value); !problem.empty()) return reject(problem);
    }
    buffer_.begin(index);
    switch (field_.type) {
      case Type::boolean:
        buffer_.add_value(static_cast<uint8_t>(value.integer));
        break;
      case Type::int32:
      case Type::date:
        buffer_.add_value(static_cast<int32_t>(value.integer));
        break;
      case Type::float32:
        buffer_.add_value(static_cast<float>(value.real));
        break;
      case Type::float64:
        buffer_.add_value(value.real);
        break;
      case Type::string:
      case Type::binary:
        buffer_.add_text(value.text());
        break;
      case Type::decimal:
      case Type::uuid:
      case Type::fixed:
        buffer_.add_bytes(value.text());
        break;
      default:
        buffer_.add_value(value.integer);
    }
    return Fit::added;
  }

  ColumnBuffer buffer_;
  std::optional<Capacity> capacity_;
  Kind own_kind_;
  Kind native_;
  Role role_;
  bool takes_any_integer_;
  bool is_placeholder_;
  bool is_stored_;
  bool is_double_ = false;
  bool is_map_key_ = false;
  Field field_;
  std::string path_;
  Context& context_;
  std::vector<std::unique_ptr<Node>> children_;

  // For records.
  std::map<SourceKey, Slot> slots_;
  bool has_pinned_ = false;
  Route start_;
  Route passing_route_;
  std::deque<Route> routes_;
  std::unordered_map<std::string_view, Route*> routes_by_key_;
  using Occurrences = std::unordered_map<std::string_view, int32_t>;
  Occurrences occurrences_;  // Of the keys before `uncounted_`, if that is set.
  const Token* uncounted_ = nullptr;
  std::vector<Node*> required_;
  Node* overflow_ = nullptr;
  std::string overflow_text_;
};

}  // namespace

struct Shredder::State {
  State(const Column& record, OnCastError on_cast_error)
      : context{.on_cast_error = on_cast_error},
        root(record, record, "", context),
        type(arrow_type(record.to_field())) {}

  Context context;
  Node root;
  std::shared_ptr<arrow::DataType> type;
  size_t rows = 0;
};

Shredder::Shredder(const Layout& layout, OnCastError on_cast_error)
    : state_(std::make_unique<State>(Column{.field = {.type = Type::record}, .children = layout.columns},
                                     on_cast_error)) {}

Shredder::~Shredder() = default;

Fit Shredder::add(const Token& record) {
  const int64_t failed_casts = state_->context.failed_casts;
  const Fit fit = state_->root.put(state_->rows, record);
  if (fit == Fit::added) {
    ++state_->rows;
  } else {
    state_->root.truncate(state_->rows);
    state_->context.failed_casts = failed_casts;
  }
  // Whether a rejected record adds columns must not depend on which of its faults comes first.
  return fit == Fit::rejected && !has_room_for(record) ? Fit::needs_evolution : fit;
}

bool Shredder::has_room_for(const Token& record) {
  Context& context = state_->context;
  const int64_t failed_casts = context.failed_casts;
  context.is_trial = true;
  const Fit fit = state_->root.put(state_->rows, record);
  state_->root.truncate(state_->rows);
  context.is_trial = false;
  context.failed_casts = failed_casts;
  return fit == Fit::added;
}

const std::string& Shredder::rejection() const { return state_->context.rejection; }
int64_t Shredder::rows() const { return static_cast<int64_t>(state_->rows); }
int64_t Shredder::failed_casts() const { return state_->context.failed_casts; }

arrow::ArrayVector Shredder::columns() {
  const auto record = state_->root.view(state_->rows, state_->type);
  arrow::ArrayVector arrays;
  for (const auto& column : record->child_data) arrays.push_back(arrow::MakeArray(column));
  return arrays;
}

void Shredder::clear() {
  state_->root.truncate(0);
  state_->rows = 0;
  state_->context.failed_casts = 0;
}

}  // namespace freshet
