#include "jobs/shares/group_keys.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "formats/projection.h"
#include "jobs/transform/job_query.h"
#include "jobs/verify/volatility.h"
#include "sql/printer.h"

namespace freshet::jobs {
namespace {

using engine::QueryText;

// An item with a cast after its alias is grouped by another value than its expression's.
void add_item(const engine::SelectItem& item, std::vector<Span>& keys) {
  if (!item.is_star && item.type.empty()) keys.push_back(item.value);
}

// The expressions that may be the group's keys. Aggregates among them are weeded out later.
std::vector<Span> possible_keys(const QueryShape& shape, const Fields& columns) {
  const QueryText& text = shape.text;
  const Select& select = *shape.main;
  std::vector<Span> keys;
  if (select.is_distinct || (select.group_by && text.token(select.group_by->begin).is("ALL"))) {
    for (const engine::SelectItem& item : select.items) add_item(item, keys);
    return keys;
  }
  for (const Span key : select.group_by ? engine::split_at(text, *select.group_by, ",") : std::vector<Span>()) {
    const sql::Token& first = text.token(key.begin);
    if (key.size() == 1 && first.kind == sql::Token::Kind::number) {
      if (!shape.has_star) add_item(select.items.at(std::stoul(first.value) - 1), keys);
      continue;
    }
    const std::string name = spelling(text, key);
    const auto named = std::ranges::find_if(select.items, [&](const engine::SelectItem& item) {
      const bool is_alias =
          !item.alias.empty() && (item.alias.size() == 1 && key.size() == 1
                                      ? equals_ignoring_case(text.token(item.alias.begin).value, first.value)
                                      : equals_ignoring_case(spelling(text, item.alias), name));
      return is_alias && (!item.type.empty() || !equals_ignoring_case(spelling(text, item.value), name));
    });
    // A name that is both an alias and a column is left alone, whichever it means.
    if (named == select.items.end()) {
      keys.push_back(key);
    } else if (!find_field(columns, first.value) && select.tables.size() == 1) {
      add_item(*named, keys);
    }
  }
  return keys;
}

// Equal values must have equal hashes, each time.
bool is_steady(const QueryText& text, Span span) {
  const auto is_odd = [&](size_t i) { return text.token(i).is("COLLATE") || text.token(i).is("["); };
  return !is_volatile(spelling(text, span)) && std::ranges::none_of(std::views::iota(span.begin, span.end), is_odd);
}

}  // namespace

class Bucketer::Rows final : public engine::Table {
 public:
  explicit Rows(Fields fields) : fields_(std::move(fields)) {}

  const Fields& fields() const override { return fields_; }

  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> /*predicates*/) const override {
    std::vector<engine::Split> splits;
    splits.emplace_back([rows = project(*batch, fields_, projection)]() mutable { return std::exchange(rows, {}); });
    return splits;
  }

  Batch batch;

 private:
  Fields fields_;
};

Bucketer::Bucketer(const Job& job, const std::string& query, Fields fields)
    : rows_(std::make_shared<Rows>(std::move(fields))) {
  const auto resolve = [this](const sql::Path& name) -> std::shared_ptr<const engine::Table> {
    if (name[0] != kInputDatabase) refuse("A key reads another table.");
    return rows_;
  };
  query_ = std::make_unique<engine::BatchQuery>(job.home.engine, QueryText({query}), resolve,
                                                query_rules(job.definition, job.options));
}

Bucketer::~Bucketer() = default;

std::vector<int64_t> Bucketer::buckets_of(const Batch& rows) {
  std::vector<int64_t> buckets;
  try {
    rows_->batch = rows;
    for (query_->start(); const Batch batch = query_->next();)
      buckets.append_range(std::span(batch->column_data(0)->GetValues<int64_t>(1), batch->num_rows()));
  } catch (const engine::ValueError&) {
    query_->stop();
    if (rows->num_rows() == 1) return {0};
    buckets = buckets_of(rows->Slice(0, rows->num_rows() / 2));
    buckets.append_range(buckets_of(rows->Slice(rows->num_rows() / 2)));
  }
  if (std::ssize(buckets) != rows->num_rows())
    fail(ErrorKind::internal, "The keys of a group gave no bucket for some row.");
  return buckets;
}

std::optional<std::string> group_hash_query(Transformation& transformation, size_t buckets) {
  const QueryShape& shape = *transformation.shape();
  const QueryText& text = shape.text;
  const size_t start = shape.main->all.begin;
  if (std::ranges::any_of(engine::find_selects(text),
                          [&](const auto& select) { return select.index == start && select.is_unnested; }))
    return std::nullopt;
  const Span names = engine::read_select(text, {start}).body(engine::SelectClause::Kind::let);
  const bool takes_names = !names.empty() && !(shape.main->group_by && names.begin > shape.main->group_by->begin);
  if (takes_names && !is_steady(text, names)) return std::nullopt;
  const std::string from =
      std::format(R"(FROM "{}".rows AS {} {})", kInputDatabase, sql::quote_name(shape.inputs[0].table->alias),
                  takes_names ? "LET " + spelling(text, names) : "");

  const Fields& columns = transformation.tables().followed(shape.inputs[0].table->name)->fields();
  std::vector<std::string> keys;
  for (const Span key : possible_keys(shape, columns)) {
    if (!is_steady(text, key)) continue;
    try {
      // WHERE takes no aggregate, window or UNNEST.
      const Bucketer trial(transformation.job(),
                           std::format("SELECT 1 {} WHERE hash({}) = 0", from, spelling(text, key)), columns);
      if (trial.query_->missing_fields().empty()) keys.push_back(spelling(text, key));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::user) throw;
    }
  }
  if (keys.empty()) return std::nullopt;
  return std::format("SELECT CAST(hash({}) % {} AS BIGINT) {}", join(keys, ", "), buckets, from);
}

}  // namespace freshet::jobs
