/* A mutex on every platform. C11's own is missing on macOS. */
#ifndef LX_LOCK_H
#define LX_LOCK_H

#include <stdbool.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX
#include <windows.h>
typedef SRWLOCK lx_lock;
static inline bool lx_lock_init(lx_lock *lock) { return InitializeSRWLock(lock), true; }
static inline void lx_lock_destroy(lx_lock *lock) { (void)lock; }
static inline void lx_lock_acquire(lx_lock *lock) { AcquireSRWLockExclusive(lock); }
static inline void lx_lock_release(lx_lock *lock) { ReleaseSRWLockExclusive(lock); }
#else
#include <pthread.h>
typedef pthread_mutex_t lx_lock;
static inline bool lx_lock_init(lx_lock *lock) { return pthread_mutex_init(lock, NULL) == 0; }
static inline void lx_lock_destroy(lx_lock *lock) { pthread_mutex_destroy(lock); }
static inline void lx_lock_acquire(lx_lock *lock) { pthread_mutex_lock(lock); }
static inline void lx_lock_release(lx_lock *lock) { pthread_mutex_unlock(lock); }
#endif

#endif
