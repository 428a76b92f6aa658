#include "connectors/sql_targets/staging.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/failpoint.h"
#include "base/text.h"
#include "connectors/system_columns.h"

namespace freshet::connectors::sql_targets {
namespace {

// Snowflake loads files side by side, and advises this size.
constexpr int64_t kFileBytes = 100 << 20;

}  // namespace

class Staging::FileSink final : public Sink {
 public:
  FileSink(Staging& staging, size_t memory) : staging_(staging), memory_(memory) {}

  // A field that the table lacks is passed over. Either the job leaves it out, or these rows are shredded again.
  void set_fields(Fields fields) override {
    close();
    picked_.clear();
    fields_.clear();
    slots_.clear();
    for (const auto& [index, field] : std::views::enumerate(fields)) {
      const Slot* slot = staging_.find(field.name);
      if (!slot || slot->column.field.type != field.type) {
        if (slot || staging_.site_.may_add_columns) lacks_column_ = true;
        continue;
      }
      picked_.push_back(static_cast<int>(index));
      slots_.push_back(slot - staging_.slots_.data());
      fields_.push_back({.id = FieldId(static_cast<int32_t>(picked_.size())),
                         .name = slot->column.name,
                         .type = field.type,
                         .precision = field.precision,
                         .scale = field.scale});
    }
  }

  void write(const Batch& batch) override {
    if (lacks_column_ || batch->num_rows() == 0) return;
    if (!file_) open();
    const Batch rows = unwrap(batch->SelectColumns(picked_));
    file_->write(*rows);
    files_.back().rows += rows->num_rows();
    for (const auto& [slot, values] : std::views::zip(slots_, rows->columns()))
      has_values_[slot] |= values->null_count() < values->length();
    if (file_->bytes() >= kFileBytes) close();
  }

  void close() override {
    if (file_) std::exchange(file_, nullptr)->close();
  }

  int64_t deliver(const std::map<FieldId, Field>& /*final_fields*/) override { return staging_.take(rows()); }

  StagedRows rows() const { return {files_, has_values_, lacks_column_}; }

 private:
  void open() {
    StagedFile& file = files_.emplace_back();
    file.columns.append_range(fields_ | std::views::transform(&Field::name));
    const std::lock_guard lock(staging_.mutex_);
    std::filesystem::create_directories(staging_.folder_);
    file.path = staging_.folder_ / std::format("{}-{}", staging_.file_name_, ++staging_.file_count_);
    file_ = staging_.site_.dialect->row_file(file.path, fields_, memory_);
  }

  Staging& staging_;
  size_t memory_;
  std::vector<int> picked_;
  std::vector<size_t> slots_;
  Fields fields_;
  bool lacks_column_ = false;
  std::unique_ptr<RowFile> file_;
  std::vector<StagedFile> files_;
  std::map<size_t, bool> has_values_;
};

// Staging columns are numbered, so that no rule on names in files can change which values a column gets.
Staging::Staging(const Site& site, const StoredTable& table, RunId run, std::string file_name)
    : site_(site),
      run_(std::move(run)),
      name_{site.table.schema, site.dialect->spelling(std::format("freshet_staging_{:016x}", random_bits()))},
      folder_(site.scratch / name_.table),
      file_name_(std::move(file_name)) {
  for (const TableColumn& column : table.columns) slots_.push_back({column});
  for (const Field& field : {field_of(SystemColumn::sequence), delete_flag()}) {
    if (table.find(field.name)) continue;
    slots_.push_back({site.dialect->column_for(field, false)});
    slots_.back().column.field.name = field.name;
  }
  for (const auto& [index, slot] : std::views::enumerate(slots_)) slot.column.name = std::format("C{}", index + 1);
}

Staging::~Staging() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::unique_ptr<Sink> Staging::open_sink(size_t memory) { return std::make_unique<FileSink>(*this, memory); }

StagedRows Staging::rows_of(const Sink& sink) { return dynamic_cast<const FileSink&>(sink).rows(); }

int64_t Staging::take(const StagedRows& rows) {
  if (rows.lacks_column) fail(ErrorKind::conflict, "The columns of {} changed during the run.", site_.text);
  const std::lock_guard lock(mutex_);
  for (const auto& [slot, has_values] : rows.has_values) {
    slots_[slot].is_written = true;
    slots_[slot].has_values |= has_values;
  }
  files_.append_range(rows.files);
  return std::ranges::fold_left(rows.files | std::views::transform(&StagedFile::rows), int64_t{0}, std::plus());
}

void Staging::load() {
  std::vector<TableColumn> columns;
  for (const Slot& slot : slots_) {
    if (slot.is_written) columns.push_back(slot.column);
  }
  failpoint("sql.before_staging");
  site_.dialect->create_staging(name_, columns);
  std::map<std::string, int64_t> loaded = site_.dialect->load(name_, files_, run_);
  failpoint("sql.after_staging");
  for (const StagedFile& file : files_) {
    if (const int64_t rows = loaded[file.path.filename()]; rows != file.rows) {
      fail(ErrorKind::transient, "COPY for {} loaded {} of a staged file's {}, so nothing was committed.", site_.text,
           format_count(rows), count_of(file.rows, "row"));
    }
  }
}

const Staging::Slot* Staging::find(const std::string& field) const {
  const auto found = std::ranges::find_if(slots_, [&](const Slot& slot) { return slot.column.field.name == field; });
  return found == slots_.end() ? nullptr : &*found;
}

std::string Staging::column(const std::string& field) const {
  const Slot* slot = find(field);
  return slot && slot->is_written ? quote(slot->column.name) : "";
}

bool Staging::has_values(const std::string& field) const { return find(field) && find(field)->has_values; }

}  // namespace freshet::connectors::sql_targets
