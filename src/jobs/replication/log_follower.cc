// MODE = CDC. Each table is copied at a position of its own, and takes the log's changes from there. The log's position
// moves only when every table has committed what lies before it.
#include <algorithm>
#include <exception>

#include "base/failpoint.h"
#include "base/log.h"
#include "jobs/replication/change_plan.h"
#include "jobs/replication/follower.h"
#include "jobs/replication/table_read.h"

namespace freshet::jobs::replication {
namespace {

using connectors::LogPosition;
using std::chrono::steady_clock;
using Blocks = std::vector<std::shared_ptr<const connectors::RowBlock>>;

constexpr int64_t kChangeBytes = 48 << 20;
// The log reads as much again ahead, and the lanes need the rest.
constexpr int64_t kChangeSetsInMemory = 8;
constexpr int kMostFailedSnapshots = 12;
// These three hold under `serve`.
constexpr std::chrono::seconds kCatalogInterval{5};
constexpr std::chrono::seconds kCopyingTime{10};
constexpr std::chrono::seconds kIdleMoveInterval{5};

// Lower case letters, digits and `_`.
std::string plain_word(std::string text, size_t most) {
  text.resize(std::min(text.size(), most));
  std::ranges::replace_if(text, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
  return text;
}

RowInput input_of(std::string name, const std::vector<ChangePlan::Step>& steps) {
  int64_t bytes = 0;
  for (const ChangePlan::Step& step : steps) bytes += std::ssize(step.block->bytes);
  return {std::move(name), bytes, [&steps]() -> RowInput::Next {
            return [step = steps.begin(), &steps](int64_t first_row,
                                                  std::atomic<int64_t>& substituted) mutable -> std::unique_ptr<Chunk> {
              if (step == steps.end()) return nullptr;
              const auto& [block, format, uses] = *step++;
              return std::make_unique<connectors::RowChunk>(block, format, uses, first_row, substituted);
            };
          }};
}

class LogFollower final : public Follower {
 public:
  LogFollower(Home& home, const JobId& job, Replica replica)
      : home_(home),
        replica_(std::move(replica)),
        database_(home.connections.database(replica_.job.connection)),
        roster_(home, job, replica_, *database_) {
    const std::string name = std::string(kLogPart) + replica_.group;
    auto stored = home.ledger.parts(job).extract(name);
    const ledger::JobRecord part = stored ? stored.mapped() : home.ledger.add_part(job, name, "", "");
    part_ = part.id;
    stored_ = parse_log_standing(part.stream_position);
    position_ = stored_.at.position;
  }

  bool catch_up(Turn& turn) override {
    turn.report.source = database_->location();
    if (!log_)
      log_ = open_log(*database_, replica_, part_,
                      replica_.is_single() ? choose_tables(replica_, *database_)[0].name : "");
    if (!turn.options.is_serving || steady_clock::now() >= refreshed_at_ + kCatalogInterval) refresh();
    if (stored_.life.empty()) begin_log();
    copied_.clear();
    bool is_done = false;
    do {
      // Reading comes first, so that no table is copied to join a log that is lost.
      const bool has_more = apply(turn, read(turn));
      is_done = !copy_tables(turn) && !has_more;
    } while (!is_done && !turn.must_yield() && turn.is_still_wanted());
    report_gaps(turn);
    roster_.report_to(turn);
    return is_done;
  }

  void resync(const std::string& table) override {
    roster_.resync(table);
    store({stored_.at, stored_.life, true});
  }

 private:
  void refresh() {
    roster_.refresh(log_.get());
    for (auto& [name, followed] : roster_.tables()) {
      if (failed_copies_.contains(name)) Roster::set_problem(followed, failed_copies_[name]);
    }
    refreshed_at_ = steady_clock::now();
  }

  void store(LogStanding standing) {
    home_.ledger.move_position(part_, to_text(standing));
    stored_ = std::move(standing);
    stored_at_ = steady_clock::now();
  }

  void begin_log() {
    failpoint("log.before_start");
    const connectors::LogStart start = log_->start();
    failpoint("log.after_start");
    store({start, random_uuid()});
    position_ = start.position;
  }

  static bool needs_copy(const Followed& followed) {
    return followed.destination && followed.standing().need != Standing::Need::nothing;
  }

  // Where the table takes changes from. Nothing if it takes none now.
  std::optional<LogPosition> position_of(const Followed& followed) const {
    if (!followed.destination) return std::nullopt;
    const Standing standing = followed.standing();
    if (standing.need != Standing::Need::nothing || standing.log_life != stored_.life || !standing.gap.empty())
      return {};
    return std::max(position_, LogPosition::parse(standing.position));
  }

  connectors::ChangeSet read(Turn& turn) {
    const bool is_bounded = replica_.group.empty() && replica_.options.is_written("MAX_BYTES_PER_RUN");
    int64_t bytes = is_bounded ? replica_.options.integer("MAX_BYTES_PER_RUN") : kChangeBytes;
    if (const int64_t limit = home_.settings.memory_limit; limit > 0)
      bytes = std::min(bytes, limit / kChangeSetsInMemory);
    connectors::LogRequest request{{position_, stored_.at.identity}, {}, static_cast<size_t>(bytes), turn.options.stop};
    for (const auto& [name, followed] : roster_.tables()) {
      if (const auto position = position_of(followed)) request.tables[name] = *position;
    }
    try {
      connectors::ChangeSet changes = log_->read(request);
      if (stored_.may_begin_again) store({stored_.at, stored_.life});
      return changes;
    } catch (const connectors::LogLost& lost) {
      if (!stored_.may_begin_again) {
        refuse("{} The changes since then are lost. To copy {} again: {}{}", lost.what(),
               replica_.is_single() ? "the table" : "every table", replica_.resync_statement(),
               replica_.is_single() || request.tables.empty()
                   ? ""
                   : ". For one table: " + replica_.resync_statement(request.tables.begin()->first));
      }
    }
    begin_log();
    return read(turn);
  }

  // Returns whether there is more to read.
  bool apply(Turn& turn, connectors::ChangeSet changes) {
    turn.add_warnings(changes.warnings);
    if (changes.retained_bytes) turn.retained_log_bytes = std::max(turn.retained_log_bytes, changes.retained_bytes);
    std::map<std::string, Blocks> by_table;
    Timestamp latest = turn.clock;
    for (connectors::RowBlock& block : changes.blocks) {
      latest = std::min(latest, block.changes.back().time);
      by_table[block.table->full_name()].push_back(std::make_shared<connectors::RowBlock>(std::move(block)));
    }
    if (!std::ranges::all_of(by_table, [&](const auto& entry) { return knows(entry.first, entry.second); })) refresh();

    std::map<std::shared_ptr<Destination>, Changes> by_destination;
    for (const auto& [name, followed] : roster_.tables()) {
      if (const auto lost = changes.lost_tables.find(name); lost != changes.lost_tables.end() && position_of(followed))
        followed.change([&](Standing& next) { next.gap = lost->second; });
      if (by_table.contains(name)) plan(turn, followed, by_table[name], by_destination);
    }
    commit(turn, by_destination, changes.end);
    move_on(turn, changes.end, !by_destination.empty());
    if (changes.has_more) turn.note_pending(latest);
    // Writers may never pause, so outside `serve` what came after the turn began is not waited for.
    return changes.has_more && (turn.options.is_serving || changes.blocks.empty() || latest < turn.clock);
  }

  // What goes into one run.
  struct Changes {
    std::vector<const Followed*> tables;
    std::vector<ChangePlan::Step> steps;
    bool truncates = false;
  };

  // False if the blocks show DDL, or a table, that the catalog did not when it was last read.
  bool knows(const std::string& name, const Blocks& blocks) {
    const auto followed = roster_.tables().find(name);
    if (followed == roster_.tables().end()) return false;
    const std::optional<LogPosition> from = position_of(followed->second);
    if (!from) return true;
    const Outline stored = followed->second.standing().outline;
    return std::ranges::all_of(blocks, [&](const auto& block) {
      const bool is_rewritten = block->changes.back().operation == connectors::Operation::rewrite;
      return block->changes.back().position < *from ||
             (!is_rewritten && followed->second.table.knows(*block->table, stored));
    });
  }

  void plan(Turn& turn, const Followed& followed, const Blocks& blocks,
            std::map<std::shared_ptr<Destination>, Changes>& by_destination) {
    const std::optional<LogPosition> from = position_of(followed);
    if (!from) return;
    ChangePlan planned = plan_changes(replica_, followed.table, followed.standing().outline, blocks, *from);
    if (planned.needs_copy || (replica_.is_mirror() && !knows(followed.table.name, blocks)))
      return followed.change(&Standing::need_copy);
    if (planned.met_rewrite) {
      turn.add_warnings(
          {std::format("DDL may have changed rows of {} with no word in the log. To add its rows as they are now: {}",
                       followed.table.name, replica_.resync_statement(followed.table.name))});
    }
    if (planned.met_truncation && replica_.style == Style::staging) {
      turn.add_warnings(
          {std::format("{} was truncated. Its row in the staging table has no key, so a MERGE job deletes "
                       "nothing for it.",
                       followed.table.name)});
    }
    if (planned.steps.empty()) return;
    Changes& changes = by_destination[followed.destination];
    changes.tables.push_back(&followed);
    changes.steps.append_range(planned.steps | std::views::as_rvalue);
    changes.truncates |= planned.truncates;
  }

  // One target's failure keeps the log where it is, but no other target from taking these changes.
  void commit(Turn& turn, const std::map<std::shared_ptr<Destination>, Changes>& by_destination,
              const LogPosition& end) {
    std::exception_ptr failure;
    for (const auto& [destination, changes] : by_destination) {
      const ChosenTable& first = changes.tables[0]->table;
      const std::string name = replica_.style == Style::staging ? "changes" : first.name;
      const RowInput input = input_of(std::format("{} before {}", name, end.text()), changes.steps);
      const auto advance = [&](Standings& standings) {
        for (const Followed* followed : changes.tables) standings[followed->table.name].position = end.text();
        return input.bytes;
      };
      try {
        destination->load(turn, replica_,
                          {.source = std::format("{} {}", database_->location(), name),
                           .inputs = {input},
                           .match_key = first.match_key(replica_),
                           .replaces_all_rows = changes.truncates,
                           .deletes_keys = !first.match_key(replica_).empty(),
                           .advance = advance});
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::user) throw;
        if (!failure) failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
  }

  // The source may let go only of what the ledger has passed.
  void move_on(const Turn& turn, const LogPosition& end, bool has_committed) {
    position_ = end;
    const bool is_due =
        has_committed || !turn.options.is_serving || steady_clock::now() >= stored_at_ + kIdleMoveInterval;
    if (end != stored_.at.position && is_due) store({{end, stored_.at.identity}, stored_.life});
    if (std::exchange(acknowledged_, stored_.at.position) == stored_.at.position) return;
    failpoint("stream.before_acknowledge");
    log_->acknowledge(stored_.at.position);
    failpoint("stream.after_acknowledge");
  }

  // Nothing if the source is too busy just now. The other tables then go on taking their changes.
  std::optional<std::pair<std::unique_ptr<connectors::Snapshot>, LogPosition>> try_snapshot(Turn& turn) {
    try {
      auto taken = log_->snapshot(copy_readers(home_, replica_));
      failed_snapshots_ = 0;
      return taken;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::transient || ++failed_snapshots_ == kMostFailedSnapshots) throw;
      log_warning(std::format("Job {}: {}", replica_.job.name, error.what()));
      turn.add_warnings({error.what()});
      return std::nullopt;
    }
  }

  // Returns whether there was any to copy. A table that needs a second copy waits for the next turn, or one that is
  // always changing could keep this one from ending.
  bool copy_tables(Turn& turn) {
    const auto is_due = [&](const Followed& one) { return needs_copy(one) && !copied_.contains(one.table.name); };
    auto pending = [&] { return roster_.tables() | std::views::values | std::views::filter(is_due); };
    for (const Followed& followed : pending()) {
      if (!replica_.options.boolean("SKIP_SNAPSHOTS") || followed.standing().need != Standing::Need::first_copy)
        continue;
      followed.change([&](Standing& next) { join_log(next, position_); });
      turn.add_warnings(
          {std::format("By SKIP_SNAPSHOTS, the rows that {} has now are not loaded.", followed.table.name)});
    }
    if (pending().empty()) return false;
    refresh();
    const auto taken = try_snapshot(turn);
    if (!taken) return true;
    const auto& [snapshot, position] = *taken;
    // A column that was added just before the snapshot would be taken for one that has had no value yet.
    if (!roster_.is_current()) return true;
    const auto deadline = steady_clock::now() + kCopyingTime;
    for (Followed& followed : pending()) {
      if (!turn.is_still_wanted() || (turn.must_yield() && steady_clock::now() > deadline)) break;
      copied_.insert(followed.table.name);
      TableRead read(home_, *snapshot, replica_, followed.table, {}, turn.options.stop);
      Shipment shipment = read.shipment(database_->location());
      shipment.replaces_all_rows = replica_.is_mirror();
      shipment.advance = [&](Standings& standings) {
        join_log(standings[followed.table.name], position);
        return read.bytes();
      };
      try {
        followed.destination->load(turn, replica_, shipment);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::user || replica_.is_single()) throw;
        failed_copies_[followed.table.name] = error.what();
        Roster::set_problem(followed, error.what());
      }
    }
    return true;
  }

  void join_log(Standing& standing, const LogPosition& position) const {
    standing.need = Standing::Need::nothing;
    standing.position = position.text();
    standing.log_life = stored_.life;
    standing.gap.clear();
  }

  void report_gaps(Turn& turn) {
    for (const auto& [name, followed] : roster_.tables()) {
      if (!followed.destination || needs_copy(followed) || position_of(followed)) continue;
      const std::string gap = followed.standing().gap;
      turn.report.errors.push_back(std::format(
          "The table {} has missed changes, and is not being loaded. {} To copy it again: {}", name,
          gap.empty() ? "The log was lost, and has been begun anew." : gap, replica_.resync_statement(name)));
    }
  }

  Home& home_;
  Replica replica_;
  std::unique_ptr<connectors::Database> database_;
  Roster roster_;
  std::unique_ptr<connectors::ChangeLog> log_;
  JobId part_;
  LogStanding stored_;
  LogPosition position_;  // No change that a table needs lies between the stored position and this.
  LogPosition acknowledged_;
  steady_clock::time_point refreshed_at_;
  steady_clock::time_point stored_at_;
  std::set<std::string> copied_;  // In this turn.
  int failed_snapshots_ = 0;
  std::map<std::string, std::string> failed_copies_;  // They are tried again by the next follower.
};

}  // namespace

std::string log_name(const Replica& replica, const JobId& part) {
  return std::format("freshet_{}_{}", plain_word(replica.job.name, 36), plain_word(part.text, 13));
}

std::unique_ptr<connectors::ChangeLog> open_log(connectors::Database& database, const Replica& replica,
                                                const JobId& part, const std::string& only_table) {
  const auto wants = [replica, only_table](const std::string& name) {
    return only_table.empty() ? replica.includes(name) : name == only_table;
  };
  const auto wants_column = [replica](const std::string& table, const std::string& column) {
    return !replica.excludes(table, column);
  };
  return database.open_log({log_name(replica, part), replica.options, wants, wants_column});
}

std::unique_ptr<Follower> log_follower(Home& home, const JobId& job, Replica replica) {
  return std::make_unique<LogFollower>(home, job, std::move(replica));
}

}  // namespace freshet::jobs::replication
