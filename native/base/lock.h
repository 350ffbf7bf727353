/* Locks and per-thread memory on every platform. C11's own are missing on macOS.
 *
 * The shared lock guards what different constraints have in common. There is one in the process, so that fork() can
 * take it. It is held for a look-up or an insertion, never for a computation, and whoever holds it waits for no other
 * lock. */
#ifndef LX_LOCK_H
#define LX_LOCK_H

#include "base/base.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <windows.h>
typedef SRWLOCK lx_lock;
static inline bool lx_lock_init(lx_lock *lock) { return InitializeSRWLock(lock), true; }
static inline void lx_lock_destroy(lx_lock *lock) { (void)lock; }
static inline void lx_lock_acquire(lx_lock *lock) { AcquireSRWLockExclusive(lock); }
static inline bool lx_lock_try(lx_lock *lock) { return TryAcquireSRWLockExclusive(lock); }
static inline void lx_lock_release(lx_lock *lock) { ReleaseSRWLockExclusive(lock); }
#else
#include <pthread.h>
typedef pthread_mutex_t lx_lock;
static inline bool lx_lock_init(lx_lock *lock) { return pthread_mutex_init(lock, NULL) == 0; }
static inline void lx_lock_destroy(lx_lock *lock) { pthread_mutex_destroy(lock); }
static inline void lx_lock_acquire(lx_lock *lock) { pthread_mutex_lock(lock); }
static inline bool lx_lock_try(lx_lock *lock) { return pthread_mutex_trylock(lock) == 0; }
static inline void lx_lock_release(lx_lock *lock) { pthread_mutex_unlock(lock); }
#endif

void lx_lock_shared(void);
void lx_unlock_shared(void);
/* Runs work(argument) under the shared lock. If it fails, the lock is released before the failure travels on. */
void lx_with_shared_lock(void (*work)(void *), void *argument);

/* Count a reference under the shared lock. lx_release() returns whether it was the last. */
void lx_retain(size_t *references);
bool lx_release(size_t *references);

/* Call this before the rest; only its first success counts. `in_child` runs in the child of a fork(), under the shared
 * lock. `at_thread_exit` is given a thread's data. */
bool lx_threads_init(void (*in_child)(void), void (*at_thread_exit)(void *));
/* NULL until this thread sets it. */
void *lx_thread_data(void);
bool lx_set_thread_data(void *data);

#endif
