// The files that one run of a job writes to a folder or to S3. They are built aside, and each appears whole.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "connectors/connections.h"
#include "connectors/files/date_pattern.h"
#include "connectors/files/output_encoder.h"
#include "formats/arrow_schema.h"

namespace freshet::connectors {

const sql::OptionTable& file_output_options();

// Checks what the option table cannot. `kind` is FILES or S3. Returns the options to store, in which a path no longer
// depends on `folder`.
sql::OptionList resolve_file_output(const std::string& kind, const sql::Options& options,
                                    const std::filesystem::path& folder);

// A path or an S3 URL, with a final slash.
std::string file_output_location(const sql::Options& options);

class FileOutput {
 public:
  // Each file is called `name` and an extension, so the same name replaces the files of an earlier try.
  FileOutput(const sql::Options& options, std::shared_ptr<storage::ObjectStore> store, std::filesystem::path scratch,
             std::string name, Fields fields);

  // Windows must come in order. Those whose ends give the same folder share a file.
  void write(Timestamp window_end, const Batch& batch);
  // Returns the rows that the files hold.
  int64_t close();
  void publish();

 private:
  struct File {
    std::filesystem::path staged;
    std::string url;
  };

  sql::Options options_;
  DatePattern folders_;
  std::string location_;
  std::shared_ptr<storage::ObjectStore> store_;
  std::filesystem::path scratch_;
  std::string name_;
  Fields fields_;
  std::vector<File> files_;
  std::unique_ptr<OutputEncoder> encoder_;
  int64_t rows_ = 0;
};

}  // namespace freshet::connectors
