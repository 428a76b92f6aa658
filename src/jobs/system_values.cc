#include "jobs/system_values.h"

#include <arrow/array/util.h>

#include <utility>

#include "connectors/content_options.h"

namespace freshet::jobs {

using connectors::SystemColumn;

namespace {

Token number_token(int64_t value) { return {.integer = value, .kind = Kind::integer}; }
Token time_token(Timestamp value) { return {.integer = to_micros(value), .kind = Kind::timestamp}; }
Token text_token(std::string_view value, Kind kind = Kind::string) {
  return {.bytes = value.begin(), .size = static_cast<uint32_t>(value.size()), .kind = kind};
}

// These have their values from the run, whatever the source.
bool is_of_run(SystemColumn column) {
  return column == SystemColumn::commit_time || column == SystemColumn::run_id || column == SystemColumn::sequence;
}

// Kafka gives a message that has no time one before 1970.
Timestamp message_time(const Origin& origin, int64_t row) {
  const Timestamp time = origin.messages->envelope(row).message->time;
  return time < Timestamp() ? origin.task.load_time : time;
}

[[gnu::always_inline]] inline Token message_value(const Origin& origin, SystemColumn column, int64_t row) {
  const connectors::MessageChunk& chunk = *origin.messages;
  const connectors::MessageChunk::Envelope& envelope = chunk.envelope(row);
  const connectors::Message& message = *envelope.message;
  const TaskStream& stream = origin.task.stream;
  switch (column) {
    case SystemColumn::event_time:
      return time_token(std::max(origin.task.floor, message_time(origin, row)));
    case SystemColumn::event_timestamp:
      return time_token(message_time(origin, row));
    case SystemColumn::event_date:
      return {.integer = to_days(message_time(origin, row)), .kind = Kind::date};
    case SystemColumn::row_number:
      return number_token(chunk.number_in_message(row));
    case SystemColumn::compression:
      return text_token(connectors::compression_name(envelope.compression));
    case SystemColumn::partition:
      return number_token(chunk.slice().partition);
    case SystemColumn::offset:
      return number_token(message.offset);
    case SystemColumn::topic:
    case SystemColumn::stream:
      return stream.is_kafka == (column == SystemColumn::topic) ? text_token(stream.name) : Token{};
    case SystemColumn::kafka_timestamp:
    case SystemColumn::kinesis_timestamp:
      return stream.is_kafka == (column == SystemColumn::kafka_timestamp) ? number_token(to_millis(message.time))
                                                                          : Token{};
    case SystemColumn::key:
    case SystemColumn::partition_key:
      return envelope.key && stream.is_kafka == (column == SystemColumn::key) ? text_token(*envelope.key) : Token{};
    case SystemColumn::shard:
      return stream.is_kafka ? Token{} : text_token(chunk.slice().shard);
    case SystemColumn::sequence_number:
      return stream.is_kafka ? Token{} : text_token(message.sequence_number);
    case SystemColumn::headers:
      return envelope.headers.empty() ? Token{} : text_token(envelope.headers);
    case SystemColumn::raw_data:
      return stream.stores_raw_data && chunk.number_in_message(row) == 1
                 ? text_token(message.payload.value_or(""), Kind::binary)
                 : Token{};
    default:
      return {};
  }
}

bool differs_by_row(const connectors::RowChunk& rows, SystemColumn column) {
  return column >= SystemColumn::database_name || (rows.has_times() && column <= SystemColumn::event_timestamp);
}

Token row_value(const Origin& origin, SystemColumn column, int64_t row) {
  if (column > SystemColumn::event_timestamp) return origin.rows->value(column, row);
  const Timestamp time = origin.rows->time(row);
  if (column == SystemColumn::event_date) return {.integer = to_days(time), .kind = Kind::date};
  return time_token(column == SystemColumn::event_time ? std::max(origin.task.floor, time) : time);
}

Token stamp_value(const Origin& origin, SystemColumn column, int64_t row) {
  const Stamp& stamp = origin.stamped->stamp(row);
  switch (column) {
    case SystemColumn::event_time:
      return time_token(std::max(origin.task.floor, stamp.event_time));
    case SystemColumn::event_timestamp:
      return time_token(stamp.event_timestamp);
    case SystemColumn::event_date:
      return {.integer = to_days(stamp.event_timestamp), .kind = Kind::date};
    case SystemColumn::sequence:
      return number_token(origin.task.inputs[origin.input].first_sequence + stamp.order);
    default:
      return {};
  }
}

[[gnu::always_inline]] inline void add_value(ColumnBuffer& buffer, size_t row, const Token& value) {
  if (value.kind == Kind::null) return;
  buffer.begin(row);
  if (value.kind == Kind::string || value.kind == Kind::binary) {
    buffer.add_text(value.text());
  } else if (value.kind == Kind::date) {
    buffer.add_value(static_cast<int32_t>(value.integer));
  } else if (value.kind == Kind::boolean) {
    buffer.add_value(static_cast<uint8_t>(value.integer));
  } else {
    buffer.add_value(value.integer);
  }
}

}  // namespace

bool Origin::is_deletion(int64_t row_number) const {
  if (stamped) return stamped->stamp(row_number).deletes_key;
  return rows && rows->is_deletion(row_number);
}

ledger::Reject Origin::reject(int64_t row_number, std::string reason) const {
  return {.file = messages ? messages->position(row_number) : task.inputs[input].name,
          .row = messages ? messages->number_in_message(row_number) : row_number,
          .reason = std::move(reason),
          .sequence = value(SystemColumn::sequence, row_number).integer,
          .time = from_micros(value(SystemColumn::event_timestamp, row_number).integer)};
}

Token Origin::value(SystemColumn column, int64_t row_number) const {
  if (stamped && column != SystemColumn::commit_time && column != SystemColumn::run_id)
    return stamp_value(*this, column, row_number);
  if (rows && differs_by_row(*rows, column)) return row_value(*this, column, row_number);
  if (rows && column > SystemColumn::sequence) return {};
  if (messages && !is_of_run(column)) return message_value(*this, column, row_number);
  const TaskInput& file = task.inputs[input];
  switch (column) {
    case SystemColumn::event_time:
      return time_token(std::max(task.floor, file.event_time.value_or(task.load_time)));
    case SystemColumn::event_timestamp:
      return time_token(file.event_time.value_or(task.load_time));
    case SystemColumn::event_date:
      return {.integer = to_days(file.event_time.value_or(task.load_time)), .kind = Kind::date};
    case SystemColumn::commit_time:
      return time_token(task.commit_time);
    case SystemColumn::run_id:
      return text_token(task.run.text);
    case SystemColumn::sequence:
      return number_token(file.first_sequence + row_number - 1);
    case SystemColumn::file_name:
      return text_token(file.name);
    case SystemColumn::row_number:
      return number_token(row_number);
    case SystemColumn::file_size:
      return number_token(file.object.size);
    case SystemColumn::file_last_modified:
      return number_token(to_millis(file.object.modified));
    case SystemColumn::compression:
      return text_token(connectors::compression_name(compression));
    case SystemColumn::compressed_file_name:
      return compression == Compression::none ? Token{} : text_token(file.name);
    case SystemColumn::column_count:
      return column_count == 0 ? Token{} : number_token(column_count);
    case SystemColumn::source_time:
      return time_token(file.event_time.value_or(file.object.modified));
    default:
      return {};
  }
}

size_t Origin::envelope_bytes(int64_t row_number) const {
  const connectors::MessageChunk::Envelope& envelope = messages->envelope(row_number);
  return envelope.key.value_or("").size() + envelope.headers.size();
}

int64_t Origin::count_late(int64_t first_row_number, int64_t count) const {
  if (messages) {
    return std::ranges::count_if(std::views::iota(first_row_number, first_row_number + count),
                                 [&](int64_t row) { return message_time(*this, row) < task.floor; });
  }
  if (rows && rows->has_times()) {
    return std::ranges::count_if(std::views::iota(first_row_number, first_row_number + count),
                                 [&](int64_t row) { return rows->time(row) < task.floor; });
  }
  if (!stamped) return task.inputs[input].event_time.value_or(task.load_time) < task.floor ? count : 0;
  return std::ranges::count_if(std::views::iota(first_row_number, first_row_number + count),
                               [&](int64_t row) { return stamped->stamp(row).event_time < task.floor; });
}

SystemColumnBuilder::SystemColumnBuilder(const Fields& target_columns) {
  for (const Field& field : target_columns) {
    const std::optional<SystemColumn> column = connectors::find_system_column(field.name);
    if (column ? connectors::field_of(*column).type != field.type : field != connectors::delete_flag()) continue;
    fields_.push_back(field);
    columns_.push_back(column);
    buffers_.emplace_back(field);
  }
}

void SystemColumnBuilder::add_rows(const Origin& origin, int64_t first_row_number, int64_t count) {
  const size_t end = rows_ + count;
  for (size_t i = 0; i < columns_.size(); ++i) {
    ColumnBuffer& buffer = buffers_[i];
    const std::optional<SystemColumn> column = columns_[i];
    if (origin.rows && (!column || differs_by_row(*origin.rows, *column))) {
      add_row_values(origin, first_row_number, end, i);
      continue;
    }
    if (!column || (origin.stamped && column != SystemColumn::commit_time && column != SystemColumn::run_id)) {
      add_stamps(origin, first_row_number, end, i);
      continue;
    }
    if (origin.messages && !is_of_run(*column)) {
      add_message_values(origin, first_row_number, end, i);
      continue;
    }
    const Token first = origin.value(*column, first_row_number);
    if (first.kind == Kind::null) continue;
    const int64_t step = column == SystemColumn::sequence || column == SystemColumn::row_number;
    if (first.kind == Kind::string) {
      buffer.fill_text(rows_, end, first.text());
    } else if (first.kind == Kind::date) {
      buffer.fill_series(rows_, end, static_cast<int32_t>(first.integer), 0);
    } else {
      buffer.fill_series(rows_, end, first.integer, step);
    }
  }
  rows_ = end;
}

void SystemColumnBuilder::add_message_values(const Origin& origin, int64_t first_row_number, size_t end,
                                             size_t column) {
  ColumnBuffer& buffer = buffers_[column];
  const SystemColumn which = columns_[column].value();
  for (size_t row = rows_; row < end; ++row) add_value(buffer, row, message_value(origin, which, first_row_number++));
}

void SystemColumnBuilder::add_row_values(const Origin& origin, int64_t first_row_number, size_t end, size_t column) {
  const std::optional<SystemColumn> which = columns_[column];
  for (size_t row = rows_; row < end; ++row, ++first_row_number) {
    add_value(buffers_[column], row,
              which ? row_value(origin, *which, first_row_number)
                    : Token{.integer = origin.rows->deletes_key(first_row_number), .kind = Kind::boolean});
  }
}

// The columns that say which file a row came from stay null.
void SystemColumnBuilder::add_stamps(const Origin& origin, int64_t first_row_number, size_t end, size_t column) {
  const auto fill = [&](const auto& value_of) {
    for (size_t row = rows_; row < end; ++row) {
      buffers_[column].begin(row);
      buffers_[column].add_value(value_of(origin.stamped->stamp(first_row_number++)));
    }
  };
  const Task& task = origin.task;
  if (!columns_[column]) {
    fill([](const Stamp& stamp) { return static_cast<uint8_t>(stamp.deletes_key); });
  } else if (columns_[column] == SystemColumn::event_time) {
    fill([&](const Stamp& stamp) { return to_micros(std::max(task.floor, stamp.event_time)); });
  } else if (columns_[column] == SystemColumn::event_timestamp) {
    fill([](const Stamp& stamp) { return to_micros(stamp.event_timestamp); });
  } else if (columns_[column] == SystemColumn::event_date) {
    fill([](const Stamp& stamp) { return to_days(stamp.event_timestamp); });
  } else if (columns_[column] == SystemColumn::sequence) {
    fill([&](const Stamp& stamp) { return task.inputs[origin.input].first_sequence + stamp.order; });
  }
}

arrow::ArrayVector SystemColumnBuilder::columns() {
  arrow::ArrayVector arrays;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    buffers_[i].pad(rows_);
    arrays.push_back(arrow::MakeArray(buffers_[i].view(arrow_type(fields_[i]))));
  }
  return arrays;
}

void SystemColumnBuilder::clear() {
  for (ColumnBuffer& buffer : buffers_) buffer.truncate(0);
  rows_ = 0;
}

}  // namespace freshet::jobs
