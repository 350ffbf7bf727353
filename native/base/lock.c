/* The shared lock, what fork() does with it, and each thread's data. */
#include "base/lock.h"

#ifdef _WIN32
static lx_lock shared_lock = SRWLOCK_INIT;
static DWORD thread_key;

static bool install_hooks(void (*in_child)(void), void (*at_thread_exit)(void *)) {
    (void)in_child;
    return (thread_key = FlsAlloc(at_thread_exit)) != FLS_OUT_OF_INDEXES;
}

void *lx_thread_data(void) { return FlsGetValue(thread_key); }
bool lx_set_thread_data(void *data) { return FlsSetValue(thread_key, data); }
#else
static lx_lock shared_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_key;
static void (*repair_child)(void);

static void resume_child(void) {
    repair_child();
    lx_unlock_shared();
}

static bool install_hooks(void (*in_child)(void), void (*at_thread_exit)(void *)) {
    repair_child = in_child;
    return !pthread_key_create(&thread_key, at_thread_exit) &&
           !pthread_atfork(lx_lock_shared, lx_unlock_shared, resume_child);
}

void *lx_thread_data(void) { return pthread_getspecific(thread_key); }
bool lx_set_thread_data(void *data) { return !pthread_setspecific(thread_key, data); }
#endif

void lx_lock_shared(void) { lx_lock_acquire(&shared_lock); }
void lx_unlock_shared(void) { lx_lock_release(&shared_lock); }

void lx_with_shared_lock(void (*work)(void *), void *argument) {
    lx_lock_shared();
    lx_status status = lx_catch(work, argument);
    lx_unlock_shared();
    lx_require(!status, status);
}

void lx_retain(size_t *references) {
    lx_lock_shared();
    ++*references;
    lx_unlock_shared();
}

bool lx_release(size_t *references) {
    lx_lock_shared();
    bool was_last = !--*references;
    lx_unlock_shared();
    return was_last;
}

bool lx_threads_init(void (*in_child)(void), void (*at_thread_exit)(void *)) {
    static bool is_installed;
    lx_lock_shared();
    bool is_ready = is_installed = is_installed || install_hooks(in_child, at_thread_exit);
    lx_unlock_shared();
    return is_ready;
}
