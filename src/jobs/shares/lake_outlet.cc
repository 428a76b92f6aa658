#include "jobs/shares/lake_outlet.h"

#include "base/io_error.h"
#include "base/parallel.h"
#include "formats/parquet/footer.h"
#include "jobs/cluster/stage_files.h"
#include "jobs/cluster/wire.h"
#include "storage/url.h"

namespace freshet::jobs {
namespace {

constexpr size_t kSealsAtOnce = 8;
constexpr int64_t kCopiedBytesAtOnce = 8 << 20;

// What it takes to give a file another footer.
struct Footing {
  Fields fields;
  ParquetOutline outline;

  UnsealedParquet body_at(std::filesystem::path path) const {
    return {std::move(path), fields, outline.rows, std::make_shared<const ParquetOutline>(outline)};
  }
};

struct LakeParcel {
  connectors::SinkFiles files;
  std::vector<Footing> footings;  // For each file, the stored ones first. None if the ids are the table's.
};

struct Reseal {
  iceberg::DataFile file;
  Footing footing;  // With the final fields.
  bool is_stored = true;
};

class LakeWriter final : public ParcelWriter {
 public:
  LakeWriter(const Post& post, const FileTerms& terms) : family_(terms.open(post)) {}

  std::unique_ptr<connectors::Sink> open_sink(size_t memory) override {
    return std::make_unique<connectors::LakeSink>(family_, memory);
  }

  std::string pack(connectors::Sink& sink, bool has_own_ids) override {
    std::vector<UnsealedParquet> bodies;
    LakeParcel parcel{dynamic_cast<connectors::LakeSink&>(sink).publish({}, has_own_ids ? &bodies : nullptr)};
    for (const UnsealedParquet& body : bodies) parcel.footings.push_back({body.fields, *body.outline});
    return to_wire(parcel);
  }

 private:
  connectors::FileFamily family_;
};

class LakeOutlet final : public Outlet {
 public:
  LakeOutlet(connectors::TakesLakeFiles& delivery, Crew& crew) : delivery_(delivery), crew_(crew) {}

  std::pair<ShareWriter, std::string> terms() override {
    return {ShareWriter::lake, to_wire(written_.emplace(crew_, delivery_.family()).terms())};
  }

  int64_t deliver(std::span<const std::string> parcels, const std::map<FieldId, Field>& final_fields) override {
    int64_t rows = 0;
    for (const std::string& bytes : parcels) {
      auto parcel = from_wire<LakeParcel>(bytes);
      rows += parcel.files.rows();
      const std::scoped_lock lock(mutex_);
      files_.is_staged |= parcel.files.is_staged;
      auto footing = parcel.footings.begin();
      for (auto* files : {&parcel.files.stored, &parcel.files.deleting}) {
        for (iceberg::DataFile& file : *files)
          add(std::move(file), files == &parcel.files.stored, parcel.footings.empty() ? nullptr : &*footing++,
              final_fields);
      }
    }
    return rows;
  }

  void finish() override {
    written_.value().settle();
    if (!reseals_.empty()) storage::is_s3_url(reseals_[0].file.url) ? reseal_as_copies() : reseal_in_place();
    for (Reseal& done : reseals_) (done.is_stored ? files_.stored : files_.deleting).push_back(std::move(done.file));
    delivery_.take(std::move(files_));
  }

 private:
  void add(iceberg::DataFile file, bool is_stored, Footing* footing, const std::map<FieldId, Field>& final_fields) {
    written_.value().keep(file);
    if (!footing) {
      require_same_ids(file, final_fields);
    } else if (Fields fields = connectors::renumbered(footing->fields, final_fields); fields != footing->fields) {
      return reseals_.push_back({std::move(file), {std::move(fields), std::move(footing->outline)}, is_stored});
    }
    (is_stored ? files_.stored : files_.deleting).push_back(std::move(file));
  }

  void require_same_ids(const iceberg::DataFile& file, const std::map<FieldId, Field>& final_fields) const {
    for (const ColumnMetrics& column : file.metrics.columns) {
      if (const auto found = final_fields.find(column.id); found != final_fields.end() && found->second.id != column.id)
        fail(ErrorKind::conflict, "A column of {} was replaced during the run.",
             delivery_.family().table().name.text());
    }
  }

  // No attempt can be writing to a file that a report names, so this is safe here. As a task, which may be tried twice
  // at once, it would not be.
  void reseal_in_place() {
    parallel_for(reseals_.size(), kSealsAtOnce, [&](size_t i) {
      auto& [file, footing, is_stored] = reseals_[i];
      file.metrics = connectors::seal_and_publish(
          *delivery_.family().table().store, footing.body_at(storage::local_path(file.url)), footing.fields, file.url);
    });
  }

  void reseal_as_copies() {
    std::vector<int64_t> bytes;
    std::vector<std::string> originals;
    for (const Reseal& reseal : reseals_) {
      bytes.push_back(reseal.file.metrics.bytes);
      originals.push_back(reseal.file.url);
    }
    std::vector<std::string> orders;
    for (const auto& [first, count] : crew_.bundle_bytes(bytes))
      orders.push_back(to_wire(std::vector(std::from_range, std::span(reseals_).subspan(first, count))));

    StageFiles copies(crew_, delivery_.family());
    auto next = reseals_.begin();
    crew_.run(Work::reseal_files, "write footers", to_wire(copies.terms()), std::move(orders),
              [&](size_t /*task*/, const std::string& report) {
                for (iceberg::DataFile& copy : from_wire<std::vector<iceberg::DataFile>>(report)) {
                  copies.keep(copy);
                  (next++)->file = std::move(copy);
                }
              });
    copies.settle();
    delivery_.family().table().store->remove(originals);
  }

  connectors::TakesLakeFiles& delivery_;
  Crew& crew_;
  std::optional<StageFiles> written_;
  std::mutex mutex_;
  connectors::SinkFiles files_;
  std::vector<Reseal> reseals_;
};

void copy_start(storage::ObjectReader& object, int64_t bytes, const std::filesystem::path& path) {
  std::ofstream copy(path, std::ios::binary);
  std::string part;
  for (int64_t offset = 0; offset < bytes; offset += std::ssize(part)) {
    part.resize(std::min(kCopiedBytesAtOnce, bytes - offset));
    object.read(offset, part);
    copy << part;
  }
  if (!copy.flush()) refuse_io("write", path);
}

}  // namespace

std::unique_ptr<Outlet> lake_outlet(connectors::TakesLakeFiles& delivery, Crew& crew) {
  return std::make_unique<LakeOutlet>(delivery, crew);
}

std::unique_ptr<ParcelWriter> lake_writer(const Post& post, std::string_view terms) {
  return std::make_unique<LakeWriter>(post, from_wire<FileTerms>(terms));
}

std::string reseal_files(const Post& post) {
  connectors::FileFamily family = from_wire<FileTerms>(post.terms).open(post);
  storage::ObjectStore& store = *family.table().store;
  std::vector<iceberg::DataFile> copies;
  for (auto& [file, footing, is_stored] : from_wire<std::vector<Reseal>>(post.order)) {
    const auto [url, path] = family.next_file();
    copy_start(*store.open({file.url, file.metrics.bytes}), footing.outline.bytes, path);
    file.url = url;
    file.metrics = connectors::seal_and_publish(store, footing.body_at(path), footing.fields, url);
    copies.push_back(std::move(file));
  }
  return to_wire(copies);
}

}  // namespace freshet::jobs
