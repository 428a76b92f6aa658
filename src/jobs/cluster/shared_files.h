// Bytes that tasks leave for each other, or for the coordinator, in a cluster's SHARED_LOCATION.
#pragma once

#include <fstream>
#include <map>
#include <mutex>
#include <string>

#include "connectors/connections.h"

namespace freshet::jobs {

struct SharedFolder {
  std::string connection;
  std::string url;  // With a final slash.

  void remove(connectors::Connections& connections) const;
};

// Where some bytes lie.
struct Blob {
  std::string file;
  int64_t offset = 0;
  int64_t stored_bytes = 0;
  int64_t bytes = 0;
};

// Compresses blobs into one file, which is made at the first. Thread-safe.
class BlobWriter {
 public:
  BlobWriter(connectors::Connections& connections, const SharedFolder& folder, std::string name,
             std::filesystem::path scratch);

  Blob add(std::string_view bytes);
  // Nothing can be read before.
  void close();

 private:
  std::shared_ptr<storage::ObjectStore> store_;
  std::string name_;
  std::string url_;
  std::filesystem::path scratch_;
  std::mutex mutex_;
  std::filesystem::path path_;
  std::ofstream file_;
  int64_t size_ = 0;
};

// Thread-safe.
class BlobReader {
 public:
  BlobReader(connectors::Connections& connections, const SharedFolder& folder)
      : store_(connections.store(folder.connection, folder.url)), folder_(folder.url) {}

  // Refuses a file that is not there.
  std::string read(const Blob& blob);

 private:
  storage::ObjectInfo find(const std::string& file);

  std::shared_ptr<storage::ObjectStore> store_;
  std::string folder_;
  std::mutex mutex_;
  std::map<std::string, storage::ObjectInfo> files_;
};

}  // namespace freshet::jobs
