#include "connectors/databases/row_chunk.h"

#include <array>
#include <utility>

#include "connectors/databases/value_text.h"
#include "formats/json/json_writer.h"
#include "formats/json/record_parser.h"
#include "formats/record_batcher.h"
#include "formats/text_window.h"

namespace freshet::connectors {
namespace {

std::string_view operation_name(Operation operation) {
  constexpr std::array<std::string_view, 7> kNames = {"read",   "insert",   "update", "delete",
                                                      "before", "truncate", "rewrite"};
  return kNames[std::to_underlying(operation)];
}

Token text_value(std::string_view text) {
  return {.bytes = text.data(), .size = static_cast<uint32_t>(text.size()), .kind = Kind::string};
}

}  // namespace

std::string key_bytes(const RowBlock& block, size_t row, std::span<const size_t> key_columns) {
  std::string bytes;
  for (const size_t column : key_columns) {
    const Cell cell = block.row(row)[column];
    bytes.append(reinterpret_cast<const char*>(&cell.size), sizeof cell.size).append(block.text(cell).value_or(""));
  }
  return bytes;
}

RowChunk::RowChunk(const std::shared_ptr<const RowBlock>& block, std::shared_ptr<const RowFormat> format,
                   int64_t first_row, std::atomic<int64_t>& substituted)
    : RowChunk(block, std::move(format), std::vector<RowUse>(block->rows()), first_row, substituted) {
  for (uint32_t row = 0; row < uses_.size(); ++row) uses_[row].row = row;
}

RowChunk::RowChunk(std::shared_ptr<const RowBlock> block, std::shared_ptr<const RowFormat> format,
                   std::vector<RowUse> uses, int64_t first_row, std::atomic<int64_t>& substituted)
    : block_(std::move(block)),
      format_(std::move(format)),
      uses_(std::move(uses)),
      first_row_(first_row),
      substituted_(substituted),
      full_name_(block_->table->full_name()) {}

void RowChunk::decode(Records& scratch, const std::function<void()>& consume) {
  Tape prototype;
  if (format_->states_types) {
    prototype.open(Kind::record, {});
    for (const auto& [column, key] : std::views::zip(block_->table->columns, format_->keys)) {
      if (!key.empty() && !(column.holds_json && format_->parses_json)) add_sample(prototype, key, column.field);
    }
    prototype.close(0);
  }
  int64_t substituted = 0;
  RecordBatcher batcher(scratch, consume, {.first_row = first_row_, .prototype = &prototype});
  for (const RowUse& use : uses_) {
    batcher.add({}, [&](Tape& tape) {
      const Problem problem = use.action == RowUse::Action::pass_over ? Problem() : add_record(tape, use, substituted);
      if (!problem.empty()) scratch.rows.back().raw = tape.keep(raw_text(use.row));
      return problem;
    });
  }
  batcher.flush();
  substituted_ += substituted;
}

Problem RowChunk::add_record(Tape& tape, const RowUse& use, int64_t& substituted) {
  const RowFormat& format = *format_;
  const std::vector<SourceColumn>& columns = block_->table->columns;
  const std::span<const Cell> cells = block_->row(use.row);
  const size_t opened = tape.open(Kind::record, {});
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string& key = format.keys[i];
    if (cells[i].size < 0 || key.empty()) continue;
    const std::string_view text = *block_->text(cells[i]);
    const Problem problem = format.parses_json && columns[i].holds_json
                                ? add_json(tape, key, text)
                                : add_value(tape, key, columns[i].field, text, substituted);
    if (!problem.empty()) return problem;
  }
  if (!format.operation_key.empty()) tape.add_text(Kind::string, format.operation_key, operation_name(use.operation));
  if (!format.is_delete_key.empty()) tape.add_integer(Kind::boolean, format.is_delete_key, use.is_delete);
  tape.close(opened);
  return {};
}

// A value that the parser will not take, such as one that is nested too deeply, stays text.
Problem RowChunk::add_json(Tape& tape, std::string_view key, std::string_view text) {
  std::string_view wrapped = kept_.keep(std::format("{{\"\":{}}}{:{}}", text, "", kTextPadding));
  wrapped.remove_suffix(kTextPadding);
  const Record parsed = json::parse_record(wrapped, false, kept_);
  if (!parsed.root) return add_string(tape, key, text);
  if (const Token& record = kept_[*parsed.root]; record.span > 1) tape.add_copy(key, *record.first());
  kept_.truncate(0);
  return {};
}

std::string RowChunk::raw_text(size_t row) const {
  std::string text = "{";
  for (const auto& [cell, key] : std::views::zip(block_->row(row), format_->keys)) {
    if (cell.size < 0 || key.empty()) continue;
    if (text.size() > 1) text += ',';
    append_json_string(text, key);
    append_json_string(text += ':', *block_->text(cell));
  }
  return text + "}";
}

std::optional<std::string> RowChunk::primary_key(size_t row) const {
  const std::vector<size_t>& columns = format_->key_columns;
  if (columns.empty()) return std::nullopt;
  kept_.truncate(0);
  kept_.open(Kind::list, {});
  for (int64_t substituted = 0; const size_t column : columns) {
    const std::optional<std::string_view> text = block_->text(block_->row(row)[column]);
    if (!text || !add_value(kept_, {}, block_->table->columns[column].field, *text, substituted).empty()) return {};
  }
  kept_.close(0);
  return to_text(kept_[columns.size() == 1 ? 1 : 0]);
}

Token RowChunk::value(SystemColumn column, int64_t number) const {
  const RowUse& use = use_of(number);
  switch (column) {
    case SystemColumn::database_name:
      return text_value(format_->database);
    case SystemColumn::schema_name:
      return text_value(block_->table->schema);
    case SystemColumn::table_name:
      return text_value(block_->table->name);
    case SystemColumn::full_table_name:
      return text_value(full_name_);
    case SystemColumn::primary_key:
      return primary_key(use.row)
          .transform([&](const auto& key) { return text_value(kept_.keep(key)); })
          .value_or(Token{});
    case SystemColumn::operation:
      return text_value(operation_name(use.operation));
    case SystemColumn::is_delete:
      return {.integer = use.is_delete, .kind = Kind::boolean};
    case SystemColumn::log_position:
      return has_times() ? text_value(kept_.keep(block_->changes[use.row].position.text())) : Token{};
    default:
      return {};
  }
}

}  // namespace freshet::connectors
