// Preloaded into the program, it records what each fsync has made durable, so that a test can cut the power: it ends
// the process and drops the rest. As in POSIX, syncing a file saves its bytes but not its name, and syncing a folder
// saves its names but not their bytes. Nothing reaches the real disk any sooner.
//
// SYNC_ROOT=<path> is the disk; nothing outside it is recorded. SYNC_RECORD=<path> is on the same file system, and
// gets:
//   <inode>.link     A hard link to each file seen, which keeps its number from being used again.
//   <inode>.bytes    The file as it was last synced.
//   <folder>.names   The folder as it was last synced. Each entry is `f <inode> <name>` or `d <folder> <name>`, and a
//                    zero byte.
//   <inode>.reuses   A byte for each folder made with this number, since folders cannot be linked. <folder> is
//                    `<inode>-<those bytes' count>`.
//
// SYNC_KILL_AT=<n> kills the process in place of its n-th sync, of those paths that match SYNC_KILL_AMONG=<pattern> if
// that is set. SYNC_IGNORE=<pattern> makes the syncs of matching paths do nothing, as if the program forgot them.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
  char text[64];
} Name;

__attribute__((format(printf, 1, 2))) static Name name_of(const char* format, ...) {
  Name name;
  va_list values;
  va_start(values, format);
  vsnprintf(name.text, sizeof name.text, format, values);
  va_end(values);
  return name;
}

// A record with a gap would pass for a fault of the program.
static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "sync_record cannot %s: %s\n", what, strerror(errno));
  abort();
}

// Bypasses `write`, which the full disk may have taken over.
static void append(int file, const void* bytes, size_t size) {
  require(syscall(SYS_write, file, bytes, size) == (long)size, "write");
}

// Other threads and processes wait until it is closed.
static int open_record(const char* path) {
  const int record = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(record >= 0 && TEMP_FAILURE_RETRY(flock(record, LOCK_EX)) == 0, "open its folder");
  return record;
}

// Gives the number of the file, or 0 if it is gone. It is linked first, since its name may pass to another meanwhile.
static ino_t hold(int record, int folder, const char* name) {
  struct stat status;
  unlinkat(record, "held", 0);
  if (linkat(folder, name, record, "held", AT_SYMLINK_FOLLOW) != 0) {
    require(errno == ENOENT, "link a file");
    return 0;
  }
  require(fstatat(record, "held", &status, 0) == 0, "examine a file");
  require(renameat(record, "held", record, name_of("%lu.link", status.st_ino).text) == 0, "keep a link");
  return status.st_ino;
}

static Name folder_id(int record, ino_t inode) {
  struct stat reuses = {0};
  fstatat(record, name_of("%lu.reuses", inode).text, &reuses, 0);
  return name_of("%lu-%ld", inode, reuses.st_size);
}

static void copy_bytes(int record, int file, int draft) {
  const Name path = name_of("/proc/self/fd/%d", file);
  hold(record, AT_FDCWD, path.text);
  // Closing a second descriptor would drop the process's locks on the file, so one is opened only if need be.
  const int source = (fcntl(file, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(path.text, O_RDONLY | O_CLOEXEC) : file;
  char bytes[1 << 15];
  ssize_t count;
  for (off_t offset = 0; (count = pread(source, bytes, sizeof bytes, offset)) > 0; offset += count) {
    append(draft, bytes, count);
  }
  require(count == 0, "read a file");
  if (source != file) close(source);
}

static void copy_names(int record, int folder, int draft) {
  DIR* entries = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
  if (!entries && errno == EBADF) return;  // It has been removed.
  require(entries != NULL, "list a folder");
  for (const struct dirent* entry; (entry = readdir(entries));) {
    struct stat status;
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const int is_folder = S_ISDIR(status.st_mode);
    const ino_t inode = is_folder ? status.st_ino : S_ISREG(status.st_mode) ? hold(record, folder, entry->d_name) : 0;
    if (inode == 0) continue;
    const Name id = is_folder ? name_of("d %s", folder_id(record, inode).text) : name_of("f %lu", inode);
    char line[sizeof id + NAME_MAX + 2];
    append(draft, line, 1 + sprintf(line, "%s %s", id.text, entry->d_name));
  }
  closedir(entries);
}

// Tests call this for the files that they write themselves.
void record_sync(const char* record_path, int descriptor) {
  struct stat status;
  require(fstat(descriptor, &status) == 0, "examine a descriptor");
  const int record = open_record(record_path);
  const int draft = openat(record, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  require(draft >= 0, "create a draft");
  const int is_folder = S_ISDIR(status.st_mode);
  (is_folder ? copy_names : copy_bytes)(record, descriptor, draft);
  close(draft);
  const Name name =
      is_folder ? name_of("%s.names", folder_id(record, status.st_ino).text) : name_of("%lu.bytes", status.st_ino);
  require(renameat(record, "draft", record, name.text) == 0, "keep a draft");
  close(record);
}

static int matches(const char* variable, const char* path, int if_unset) {
  const char* pattern = getenv(variable);
  return pattern ? fnmatch(pattern, path, 0) == 0 : if_unset;
}

static int is_on_disk(const char* path) {
  const char* root = getenv("SYNC_ROOT");
  const size_t length = strlen(root);
  return strncmp(path, root, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

int fsync(int descriptor) {
  static atomic_long syncs;
  char path[PATH_MAX] = "";
  require(readlink(name_of("/proc/self/fd/%d", descriptor).text, path, sizeof path - 1) > 0, "name a descriptor");
  if (!is_on_disk(path) || matches("SYNC_IGNORE", path, 0)) return 0;
  const char* kill_at = getenv("SYNC_KILL_AT");
  if (kill_at && matches("SYNC_KILL_AMONG", path, 1) && ++syncs == strtol(kill_at, NULL, 10)) raise(SIGKILL);
  record_sync(getenv("SYNC_RECORD"), descriptor);
  return 0;
}

int fdatasync(int descriptor) { return fsync(descriptor); }

int mkdir(const char* path, mode_t mode) {
  const int record = open_record(getenv("SYNC_RECORD"));
  const int result = mkdirat(AT_FDCWD, path, mode), error = errno;
  struct stat status;
  if (result == 0 && stat(path, &status) == 0) {
    const int reuses = openat(record, name_of("%lu.reuses", status.st_ino).text, O_WRONLY | O_CREAT | O_APPEND, 0600);
    append(reuses, "+", 1);
    close(reuses);
  }
  close(record);
  errno = error;
  return result;
}
