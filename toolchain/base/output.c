// Output files. One is written without a name and linked into its directory when complete, so
// that not even a killed link leaves anything behind.
#include "base/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { TMPFS = 0x01021994 }; // its statfs type, which only the kernel's headers name

struct OutputFile {
  const char *path;
  u64 size;
  int descriptor;
  bool replaces;
  u8 *buffer;    // for a device or a pipe, which gets its bytes in order at the end
  void *mapping; // of a reopened file
};

// Stands in for a nameless file where there is none: on NFS, or in a root without /proc.
static const char *temporary_path;

static void remove_temporary(void) {
  if (temporary_path)
    unlink(temporary_path);
}

static _Noreturn void cannot(const char *action, const OutputFile *file) {
  fatal("cannot %s output file %s: %s", action, file->path, strerror(errno));
}

static void open_nameless(OutputFile *file, mode_t mode) {
  const char *directory = directory_name(file->path);
  file->descriptor = -1;
  if (access("/proc/self", F_OK) == 0)
    file->descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  if (file->descriptor >= 0)
    return;
  at_exit(remove_temporary);
  temporary_path = format_string("%s/.xld-%d-%llx", directory, (int)getpid(), clock_nanoseconds());
  file->descriptor = open(temporary_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

static bool is_standard_stream(const struct stat *status) {
  for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
    struct stat stream;
    if (fstat(descriptor, &stream) == 0 && stream.st_ino == status->st_ino &&
        stream.st_dev == status->st_dev)
      return true;
  }
  return false;
}

// Whether the path leads to something that must be written to, and not replaced.
static bool inspect_existing(OutputFile *file) {
  struct stat status;
  file->replaces = lstat(file->path, &status) == 0;
  if (!file->replaces)
    return false;
  bool is_link = S_ISLNK(status.st_mode);
  if (is_link && stat(file->path, &status) != 0)
    return false;
  if (!S_ISREG(status.st_mode) || (is_link && is_standard_stream(&status)))
    return true;
  check_output_is_no_input(file->path, status.st_dev, status.st_ino);
  return false;
}

OutputFile *create_output(const char *path, u64 size, bool executable) {
  OutputFile *file = NEW(OutputFile);
  *file = (OutputFile){.path = path, .size = size};
  signal(SIGXFSZ, SIG_IGN);
  if (inspect_existing(file)) {
    file->buffer = allocate(size);
    file->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    open_nameless(file, executable ? 0777 : 0666);
  }
  if (file->descriptor < 0)
    cannot("open", file);
  if (!file->buffer && ftruncate(file->descriptor, (off_t)size) != 0)
    cannot("write", file);
  return file;
}

// On tmpfs it would clear every page on one thread, while the others wait.
void preallocate_output(OutputFile *file, u64 offset, u64 size) {
  struct statfs system;
  if (file->buffer || !size || fstatfs(file->descriptor, &system) != 0 || system.f_type == TMPFS)
    return;
  if (fallocate(file->descriptor, 0, (off_t)offset, (off_t)size) != 0 && errno != EOPNOTSUPP)
    cannot("write", file);
}

void write_output(OutputFile *file, u64 offset, const void *data, size_t size) {
  if (file->buffer && size) {
    memcpy(file->buffer + offset, data, size);
    return;
  }
  for (size_t done = 0; done < size;) {
    ssize_t count =
        pwrite(file->descriptor, (const u8 *)data + done, size - done, (off_t)(offset + done));
    if (count < 0)
      cannot("write", file);
    done += (size_t)count;
  }
}

void read_output(OutputFile *file, u64 offset, void *data, size_t size) {
  if (file->buffer)
    memcpy(data, file->buffer + offset, size);
  else if (pread(file->descriptor, data, size, (off_t)offset) != (ssize_t)size)
    cannot("read", file);
}

static void give_name(const OutputFile *file) {
  if (file->replaces) {
    // Held until the process ends, so that its pages are freed then: see defer_teardown.
    open(file->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    unlink(file->path);
  }
  const char *source = format_string("/proc/self/fd/%d", file->descriptor);
  while (linkat(AT_FDCWD, source, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) != 0)
    if (errno != EEXIST || unlink(file->path) != 0)
      cannot("open", file);
}

void commit_output(OutputFile *file) {
  check_inputs_unharmed();
  for (u64 done = 0; file->buffer && done < file->size;) {
    ssize_t count = write(file->descriptor, file->buffer + done, file->size - done);
    if (count < 0)
      cannot("write", file);
    done += (u64)count;
  }
  if (!file->buffer && !temporary_path)
    give_name(file);
  if (close(file->descriptor) != 0)
    cannot("write", file);
  file->descriptor = -1;
  if (temporary_path && rename(temporary_path, file->path) != 0)
    cannot("open", file);
  temporary_path = NULL;
}

void write_whole_file(const char *path, const void *data, size_t size) {
  if (equal_strings(path, "-")) {
    if (size && fwrite(data, 1, size, stdout) != size)
      fatal("cannot write to standard output: %s", strerror(errno));
    return;
  }
  fflush(stdout);
  OutputFile *file = create_output(path, size, false);
  write_output(file, 0, data, size);
  commit_output(file);
}

// ---- Changing an earlier output ----

static const char *edit_path(const char *path) {
  return format_string("%s.xld-edit", path);
}

OutputFile *reopen_output(const char *path, FileStamp *stamp) {
  if (!stamp_file(path).size)
    return NULL;
  int descriptor = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) // it may be running
    descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
  struct stat status;
  if (descriptor < 0 || fstat(descriptor, &status) != 0)
    return NULL;
  *stamp = stamp_of(&status);
  OutputFile file = {path, stamp->size, descriptor,
                     .mapping = mmap(NULL, stamp->size, PROT_READ, MAP_SHARED, descriptor, 0)};
  return file.mapping == MAP_FAILED ? NULL : duplicate(&file, sizeof file);
}

Bytes old_contents(const OutputFile *old) {
  return (Bytes){old->mapping, old->size};
}

// The kernel grants a write lease only while no other descriptor or mapping has the file open.
static bool is_ours_alone(const OutputFile *old) {
  struct stat status;
  signal(SIGIO, SIG_IGN);
  return (fcntl(old->descriptor, F_GETFL) & O_ACCMODE) == O_RDWR &&
         fstat(old->descriptor, &status) == 0 && status.st_nlink == 1 &&
         fcntl(old->descriptor, F_SETLEASE, F_WRLCK) == 0;
}

OutputFile *edit_output(OutputFile *old, const char *path) {
  const char *aside = edit_path(path);
  if (is_ours_alone(old) && rename(old->path, aside) == 0) {
    at_exit(remove_temporary);
    temporary_path = aside;
    old->path = path;
    munmap(old->mapping, old->size); // or the program could not be started
    old->mapping = NULL;
    return old;
  }
  OutputFile *copy = create_output(path, old->size, true);
  preallocate_output(copy, 0, old->size);
  write_output(copy, 0, old->mapping, old->size);
  return copy;
}

void release_output(OutputFile *old) {
  if (old->mapping)
    munmap(old->mapping, old->size);
  if (old->descriptor >= 0)
    close(old->descriptor);
}

void discard_abandoned_edit(const char *path) {
  unlink(edit_path(path));
}
