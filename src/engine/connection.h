/* connection.h: what a connection holds, for its statements. The caller and each statement hold a
 * reference. Only the atomic members and the budget are used by several threads at once. */
#pragma once
#include "catalog/catalog.h"
#include "engine/settings.h"

struct volley_connection {
    atomic_uint reference_count;
    settings current;
    settings initial; /* What RESET restores. */
    memory_budget budget;
    catalog names;
    /* Workers poll the flag, which the next script clears. The count tells a statement whether a
     * cancellation was meant for it. */
    atomic_bool is_cancelled;
    atomic_uint cancel_count;
};

volley_connection *connection_retain(volley_connection *connection);
/* Runs SET, or RESET if `text` is NULL. */
MUST_USE volley_status connection_change(volley_connection *connection, setting_id id,
                                         const char *text, volley_error *err);
