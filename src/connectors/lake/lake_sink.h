// Writes one thread's rows into data files of an Iceberg table.
#pragma once

#include <functional>

#include "connectors/lake/data_writer.h"
#include "connectors/target.h"

namespace freshet::connectors {

// Durable files that no commit names yet.
struct SinkFiles {
  std::vector<iceberg::DataFile> stored;
  std::vector<iceberg::DataFile> deleting;  // Of flagged rows. They are only read for their keys.
  bool is_staged = false;                   // They have the staging sequence, so only copies may enter the table.

  int64_t rows() const;
  void add(SinkFiles other);
};

class LakeSink final : public Sink {
 public:
  LakeSink(FileFamily& family, size_t memory, std::function<void(SinkFiles)> on_delivery = {})
      : stored_(family, memory), deleting_(family, memory / 4), on_delivery_(std::move(on_delivery)) {}

  void set_fields(Fields fields) override;
  void write(const Batch& batch) override;
  void close() override;
  int64_t deliver(const std::map<FieldId, Field>& final_fields) override;

  // In place of `deliver`. `bodies` is as for DataWriter, with those of the stored files first.
  SinkFiles publish(const std::map<FieldId, Field>& final_fields, std::vector<UnsealedParquet>* bodies = nullptr);

 private:
  DataWriter stored_;
  DataWriter deleting_;
  int flag_column_ = -1;
  bool is_staged_ = false;
  std::function<void(SinkFiles)> on_delivery_;
};

// A delivery into an Iceberg table also takes files that other processes have written.
class TakesLakeFiles {
 public:
  virtual ~TakesLakeFiles() = default;

  // Their names must start as this family's do.
  virtual FileFamily& family() = 0;
  // Thread-safe.
  virtual void take(SinkFiles files) = 0;
};

}  // namespace freshet::connectors
