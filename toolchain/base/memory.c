// Arenas. A fault on a huge page costs as much as sixty small ones and maps 512 of them, so even
// the smallest link starts with one.
#include "base/internal.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define SEPARATE_ALLOCATIONS
#endif
#elif defined __SANITIZE_ADDRESS__
#define SEPARATE_ALLOCATIONS
#endif

enum {
  HUGE_PAGE = 2 << 20,
  REGION_SIZE = 128 << 20,
  FIRST_BLOCK = 64 << 10,
  CACHE_LINE = 64,
  // Small pages cost about a millisecond for each huge one that they replace.
  SLOW_FAULT_NANOSECONDS = 2000000,
  FAULTS_PER_SLOW_ONE = 4,
};

static u64 allocated;
static bool huge_pages_are_slow;

u64 allocated_bytes(void) {
  return ATOMIC_LOAD(&allocated);
}

static _Noreturn void out_of_memory(size_t size) {
  fatal("cannot allocate %zu bytes: %s", size, strerror(errno));
}

void *reserve_memory(size_t size) {
  u8 *start =
      mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    out_of_memory(size);
  start += -(uintptr_t)start % HUGE_PAGE;
  if (!ATOMIC_LOAD(&huge_pages_are_slow))
    madvise(start, size, MADV_HUGEPAGE);
  return start;
}

void commit_memory(void *start, size_t size) {
  size = align_up(size, size > HUGE_PAGE / 4 ? HUGE_PAGE : FIRST_BLOCK);
  if (mprotect(start, size, PROT_READ | PROT_WRITE) != 0)
    out_of_memory(size);
}

void release_memory(const void *start, size_t size) {
  size_t skipped = -(uintptr_t)start % HUGE_PAGE;
  if (size >= skipped + HUGE_PAGE)
    madvise((u8 *)start + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_DONTNEED);
}

#ifdef SEPARATE_ALLOCATIONS

void *allocate(size_t size) {
  void *memory = calloc(1, size + 1);
  if (!memory)
    out_of_memory(size);
  return memory;
}

#else

typedef struct {
  u8 *next;
  size_t left;
} Arena;

static _Thread_local Arena block;
static _Thread_local size_t block_size;
static Arena region;
static pthread_mutex_t region_lock = PTHREAD_MUTEX_INITIALIZER;

static u8 *take_from(Arena *arena, size_t size) {
  u8 *memory = arena->next;
  arena->next += size;
  arena->left -= size;
  return memory;
}

static u8 *map_region(size_t size) {
  if (size > SIZE_MAX / 4) {
    errno = ENOMEM;
    out_of_memory(size);
  }
  size = align_up(size, HUGE_PAGE);
  u8 *start = reserve_memory(size);
  commit_memory(start, size);
  return start;
}

// A huge page can take milliseconds: the kernel may compact memory to make one, and a virtual
// machine may have handed its free ones back to the host. If many do, the rest are small.
static void time_first_fault(u8 *memory, size_t size, size_t region_left) {
  static u32 timed_faults, slow_faults;
  size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
  if (skipped >= size || ATOMIC_LOAD(&huge_pages_are_slow))
    return;
  u64 start = read_clock(CLOCK_THREAD_CPUTIME_ID);
  *(volatile u8 *)(memory + skipped) = 0;
  u32 timed = __atomic_add_fetch(&timed_faults, 1, __ATOMIC_RELAXED);
  if (read_clock(CLOCK_THREAD_CPUTIME_ID) - start < SLOW_FAULT_NANOSECONDS)
    return;
  u32 slow = __atomic_add_fetch(&slow_faults, 1, __ATOMIC_RELAXED);
  if (slow * FAULTS_PER_SLOW_ONE <= timed + FAULTS_PER_SLOW_ONE)
    return;
  ATOMIC_STORE(&huge_pages_are_slow, true);
  size_t rest = size + region_left - skipped;
  if (rest > HUGE_PAGE)
    madvise(memory + skipped + HUGE_PAGE, rest - HUGE_PAGE, MADV_NOHUGEPAGE);
}

static u8 *take_from_region(size_t size) {
  __atomic_fetch_add(&allocated, size, __ATOMIC_RELAXED);
  if (size > REGION_SIZE / 4)
    return map_region(size);
  size = align_up(size, CACHE_LINE);
  for (u8 *fresh = NULL;; fresh = map_region(REGION_SIZE)) {
    pthread_mutex_lock(&region_lock);
    if (size > region.left && fresh)
      region = (Arena){fresh, REGION_SIZE};
    u8 *memory = size <= region.left ? take_from(&region, size) : NULL;
    size_t left = region.left;
    pthread_mutex_unlock(&region_lock);
    if (memory) {
      time_first_fault(memory, size, left);
      return memory;
    }
  }
}

// Blocks double, so small links share one huge page and large ones do not fault on the same page.
__attribute__((noinline)) static void *allocate_slowly(size_t size) {
  size_t next_size = block_size ? MIN(2 * block_size, HUGE_PAGE) : FIRST_BLOCK;
  if (size > next_size / 8)
    return take_from_region(size);
  block_size = next_size;
  block = (Arena){take_from_region(block_size), block_size};
  return take_from(&block, align_up(size, 8));
}

void *allocate(size_t size) {
  if (UNLIKELY(size >= block.left))
    return allocate_slowly(size);
  return take_from(&block, align_up(size, 8));
}

#endif

void *duplicate(const void *data, size_t size) {
  void *copy = allocate(size);
  return size ? memcpy(copy, data, size) : copy;
}

void *vec_grow(const void *items, u32 *capacity, size_t item_size) {
  u32 count = *capacity;
  if (count > UINT32_MAX / 2)
    fatal("the link has more than %u items of one kind", count);
  *capacity = count ? 2 * count : 4;
  void *grown = allocate(*capacity * item_size);
  return count ? memcpy(grown, items, count * item_size) : grown;
}

void *thread_scratch(ScratchUse use, size_t size) {
  static _Thread_local void *scratch[SCRATCH_USES];
  static _Thread_local size_t capacity[SCRATCH_USES];
  if (size > capacity[use]) {
    capacity[use] = MAX(size, 2 * capacity[use]);
    scratch[use] = allocate(capacity[use]);
  }
  return scratch[use];
}
