/* settings.h: the settings of a connection, by name. A plain value that owns nothing; one thread
 * changes it at a time. */
#pragma once
#include "base/cpu.h"
#include "table/table.h"

typedef enum setting_id {
    SETTING_BATCH_ROWS,
    SETTING_COLUMN_CACHE,
    SETTING_CPU_LEVEL, /* 0 for auto, or else a cpu_level plus 1. */
    SETTING_EXECUTION_MODE,
    SETTING_MEMORY,
    SETTING_OPTIMIZER,
    SETTING_THREADS,
    SETTING_TIME_ZONE,
    SETTING_COUNT,
} setting_id;

/* Each is a count, a size in bytes, or the index of one of the setting's words. */
typedef struct settings {
    uint64_t values[SETTING_COUNT];
} settings;

/* The defaults for this machine, overridden by VOLLEY_<NAME> variables. */
MUST_USE volley_status settings_load(settings *out, volley_error *err);
MUST_USE volley_status settings_find(const char *name, setting_id *out, volley_error *err);
/* A failure changes nothing. */
MUST_USE volley_status settings_parse(settings *self, setting_id id, const char *text,
                                      volley_error *err);
cpu_level settings_cpu_level(const settings *self);

/* A value as SET accepts it: settings_print(self, id).text. */
typedef struct setting_label {
    char text[32];
} setting_label;
setting_label settings_print(const settings *self, setting_id id);

/* The rows of system.settings, in `owner`. */
MUST_USE volley_status settings_open_table(const settings *self, arena *owner, const table **out,
                                           volley_error *err);
