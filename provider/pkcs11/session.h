/* What changes between C_Initialize and C_Finalize: the sessions, and whether the program has logged in. */
#pragma once

#include "inventory.h"

enum purpose {
    FOR_SIGNING,
    FOR_VERIFYING,
    FOR_ENCRYPTING,
    FOR_DECRYPTING,
    FOR_DIGESTING,
    PURPOSES
};

struct search {
    CK_OBJECT_HANDLE *found; /* NULL unless a search is under way */
    size_t count, given;
};

struct session {
    struct inventory *inventory;
    struct task *tasks[PURPOSES];
    struct search search;

    /* For session.c, under its lock. */
    struct session *next;
    CK_SESSION_HANDLE handle;
    CK_FLAGS flags;
    bool is_entered, is_closed;
};

/* These give a reference, for calls that change no session. */
CK_RV inventory_current(struct inventory **out);
CK_RV inventory_in_slot(struct inventory **out, CK_SLOT_ID slot);
CK_RV inventory_of_session(struct inventory **out, CK_SESSION_HANDLE handle);

/* The session is this thread's until it leaves, even if another closes it. No lock is held meanwhile.
 * CKR_OPERATION_ACTIVE if another thread is inside. */
CK_RV session_enter(struct session **out, CK_SESSION_HANDLE handle);
void session_leave(struct session *session);
DEFINE_AUTO(struct session, session_leave)
