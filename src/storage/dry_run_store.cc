#include "storage/dry_run_store.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "storage/forwarding_store.h"
#include "storage/memory_reader.h"

namespace freshet::storage {

struct DryRun::Objects {
  std::mutex mutex;
  std::map<std::string, std::string> bytes;
};

class DryRun::View final : public ForwardingStore {
 public:
  View(std::shared_ptr<ObjectStore> store, std::shared_ptr<Objects> objects)
      : ForwardingStore(std::move(store)), objects_(std::move(objects)) {}

  bool create(const std::string& url, std::string_view bytes) override {
    if (stat(url)) return get(url) == bytes;
    put(url, bytes);
    return true;
  }

  std::optional<ObjectInfo> stat(const std::string& url) override {
    const auto bytes = held(url);
    return bytes ? ObjectInfo{url, std::ssize(*bytes)} : ForwardingStore::stat(url);
  }

  std::shared_ptr<ObjectReader> open(const ObjectInfo& object) override {
    auto bytes = held(object.url);
    return bytes ? memory_reader(std::move(*bytes)) : ForwardingStore::open(object);
  }

  std::string get(const std::string& url) override {
    auto bytes = held(url);
    return bytes ? std::move(*bytes) : ForwardingStore::get(url);
  }

  void put(const std::string& url, std::string_view bytes) override {
    const std::scoped_lock lock(objects_->mutex);
    objects_->bytes[url] = bytes;
  }

  std::filesystem::path staging_path(const std::string& url, const std::filesystem::path& /*scratch*/) override {
    refuse_write(url);
  }
  void publish(const std::filesystem::path& /*staged*/, const std::string& url) override { refuse_write(url); }
  void remove(std::span<const std::string> /*urls*/) override {}

 private:
  [[noreturn]] static void refuse_write(const std::string& url) { refuse("Cannot write {} in a dry run", url); }

  std::optional<std::string> held(const std::string& url) const {
    const std::scoped_lock lock(objects_->mutex);
    const auto found = objects_->bytes.find(url);
    return found == objects_->bytes.end() ? std::nullopt : std::optional(found->second);
  }

  std::shared_ptr<Objects> objects_;
};

DryRun::DryRun() : objects_(std::make_shared<Objects>()) {}

std::shared_ptr<ObjectStore> DryRun::view_of(std::shared_ptr<ObjectStore> store) const {
  return std::make_shared<View>(std::move(store), objects_);
}

}  // namespace freshet::storage
