#include "session.h"

#include <pthread.h>

#include "task.h"

enum {
    BUCKETS = 256
};

/* Lives in memory that a forked child finds zeroed, and a mutex of zeros is an unlocked one. Each list changes by one
 * final store, so the child finds it whole. */
struct gate {
    pthread_mutex_t mutex;
    bool initialized_by_this_process;
    bool is_logged_in;
};

static _Atomic(struct gate *) gate; /* never freed */
static struct inventory *current;   /* NULL unless initialized */
static struct session *buckets[BUCKETS];
static CK_SESSION_HANDLE last_handle;

static void unlock(struct gate *locked)
{
    pthread_mutex_unlock(&locked->mutex);
}
DEFINE_AUTO(struct gate, unlock)

static struct gate *lock(void)
{
    struct gate *locked = gate;

    if (locked)
        pthread_mutex_lock(&locked->mutex);
    return locked;
}

/* Holds the lock to the end of the scope. */
#define LOCK_IF_INITIALIZED()                  \
    AUTO(unlock) struct gate *locked = lock(); \
    CK_REQUIRE(locked &&current, CKR_CRYPTOKI_NOT_INITIALIZED)

/* ---- The table. The caller has the lock. ---- */

static struct session **link_to(CK_SESSION_HANDLE handle)
{
    struct session **link = &buckets[handle % BUCKETS];

    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

static void session_free(struct session *session)
{
    for (size_t i = 0; i < PURPOSES; i++)
        task_free(session->tasks[i]);
    free(session->search.found);
    inventory_release(session->inventory);
    free(session);
}

static void close_session(struct session **link)
{
    struct session *session = *link;

    *link = session->next;
    atomic_thread_fence(memory_order_release);
    session->is_closed = true;
    if (!session->is_entered)
        session_free(session);
}

static void close_all(void)
{
    for (size_t i = 0; i < BUCKETS; i++)
        while (buckets[i])
            close_session(&buckets[i]);
    gate->is_logged_in = false;
}

static bool any_is_open(void)
{
    for (size_t i = 0; i < BUCKETS; i++)
        if (buckets[i])
            return true;
    return false;
}

static CK_RV check_slot(CK_SLOT_ID slot)
{
    return slot == SLOT_ID && current->count > 0 ? CKR_OK : CKR_SLOT_ID_INVALID;
}

/* ---- Starting and ending ---- */

static CK_RV check_locking(const CK_C_INITIALIZE_ARGS *arguments)
{
    int given =
        !!arguments->CreateMutex + !!arguments->DestroyMutex + !!arguments->LockMutex + !!arguments->UnlockMutex;

    CK_REQUIRE(!arguments->pReserved && (given == 0 || given == 4), CKR_ARGUMENTS_BAD);
    return given == 0 || arguments->flags & CKF_OS_LOCKING_OK ? CKR_OK : CKR_CANT_LOCK;
}

static CK_RV make_gate(void)
{
    struct gate *made = hermes_secret_alloc_wipe_on_fork(sizeof *made);
    struct gate *none = NULL;

    CK_REQUIRE(made, CKR_HOST_MEMORY);
    if (!atomic_compare_exchange_strong(&gate, &none, made))
        hermes_secret_free(made);
    return CKR_OK;
}

/* A forked child may call this again, or just go on. It keeps its parent's keys, which it may no longer be able to
 * read. */
CK_RV C_Initialize(void *arguments)
{
    if (arguments)
        CK_TRY(check_locking(arguments));
    if (!gate)
        CK_TRY(make_gate());

    AUTO(unlock) struct gate *locked = lock();
    CK_REQUIRE(!locked->initialized_by_this_process, CKR_CRYPTOKI_ALREADY_INITIALIZED);
    if (!current)
        current = inventory_load();
    CK_REQUIRE(current, CKR_HOST_MEMORY);
    locked->initialized_by_this_process = true;
    return CKR_OK;
}

CK_RV C_Finalize(void *reserved)
{
    CK_REQUIRE(!reserved, CKR_ARGUMENTS_BAD);
    LOCK_IF_INITIALIZED();
    close_all();
    locked->initialized_by_this_process = false;
    inventory_release(TAKE(current));
    return CKR_OK;
}

CK_RV inventory_current(struct inventory **out)
{
    LOCK_IF_INITIALIZED();
    *out = inventory_keep(current);
    return CKR_OK;
}

CK_RV inventory_in_slot(struct inventory **out, CK_SLOT_ID slot)
{
    LOCK_IF_INITIALIZED();
    CK_TRY(check_slot(slot));
    *out = inventory_keep(current);
    return CKR_OK;
}

/* ---- Sessions ---- */

/* A session for writing is granted, since Go's crypto11 and others ask for nothing else. Each write is refused. */
CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, __attribute__((unused)) void *application,
                    __attribute__((unused)) CK_NOTIFY notify, CK_SESSION_HANDLE *handle)
{
    LOCK_IF_INITIALIZED();
    CK_TRY(check_slot(slot));
    CK_REQUIRE(handle, CKR_ARGUMENTS_BAD);
    CK_REQUIRE(flags & CKF_SERIAL_SESSION, CKR_SESSION_PARALLEL_NOT_SUPPORTED);

    struct session *session = malloc(sizeof *session);
    CK_REQUIRE(session, CKR_HOST_MEMORY);
    *handle = ++last_handle;
    *session = (struct session){.inventory = inventory_keep(current),
                                .handle = *handle,
                                .flags = flags & (CKF_SERIAL_SESSION | CKF_RW_SESSION)};
    atomic_thread_fence(memory_order_release);
    *link_to(*handle) = session;
    return CKR_OK;
}

CK_RV C_CloseSession(CK_SESSION_HANDLE handle)
{
    LOCK_IF_INITIALIZED();
    CK_REQUIRE(*link_to(handle), CKR_SESSION_HANDLE_INVALID);
    close_session(link_to(handle));
    locked->is_logged_in &= any_is_open();
    return CKR_OK;
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot)
{
    LOCK_IF_INITIALIZED();
    CK_TRY(check_slot(slot));
    close_all();
    return CKR_OK;
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE handle, CK_SESSION_INFO *info)
{
    LOCK_IF_INITIALIZED();
    const struct session *session = *link_to(handle);

    CK_REQUIRE(session, CKR_SESSION_HANDLE_INVALID);
    CK_REQUIRE(info, CKR_ARGUMENTS_BAD);
    *info = (CK_SESSION_INFO){.slotID = SLOT_ID, .flags = session->flags};
    if (session->flags & CKF_RW_SESSION)
        info->state = locked->is_logged_in ? CKS_RW_USER_FUNCTIONS : CKS_RW_PUBLIC_SESSION;
    else
        info->state = locked->is_logged_in ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION;
    return CKR_OK;
}

CK_RV inventory_of_session(struct inventory **out, CK_SESSION_HANDLE handle)
{
    LOCK_IF_INITIALIZED();
    CK_REQUIRE(*link_to(handle), CKR_SESSION_HANDLE_INVALID);
    *out = inventory_keep(current);
    return CKR_OK;
}

CK_RV session_enter(struct session **out, CK_SESSION_HANDLE handle)
{
    LOCK_IF_INITIALIZED();
    struct session *session = *link_to(handle);

    CK_REQUIRE(session, CKR_SESSION_HANDLE_INVALID);
    CK_REQUIRE(!session->is_entered, CKR_OPERATION_ACTIVE);
    session->is_entered = true;
    *out = session;
    return CKR_OK;
}

void session_leave(struct session *session)
{
    struct gate *locked = lock();

    session->is_entered = false;
    if (session->is_closed)
        session_free(session);
    unlock(locked);
}

/* ---- Logging in. It unlocks nothing, so any PIN will do: whoever can read a key file has its credential. ---- */

CK_RV C_Login(CK_SESSION_HANDLE handle, CK_USER_TYPE user, __attribute__((unused)) CK_UTF8CHAR *pin,
              __attribute__((unused)) CK_ULONG pin_size)
{
    LOCK_IF_INITIALIZED();
    const struct session *session = *link_to(handle);

    CK_REQUIRE(session, CKR_SESSION_HANDLE_INVALID);
    if (user == CKU_CONTEXT_SPECIFIC) {
        CK_REQUIRE(!session->is_entered, CKR_OPERATION_ACTIVE);
        return session->tasks[FOR_SIGNING] || session->tasks[FOR_DECRYPTING] ? CKR_OK : CKR_OPERATION_NOT_INITIALIZED;
    }
    CK_REQUIRE(user == CKU_USER, CKR_USER_TYPE_INVALID);
    CK_REQUIRE(!locked->is_logged_in, CKR_USER_ALREADY_LOGGED_IN);
    locked->is_logged_in = true;
    return CKR_OK;
}

CK_RV C_Logout(CK_SESSION_HANDLE handle)
{
    LOCK_IF_INITIALIZED();
    CK_REQUIRE(*link_to(handle), CKR_SESSION_HANDLE_INVALID);
    CK_REQUIRE(locked->is_logged_in, CKR_USER_NOT_LOGGED_IN);
    locked->is_logged_in = false;
    return CKR_OK;
}
