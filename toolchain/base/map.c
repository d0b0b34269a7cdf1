// A hash map from byte strings to pointers.
#include "base/base.h"
#include "base/hash.h"

typedef struct MapEntry {
  const void *key; // NULL in a free entry
  u32 size;
  u32 hash;
  void *value;
} MapEntry;

u64 hash_bytes(const void *data, size_t size) {
  return XXH3_64bits(data, size);
}

static MapEntry *find_entry(const Map *map, const void *key, size_t size, u32 hash) {
  for (u32 i = hash;; i++) {
    MapEntry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->key ||
        (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0))
      return entry;
  }
}

void *map_get(const Map *map, const void *key, size_t size) {
  return map->count ? find_entry(map, key, size, (u32)hash_bytes(key, size))->value : NULL;
}

static void grow(Map *map) {
  Map old = *map;
  map->capacity = old.capacity ? 2 * old.capacity : 16;
  map->entries = NEW_ARRAY(MapEntry, map->capacity);
  for (u32 i = 0; i < old.capacity; i++) {
    const MapEntry *entry = &old.entries[i];
    if (entry->key)
      *find_entry(map, entry->key, entry->size, entry->hash) = *entry;
  }
}

void **map_slot(Map *map, const void *key, size_t size) {
  if (2 * map->count >= map->capacity)
    grow(map);
  u32 hash = (u32)hash_bytes(key, size);
  MapEntry *entry = find_entry(map, key, size, hash);
  if (!entry->key) {
    *entry = (MapEntry){.key = key, .size = (u32)size, .hash = hash};
    map->count++;
  }
  return &entry->value;
}
