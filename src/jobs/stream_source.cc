#include "jobs/stream_source.h"

#include <nlohmann/json.hpp>

#include "sql/printer.h"
#include "sql/seek_targets.h"

namespace freshet::jobs {
namespace {

constexpr int64_t kPieceBytes = 256 << 10;
constexpr size_t kPieceMessages = 4096;
// Compressed messages grow, so a piece may take several chunks.
constexpr size_t kChunkHeldBytes = 2 << 20;

class PieceReader final : public FileReader {
 public:
  PieceReader(const connectors::MessageFormat& format, Piece piece, std::shared_ptr<const void> owner)
      : format_(format), piece_(std::move(piece)), owner_(std::move(owner)), rest_(piece_.messages) {}

  std::unique_ptr<Chunk> next() override {
    if (rest_.empty()) return nullptr;
    auto chunk = std::make_unique<connectors::MessageChunk>(format_, *piece_.slice, next_row_,
                                                            std::min(piece_.size.bytes, 2 * kPieceBytes));
    for (; !rest_.empty() && chunk->held_bytes() < kChunkHeldBytes; rest_ = rest_.subspan(1)) chunk->add(rest_[0]);
    next_row_ += chunk->record_count();
    return chunk;
  }

 private:
  const connectors::MessageFormat& format_;
  Piece piece_;
  std::shared_ptr<const void> owner_;
  std::span<const connectors::Message> rest_;
  int64_t next_row_ = 1;
};

}  // namespace

std::string position_text(const connectors::StreamPosition& position) { return nlohmann::json(position).dump(); }

connectors::StreamPosition parse_position(const std::string& text) {
  if (text.empty()) return {};
  try {
    return nlohmann::json::parse(text).get<connectors::StreamPosition>();
  } catch (const nlohmann::json::exception&) {
    refuse("The job's stored position is not one that Freshet wrote. Give it a new one with ALTER JOB ... SEEK.");
  }
}

std::vector<SliceExtent> extent_of(std::span<const connectors::Slice> slices) {
  const auto measure = [](const connectors::Slice& slice) {
    return SliceExtent{slice.shard, slice.messages.size(), message_id(slice.messages.back())};
  };
  return {std::from_range, slices | std::views::transform(measure)};
}

std::string extent_text(std::span<const SliceExtent> slices) {
  nlohmann::json extent = nlohmann::json::array();
  for (const auto& [shard, messages, last] : slices) extent.push_back(nlohmann::json::array({shard, messages, last}));
  return slices.empty() ? "" : extent.dump();
}

std::vector<SliceExtent> parse_extent(const std::string& text) {
  std::vector<SliceExtent> slices;
  for (const nlohmann::json& slice : nlohmann::json::parse(text.empty() ? "[]" : text))
    slices.push_back({slice.at(0), slice.at(1), slice.at(2)});
  return slices;
}

std::string message_id(const connectors::Message& message) {
  return std::format("{}{}{}", message.sequence_number, message.sequence_number.empty() ? "" : ".", message.offset);
}

JobStream::JobStream(const Job& job)
    : stream(connectors::source_kind(job.definition.source_kind).open_stream(job.source_setup(), job.home.connections)),
      format{.read = connectors::message_options(job.options)},
      start_from(connectors::stream_bound(job.options, "START_FROM", job.record.created_at)),
      end_at(connectors::stream_bound(job.options, "END_AT", job.record.end_set_at)) {
  if (auto settings = connectors::registry_settings(job.options)) {
    registry = std::make_unique<connectors::SchemaRegistry>(std::move(*settings));
    format.registry = registry.get();
  }
}

connectors::StreamPosition JobStream::start(const Job& job, const connectors::TargetState& state) const {
  if (!job.record.seek) return standing(job, state);
  return job.record.seek == sql::kSeekPastGap ? stream->skip_gap(standing(job, state))
                                              : stream->locate(*job.record.seek);
}

connectors::StreamPosition JobStream::standing(const Job& job, const connectors::TargetState& state) const {
  if (!job.record.stream_position.empty()) return parse_position(job.record.stream_position);
  const bool resumes = job.takes_over_by("RESUME", state);
  if (!resumes || state.mark.stream_position.empty()) return stream->locate(start_from);
  if (state.mark.lost_rows) {
    refuse(
        "The table {} has been rolled back, so the position in its mark is beyond its rows. Say where to go on with "
        "ALTER JOB {} SEEK TO TIMESTAMP '...', or create the job again with ON_EXISTING_ROWS = RELOAD.",
        job.target_name, sql::to_sql(sql::Path{job.record.name}));
  }
  return parse_position(state.mark.stream_position);
}

connectors::Harvest JobStream::read(const connectors::StreamPosition& from, int64_t most_bytes,
                                    std::stop_token stop) const {
  connectors::Harvest harvest =
      stream->read(from, {.most_bytes = most_bytes, .end_at = end_at, .stop = std::move(stop), .shards = shards});
  std::erase_if(harvest.slices, [](const connectors::Slice& slice) { return slice.messages.empty(); });
  if (!registry || format.read.compression > Compression::none) return harvest;
  registry->forget_missing();
  for (const connectors::Slice& slice : harvest.slices) {
    for (const connectors::Message& message : slice.messages) {
      if (const auto id = connectors::schema_id_of(message.payload.value_or(""))) registry->find(*id);
    }
  }
  return harvest;
}

std::vector<Piece> cut_into_pieces(std::span<const connectors::Slice> slices) {
  std::vector<Piece> pieces;
  for (const connectors::Slice& slice : slices) {
    for (std::span rest = slice.messages; !rest.empty();) {
      PieceSize size{slice.shard};
      size_t count = 0;
      for (; count < std::min(rest.size(), kPieceMessages) && size.bytes < kPieceBytes; ++count) {
        size.bytes += std::ssize(rest[count].payload.value_or(""));
        size.most_records += connectors::most_records_in(rest[count]);
      }
      pieces.push_back({&slice, rest.first(count), std::move(size)});
      rest = rest.subspan(count);
    }
  }
  return pieces;
}

Task stream_task(const Job& job, const connectors::TargetState& state, std::span<const PieceSize> pieces) {
  Task task = job.task({}, state);
  task.rules.max_reject_percent = 100;
  task.stream = {.is_kafka = job.definition.source_kind == "KAFKA",
                 .stores_raw_data = job.options.boolean("STORE_RAW_DATA")};
  task.stream.name = job.options.string(task.stream.is_kafka ? "TOPIC" : "STREAM");
  int64_t next_sequence = state.next_sequence;
  for (const PieceSize& piece : pieces) {
    const connectors::Input input{.object = {.url = std::to_string(task.inputs.size()), .size = piece.bytes},
                                  .name = std::format("shard {}", piece.shard)};
    task.inputs.push_back({input, next_sequence, piece.most_records});
    next_sequence += piece.most_records;
  }
  return task;
}

OpenedFile open_piece(const connectors::MessageFormat& format, Piece piece, std::shared_ptr<const void> owner) {
  return {std::make_unique<PieceReader>(format, std::move(piece), std::move(owner)), ContentType::json,
          Compression::none};
}

Task HarvestSource::task(const Job& job, const connectors::TargetState& state) const {
  return stream_task(job, state, std::vector(std::from_range, pieces_ | std::views::transform(&Piece::size)));
}

OpenedFile HarvestSource::open(const connectors::Input& input, std::function<void(int64_t)> on_read) {
  on_read(input.object.size);
  return open_piece(stream_.format, pieces_.at(std::stoul(input.object.url)));
}

}  // namespace freshet::jobs
