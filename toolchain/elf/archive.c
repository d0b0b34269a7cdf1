// Reads `ar` archives: ordinary and thin, with a 32-bit or 64-bit index or none.
#include "elf/elf.h"

enum { MAGIC_SIZE = 8 };

typedef struct {
  char name[16];
  char ownership[32];
  char size[10];
  char end[2];
} MemberHeader;

bool is_archive(Bytes bytes) {
  return bytes.size >= MAGIC_SIZE && (memcmp(bytes.data, "!<arch>\n", MAGIC_SIZE) == 0 ||
                                      memcmp(bytes.data, "!<thin>\n", MAGIC_SIZE) == 0);
}

static _Noreturn void malformed(const Archive *archive, const char *problem) {
  fatal("%s: malformed archive: %s", archive->path, problem);
}

static u64 read_decimal(const char **at, const char *end) {
  u64 value = 0;
  for (; *at < end && **at >= '0' && **at <= '9'; ++*at)
    value = 10 * value + (u64)(**at - '0');
  return value;
}

static const MemberHeader *header_at(const Archive *archive, u64 offset, u64 *size) {
  if (offset > archive->bytes.size || archive->bytes.size - offset < sizeof(MemberHeader))
    malformed(archive, "a member lies past the end of the file, which may be truncated");
  const MemberHeader *header = (const MemberHeader *)(archive->bytes.data + offset);
  if (memcmp(header->end, "`\n", 2) != 0)
    malformed(archive, "a member has a bad header");
  const char *digits = header->size;
  *size = read_decimal(&digits, header->end);
  return header;
}

static Bytes member_contents(const Archive *archive, u64 offset, u64 size) {
  offset += sizeof(MemberHeader);
  if (size > archive->bytes.size - offset)
    malformed(archive, "a member ends past the end of the file, which may be truncated");
  return (Bytes){archive->bytes.data + offset, size};
}

static u64 big_endian_at(const u8 *at, u32 width) {
  return width == 4 ? __builtin_bswap32(get32(at)) : __builtin_bswap64(get64(at));
}

static void read_index(Archive *archive, Bytes index, u32 width) {
  if (index.size < width)
    malformed(archive, "the index is too short");
  u64 count = big_endian_at(index.data, width);
  if (count > MIN(index.size / width - 1, INT32_MAX))
    malformed(archive, "the index is too short");
  u64 names = width * (count + 1);
  archive->has_index = true;
  archive->index_count = count;
  archive->index_width = width;
  archive->index_offsets = index.data + width;
  archive->index_names = (Bytes){index.data + names, index.size - names};
}

void read_archive(Archive *archive, const char *path, Bytes bytes) {
  *archive = (Archive){.path = path, .bytes = bytes, .thin = bytes.data[2] == 't'};
  u64 offset = MAGIC_SIZE;
  while (offset < bytes.size) {
    u64 size = 0;
    const char *name = header_at(archive, offset, &size)->name;
    if (memcmp(name, "/ ", 2) == 0)
      read_index(archive, member_contents(archive, offset, size), 4);
    else if (memcmp(name, "/SYM64/", 7) == 0)
      read_index(archive, member_contents(archive, offset, size), 8);
    else if (memcmp(name, "// ", 3) == 0)
      archive->long_names = member_contents(archive, offset, size);
    else
      break;
    offset += sizeof(MemberHeader) + align_up(size, 2);
  }
  archive->first_member = offset;
}

u64 archive_index_offset(const Archive *archive, u64 entry) {
  return big_endian_at(archive->index_offsets + entry * archive->index_width, archive->index_width);
}

static const char *long_name(const Archive *archive, u64 offset) {
  if (offset >= archive->long_names.size)
    malformed(archive, "a member's name lies outside the table of names");
  const char *name = (const char *)archive->long_names.data + offset;
  const char *end = memchr(name, '\n', archive->long_names.size - offset);
  if (!end)
    malformed(archive, "a member's name has no end");
  return copy_string(name, (size_t)(end - name) - (end > name && end[-1] == '/'));
}

ArchiveMember read_archive_member(const Archive *archive, u64 offset) {
  u64 size = 0;
  const MemberHeader *header = header_at(archive, offset, &size);
  ArchiveMember member = {.next = offset + sizeof(MemberHeader)};
  if (!archive->thin) {
    member.bytes = member_contents(archive, offset, size);
    member.next += align_up(size, 2);
  }

  const char *at = header->name;
  const char *end = at + sizeof header->name;
  if (at[0] == '/' && at[1] >= '0' && at[1] <= '9') {
    at++;
    member.name = long_name(archive, read_decimal(&at, end));
    if (archive->thin && at < end && *at++ == ':')
      member.nested = read_decimal(&at, end);
  } else if (memcmp(at, "#1/", 3) == 0) { // BSD: the name leads the contents
    at += 3;
    u64 name_size = read_decimal(&at, end);
    if (name_size > member.bytes.size)
      malformed(archive, "a member's name is longer than the member");
    member.name = copy_string((const char *)member.bytes.data, name_size);
    member.bytes = (Bytes){member.bytes.data + name_size, member.bytes.size - name_size};
  } else {
    while (end > at && end[-1] == ' ')
      end--;
    member.name = copy_string(at, (size_t)(end - at) - (end > at && end[-1] == '/'));
  }
  if (archive->thin && member.name[0] != '/' && strchr(archive->path, '/'))
    member.name = format_string("%s/%s", directory_name(archive->path), member.name);
  return member;
}
