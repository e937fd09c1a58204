/* Parses the input as each type. Whatever parses must come back unchanged from its own text. */
#include "vector/value_text.h"
#include <stdlib.h>

static void check_round_trip(sql_type type, const char *text, size_t length) {
    SCOPED(arena) memory = arena_init(NULL);
    volley_error err;
    value first, second;
    if (value_parse(type, text, length, &memory, &first, &err) != VOLLEY_OK) return;
    text_builder printed = {.owner = &memory};
    value_print(&printed, &first);
    const char *own_text = text_finish(&printed);
    if (value_parse(type, own_text, printed.length, &memory, &second, &err) != VOLLEY_OK ||
        value_compare(&first, &second))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const sql_type decimals[] = {type_decimal(5, 2), type_decimal(38, 0), type_decimal(38, 38)};
    for (size_t i = 0; i < COUNT_OF(decimals); i++)
        check_round_trip(decimals[i], (const char *)data, size);
    for (type_id id = TYPE_BOOLEAN; id <= TYPE_UUID; id++)
        if (id != TYPE_DECIMAL) check_round_trip(type_of(id), (const char *)data, size);
    return 0;
}
