#include "engine/scan_function.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include <atomic>

#include "engine/arrow_bridge.h"
#include "engine/handover.h"
#include "engine/scopes.h"
#include "engine/types.h"

namespace freshet::engine {
namespace {

constexpr const char* kName = "freshet_scan";

using SharedScan = std::shared_ptr<Scan>;

// One pass over a table, shared by its threads.
struct Pass {
  SharedScan scan;
  // For each column of the batches, its place in DuckDB's chunk.
  std::vector<idx_t> places;
  std::vector<idx_t> unread_places;
  std::vector<ColumnImporter> importers;
  std::vector<Split> splits;
  std::atomic<size_t> next_split = 0;
};

// Where one thread stands.
struct Cursor {
  SharedScan scan;  // The table must outlive the split.
  Split split;
  Batch batch;
  int64_t row = 0;
};

template <class T>
void destroy(void* object) {
  take_over(object);
  delete static_cast<T*>(object);
}

// Only the end takes over from the threads, so that TSan still sees a race between two of them.
void end_pass(void* pass) {
  take_over(&static_cast<Pass*>(pass)->splits);
  destroy<Pass>(pass);
}

// No exception may cross the C API.
template <class Info, class Work>
void guarded(Scan& scan, Info info, void (*set_error)(Info, const char*), Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    scan.keep_failure(std::current_exception());
    set_error(info, error.what());
  }
}

void bind_columns(duckdb_bind_info info) {
  auto& function = *static_cast<ScanFunction*>(duckdb_bind_get_extra_info(info));
  const SharedScan scan = function.find(duckdb_get_int64(DuckValue(duckdb_bind_get_parameter(info, 0)).get()));
  if (!scan) return duckdb_bind_set_error(info, "The query's table is gone.");
  guarded(*scan, info, duckdb_bind_set_error, [&] {
    Fields columns = scan->columns;
    if (std::ranges::all_of(columns, is_hidden)) columns.push_back({.name = std::string(kPlaceholderColumn)});
    for (const Field& column : columns) {
      duckdb_bind_add_result_column(info, column.name.c_str(), logical_type(column).get());
    }
    duckdb_bind_set_bind_data(info, new SharedScan(scan), destroy<SharedScan>);
  });
}

void start_pass(duckdb_init_info info) {
  const auto& function = *static_cast<ScanFunction*>(duckdb_init_get_extra_info(info));
  const SharedScan& scan = *static_cast<SharedScan*>(duckdb_init_get_bind_data(info));
  guarded(*scan, info, duckdb_init_set_error, [&] {
    auto pass = std::make_unique<Pass>(scan);
    std::map<FieldId, idx_t> places;
    for (idx_t place = 0; place < duckdb_init_get_column_count(info); ++place) {
      const idx_t index = duckdb_init_get_column_index(info, place);
      if (index < scan->columns.size() && scan->columns[index].id != kNoField && (index > 0 || scan->uses_columns)) {
        places[scan->columns[index].id] = place;
      } else {
        pass->unread_places.push_back(place);
      }
    }
    Fields projection;
    for (const Field& field : scan->table->fields()) {
      const auto place = places.find(field.id);
      if (place == places.end()) continue;
      projection.push_back(scan->columns[duckdb_init_get_column_index(info, place->second)]);
      pass->places.push_back(place->second);
      pass->importers.emplace_back(function.connection(), projection.back());
    }
    pass->splits = scan->table->scan(projection, scan->predicates);
    duckdb_init_set_max_threads(info, std::max<size_t>(1, pass->splits.size()));
    hand_over(pass.get());
    duckdb_init_set_init_data(info, pass.release(), end_pass);
  });
}

void start_thread(duckdb_init_info info) {
  auto* cursor = new Cursor{*static_cast<SharedScan*>(duckdb_init_get_bind_data(info))};
  hand_over(cursor);
  duckdb_init_set_init_data(info, cursor, destroy<Cursor>);
}

// Moves on until the cursor has rows left, or returns false at the end of the table.
bool find_rows(Pass& pass, Cursor& cursor) {
  while (!cursor.batch || cursor.row == cursor.batch->num_rows()) {
    if (!cursor.split) {
      const size_t next = pass.next_split++;
      if (next >= pass.splits.size()) return false;
      cursor.split = std::move(pass.splits[next]);
    }
    cursor.batch = nullptr;
    cursor.batch = cursor.split();
    cursor.row = 0;
    if (!cursor.batch) cursor.split = nullptr;
  }
  return true;
}

void fill_with_nulls(duckdb_vector vector) {
  const LogicalType type(duckdb_vector_get_column_type(vector));
  // A list's elements are cast to its type, which is the C API's only way to a null that has one.
  const DuckValue null(duckdb_create_null_value());
  duckdb_value element = null.get();
  const DuckValue list(duckdb_create_list_value(type.get(), &element, 1));
  duckdb_vector_reference_value(vector, DuckValue(duckdb_get_list_child(list.get(), 0)).get());
}

void fill_chunk(duckdb_function_info info, duckdb_data_chunk output) {
  auto& pass = *static_cast<Pass*>(duckdb_function_get_init_data(info));
  auto& cursor = *static_cast<Cursor*>(duckdb_function_get_local_init_data(info));
  take_over(&pass);
  take_over(&cursor);
  guarded(*pass.scan, info, duckdb_function_set_error, [&] {
    if (!find_rows(pass, cursor)) return duckdb_data_chunk_set_size(output, 0);
    const int64_t rows = std::min(static_cast<int64_t>(duckdb_vector_size()), cursor.batch->num_rows() - cursor.row);
    for (const idx_t place : pass.unread_places) fill_with_nulls(duckdb_data_chunk_get_vector(output, place));
    for (size_t i = 0; i < pass.places.size(); ++i) {
      pass.importers[i].share(cursor.batch->column_data(static_cast<int>(i))->Slice(cursor.row, rows),
                              duckdb_data_chunk_get_vector(output, pass.places[i]));
    }
    cursor.row += rows;
    duckdb_data_chunk_set_size(output, rows);
  });
  hand_over(&cursor);
  hand_over(&pass.splits);
}

}  // namespace

void Scan::keep_failure(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
}

void Scan::rethrow_failure() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Scan::forget_failure() {
  const std::lock_guard lock(mutex_);
  failure_ = nullptr;
}

ScanFunction::ScanFunction(Connection connection) : connection_(std::move(connection)) {
  const Handle<duckdb_table_function, duckdb_destroy_table_function> function(duckdb_create_table_function());
  duckdb_table_function_set_name(function.get(), kName);
  duckdb_table_function_add_parameter(function.get(), logical_type({.type = Type::int64}).get());
  duckdb_table_function_set_extra_info(function.get(), this, nullptr);
  duckdb_table_function_set_bind(function.get(), bind_columns);
  duckdb_table_function_set_init(function.get(), start_pass);
  duckdb_table_function_set_local_init(function.get(), start_thread);
  duckdb_table_function_set_function(function.get(), fill_chunk);
  duckdb_table_function_supports_projection_pushdown(function.get(), true);
  if (duckdb_register_table_function(connection_.get(), function.get()) != DuckDBSuccess) {
    fail(ErrorKind::internal, "Cannot give the query engine its tables.");
  }
}

std::string ScanFunction::offer(const std::shared_ptr<Scan>& scan) {
  const std::lock_guard lock(mutex_);
  std::erase_if(scans_, [](const auto& entry) { return entry.second.expired(); });
  scans_[++last_id_] = scan;
  return std::format("{}({})", kName, last_id_);
}

std::shared_ptr<Scan> ScanFunction::find(int64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = scans_.find(id);
  return found == scans_.end() ? nullptr : found->second.lock();
}

}  // namespace freshet::engine
