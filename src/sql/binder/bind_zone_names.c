/* The table function pg_timezone_names. */
#include "base/cancel.h"
#include "sql/binder/binder.h"
#include "table/sources.h"
#include "vector/time_zone.h"

static value text_value(const char *text) {
    return (value){.type = type_of(TYPE_VARCHAR), .as.string = string_make(text, strlen(text))};
}

volley_status bind_time_zone_names(binder *b, UNUSED scope *outer, const ast_table *call,
                                   plan_node **out, volley_error *err) {
    static const field fields[] = {{"name", {.id = TYPE_VARCHAR}},
                                   {"abbrev", {.id = TYPE_VARCHAR}},
                                   {"utc_offset", {.id = TYPE_INTERVAL}},
                                   {"is_dst", {.id = TYPE_BOOLEAN}}};
    if (call->args.count)
        return error_set(err, VOLLEY_INVALID, "pg_timezone_names takes no arguments");
    int64_t now_seconds = b->now_micros / MICROS_PER_SECOND;
    LIST(value) cells = {0};
    size_t count = 0;
    for (const time_zone *zone;; count++) {
        TRY(cancel_poll(err));
        TRY(time_zone_at(count, &zone, err));
        if (!zone) break;
        const zone_rules *rules = zone->rules;
        interval offset = {.micros = time_zone_offset(zone, b->now_micros)};
        LIST_PUSH(b->owner, &cells, text_value(zone->name));
        LIST_PUSH(b->owner, &cells,
                  text_value(rules ? zone_rules_abbreviation(rules, now_seconds) : zone->name));
        LIST_PUSH(b->owner, &cells, (value){.type = type_of(TYPE_INTERVAL), .as.span = offset});
        LIST_PUSH(b->owner, &cells,
                  value_from_integer(type_of(TYPE_BOOLEAN),
                                     rules && zone_rules_is_daylight(rules, now_seconds)));
    }
    const table *opened;
    TRY(table_open_values(b->owner, "pg_timezone_names", fields, COUNT_OF(fields), cells.items,
                          count, &opened, err));
    return bind_scan(b, opened, out, err);
}
