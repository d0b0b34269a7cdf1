// Reading and writing the state file. The header is written last and names the output that it
// describes, so a link that is killed leaves a state that the next one does not believe.
#include "incremental/state.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE_CHECKED = 1, PAGE_EDITED = 2, PAGES_PER_TASK = 64 };

const char *state_path(const Link *link) {
  return format_string("%s.xld-state", link->options.output);
}

const char *spare_path(const Link *link) {
  return format_string("%s.xld-spare", link->options.output);
}

FileStamp stamp_output(const Link *link) {
  if (link->incremental->keeps_spare) {
    unlink(spare_path(link));
    // Without the spare the next link is merely a whole one.
    if (linkat(AT_FDCWD, link->options.output, AT_FDCWD, spare_path(link), 0) != 0)
      link->incremental->keeps_spare = false;
  }
  return touch_file(link->options.output);
}

static u64 page_count(const StateHeader *header) {
  return header->body_size / STATE_PAGE;
}

static Digest digest_header(const StateHeader *header) {
  return digest_bytes(&header->pages, sizeof *header - offsetof(StateHeader, pages));
}

static void seal(StateHeader *header, const u64 *page_hashes) {
  header->pages = digest_bytes(page_hashes, page_count(header) * sizeof(u64));
  header->digest = digest_header(header);
}

static _Noreturn void damaged(void) {
  fatal("the state is damaged");
}

State open_state(const Link *link) {
  State state = {.descriptor = open(state_path(link), O_RDWR | O_CLOEXEC)};
  struct stat status;
  if (state.descriptor < 0 || fstat(state.descriptor, &status) != 0)
    fatal("there is no state");
  u64 size = (u64)status.st_size;
  u8 *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, state.descriptor, 0);
  if (size < STATE_PAGE || data == MAP_FAILED)
    damaged();
  StateHeader *header = state.header = (StateHeader *)data;
  if (!same_digest(header->digest, digest_header(header)) ||
      size != STATE_PAGE + header->body_size + page_count(header) * sizeof(u64))
    damaged();
  state.body = data + STATE_PAGE;
  state.page_hashes = (u64 *)(state.body + header->body_size);
  if (!same_digest(header->pages,
                   digest_bytes(state.page_hashes, page_count(header) * sizeof(u64))))
    damaged();
  state.page_marks = allocate(page_count(header));
  return state;
}

static u8 *use_bytes(State *state, u64 offset, u64 size, u8 mark) {
  if (offset > state->header->body_size || size > state->header->body_size - offset)
    damaged();
  for (u64 page = offset / STATE_PAGE; size && page * STATE_PAGE < offset + size; page++) {
    if (!ATOMIC_LOAD(&state->page_marks[page]) &&
        hash_bytes(state->body + page * STATE_PAGE, STATE_PAGE) != state->page_hashes[page])
      damaged();
    ATOMIC_OR(&state->page_marks[page], mark);
  }
  return state->body + offset;
}

const void *read_table(State *state, Table table, size_t item_size) {
  return use_bytes(state, table.offset, table.count * item_size, PAGE_CHECKED);
}

static void *use_item(State *state, Table table, u64 index, size_t item_size, u8 mark) {
  if (index >= table.count)
    damaged();
  return use_bytes(state, table.offset + index * item_size, item_size, mark);
}

const void *read_item(State *state, Table table, u64 index, size_t item_size) {
  return use_item(state, table, index, item_size, PAGE_CHECKED);
}

void *edit_item(State *state, Table table, u64 index, size_t item_size) {
  return use_item(state, table, index, item_size, PAGE_EDITED);
}

static bool write_back(const State *state, const void *data, size_t size) {
  off_t offset = (const u8 *)data - (const u8 *)state->header;
  return pwrite(state->descriptor, data, size, offset) == (ssize_t)size;
}

// After a failed write the old header stays, and it no longer matches.
void update_state(State *state) {
  bool written = true;
  for (u64 page = 0; page < page_count(state->header); page++) {
    if (!(state->page_marks[page] & PAGE_EDITED))
      continue;
    state->page_hashes[page] = hash_bytes(state->body + page * STATE_PAGE, STATE_PAGE);
    written &= write_back(state, state->body + page * STATE_PAGE, STATE_PAGE);
  }
  seal(state->header, state->page_hashes);
  if (written && write_back(state, state->page_hashes, page_count(state->header) * sizeof(u64)))
    write_back(state, state->header, sizeof *state->header);
}

typedef struct {
  OutputFile *file;
  const u8 *body;
  u64 *page_hashes;
} Saving;

static void write_pages(void *context, u32 begin, u32 end) {
  const Saving *saving = context;
  for (u64 page = begin; page < end; page++)
    saving->page_hashes[page] = hash_bytes(saving->body + page * STATE_PAGE, STATE_PAGE);
  write_output(saving->file, (1ULL + begin) * STATE_PAGE, saving->body + (u64)begin * STATE_PAGE,
               (size_t)(end - begin) * STATE_PAGE);
}

void write_state(const Link *link, StateHeader *header, const u8 *body) {
  u64 count = page_count(header), hashes_offset = STATE_PAGE + header->body_size;
  Saving saving = {create_output(state_path(link), hashes_offset + count * sizeof(u64), false),
                   body, NEW_ARRAY(u64, count)};
  preallocate_output(saving.file, 0, hashes_offset);
  parallel_ranges((u32)count, PAGES_PER_TASK, write_pages, &saving);
  seal(header, saving.page_hashes);
  write_output(saving.file, hashes_offset, saving.page_hashes, count * sizeof(u64));
  write_output(saving.file, 0, header, sizeof *header);
  commit_output(saving.file);
}
