#include "pg/shared_memory.hpp"

#include <vector>

#include "pg/boundary.hpp"

extern "C" {
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
}

namespace copilot_guard::pg {
namespace {

struct Reservation {
  const char* name;
  std::size_t size;
  void (*attach)(void* block, bool fresh);
};

std::vector<Reservation> reservations;
shmem_startup_hook_type previous_startup;

void attach_all() {
  if (previous_startup != nullptr) previous_startup();
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  for (const Reservation& reservation : reservations) {
    bool found = false;
    void* block = ShmemInitStruct(reservation.name, reservation.size, &found);
    if (!found) memset(block, 0, reservation.size);
    enter([&] { reservation.attach(block, !found); });
  }
  LWLockRelease(AddinShmemInitLock);
}

#if PG_VERSION_NUM >= 150000
shmem_request_hook_type previous_request;

void request_all() {
  if (previous_request != nullptr) previous_request();
  for (const Reservation& reservation : reservations) RequestAddinShmemSpace(reservation.size);
}
#endif

}  // namespace

void reserve_shared_memory(const char* name, std::size_t size, void (*attach)(void* block, bool fresh)) {
  if (reservations.empty()) {
    previous_startup = std::exchange(shmem_startup_hook, attach_all);
#if PG_VERSION_NUM >= 150000
    previous_request = std::exchange(shmem_request_hook, request_all);
#endif
  }
  reservations.push_back({name, size, attach});
#if PG_VERSION_NUM < 150000
  call([&] { RequestAddinShmemSpace(size); });
#endif
}

}  // namespace copilot_guard::pg
