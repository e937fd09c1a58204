/* table_format.h: folders in which a log says which files count. Reading all their files would
 * bring back deleted rows and add uncommitted ones. Nothing here keeps state. */
#pragma once
#include "store/store.h"

/* Fails if the `entries` of `folder`, which is empty or ends in a slash, make it such a table. */
MUST_USE volley_status store_refuse_table_format(const store *home, const char *folder,
                                                 store_entries entries, arena *scratch,
                                                 volley_error *err);
/* Fails if `folder`, which ends in a slash, is a partition or the data folder of such a table. */
MUST_USE volley_status store_refuse_table_part(const store *home, const char *folder,
                                               arena *scratch, volley_error *err);
