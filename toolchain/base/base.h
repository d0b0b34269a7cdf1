// What every part of the linker stands on: memory, text, threads, files and diagnostics.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ELF records are read where they lie");

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64; // so that %llx and %llu fit on every host
typedef int32_t i32;
typedef long long i64;

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNUSED __attribute__((unused))

// ---- Numbers and bytes ----

// `alignment` is a power of two.
static inline u64 align_up(u64 value, u64 alignment) {
  return (value + alignment - 1) & -alignment;
}

static inline bool is_power_of_two(u64 value) {
  return value && !(value & (value - 1));
}

// The smallest n with 2^n >= value.
static inline u32 log2_ceil(u64 value) {
  return value <= 1 ? 0 : 64 - (u32)__builtin_clzll(value - 1);
}

// The builtin is a library call on hosts that are not known to have the instruction.
static inline u32 count_ones(u64 value) {
  value -= value >> 1 & 0x5555555555555555;
  value = (value & 0x3333333333333333) + (value >> 2 & 0x3333333333333333);
  return (u32)(((value + (value >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

static inline i64 sign_extend(u64 value, u32 width) {
  return (i64)(value << (64 - width)) >> (64 - width);
}

static inline bool fits_signed(u64 value, u32 width) {
  return sign_extend(value, width) == (i64)value;
}

// Bits high:low of a value, moved down to bit 0.
static inline u64 bits(u64 value, u32 high, u32 low) {
  return (value >> low) & (~0ULL >> (63 - high + low));
}

// Little-endian access of 1 to 8 bytes at any alignment.
ALWAYS_INLINE u64 get_bytes(const void *from, u32 size) {
  u64 value = 0;
  memcpy(&value, from, size);
  return value;
}

ALWAYS_INLINE void put_bytes(void *to, u32 size, u64 value) {
  memcpy(to, &value, size);
}

static inline u16 get16(const void *from) {
  return (u16)get_bytes(from, 2);
}

static inline u32 get32(const void *from) {
  return (u32)get_bytes(from, 4);
}

static inline u64 get64(const void *from) {
  return get_bytes(from, 8);
}

static inline void put16(void *to, u64 value) {
  put_bytes(to, 2, value);
}

static inline void put32(void *to, u64 value) {
  put_bytes(to, 4, value);
}

static inline void put64(void *to, u64 value) {
  put_bytes(to, 8, value);
}

// Fetches at the speed of the memory bus what a loop would fetch one miss at a time. More than the
// cache holds would only be evicted again.
static inline void prefetch_range(const void *start, size_t size) {
  for (size_t done = 0; done < MIN(size, 256 << 10); done += 64)
    __builtin_prefetch((const u8 *)start + done, 0, 2);
}

// A bounds-checked cursor. Past the end it yields zeros and sets `failed`, so a parser checks once.
typedef struct {
  const u8 *at;
  const u8 *end;
  bool failed;
} Reader;

u64 read_fixed(Reader *reader, u32 size);
u64 read_uleb(Reader *reader);
i64 read_sleb(Reader *reader);
const char *read_string(Reader *reader);
void read_skip(Reader *reader, u64 size);
// Returns the number of bytes written, at most ten.
u32 put_uleb(u8 *to, u64 value);

// ---- Memory: zeroed, safe from any thread, never freed ----

void *allocate(size_t size);
#define NEW(type) ((type *)allocate(sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)allocate(sizeof(type) * (size_t)(count)))
void *duplicate(const void *data, size_t size);
u64 allocated_bytes(void);
// Gives the pages of a large allocation that is no longer needed back to the system.
void release_memory(const void *start, size_t size);
// A buffer of this thread that later calls for the same use return again.
typedef enum { SCRATCH_SORT, SCRATCH_OUTPUT, SCRATCH_USES } ScratchUse;
void *thread_scratch(ScratchUse use, size_t size);

// Address space for an array that grows in place; commit_memory makes its first bytes usable.
void *reserve_memory(size_t size);
void commit_memory(void *start, size_t size);

// A growable array; all zeros is an empty one.
#define VEC(type)                                                                                  \
  struct {                                                                                         \
    type *items;                                                                                   \
    u32 count;                                                                                     \
    u32 capacity;                                                                                  \
  }
void *vec_grow(const void *items, u32 *capacity, size_t item_size);
#define VEC_PUSH(vec, ...)                                                                         \
  do {                                                                                             \
    if (UNLIKELY((vec).count == (vec).capacity))                                                   \
      (vec).items = vec_grow((vec).items, &(vec).capacity, sizeof(__typeof__(*(vec).items)));      \
    (vec).items[(vec).count] = (__VA_ARGS__);                                                      \
    (vec).count++;                                                                                 \
  } while (0)
// `item` points to each element in turn. The array must not grow meanwhile.
#define VEC_FOR_EACH(item, vec)                                                                    \
  for (__typeof__(*(vec).items) *item = (vec).items; item && item < (vec).items + (vec).count;     \
       item++)

typedef VEC(const char *) StringVec;
typedef VEC(u32) U32Vec;

// ---- Text ----

typedef struct {
  const u8 *data;
  size_t size;
} Bytes;

// Growable text or bytes, always followed by a NUL once anything was added.
typedef struct {
  char *data;
  size_t size;
  size_t capacity;
} Buffer;

void buffer_add(Buffer *buffer, const void *data, size_t size);
void buffer_add_string(Buffer *buffer, const char *text);
PRINTF(2) void buffer_printf(Buffer *buffer, const char *format, ...);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments);

PRINTF(1) char *format_string(const char *format, ...);
char *copy_string(const char *text, size_t size);
bool contains_string(const StringVec *strings, const char *text);
bool is_c_identifier(const char *text);
// The part of a path after its last slash, and the part before it ("." if there is none).
const char *base_name(const char *path);
const char *directory_name(const char *path);
// The readable form of a C++ or Rust name, or NULL for any other.
const char *demangle(const char *name);

static inline bool equal_strings(const char *a, const char *b) {
  return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix);

// The same on every host. Hot loops include base/hash.h to have it inline.
u64 hash_bytes(const void *data, size_t size);

// From byte strings, which must stay alive, to pointers. One writer at a time; zeros are empty.
typedef struct {
  struct MapEntry *entries;
  u32 count;
  u32 capacity;
} Map;

void *map_get(const Map *map, const void *key, size_t size);
// The value's place, NULL at first; it moves when another key is added.
void **map_slot(Map *map, const void *key, size_t size);

// ---- Sorting, always stable ----

typedef int Compare(const void *a, const void *b, const void *context);
void sort(void *items, size_t count, size_t item_size, Compare *compare, const void *context);
// Radix sort of values by their upper halves; the lower half carries an index or other payload.
void sort_by_upper_half(u64 *items, size_t count);

// How many of `count` items pass `test`, an expression in `index`, if those that do come first.
#define BISECT(index, count, test)                                                                 \
  ({                                                                                               \
    u32 passed_ = 0;                                                                               \
    for (u32 left_ = (count); left_; left_ /= 2) {                                                 \
      u32 index = passed_ + left_ / 2;                                                             \
      passed_ += (test) ? left_ - left_ / 2 : 0;                                                   \
    }                                                                                              \
    passed_;                                                                                       \
  })

// ---- Threads ----

enum { MAX_THREADS = 128 };

// Until this is called everything runs on the calling thread. `count` includes that thread.
void start_threads(u32 count);
u32 thread_count(void);
// Below thread_count(); for scratch space only, as no result may depend on it.
u32 thread_index(void);

// Runs task(context, 0..count-1). Messages come out afterwards in index order, and a fatal error
// ends the link only then, so they do not depend on timing. A nested loop runs on its own thread.
typedef void Task(void *context, u32 index);
void parallel_for(u32 count, Task *task, void *context);

// The same over consecutive ranges of at most `grain` items, for work too small to be a task.
typedef void RangeTask(void *context, u32 begin, u32 end);
void parallel_ranges(u32 count, u32 grain, RangeTask *task, void *context);

// Shared words are only ever ORed or lowered, so the result is the same in any order.
#define ATOMIC_LOAD(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define ATOMIC_STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)
#define ATOMIC_OR(place, flags)                                                                    \
  do {                                                                                             \
    if ((ATOMIC_LOAD(place) & (flags)) != (flags))                                                 \
      __atomic_fetch_or(place, flags, __ATOMIC_RELAXED);                                           \
  } while (0)
#define ATOMIC_MIN(place, value)                                                                   \
  do {                                                                                             \
    __typeof__(*(place)) seen_ = ATOMIC_LOAD(place);                                               \
    while ((value) < seen_ && !__atomic_compare_exchange_n(place, &seen_, value, true,             \
                                                           __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {  \
    }                                                                                              \
  } while (0)

// Nanoseconds on a monotonic clock, and how many of them this process spent in parallel loops.
u64 clock_nanoseconds(void);
u64 parallel_nanoseconds(void);

// ---- Files ----

// What the file system says about a file. Times are nanoseconds since 1970.
typedef struct {
  u64 device;
  u64 inode;
  u64 mode;
  u64 size;
  u64 modified;
  u64 changed;
} FileStamp;

// All zeros unless the path leads to a regular file.
FileStamp stamp_file(const char *path);
// Makes a regular file as new as the clock can tell, and returns its stamp.
FileStamp touch_file(const char *path);
u64 wall_clock_nanoseconds(void);

typedef struct {
  const char *path;
  const u8 *data;
  size_t size;
  FileStamp stamp;
  bool is_listed; // belongs to open_input
} InputFile;

// Returns NULL, with errno set, if the file cannot be read. Holds no descriptor.
InputFile *open_input(const char *path);
// Does the slow part of a later open_input, from any thread.
void preload_input(const char *path);
// A NUL-terminated copy without a byte order mark. `size` may be NULL.
char *input_text(const InputFile *file, size_t *size);
// Every file that open_input has read, in no fixed order.
typedef VEC(InputFile *) InputFileVec;
const InputFileVec *opened_inputs(void);
// The paths that it could not open.
const StringVec *missed_inputs(void);

// A file that gets its name only when it is complete. Any failure is fatal.
typedef struct OutputFile OutputFile;
OutputFile *create_output(const char *path, u64 size, bool executable);
// Sets disk space aside, which makes large writes faster.
void preallocate_output(OutputFile *file, u64 offset, u64 size);
// Safe from any thread. What is never written reads as zeros.
void write_output(OutputFile *file, u64 offset, const void *data, size_t size);
void read_output(OutputFile *file, u64 offset, void *data, size_t size);
void commit_output(OutputFile *file);
// All three in one; the path "-" is standard output.
void write_whole_file(const char *path, const void *data, size_t size);

// An earlier output, for reading; NULL if there is none. release_output ends its use.
OutputFile *reopen_output(const char *path, FileStamp *stamp);
Bytes old_contents(const OutputFile *old);
// The same contents, to be written and committed as `path`. That is the file itself, under another
// name meanwhile, only if nothing else can see it; otherwise it is a copy.
OutputFile *edit_output(OutputFile *old, const char *path);
void release_output(OutputFile *old);
// Removes what a link that was killed during such an edit left behind.
void discard_abandoned_edit(const char *path);

// ---- Diagnostics ----

typedef struct {
  const char *program;
  bool color;
  bool fatal_warnings;
  bool no_warnings;
  bool keep_mangled;
  u32 error_limit; // 0 is no limit
} DiagnosticSettings;

DiagnosticSettings *diagnostic_settings(void);

// Each prints "PROGRAM: [error: |warning: ]TEXT" and a newline. TEXT may have several lines.
PRINTF(1) _Noreturn void fatal(const char *format, ...);
PRINTF(1) void report_error(const char *format, ...);
PRINTF(1) void report_warning(const char *format, ...);
PRINTF(1) void report_note(const char *format, ...);
// "PROGRAM: PLACE: warning: TEXT", the order that tools expect of a warning about code.
void report_warning_at(const char *place, const char *text);
// A line of standard output.
PRINTF(1) void print_line(const char *format, ...);
bool errors_reported(void);
void stop_if_errors(void);
// Flushes standard output and leaves without any teardown.
_Noreturn void exit_now(int status);
// Has exit_now and fatal signals call a function first, which must be safe in a signal handler.
void at_exit(void (*function)(void));
// Just before exit_now: lets the caller go on while the kernel frees this process's memory.
void defer_teardown(void);

// A symbol's name as messages show it.
const char *display_name(const char *name);

// Runs a task and prints none of its messages. Returns the first of them, or NULL.
const char *try_quietly(Task *task, void *context);
// All that was printed so far, and a way to print that again.
const char *printed_messages(void);
void repeat_messages(const char *text);

// Runs a task whose result may never be needed. Returns the text of its fatal error, or NULL.
const char *catch_fatal(Task *task, void *context, u32 index);
