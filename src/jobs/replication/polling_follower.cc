// MODE = FULL and INCREMENTAL. docs/databases.md says what a watermark can and cannot see.
#include <charconv>

#include "jobs/replication/follower.h"
#include "jobs/replication/table_read.h"

namespace freshet::jobs::replication {
namespace {

using Need = Standing::Need;

// A first load cannot know what a counter stood at one overlap ago.
constexpr int64_t kFirstOverlapOfCounter = 10'000;
// A larger table that had changed at the last poll is not read just to find out whether it has again.
constexpr int64_t kCheapBytes = 256 << 20;

std::optional<Timestamp> time_in(const std::string& value) {
  return parse_timestamp(value.substr(0, std::string_view("2026-01-05 08:30:00").size()));
}

// Where a row that was under way during the first load may yet appear.
std::string first_window(const Field& column, const std::string& greatest, std::chrono::seconds overlap) {
  if (overlap == std::chrono::seconds(0)) return greatest;
  if (const std::optional<Timestamp> time = time_in(greatest)) {
    const auto earlier = std::chrono::floor<std::chrono::seconds>(*time - overlap);
    return column.type == Type::date ? std::format("{:%F}", earlier) : std::format("{:%F %T}", earlier);
  }
  int64_t number = 0;
  const auto [end, error] = std::from_chars(greatest.data(), greatest.data() + greatest.size(), number);
  const bool is_counter = column.type != Type::string && error == std::errc() && number > 0;
  return is_counter ? std::to_string(std::max<int64_t>(number - kFirstOverlapOfCounter, 0)) : greatest;
}

class PollingFollower final : public Follower {
 public:
  PollingFollower(Home& home, const JobId& job, Replica replica)
      : home_(home),
        replica_(std::move(replica)),
        database_(home.connections.database(replica_.job.connection)),
        roster_(home, job, replica_, *database_) {}

  bool catch_up(Turn& turn) override {
    turn.report.source = database_->location();
    roster_.refresh(nullptr);
    for (Followed& followed : roster_.tables() | std::views::values) {
      if (turn.options.stop.stop_requested() || !turn.is_still_wanted()) return false;
      if (!followed.destination) continue;
      try {
        followed.table.watermark ? load_increment(turn, followed) : load_whole(turn, followed);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::user || replica_.is_single()) throw;
        Roster::set_problem(followed, error.what());
      }
    }
    roster_.report_to(turn);
    return true;
  }

  void resync(const std::string& table) override { roster_.resync(table); }

 private:
  // What this process knows of a table, and can do without.
  struct Memory {
    std::vector<uint64_t> loaded;
    bool had_changed = false;
  };

  void load_whole(Turn& turn, const Followed& followed) {
    const Standing standing = followed.standing();
    const auto snapshot = database_->snapshot(copy_readers(home_, replica_));
    TableRead read(home_, *snapshot, replica_, followed.table, {}, turn.options.stop);
    bool& had_changed = memory_[followed.table.name].had_changed;
    const bool is_worth_asking = !had_changed || followed.table.source->estimated_bytes < kCheapBytes;
    if (standing.need == Need::nothing && is_worth_asking && read.has_digest(standing.digest)) return;
    load(turn, followed, read, true, {});
    had_changed = standing.need == Need::nothing && followed.standing().digest != standing.digest;
  }

  void load_increment(Turn& turn, const Followed& followed) {
    const connectors::SourceColumn& column = followed.table.source->columns[*followed.table.watermark];
    const auto at_or_above = [&](const std::string& value) {
      return value.empty() ? "" : std::format("{} >= {}", column.expression, database_->literal(column, value));
    };
    const Standing standing = followed.standing();
    const bool is_loaded = standing.need == Need::nothing && standing.watermark.column == column.field.name;
    const Watermark last = is_loaded ? standing.watermark : Watermark{column.field.name};
    const Timestamp began = now();
    const auto snapshot = database_->snapshot(last.from.empty() ? copy_readers(home_, replica_) : 1);
    const auto [greatest, rows] = probe(*snapshot, followed.table, column, at_or_above(last.from));
    // A row can change many times on the day that it bears.
    if (last.is_quiet && column.field.type != Type::date && greatest == last.candidate && rows == standing.digest.rows)
      return;
    warn_of_future(turn, followed.table, column, greatest);

    const Watermark next = moved(last, column.field, greatest, began);
    std::vector<uint64_t>& loaded = memory_[followed.table.name].loaded;
    if (!is_loaded) loaded.clear();
    TableRead read(home_, *snapshot, replica_, followed.table,
                   {at_or_above(last.from), at_or_above(next.from), loaded, true}, turn.options.stop);
    if (is_loaded && rows == standing.digest.rows && read.has_digest(standing.digest)) {
      followed.change([&](Standing& changed) {
        std::tie(changed.watermark, changed.digest) = std::pair(next, read.window_digest());
      });
    } else {
      load(turn, followed, read, standing.need == Need::resync, next);
    }
    loaded = read.window_hashes();
  }

  // The greatest watermark among these rows, and their number.
  std::pair<std::string, int64_t> probe(connectors::Snapshot& snapshot, const ChosenTable& table,
                                        const connectors::SourceColumn& column, const std::string& condition) {
    const auto totals = std::make_shared<connectors::SourceTable>(*table.source);
    totals->columns = {column, {.field = {.type = Type::int64}, .native_type = "bigint", .expression = "COUNT(*)"}};
    totals->columns[0].expression = database_->greatest(column);
    connectors::RowBlock block{totals};
    if (!snapshot.read(0, totals, condition)->read(block)) fail(ErrorKind::internal, "An aggregate gave no row.");
    return {std::string(block.text(block.cells[0]).value_or("")), std::stoll(std::string(*block.text(block.cells[1])))};
  }

  // Where the watermark stands once the rows of a snapshot taken after `began` are loaded.
  Watermark moved(Watermark mark, const Field& column, const std::string& greatest, Timestamp began) const {
    const std::chrono::seconds overlap = replica_.options.duration("WATERMARK_OVERLAP");
    if (greatest.empty() || (!mark.from.empty() && began < from_micros(mark.candidate_micros) + overlap)) return mark;
    if (mark.from.empty()) return {mark.column, first_window(column, greatest, overlap), greatest, to_micros(now())};
    if (greatest != mark.candidate) return {mark.column, mark.candidate, greatest, to_micros(now())};
    return {mark.column, greatest, greatest, mark.candidate_micros, true};
  }

  static void warn_of_future(Turn& turn, const ChosenTable& table, const connectors::SourceColumn& column,
                             const std::string& greatest) {
    if (greatest != "infinity" && !(time_in(greatest) > now() + std::chrono::days(1))) return;
    turn.add_warnings(
        {std::format("{}.{} has reached {}, which lies in the future. Changes that bear an earlier time will "
                     "be missed. Correct that row, and RESYNC.",
                     table.name, column.field.name, greatest)});
  }

  void load(Turn& turn, const Followed& followed, TableRead& read, bool replaces, const Watermark& watermark) {
    Shipment shipment = read.shipment(database_->location());
    shipment.replaces_all_rows = replaces;
    shipment.advance = [&](Standings& standings) {
      Standing& next = standings[followed.table.name];
      next.need = Need::nothing;
      next.watermark = watermark;
      next.digest = read.window_digest();
      return read.bytes();
    };
    followed.destination->load(turn, replica_, shipment);
  }

  Home& home_;
  Replica replica_;
  std::unique_ptr<connectors::Database> database_;
  Roster roster_;
  std::map<std::string, Memory> memory_;
};

}  // namespace

std::unique_ptr<Follower> polling_follower(Home& home, const JobId& job, Replica replica) {
  return std::make_unique<PollingFollower>(home, job, std::move(replica));
}

}  // namespace freshet::jobs::replication
