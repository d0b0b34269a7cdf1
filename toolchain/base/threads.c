// The thread pool. Loops are often shorter than the time it takes to wake a thread, so workers
// spin briefly before they sleep, and a loop never waits for a worker that has not joined it.
#include "base/internal.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { FUTEX_SLEEP = 128, FUTEX_WAKEN = 129 }; // the process-private operations
enum { SPIN_NANOSECONDS = 200000, STACK_SIZE = 8 << 20, CLAIMS_PER_THREAD = 64 };
enum { LOOP_OPEN = 1, ONE_WORKER = 2 };

typedef struct {
  _Alignas(64) u32 value;
  u32 sleepers;
} Signal;

static struct {
  u32 threads;
  u64 nanoseconds;
  Task *task;
  void *context;
  u32 count;
  u32 batch;
  u32 first_failure;
  Signal generation;
  Signal members; // LOOP_OPEN, plus ONE_WORKER for each that is inside the loop
  _Alignas(64) u64 next;
} pool = {.threads = 1};

static _Thread_local u32 own_index;
static _Thread_local bool inside_loop;

u64 read_clock(int clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (u64)now.tv_sec * 1000000000 + (u64)now.tv_nsec;
}

u64 clock_nanoseconds(void) {
  return read_clock(CLOCK_MONOTONIC);
}

u64 parallel_nanoseconds(void) {
  return pool.nanoseconds;
}

u32 thread_count(void) {
  return pool.threads;
}

u32 thread_index(void) {
  return own_index;
}

static u32 await_change(Signal *signal, u32 seen) {
  u64 deadline = clock_nanoseconds() + SPIN_NANOSECONDS;
  for (;;) {
    u32 value = __atomic_load_n(&signal->value, __ATOMIC_ACQUIRE);
    if (value != seen)
      return value;
    if (clock_nanoseconds() < deadline)
      continue;
    __atomic_fetch_add(&signal->sleepers, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &signal->value, FUTEX_SLEEP, seen, NULL, NULL, 0);
    __atomic_fetch_sub(&signal->sleepers, 1, __ATOMIC_SEQ_CST);
  }
}

static void add_and_wake(Signal *signal, u32 amount) {
  __atomic_fetch_add(&signal->value, amount, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&signal->sleepers, __ATOMIC_SEQ_CST))
    syscall(SYS_futex, &signal->value, FUTEX_WAKEN, INT_MAX, NULL, NULL, 0);
}

static void run_tasks(void) {
  for (;;) {
    u64 begin = __atomic_fetch_add(&pool.next, pool.batch, __ATOMIC_RELAXED);
    u64 end = MIN(begin + pool.batch, pool.count);
    if (begin >= end || begin > ATOMIC_LOAD(&pool.first_failure))
      return;
    for (u32 i = (u32)begin; i < end; i++)
      if (!run_holding_messages(pool.task, pool.context, i))
        ATOMIC_MIN(&pool.first_failure, i);
  }
}

static bool join_loop(void) {
  u32 members = ATOMIC_LOAD(&pool.members.value);
  while (members & LOOP_OPEN)
    if (__atomic_compare_exchange_n(&pool.members.value, &members, members + ONE_WORKER, true,
                                    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
      return true;
  return false;
}

static void *work(void *index) {
  own_index = (u32)(uintptr_t)index;
  inside_loop = true;
  for (u32 generation = 0;;) {
    generation = await_change(&pool.generation, generation);
    if (join_loop()) {
      run_tasks();
      add_and_wake(&pool.members, -(u32)ONE_WORKER);
    }
  }
  return NULL;
}

// A new thread may wait behind its creator until the scheduler next balances the CPUs, which is
// most of a small link.
static void move_to_another_cpu(pthread_t thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(sched_getcpu(), &others);
  pthread_setaffinity_np(thread, sizeof others, &others);
  pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

void start_threads(u32 count) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  while (pool.threads < MIN(count, MAX_THREADS) &&
         pthread_create(&thread, &attributes, work, (void *)(uintptr_t)pool.threads) == 0) {
    move_to_another_cpu(thread);
    pool.threads++;
  }
  pthread_attr_destroy(&attributes);
}

void parallel_for(u32 count, Task *task, void *context) {
  if (pool.threads == 1 || count < 2 || inside_loop) {
    for (u32 i = 0; i < count; i++)
      task(context, i);
    return;
  }
  u64 start = clock_nanoseconds();
  pool.task = task;
  pool.context = context;
  pool.count = count;
  pool.batch = MIN(1 + count / (4 * CLAIMS_PER_THREAD * pool.threads), 16);
  pool.first_failure = UINT32_MAX;
  pool.next = 0;
  __atomic_store_n(&pool.members.value, LOOP_OPEN, __ATOMIC_RELEASE);
  add_and_wake(&pool.generation, 1);

  inside_loop = true;
  run_tasks();
  inside_loop = false;
  u32 members = __atomic_sub_fetch(&pool.members.value, LOOP_OPEN, __ATOMIC_ACQ_REL);
  while (members)
    members = await_change(&pool.members, members);
  pool.nanoseconds += clock_nanoseconds() - start;
  release_messages();
}

typedef struct {
  RangeTask *task;
  void *context;
  u32 count;
  u32 grain;
} Ranges;

static void run_range(void *context, u32 index) {
  const Ranges *ranges = context;
  u32 begin = index * ranges->grain;
  ranges->task(ranges->context, begin, begin + MIN(ranges->grain, ranges->count - begin));
}

void parallel_ranges(u32 count, u32 grain, RangeTask *task, void *context) {
  Ranges ranges = {task, context, count, grain};
  parallel_for((u32)(((u64)count + grain - 1) / grain), run_range, &ranges);
}
