// Telling whether a file has changed, by what the file system records.
#include "base/internal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

enum { SECOND = 1000000000 };

static u64 nanoseconds(struct timespec time) {
  return (u64)time.tv_sec * SECOND + (u64)time.tv_nsec;
}

u64 wall_clock_nanoseconds(void) {
  return read_clock(CLOCK_REALTIME);
}

// A pipe or a device has always just changed.
FileStamp stamp_of(const struct stat *status) {
  return (FileStamp){status->st_dev,
                     status->st_ino,
                     status->st_mode,
                     (u64)status->st_size,
                     nanoseconds(status->st_mtim),
                     S_ISREG(status->st_mode) ? nanoseconds(status->st_ctim) : INT64_MAX};
}

FileStamp stamp_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? stamp_of(&status) : (FileStamp){0};
}

// The kernel's own stamps are coarser than this one, so any later write shows.
FileStamp touch_file(const char *path) {
  struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
  clock_gettime(CLOCK_REALTIME, &times[1]);
  if (stamp_file(path).inode)
    utimensat(AT_FDCWD, path, times, 0);
  return stamp_file(path);
}
