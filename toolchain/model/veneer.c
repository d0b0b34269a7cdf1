// Finding the thunk for a branch, both while thunks are placed and while the branch is written.
#include "model/veneer.h"

#include "model/target.h"

u64 find_thunk(const Site *site) {
  const Veneers *veneers = site->link->veneers;
  if (!veneers)
    return 0;
  const ThunkAddress *thunks = veneers->thunks.items;
  u64 goal = site_call_address(site) + site->addend;
  u32 low = BISECT(at, veneers->thunks.count, thunks[at].goal < goal);
  const RelocInfo *info = &site->link->target->table->relocs[site->reloc->type];
  for (; low < veneers->thunks.count && thunks[low].goal == goal; low++)
    if (thunks[low].output == site->section->output &&
        reloc_fits(info, thunks[low].address - site->place))
      return thunks[low].address;
  return 0;
}
