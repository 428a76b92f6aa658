#include "jobs/python_function.h"

#include <arrow/array.h>

#include <fstream>

#include "base/io_error.h"
#include "base/text.h"
#include "connectors/locations.h"
#include "formats/arrow_stream.h"
#include "formats/schema/evolve.h"
#include "jobs/function_host.h"
#include "jobs/function_result.h"

namespace freshet::jobs {
namespace {

constexpr const char* kFunctionOption = "PYTHON_FUNCTION";
constexpr uintmax_t kMostCodeBytes = 1 << 20;

// The columns are those of these records alone, so that they do not depend on which thread has seen which others. The
// last says which record each row is.
std::pair<Layout, std::string> function_input(const Records& records, std::vector<int64_t> indices) {
  const auto root = [&](int64_t index) -> const Token& { return records.tape[records.rows[index].root.value()]; };
  Shape shape;
  if (records.prototype) shape.observe(records.tape[*records.prototype], {});
  // Most often the first has all fields.
  for (const size_t observed : {size_t{1}, indices.size()}) {
    for (const int64_t index : std::span(indices).first(observed)) shape.observe(root(index), {.row = index + 1});
    const Layout layout = evolve({}, shape).layout;
    Shredder shredder(layout, OnCastError::null);
    if (!std::ranges::all_of(indices, [&](int64_t index) { return shredder.add(root(index)) == Fit::added; })) continue;

    Fields fields = layout.fields();
    fields.push_back({.name = "$row", .type = Type::int64});
    arrow::ArrayVector columns = shredder.columns();
    columns.push_back(std::make_shared<arrow::Int64Array>(indices.size(), arrow::Buffer::Wrap(indices)));
    return {layout,
            to_arrow_stream(*arrow::RecordBatch::Make(arrow_schema(fields), std::ssize(indices), std::move(columns)))};
  }
  fail(ErrorKind::internal, "The input of a function does not fit its own layout.");
}

}  // namespace

sql::OptionSpec python_function_option() {
  return {.name = kFunctionOption,
          .type = sql::OptionType::group,
          .members = {{.name = "FILE", .description = "A Python file. Its text is stored with the job, as CODE."},
                      {.name = "CODE", .description = "In place of FILE."},
                      {.name = "NAME", .default_value = "'transform'", .description = "The function to call."},
                      {.name = "INTERPRETER",
                       .default_value = "'python3'",
                       .description = "A Python with pyarrow, on whichever machine runs the job."},
                      {.name = "TIMEOUT",
                       .type = sql::OptionType::duration,
                       .minimum = 1,
                       .maximum = 86'400,
                       .default_value = "10 MINUTES",
                       .description = "The longest that loading the code, or one call, may take."}},
          .is_mutable = true,
          .description = "Passes the rows through a function, as Arrow batches."};
}

void read_function_file(sql::OptionList& options, const std::filesystem::path& folder) {
  const auto option = std::ranges::find(options, kFunctionOption, &sql::Option::name);
  if (option == options.end()) return;
  const sql::Options function =
      sql::OptionTable{python_function_option()}.check({*option}, "a job").group(kFunctionOption);
  if (function.has("FILE") == function.has("CODE"))
    sql::refuse_at(option->location, "PYTHON_FUNCTION needs either FILE or CODE.");
  if (!function.has("FILE")) return;

  const std::filesystem::path path = connectors::absolute_location(function.string("FILE"), folder);
  std::string code;
  sql::at(option->location, [&] {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (error) refuse_io("read", path, error.value());
    if (size > kMostCodeBytes)
      refuse("{} is larger than 1 MiB. Install most of it as a package, and import that.", path.string());
    code.resize(size);
    if (!std::ifstream(path, std::ios::binary).read(code.data(), std::ssize(code))) refuse_io("read", path);
    if (escape_invalid_utf8(code) != code || code.contains('\0'))
      refuse("{} is not UTF-8. Save it as that.", path.string());
  });
  sql::OptionList members = function.list();
  *std::ranges::find(members, "FILE", &sql::Option::name) = {"CODE", {std::move(code)}, option->location};
  option->value = {std::move(members)};
}

std::optional<PythonFunction> python_function_in(const sql::Options& options) {
  if (!options.table().find(kFunctionOption) || !options.has(kFunctionOption)) return std::nullopt;
  const sql::Options function = options.group(kFunctionOption);
  return PythonFunction{function.string("INTERPRETER"), function.string("CODE"), function.string("NAME"),
                        function.duration("TIMEOUT")};
}

FunctionStep::FunctionStep(const PythonFunction& function) : host_(FunctionHost::take(function)) {}

FunctionStep::~FunctionStep() { FunctionHost::put_back(std::move(host_)); }

Records& FunctionStep::apply(const Records& records, const Origin& origin) {
  result_.clear();
  result_.rows = records.rows;
  result_.first_row = records.first_row;
  result_.text = records.text;
  result_.first_line = records.first_line;
  result_.column_count = records.column_count;

  std::vector<int64_t> passed;
  for (auto&& [index, record] : std::views::enumerate(result_.rows)) {
    const std::optional<uint32_t> root = std::exchange(record.root, std::nullopt);
    if (root && origin.is_deletion(records.first_row + index)) {
      record.root = result_.tape.size();
      result_.tape.add_copy({}, records.tape[*root]);
    } else if (root) {
      passed.push_back(index);
    }
  }
  if (passed.empty()) return result_;

  const auto [layout, input] = function_input(records, std::move(passed));
  answer_ = from_arrow_stream(host_->call(input));
  for (const Batch& batch : answer_) {
    check(batch->ValidateFull(), ErrorKind::user);
    FunctionResult returned(layout, batch);
    const auto* indices = batch->column_data(batch->num_columns() - 1)->GetValues<int64_t>(1);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      Record& record = result_.rows.at(indices[row]);
      const size_t root = result_.tape.size();
      record.problem = returned.append(result_.tape, row, records.tape[records.rows[indices[row]].root.value()]);
      if (record.problem.empty()) record.root = root;
    }
    if (!records.prototype || result_.prototype) continue;
    result_.prototype = result_.tape.size();
    returned.append_prototype(result_.tape, records.tape[*records.prototype]);
  }
  return result_;
}

}  // namespace freshet::jobs
