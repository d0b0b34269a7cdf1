// The partitions behind code folding.
//
// Sections start out equal if they differ only in which foldable sections they refer to, which
// lets functions that call each other fold too. Whenever a section moves to a new class, those
// that refer to it are looked at again, so a long chain of calls costs no more than its length.
#include "base/hash.h"
#include "reduce/icf.h"

enum { PRINTS_PER_TASK = 2048, LOOKAHEAD = 8, BROAD_ROUNDS = 2 };

typedef struct {
  const Fingerprint *prints;
  u32 *slots; // 1 + an index, or 0
  u32 mask;
  u32 *firsts; // each print's slot, at first
} Grouping;

Fingerprint fingerprint(const void *data, size_t size) {
  XXH128_hash_t hash = XXH3_128bits(data, size);
  return (Fingerprint){hash.low64, hash.high64};
}

static void insert_prints(void *context, u32 begin, u32 end) {
  const Grouping *grouping = context;
  const Fingerprint *prints = grouping->prints;
  for (u32 i = begin; i < end; i++) {
    if (i + LOOKAHEAD < end)
      __builtin_prefetch(&grouping->slots[prints[i + LOOKAHEAD].low & grouping->mask]);
    u32 place = (u32)prints[i].low & grouping->mask;
    for (;; place = (place + 1) & grouping->mask) {
      u32 *slot = &grouping->slots[place], held = ATOMIC_LOAD(slot);
      if (!held && __atomic_compare_exchange_n(slot, &held, i + 1, false, __ATOMIC_RELAXED,
                                               __ATOMIC_RELAXED))
        break;
      if (!memcmp(&prints[held - 1], &prints[i], sizeof(Fingerprint))) {
        ATOMIC_MIN(slot, i + 1);
        break;
      }
    }
    grouping->firsts[i] = place;
  }
}

static void read_firsts(void *context, u32 begin, u32 end) {
  const Grouping *grouping = context;
  for (u32 i = begin; i < end; i++)
    grouping->firsts[i] = grouping->slots[grouping->firsts[i]] - 1;
}

u32 *find_first_equals(const Fingerprint *prints, u32 count) {
  u32 size = 2U << log2_ceil(count);
  Grouping grouping = {prints, NEW_ARRAY(u32, size), size - 1, NEW_ARRAY(u32, count)};
  parallel_ranges(count, PRINTS_PER_TASK, insert_prints, &grouping);
  parallel_ranges(count, 8 * PRINTS_PER_TASK, read_firsts, &grouping);
  return grouping.firsts;
}

typedef struct {
  u32 size;
  // Within one round.
  u32 suspects;
  u32 largest_group;
  u32 largest_size;
} Class;

typedef struct {
  const Node *nodes;
  u32 *class_of;
  Class *classes;
  u32 class_count;
  u32 *user_starts; // per node, in `users`
  u32 *users;
  bool *is_suspect;
  U32Vec suspects;
  Fingerprint *prints; // per suspect
} Refinement;

static bool has_twin(const Refinement *refinement, u32 node) {
  return refinement->classes[refinement->class_of[node]].size > 1;
}

static void list_users(Refinement *refinement, u32 count) {
  u32 *starts = refinement->user_starts = NEW_ARRAY(u32, count + 2);
  VEC_FOR_EACH (user, refinement->suspects) {
    for (u32 i = 0; i < refinement->nodes[*user].edge_count; i++)
      starts[refinement->nodes[*user].edges[i] + 2]++;
  }
  for (u32 i = 0; i < count; i++)
    starts[i + 2] += starts[i + 1];
  refinement->users = NEW_ARRAY(u32, starts[count + 1]);
  VEC_FOR_EACH (user, refinement->suspects) {
    for (u32 i = 0; i < refinement->nodes[*user].edge_count; i++)
      refinement->users[starts[refinement->nodes[*user].edges[i] + 1]++] = *user;
  }
}

static void sign_suspects(void *context, u32 begin, u32 end) {
  const Refinement *refinement = context;
  for (u32 i = begin; i < end; i++) {
    u32 index = refinement->suspects.items[i];
    const Node *node = &refinement->nodes[index];
    if (i + 2 * LOOKAHEAD < end) {
      __builtin_prefetch(&refinement->nodes[refinement->suspects.items[i + 2 * LOOKAHEAD]]);
      __builtin_prefetch(refinement->nodes[refinement->suspects.items[i + LOOKAHEAD]].edges);
    }
    size_t size = (node->edge_count + 1ULL) * sizeof(u32);
    u32 *signature = thread_scratch(SCRATCH_SORT, size);
    signature[0] = refinement->class_of[index];
    for (u32 j = 0; j < node->edge_count; j++)
      signature[j + 1] = refinement->class_of[node->edges[j]];
    refinement->prints[i] = fingerprint(signature, size);
    refinement->is_suspect[index] = false;
  }
}

static void suspect_users(Refinement *refinement, u32 node) {
  for (u32 i = refinement->user_starts[node]; i < refinement->user_starts[node + 1]; i++) {
    u32 user = refinement->users[i];
    if (!refinement->is_suspect[user] && has_twin(refinement, user)) {
      refinement->is_suspect[user] = true;
      VEC_PUSH(refinement->suspects, user);
    }
  }
}

// A suspect differs from the members that are not suspects, so it leaves. If all members of a
// class are suspects, the largest group of them stays.
static void split_classes(Refinement *refinement) {
  const u32 *suspects = refinement->suspects.items;
  const u32 count = refinement->suspects.count;
  parallel_ranges(count, PRINTS_PER_TASK, sign_suspects, refinement);
  u32 *groups = find_first_equals(refinement->prints, count);
  u32 *sizes = NEW_ARRAY(u32, count), *new_classes = NEW_ARRAY(u32, count);
  for (u32 i = 0; i < count; i++) {
    Class *class = &refinement->classes[refinement->class_of[suspects[i]]];
    class->suspects++;
    if (++sizes[groups[i]] > class->largest_size) {
      class->largest_size = sizes[groups[i]];
      class->largest_group = groups[i];
    }
  }
  for (u32 i = 0; i < count; i++) {
    u32 old = refinement->class_of[suspects[i]];
    const Class *class = &refinement->classes[old];
    if (groups[i] == i)
      new_classes[i] = class->suspects == class->size && class->largest_group == i
                           ? old
                           : refinement->class_count++;
  }
  refinement->suspects = (U32Vec){0};
  for (u32 i = 0; i < count; i++) {
    u32 *class = &refinement->class_of[suspects[i]];
    refinement->classes[*class] = (Class){.size = refinement->classes[*class].size - 1};
    sizes[i] = *class != new_classes[groups[i]];
    *class = new_classes[groups[i]];
    refinement->classes[*class].size++;
  }
  for (u32 i = 0; i < count; i++)
    if (sizes[i])
      suspect_users(refinement, suspects[i]);
}

// The first rounds split the most, and are done for all nodes at once. Afterwards `classes` is
// again as find_first_equals gives it, and the suspects are the nodes that may still split.
static void split_everywhere(Refinement *refinement, u32 count) {
  U32Vec *suspects = &refinement->suspects;
  u32 *classes = refinement->class_of;
  *suspects = (U32Vec){NEW_ARRAY(u32, count), 0, count};
  for (u32 round = 0;; round++) {
    bool *is_shared = memset(refinement->is_suspect, 0, count);
    for (u32 i = 0; i < count; i++)
      is_shared[classes[i]] |= classes[i] != i;
    suspects->count = 0;
    for (u32 i = 0; i < count; i++) {
      suspects->items[suspects->count] = i;
      suspects->count += is_shared[classes[i]] & (refinement->nodes[i].edge_count != 0);
    }
    if (round == BROAD_ROUNDS)
      break;
    if (!round)
      refinement->prints = NEW_ARRAY(Fingerprint, suspects->count);
    parallel_ranges(suspects->count, PRINTS_PER_TASK, sign_suspects, refinement);
    const u32 *firsts = find_first_equals(refinement->prints, suspects->count);
    for (u32 i = 0; i < suspects->count; i++)
      classes[suspects->items[i]] = suspects->items[firsts[i]];
  }
  memset(refinement->is_suspect, 0, count);
}

void refine_classes(const Node *nodes, u32 count, u32 *classes) {
  Refinement refinement = {nodes, classes, NEW_ARRAY(Class, count),
                           .is_suspect = NEW_ARRAY(bool, count)};
  split_everywhere(&refinement, count);
  // Dense numbers leave room for every class that may still come.
  for (u32 i = 0; i < count; i++) {
    classes[i] = classes[i] == i ? refinement.class_count++ : classes[classes[i]];
    refinement.classes[classes[i]].size++;
  }
  list_users(&refinement, count);
  while (refinement.suspects.count)
    split_classes(&refinement);
}
